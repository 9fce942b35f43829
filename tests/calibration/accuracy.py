"""Measure the figures in docs/noise.md and docs/psf.md. Run it as a script; it takes minutes."""

import itertools

import numpy as np
from scipy import ndimage, signal
from skimage import color, data

from bayesrestore.calibration.camera import estimate_camera
from bayesrestore.calibration.correlation import estimate_correlation
from bayesrestore.calibration.sigma import estimate_sigma
from bayesrestore.optics.blind import estimate_width
from bayesrestore.optics.families import named_psf
from bayesrestore.optics.names import parse_psf

NAMES = "camera astronaut chelsea coffee coins brick grass gravel rocket immunohistochemistry"
rng = np.random.default_rng(0)


def scene(name):
    picture = getattr(data, name)()
    grey = color.rgb2gray(picture) * 255 if picture.ndim == 3 else picture * 1.0
    top, left = ((n - 288) // 2 for n in grey.shape)
    return grey[top : top + 288, left : left + 288]


SCENES = [scene(name) for name in NAMES.split()]


def views(text):
    psf = named_psf(text) if text else None
    for x in SCENES:
        yield (x if psf is None else np.maximum(signal.fftconvolve(x, psf, "valid"), 0)), psf


def noisy(x, sigma):
    return x + sigma * rng.normal(size=x.shape)


def summary(ratios):
    return "median {1:.2f}, range {0:.2f} to {2:.2f}".format(*np.quantile(ratios, [0, 0.5, 1]))


def sigma():
    cases = [("box:9", 0.6, 0), ("gaussian:1.6", 2, 0), ("", 25, 0), ("", 5, 0)]
    for text, sd, missing in [*cases, ("", 10, 0.6), ("", 0.6, 0.6)]:
        ratios = [
            estimate_sigma(np.where(rng.random(x.shape) < missing, np.nan, noisy(x, sd)), psf) / sd
            for x, psf in views(text)
        ]
        print("sigma", text, sd, missing, summary(ratios))


def camera():
    for text in ("gaussian:1", ""):
        peaks = itertools.product(views(text), (0.5, 3, 30, 300, 2000, 1e4))
        found = [estimate_camera(rng.poisson(x * p / 255) * 1.0, psf) for (x, psf), p in peaks]
        print("counts", text, sum(c[:3] != (1, 0, 0) for c in found), "rejected of", len(found))
        for peak, gain, read_noise in [(5, 20, 30), (100, 2.2, 3), (2000, 0.5, 1)]:
            ratios = []
            for x, psf in views(text):
                stored = np.rint(noisy(gain * rng.poisson(x * peak / 255) + 100, read_noise))
                ratios.append(estimate_camera(stored, psf).gain / gain)
            print("gain", text, peak, gain, read_noise, summary(ratios))


def correlation():
    cases = list(itertools.product(("", "box:9", "gaussian:1.6"), (0.6, 5, 25)))
    found = [estimate_correlation(noisy(x, sd), sd) for text, sd in cases for x, _ in views(text)]
    print("correlation:", sum(f is not None for f in found), "false alarms of", len(found))
    for sd in (0.5, 1, 1.5):
        mixing, ratios = named_psf(f"gaussian:{sd}"), []
        for _ in range(10):
            stars = np.zeros((256, 256))
            stars[tuple(rng.integers(256, size=(2, 40)))] = 10 * rng.pareto(1, 40)
            noise = ndimage.convolve(rng.normal(size=stars.shape), mixing)
            fit = estimate_correlation(ndimage.gaussian_filter(stars, 1.5) + noise, 1.0)
            ratios.append(fit.sd_ratio * fit.aperture_factor if fit else 0)
        print("aperture sd", sd, summary(ratios))


def width():
    families = ["gaussian:1.2 gaussian:3", "airy:3 airy:6", "moffat:3,2.5 moffat:6,2.5"]
    for texts in [*families, "disk:2.5 disk:6", "box:4 box:9", "motion:7,20 motion:19,115"]:
        misses, covered = [], []
        for text, sd in itertools.product(texts.split(), (1, 6)):
            family, (truth, *_) = parse_psf(text)
            for x, _ in views(text):
                found = estimate_width(noisy(x, sd), family, None)
                misses.append(abs(found.width / truth - 1))
                covered.append(abs(found.width - truth) < 1.645 * found.standard_error)
        median, worst = np.quantile(misses, [0.5, 1])
        print(f"{texts}: median {median:.1%}, worst {worst:.0%}, covered {np.mean(covered):.0%}")


if __name__ == "__main__":
    for measure in (sigma, camera, correlation, width):
        measure()
