"""Small simulated restorations, each with a chain on its posterior.

A patch is periodic, its blur is diagonal in frequency and its noise Gaussian, so the chains live
in Fourier space. Values are in units of the noise floor.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from bayesrestore.arrays import Array, Spectrum
from bayesrestore.model import fourier
from bayesrestore.model.priors.experts_network import OPPONENT, Network, energy, floor_precision

Generator = np.random.Generator

SIDE = 64
LEAPS = 20  # in a trajectory. Longer ones are slow to exchange energy with the textures.
MASS = 1.5  # the prior's part, in units of the floor's precision
# Images span about 0..255, and are seen at a weight of CONTRAST / hypot(1, σ / NOISY).
CONTRAST, NOISY = 0.45, 25.0
SMOOTH_START = 15.0  # the roughness that a smooth first guess allows for, in grey levels

_SHAPE = (1, SIDE, SIDE)
_LAPLACIAN = np.maximum(fourier.laplacian_spectrum(_SHAPE), 1e-3)
_FLOOR = floor_precision(_LAPLACIAN)
_RADIUS = np.hypot(*fourier.frequencies(_SHAPE)) * SIDE
_OCTAVES = [(low <= _RADIUS) & (high > _RADIUS) for low, high in pairwise((1, 2.5, 5, 10, 20, 46))]


@dataclass
class Chain:
    truth: Array
    precision: Array  # the likelihood's, |ĥ|² / σ²
    pull: Spectrum  # the likelihood's gradient is precision · x − pull
    position: Spectrum
    draw: Array


def floor_noise(channels: int, rng: Generator) -> Array:
    return _pixels(_white(channels, rng) / np.sqrt(_FLOOR))


def ripples(channels: int, rng: Generator) -> Iterator[tuple[Array, float]]:
    """Faint floor noise in one channel, an octave at a time, and its energy as floor noise."""
    for octave in _OCTAVES:
        phases = np.exp(1j * np.angle(_white(1, rng))).astype(np.complex64)
        ripple = np.zeros((channels, SIDE, SIDE), np.float32)
        ripple[rng.integers(channels)] = 0.5 * _pixels(octave * phases / np.sqrt(_FLOOR))[0]
        yield ripple, 0.5**2 * fourier.spectral_sum(octave.astype(float), _SHAPE) / 2


def new_chain(image: Array, from_truth: bool, rng: Generator) -> Chain:
    """Degrade a random patch of a grey or RGB image, and start at it or at a smooth guess."""
    top, left = (rng.integers(n - SIDE + 1) for n in image.shape[1:])
    patch = image[:, top : top + SIDE, left : left + SIDE]
    patch = patch + rng.exponential(0.8) * rng.normal(size=patch.shape)
    transfer, sigma = _degradation(rng)
    weight = CONTRAST * rng.lognormal(0, 0.2) / np.hypot(1, sigma / NOISY)
    transform = weight * (OPPONENT if len(image) == 3 else np.ones((1, 1)))
    patch = np.tensordot(transform, patch, 1).astype(np.float32)
    variance = sigma**2 * np.sum(transform**2, axis=1)[:, None, None]
    precision = (transfer**2 / variance).astype(np.float32)

    truth = _seamless(patch) + _white(len(patch), rng) / np.sqrt(_FLOOR)
    pull = precision * truth + np.sqrt(precision) * _white(len(patch), rng)
    smoothing = _LAPLACIAN**1.5 / np.float32(SMOOTH_START * weight) ** 2
    start = truth if from_truth else pull / (precision + smoothing)
    return Chain(_pixels(truth), precision, pull, start, _pixels(start))


def advance(chains: Sequence[Chain], network: Network, step: float, rng: Generator) -> Array:
    """Run one trajectory of each chain. Return their temperatures, which should be 1."""
    position = np.concatenate([chain.position for chain in chains])
    precision = np.concatenate([chain.precision for chain in chains])
    pull = np.concatenate([chain.pull for chain in chains])
    spread = np.float32(step) / np.sqrt(precision + MASS * _FLOOR)
    kick, drift = spread**2, spread * _white(len(position), rng)
    # Starting and ending halfway through a drift, as BAOAB does, leaves Gaussians without bias.
    position -= drift / 2
    for _ in range(rng.integers(LEAPS * 3 // 4, LEAPS * 5 // 4)):
        position += drift
        draws = _pixels(position).reshape(len(chains), -1, SIDE, SIDE)
        slopes = np.zeros_like(draws)
        for draw, out in zip(draws, slopes, strict=True):
            energy(network, draw, out)
        drift -= kick * (
            fourier.forward(slopes.reshape(-1, SIDE, SIDE)) + precision * position - pull
        )
    ends = np.split(position + drift / 2, len(chains))
    for chain, end, draw in zip(chains, ends, draws, strict=True):
        chain.position, chain.draw = end, draw
    return np.mean(abs(drift / spread).reshape(len(chains), -1) ** 2, axis=1)


def _degradation(rng: Generator) -> tuple[Array, float]:
    """The transfer function of a Gaussian blur, a box blur or none, and a noise level."""
    rows, columns = fourier.frequencies(_SHAPE)
    kind = rng.random()
    if kind < 0.45:
        noise = (1.5, 150.0)
        transfer = np.exp(-2 * (np.pi * rng.uniform(0.7, 2.2)) ** 2 * (rows**2 + columns**2))
    elif kind < 0.65:
        noise = (0.5, 5.0)
        transfer = np.sinc(rng.uniform(2, 11) * rows) * np.sinc(rng.uniform(2, 11) * columns)
    else:
        noise, transfer = (8.0, 150.0), np.ones_like(_FLOOR)
    return transfer, float(np.exp(rng.uniform(*np.log(noise))))


def _seamless(patch: Array) -> Spectrum:
    """The spectrum of Moisan's (2011) periodic component, which has no jump where it wraps."""
    jumps = np.zeros_like(patch)
    for edges, values in ((jumps, patch), (jumps.swapaxes(1, 2), patch.swapaxes(1, 2))):
        edges[..., 0] += values[..., -1] - values[..., 0]
        edges[..., -1] -= values[..., -1] - values[..., 0]
    return fourier.forward(patch) + fourier.forward(jumps) / _LAPLACIAN


def _white(count: int, rng: Generator) -> Spectrum:
    return fourier.forward(rng.standard_normal((count, SIDE, SIDE), np.float32))


def _pixels(spectrum: Spectrum) -> Array:
    return fourier.inverse(spectrum, (len(spectrum), SIDE, SIDE))
