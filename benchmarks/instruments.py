"""The figures of docs/microscopy.md and docs/astronomy.md, on simulated instruments.

    python benchmarks/instruments.py [camera volume apertures time] [--prior NAME] [--ess N]

Times are CPU seconds.
"""

import argparse
import resource
import time
from typing import Any

import numpy as np
from scipy import ndimage, signal
from skimage import data, restoration

from bayesrestore import restore
from bayesrestore.arrays import Array
from bayesrestore.optics.families import named_psf
from bayesrestore.optics.microscope import Microscope, microscope_psf

GAIN, OFFSET, READ_NOISE = 2.2, 100.0, 3.0
WIDE_FIELD = Microscope(numerical_aperture=1.4, emission=520, immersion_index=1.515)


def through_camera(scene: Array, psf: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Stored values and their truth. Light enters from beyond the frame."""
    light = np.maximum(signal.fftconvolve(scene, psf, "valid"), 0)
    frame = tuple(slice(k // 2, k // 2 + n) for k, n in zip(psf.shape, light.shape, strict=True))
    stored = np.rint(rng.normal(OFFSET + GAIN * rng.poisson(light), READ_NOISE))
    return stored, OFFSET + GAIN * scene[frame]


def cells(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Textured nuclei with bright spots, on a dim ground. Planes are twice as far apart."""

    def field(width: float) -> Array:
        values = ndimage.gaussian_filter(rng.normal(size=shape), (width / 2, width, width))
        return values / values.std()

    inside = ndimage.gaussian_filter(1.0 * (field(7) > 0.6), (0.3, 0.6, 0.6))
    spots = ndimage.gaussian_filter(1.0 * (rng.random(shape) < 6e-4), (0.6, 1.2, 1.2))
    return 0.04 + inside * 0.4 * np.exp(0.25 * field(1.5)) + 12 * spots


def psnr(estimate: Array, truth: Array) -> float:
    return float(10 * np.log10(np.ptp(truth) ** 2 / np.mean((estimate - truth) ** 2)))


def camera(options: dict[str, Any]) -> None:
    """Nothing is stated but the PSF."""
    rng, psf = np.random.default_rng(0), named_psf("gaussian:1.2")
    scenes = {
        "cell": data.cell()[200:500:2, 250:550:2],
        "tissue": 255 - data.immunohistochemistry()[:300:2, :300:2, 2],
        "nuclei": cells((16, 150, 150), rng)[8],
    }
    for name, scene in scenes.items():
        for peak in (20, 300):
            stored, truth = through_camera(peak * (scene / scene.max()), psf, rng)
            report = restore(stored, "poisson", psf=psf, truth=truth, **options).report
            print(f"{name}, peak {peak}: {_summary(report)}")


def volume(options: dict[str, Any]) -> None:
    """Richardson-Lucy is given the true camera, a mirrored margin and its best iteration."""
    rng = np.random.default_rng(0)
    psf = microscope_psf(WIDE_FIELD, 100, 200, size=13, planes=9)
    for peak in (50, 500):
        stored, truth = through_camera(peak * cells((24, 60, 60), rng), psf, rng)
        result = restore(stored, "poisson", axes="ZYX", psf=psf, truth=truth, **options)
        best = max(
            psnr(OFFSET + GAIN * each, truth)
            for each in richardson_lucy(np.maximum(stored - OFFSET, 0) / GAIN, psf, 60)
        )
        lead = psnr(result.restored, truth) - best
        print(f"3-D, peak {peak}: {_summary(result.report)}, {lead:+.1f} dB on Richardson-Lucy")


def richardson_lucy(counts: Array, psf: Array, iterations: int) -> list[Array]:
    padded = np.pad(counts, [(n, n) for n in psf.shape], "symmetric")
    frame = tuple(slice(n, -n) for n in psf.shape)
    x, path = np.full_like(padded, counts.mean()), []
    for _ in range(iterations):
        ratio = padded / np.maximum(signal.fftconvolve(x, psf, "same"), 1e-9)
        x = x * signal.fftconvolve(ratio, np.flip(psf), "same")
        path.append(x[frame])
    return path


def apertures(options: dict[str, Any]) -> None:
    """A galaxy in each aperture, under noise smoothed as drizzling does. Nothing is stated."""
    side, spacing, psf = 160, 20, named_psf("gaussian:1.2")
    rows, columns = np.indices((side, side))
    centres = [(x, y) for x in range(10, side, spacing) for y in range(10, side, spacing)][::2]
    circles = [np.hypot(columns - x, rows - y) for x, y in centres]
    held = []
    for seed in range(10, 13):
        rng = np.random.default_rng(seed)
        truth = np.zeros((side, side))
        for radius in circles:
            truth += 10 ** rng.uniform(0.7, 2.3) * np.exp(-radius / rng.uniform(0.7, 1.5))
        noise = ndimage.gaussian_filter(rng.normal(size=(side, side)), 0.7)
        observed = signal.fftconvolve(truth, psf, "same") + noise / noise.std()
        stated: dict[str, Any] = {"aperture": [(x, y, 5) for x, y in centres]}
        found = restore(observed, psf=psf, **options | stated).regions
        fluxes = (truth[r <= 5].sum() for r in circles)
        held += [row["lower"] < f < row["upper"] for row, f in zip(found, fluxes, strict=True)]
    print(f"{np.mean(held):.0%} of {len(held)} apertures hold the truth")


def timing(options: dict[str, Any]) -> None:
    rng, psf = np.random.default_rng(0), microscope_psf(WIDE_FIELD, 130, 300, size=61, planes=39)
    stored, _ = through_camera(2000 * cells((78, 261, 161), rng), psf, rng)
    start = time.process_time()
    restoration.richardson_lucy(stored.astype("f4"), psf.astype("f4"), 100, clip=False)
    theirs = time.process_time() - start
    report = restore(stored, "poisson", axes="ZYX", psf=psf, **options).report
    ours = time.process_time() - start - theirs
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"40×201×101: {ours:.0f} s, scikit-image {theirs:.0f} s, {peak:.2f} GB at most")
    print(report["verdict"])


def _summary(report: dict[str, Any]) -> str:
    return (
        f"gain {report['gain'] / GAIN:.2f} of the truth, "
        f"coverage {report['metrics']['coverage']:.0%}, "
        f"{report['iterations']} steps, ESS {report['ess']:.0f}"
    )


if __name__ == "__main__":
    parts = {"camera": camera, "volume": volume, "apertures": apertures, "time": timing}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--prior")
    parser.add_argument("--ess", type=float)
    parser.add_argument("--max-iterations", type=int)
    arguments = vars(parser.parse_args())
    for part in arguments.pop("parts"):
        parts[part](arguments | {"jobs": 1})
