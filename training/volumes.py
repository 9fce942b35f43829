"""Random fluorescent volumes for the prior, and under random microscopes for its bounds."""

import numpy as np
from problems import Problem
from scenes import log_uniform
from scipy import ndimage, signal

from bayesrestore.arrays import Array, Shape
from bayesrestore.optics.microscope import Microscope, microscope_psf
from bayesrestore.training.degradations import random_psf

Generator = np.random.Generator

FRAME, HAZY_FRAME = (14, 48, 48), (20, 48, 48)
PLAIN_SHARE = 0.25


def volume_scene(shape: Shape, rng: Generator) -> Array:
    """Light, up to about 1. A plain scene holds little that is finer than a PSF."""
    aspect = rng.uniform(1, 2.5)  # of the voxels
    is_plain = rng.random() < PLAIN_SHARE
    detailed = [_bodies, _bodies, _spots, _filaments, _shells, _balls]
    parts = [_even_bodies, _blobs] * 2 if is_plain else detailed
    chosen = rng.choice(len(parts), rng.integers(1, 4), replace=False)
    scene = sum(_unit(parts[i](shape, aspect, rng)) * rng.uniform(0.3, 1) for i in chosen)
    return _unit(scene) + log_uniform(rng, 0.003, 0.1)


def random_volume(rng: Generator, hazy: bool = False) -> Problem:
    """A `hazy` one has a wide-field PSF with its far cones, which is known only roughly."""
    psf = stated = random_psf(rng)
    frame = FRAME
    if hazy:
        frame, pixel, z_step = HAZY_FRAME, rng.uniform(65, 140), rng.uniform(150, 350)
        apertures = rng.uniform(1.1, 1.4) * np.array([1, rng.uniform(0.94, 1.04)])
        optics = [Microscope(each, emission=520, immersion_index=1.515) for each in apertures]
        stated, psf = (microscope_psf(each, pixel, z_step, size=41, planes=21) for each in optics)
    scene = volume_scene(tuple(n + k - 1 for n, k in zip(frame, psf.shape, strict=True)), rng)
    scene *= log_uniform(rng, 20, 3000) * (10 if hazy else 1)
    light = signal.fftconvolve(scene, psf, "valid").clip(0)
    truth = scene[tuple(slice(k // 2, k // 2 + n) for k, n in zip(psf.shape, frame, strict=True))]
    options = {"psf": stated, "axes": "ZYX"}
    if rng.random() < 0.3:
        observed = rng.normal(light, light.max() * log_uniform(rng, 0.005, 0.1))
        return Problem("volume", truth, observed, options | {"task": "deblur"}, "volume")
    read_noise = rng.choice([0, rng.uniform(0.5, 3)])
    options |= {"task": "poisson", "gain": 1, "offset": 0, "read_noise": read_noise}
    return Problem("volume", truth, rng.normal(rng.poisson(light), read_noise), options, "volume")


def _unit(values: Array) -> Array:
    return values / max(values.max(), 1e-9)


def _softened(values: Array, width: float, aspect: float) -> Array:
    return ndimage.gaussian_filter(values, (width / aspect, width, width))


def _field(shape: Shape, width: float, aspect: float, rng: Generator) -> Array:
    values = _softened(rng.normal(size=shape), width, aspect)
    return (values - values.mean()) / values.std()


def _bodies(shape: Shape, aspect: float, rng: Generator) -> Array:
    inside = 1.0 * (_field(shape, rng.uniform(3, 8), aspect, rng) > rng.uniform(0.3, 1.5))
    texture = np.exp(rng.uniform(0, 0.4) * _field(shape, rng.uniform(0.8, 3), aspect, rng))
    return _softened(inside, rng.uniform(0.2, 1.5), aspect) * texture


def _even_bodies(shape: Shape, aspect: float, rng: Generator) -> Array:
    inside = 1.0 * (_field(shape, rng.uniform(3, 7), aspect, rng) > rng.uniform(0.5, 1.7))
    return _softened(inside, log_uniform(rng, 0.6, 3), aspect)


def _blobs(shape: Shape, aspect: float, rng: Generator) -> Array:
    glow = (rng.random(shape) < log_uniform(rng, 1e-4, 1e-3)) * rng.uniform(0.3, 1, shape)
    return _softened(glow, log_uniform(rng, 1.5, 5), aspect)


def _shells(shape: Shape, aspect: float, rng: Generator) -> Array:
    width = rng.uniform(4, 8)
    distance = width * (_field(shape, width, aspect, rng) - rng.uniform(0.3, 1.5))
    return np.exp(-((distance / rng.uniform(0.7, 1.8)) ** 2))


def _spots(shape: Shape, aspect: float, rng: Generator) -> Array:
    glow = (rng.random(shape) < log_uniform(rng, 1e-4, 2e-3)) * rng.uniform(0.2, 1, shape)
    return _softened(glow, log_uniform(rng, 0.7, 3.5), aspect)


def _filaments(shape: Shape, aspect: float, rng: Generator) -> Array:
    turns = rng.normal(size=(rng.integers(4, 25), 300, 3)) * rng.uniform(0, 0.08)
    heading = rng.normal(size=(len(turns), 1, 3)) + turns.cumsum(1)
    steps = 0.3 * heading / np.linalg.norm(heading, axis=2, keepdims=True) / [aspect, 1, 1]
    places = (rng.uniform(0, shape, (len(turns), 1, 3)) + steps.cumsum(1)).reshape(-1, 3)
    counts = np.histogramdd(places, shape, [(0, n) for n in shape])[0]
    return _softened(counts, rng.uniform(0.6, 1.5), aspect)


def _balls(shape: Shape, aspect: float, rng: Generator) -> Array:
    """Ellipsoids, solid or hollow, that may overlap."""
    places, scene = np.indices(shape).T * [aspect, 1, 1], np.zeros(shape)
    typical, wall = log_uniform(rng, 2, 10), rng.choice([np.inf, rng.uniform(1, 2.5)])
    for _ in range(int(np.clip(rng.uniform(0.01, 0.06) * scene.size / typical**3, 2, 30))):
        radius, centre = typical * rng.lognormal(0, 0.3), rng.uniform(0, shape) * [aspect, 1, 1]
        stretch = np.linalg.qr(rng.normal(size=(3, 3)))[0] * rng.lognormal(0, 0.25, 3)
        inward = radius - np.linalg.norm((places - centre) @ stretch, axis=-1).T
        scene += rng.uniform(0.3, 1) * np.minimum(inward + 0.5, wall - inward + 0.5).clip(0, 1)
    return _softened(scene, rng.uniform(0, 0.8), aspect)
