"""A quick deconvolution of a stack, to start the chains from and to see how well any scene fits.

Most of a wide-field stack is haze. A chain that starts from the data falls so far, and gathers such
speed, that no step is stable.
"""

from dataclasses import replace

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.model.posterior import Posterior
from bayesrestore.pipeline.grid import smoothed
from bayesrestore.pipeline.model import Model
from bayesrestore.pipeline.observation import Observation

MOST_ITERATIONS = 40
CLOSE_FIT = 1.25  # χ² for each voxel; a closer fit would follow the noise
BROAD_FIT = 2.0  # the same, of the residuals seen through the PSF
MISFIT = 1.5  # beyond this χ², at the end, the noise cannot explain the residuals
JUDGED_SIDE = 160  # in Y and X
MISMATCH_WARNING = (
    "No scene under this PSF fits the data to their noise, so {:.1%} of the light was taken as "
    "further noise. A wrong PSF also bends the result, which the intervals do not show: check its "
    "optics and voxel size."
)


def is_prefitted(posterior: Posterior) -> bool:
    return len(posterior.shape) == 4 and posterior.blur is not None and posterior.link is not None


def with_deconvolved_start(posterior: Posterior) -> Posterior:
    if posterior.link is None or not is_prefitted(posterior):
        return posterior
    return replace(posterior, start=posterior.link.invert(_deconvolved(posterior)))


def estimate_mismatch(plane: Observation, model: Model) -> float:
    """The error, as a share of the light, that no scene explains: a PSF is never quite right."""
    if plane.values.ndim < 4 or not plane.seen_count:
        return 0.0
    posterior = model.posterior(_brightest_part(plane), periodic=False)
    if not is_prefitted(posterior):
        return 0.0
    expected, seen = posterior.blurred(_deconvolved(posterior)), posterior.noise.seen
    squares = posterior.noise.residual(expected)[seen] ** 2
    if not seen.any() or squares.mean() < MISFIT:
        return 0.0
    strengths = (posterior.noise.information(expected) * smoothed(expected) ** 2)[seen]
    # The bright voxels, which hold the error, must not hide among the many dark ones.
    shares = np.sqrt(strengths) / np.sqrt(strengths).sum()
    trials = np.geomspace(0.002, 0.5, 25)
    fits = (np.vdot(shares, squares / (1 + trial**2 * strengths)) <= 1 for trial in trials)
    return float(f"{next((t for t, fit in zip(trials, fits, strict=True) if fit), trials[-1]):.2g}")


def _brightest_part(plane: Observation) -> Observation:
    depth, *sides = plane.values.shape[1:]
    if max(sides) <= 1.5 * JUDGED_SIDE:
        return plane
    coarse = np.nan_to_num(plane.values[:, :, ::8, ::8].astype(np.float32)).sum(axis=(0, 1))
    peak = np.unravel_index(smoothed(coarse[None], 8).argmax(), coarse.shape)
    spans = [slice(0, depth)]
    for at, side in zip(peak, sides, strict=True):
        start = max(min(8 * int(at) - JUDGED_SIDE // 2, side - JUDGED_SIDE), 0)
        spans.append(slice(start, min(start + JUDGED_SIDE, side)))
    return plane.cut(tuple(spans))


def _deconvolved(posterior: Posterior) -> Array:
    """Richardson-Lucy with momentum, from the posterior's start until the data are fitted."""
    noise, blur, link = posterior.noise, posterior.blur, posterior.link
    assert blur is not None and link is not None
    least = np.float32(0.05 * link.knee**link.power)
    coverage = np.maximum(blur.adjoint(noise.seen.astype(np.float32)), 0) + np.float32(0.01)
    image = before = posterior.image(posterior.start)
    count = max(int(np.count_nonzero(noise.seen)), 1)
    for number in range(MOST_ITERATIONS):
        ahead = image * (image / before) ** np.float32(max(number - 1, 0) / (number + 3))
        expected = np.maximum(blur.apply(ahead), least)
        residual, information = noise.residual(expected), noise.information(expected)
        if np.vdot(residual, residual) < CLOSE_FIT * count:
            # In a faint stack a broad misfit hides under the noise, and still upsets a chain.
            broad = blur.adjoint(residual)
            if np.vdot(broad, broad) < BROAD_FIT * count * blur.power.mean():
                return ahead
        # A pixel far fainter than its noise must not count for more than the others.
        excess = residual / (expected * np.sqrt(information) + 1)
        factor = np.clip(1 + blur.adjoint(excess) / coverage, 0.1, 10)
        before, image = image, np.maximum(ahead * factor, least)
    return image
