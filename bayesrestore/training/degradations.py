"""Random instruments for training patches, and the weight that a restoration would use."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import signal

from bayesrestore.arrays import Array
from bayesrestore.model import fourier
from bayesrestore.model.blur import Blur
from bayesrestore.model.noise import GaussianNoise
from bayesrestore.model.posterior import Posterior
from bayesrestore.model.priors.experts_network import OPPONENT
from bayesrestore.model.priors.tv import TotalVariation
from bayesrestore.optics.microscope import Microscope, microscope_psf
from bayesrestore.pipeline.floor import floor_level

Generator = np.random.Generator

# Images span about 0..255, and are seen at a weight of CONTRAST / hypot(1, σ / NOISY).
CONTRAST, NOISY = 0.45, 25.0
SMOOTH_START = 15.0  # the roughness that a smooth first guess allows for, in grey levels
SMOOTH_VOLUME = 5.0  # the same, in floors
PEAKS = (15.0, 5000.0)  # of a volume, in photons
UNBLURRED_SHARE = 0.1  # of the volumes
MICROSCOPES = 64


class Degraded(NamedTuple):
    """In units of the noise floor."""

    patch: Array
    precision: Array  # the likelihood's, |ĥ|² / σ²
    roughness: float  # that a smooth first guess allows for


def photographed(patch: Array, rng: Generator) -> Degraded:
    """A grey or RGB patch under a Gaussian blur, a box blur or none."""
    patch = patch + rng.exponential(0.8) * rng.normal(size=patch.shape)
    rows, columns = fourier.frequencies(patch.shape)
    kind = rng.random()
    if kind < 0.45:
        noise = (1.5, 150.0)
        transfer = np.exp(-2 * (np.pi * rng.uniform(0.7, 2.2)) ** 2 * (rows**2 + columns**2))
    elif kind < 0.65:
        noise = (0.5, 5.0)
        transfer = np.sinc(rng.uniform(2, 11) * rows) * np.sinc(rng.uniform(2, 11) * columns)
    else:
        noise, transfer = (8.0, 150.0), np.ones_like(rows + columns)
    sigma = _log_uniform(rng, *noise)
    weight = CONTRAST * rng.lognormal(0, 0.2) / np.hypot(1, sigma / NOISY)
    transform = weight * (OPPONENT if len(patch) == 3 else np.ones((1, 1)))
    variance = sigma**2 * np.sum(transform**2, axis=1)[:, None, None]
    parts = (np.tensordot(transform, patch, 1), transfer**2 / variance)
    return Degraded(parts[0].astype("f4"), parts[1].astype("f4"), SMOOTH_START * weight)


def scanned(patch: Array, top: float, rng: Generator) -> Degraded:
    """A part of the root of a volume's light, which reaches `top`, under a microscope."""
    is_sharp, psf = rng.random() < UNBLURRED_SHARE, _microscope(int(rng.integers(MICROSCOPES)))
    blur = Blur(np.ones((1, 1, 1, 1), "f4") if is_sharp else psf, patch.shape)
    sigma = top / 2 / _log_uniform(rng, *np.divide(PEAKS, 10 if is_sharp else 1)) ** 0.5
    observed = blur.apply(patch) + np.float32(sigma) * rng.standard_normal(patch.shape, np.float32)
    noise = GaussianNoise(observed, np.full_like(observed, sigma**-2))
    # The floor is read from the data, whatever the prior.
    floor = floor_level([Posterior(noise, blur, TotalVariation(1.0), observed)])
    floor *= rng.lognormal(0, 0.25)
    precision = blur.power * np.float32(floor / sigma) ** 2
    return Degraded(patch / np.float32(floor), precision, SMOOTH_VOLUME)


def random_psf(rng: Generator, size: int = 15, planes: int = 9) -> Array:
    """Of a wide-field microscope, cut to this size, or a bell as in a confocal one."""
    if rng.random() < 0.45:
        optics = Microscope(rng.uniform(1.0, 1.4), emission=520, immersion_index=1.515)
        pixel, z_step = rng.uniform(55, 140), rng.uniform(150, 350)
        return microscope_psf(optics, pixel, z_step, size=size, planes=planes)
    axial, lateral = _log_uniform(rng, 0.7, 2.6), _log_uniform(rng, 0.7, 2.8)
    z, y = (signal.windows.gaussian(2 * round(3 * sd) + 1, sd) for sd in (axial, lateral))
    return np.einsum("i,j,k", z, y, y) / (z.sum() * y.sum() ** 2)


@cache
def _microscope(number: int) -> Array:
    size, planes = ((15, 9), (31, 15))[number % 2]
    return random_psf(np.random.default_rng(number), size, planes).astype(np.float32)[None]


def _log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
