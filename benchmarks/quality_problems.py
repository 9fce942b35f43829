"""Simulated restorations with a known truth, and the best that total variation does on them."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage, optimize, signal
from skimage import draw

from bayesrestore.arrays import Array, Mask

KINDS = ("box9", "gauss", "shake", "holes", "scratches", "noise", "photons30", "photons3")
BORDER = 8  # of a scene: it lights the frame but is not observed


@dataclass(frozen=True)
class Problem:
    truth: Array
    observed: Array
    sigma: float | None  # None for photon counts
    psf: Array | None
    missing: Mask | None


def degrade(kind: str, scene: Array, rng: np.random.Generator) -> Problem:
    """`photonsN` scales the scene to a peak of N counts; plain `photons` takes it as counts."""
    counts = kind.startswith("photons")
    if peak := counts and kind.removeprefix("photons"):
        scene = scene * float(peak) / scene.max()
    blurs = {"box9": np.full((9, 9), 1 / 81), "gauss": _gaussian(1.6), "shake": _shake(rng)}
    psf = _gaussian(1.0) if counts else blurs.get(kind)
    frame = (slice(BORDER, -BORDER),) * 2
    clean = (scene if psf is None else signal.convolve2d(scene, psf, "same"))[frame]
    if counts:
        return Problem(scene[frame], rng.poisson(clean).astype(float), None, psf, None)
    sigma = {"gauss": 2.0, "shake": 2.55, "noise": 25.0}.get(kind, float(clean.std() / 100))
    masks = {"holes": rng.random(clean.shape) < 0.6, "scratches": _scratches(clean.shape, rng)}
    observed = np.where(masks.get(kind, False), 0, clean + sigma * rng.normal(size=clean.shape))
    return Problem(scene[frame], observed, sigma, psf, masks.get(kind))


def psnr(estimate: Array, truth: Array) -> float:
    return float(10 * np.log10(truth.max() ** 2 / np.mean((estimate - truth) ** 2)))


def tuned_tv_psnr(problem: Problem) -> float:
    """Of the maximum a posteriori, at the weight that comes closest to the truth."""
    scale = 1 / np.hypot(*_differences(problem.truth)).mean()
    best = optimize.minimize_scalar(
        lambda t: -psnr(_tv_estimate(problem, float(scale * np.exp(t))), problem.truth),
        bounds=(-4, 2),
        options={"xatol": 0.15},
    )
    return float(-best.fun)


def _tv_estimate(problem: Problem, weight: float, margin: int = 16) -> Array:
    """ADMM with an unobserved margin. It shares no code with the product."""
    seen = np.ones(problem.observed.shape, bool) if problem.missing is None else ~problem.missing
    seen = np.pad(seen, margin)
    nearest = ndimage.distance_transform_edt(~seen, return_distances=False, return_indices=True)
    y = np.pad(problem.observed, margin)[tuple(nearest)].astype("f4")
    variance = float(y.mean()) if problem.sigma is None else problem.sigma**2
    tv_penalty = float(weight / (0.2 * y.std()))
    fit_penalty = min(0.3 / variance, 30 * tv_penalty)
    impulse = np.zeros_like(y)
    impulse[0, 0] = 1
    spread = impulse if problem.psf is None else ndimage.convolve(impulse, problem.psf, mode="wrap")
    transfer, laplacian = fft.rfft2(spread), fft.rfft2(_adjoint(_differences(impulse))).real
    normal = fit_penalty * abs(transfer) ** 2 + tv_penalty * laplacian
    x, blurred, fit_dual, tv_dual = y, y, np.zeros_like(y), np.zeros_like(_differences(y))
    for _ in range(250):
        a, g = blurred + fit_dual, _differences(x) + tv_dual
        if problem.sigma is None:
            half = (a - 1 / fit_penalty) / 2
            fitted = half + np.sqrt(half**2 + y / fit_penalty)
        else:
            fitted = (y + fit_penalty * variance * a) / (1 + fit_penalty * variance)
        fitted = np.where(seen, fitted, a)
        shrunk = g * np.maximum(1 - weight / tv_penalty / (np.hypot(*g) + 1e-12), 0)
        fit_dual, tv_dual = a - fitted, g - shrunk
        spectrum = fit_penalty * transfer.conj() * fft.rfft2(fitted - fit_dual)
        spectrum += tv_penalty * fft.rfft2(_adjoint(shrunk - tv_dual))
        x, blurred = (fft.irfft2(s / normal, y.shape) for s in (spectrum, transfer * spectrum))
    x = x[margin:-margin, margin:-margin]
    return np.maximum(x, 0) if problem.sigma is None else x


def _differences(x: Array) -> Array:
    return np.stack([np.roll(x, -1, 0) - x, np.roll(x, -1, 1) - x])


def _adjoint(g: Array) -> Array:
    return np.roll(g[0], 1, 0) - g[0] + np.roll(g[1], 1, 1) - g[1]


def _gaussian(sd: float) -> Array:
    line = signal.windows.gaussian(2 * int(np.ceil(3 * sd)) + 1, sd)
    return np.outer(line, line) / line.sum() ** 2


def _shake(rng: np.random.Generator) -> Array:
    path = rng.normal(size=(300, 2)).cumsum(0).cumsum(0)
    path -= path.mean(0)
    counts = np.histogram2d(*(path * 6 / np.abs(path).max()).T, 17, [[-8.5, 8.5]] * 2)[0]
    return ndimage.gaussian_filter(counts, 0.5) / counts.sum()


def _scratches(shape: tuple[int, ...], rng: np.random.Generator) -> Mask:
    lines = np.zeros(shape, bool)
    for _ in range(12):
        lines[draw.line(*rng.integers(shape), *rng.integers(shape))] = True
    return ndimage.binary_dilation(lines, iterations=2)
