"""Small simulated restorations, each with a chain on its posterior.

A patch is periodic, its blur is diagonal in frequency and its noise Gaussian, so the chains live
in Fourier space. Values are in units of the noise floor.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np

from bayesrestore.arrays import Array, Shape, Spectrum
from bayesrestore.model import fourier
from bayesrestore.model.priors.experts_network import Network, energy, floor_precision
from bayesrestore.training.degradations import photographed, scanned

Generator = np.random.Generator

PATCHES: dict[int, Shape] = {2: (64, 64), 3: (16, 32, 32)}  # by the number of axes
CUTS: dict[int, Shape] = {2: (64, 64), 3: (22, 42, 42)}  # what a periodic patch is made from
OCTAVES = {2: (1, 2.5, 5, 10, 20, 46), 3: (1, 5, 10, 20, 60)}  # their edges, in cycles in 64 pixels
LEAPS = 20  # in a trajectory. Longer ones are slow to exchange energy with the textures.
MASS = 1.5  # the prior's part, in units of the floor's precision


@dataclass
class Chain:
    truth: Array
    precision: Array  # the likelihood's, |ĥ|² / σ²
    pull: Spectrum  # the likelihood's gradient is precision · x − pull
    position: Spectrum
    draw: Array


def floor_noise(shape: Shape, rng: Generator) -> Array:
    return _pixels(_white(shape, rng) / np.sqrt(_floor(shape)))


def ripples(shape: Shape, rng: Generator) -> Iterator[tuple[Array, float]]:
    """Faint floor noise in one channel, an octave at a time, and its energy as floor noise."""
    radius = 64 * np.sqrt(sum(line**2 for line in fourier.frequencies(shape)))
    for low, high in pairwise(OCTAVES[len(shape) - 1]):
        octave = (low <= radius) & (radius < high)
        phases = np.exp(1j * np.angle(_white((1, *shape[1:]), rng))).astype(np.complex64)
        ripple = np.zeros(shape, np.float32)
        ripple[rng.integers(shape[0])] = 0.5 * _pixels(octave * phases / np.sqrt(_floor(shape)))[0]
        yield ripple, 0.5**2 * fourier.spectral_sum(octave.astype(float), shape) / 2


def new_chain(image: Array, from_truth: bool, rng: Generator) -> Chain:
    """Degrade a random patch of an image or a volume, and start at it or at a smooth guess."""
    sides = CUTS[image.ndim - 1]
    corner = [rng.integers(n - side + 1) for n, side in zip(image.shape[1:], sides, strict=True)]
    patch = image[:, *(slice(at, at + side) for at, side in zip(corner, sides, strict=True))]
    if image.ndim == 3:
        patch, precision, roughness = photographed(_seamless(patch), rng)
    else:
        patch, precision, roughness = scanned(_overlapped(patch), float(image.max()), rng)
    shape = patch.shape
    truth = fourier.forward(patch) + _white(shape, rng) / np.sqrt(_floor(shape))
    pull = precision * truth + np.sqrt(precision) * _white(shape, rng)
    smoothing = _laplacian(shape) ** 1.5 / np.float32(roughness) ** 2
    start = truth if from_truth else pull / (precision + smoothing)
    return Chain(_pixels(truth), precision, pull, start, _pixels(start))


def advance(chains: Sequence[Chain], network: Network, step: float, rng: Generator) -> Array:
    """Run one trajectory of each chain. Return their temperatures, which should be 1."""
    position = np.concatenate([chain.position for chain in chains])
    precision = np.concatenate([chain.precision for chain in chains])
    pull = np.concatenate([chain.pull for chain in chains])
    shape = (len(position), *chains[0].draw.shape[1:])
    spread = np.float32(step) / np.sqrt(precision + MASS * _floor(shape))
    kick, drift = spread**2, spread * _white(shape, rng)
    # Starting and ending halfway through a drift, as BAOAB does, leaves Gaussians without bias.
    position -= drift / 2
    for _ in range(rng.integers(LEAPS * 3 // 4, LEAPS * 5 // 4)):
        position += drift
        draws = _pixels(position).reshape(len(chains), -1, *shape[1:])
        slopes = np.zeros_like(draws)
        for draw, out in zip(draws, slopes, strict=True):
            energy(network, draw, out)
        drift -= kick * (fourier.forward(slopes.reshape(shape)) + precision * position - pull)
    ends = np.split(position + drift / 2, len(chains))
    for chain, end, draw in zip(chains, ends, draws, strict=True):
        chain.position, chain.draw = end, draw
    return np.mean(abs(drift / spread).reshape(len(chains), -1) ** 2, axis=1)


@cache
def _laplacian(shape: Shape) -> Array:
    return np.maximum(fourier.laplacian_spectrum(shape), 1e-3)


def _floor(shape: Shape) -> Array:
    return floor_precision(_laplacian(shape))


def _overlapped(cut: Array) -> Array:
    """Opposite ends fade into each other. In so small a patch, seams would pass for texture."""
    for axis, side in enumerate(PATCHES[3], 1):
        cut = cut.swapaxes(axis, -1)
        overlap = cut.shape[-1] - side
        rise = np.sin(np.pi / 2 * (np.arange(overlap) + 0.5) / overlap) ** 2
        faded = rise * cut[..., :overlap] + (1 - rise) * cut[..., side:]
        cut = np.concatenate([faded, cut[..., overlap:side]], -1).swapaxes(axis, -1)
    return np.ascontiguousarray(cut, np.float32)


def _seamless(patch: Array) -> Array:
    """Moisan's (2011) periodic component, which has no jump where it wraps."""
    jumps = np.zeros(patch.shape, np.float32)
    for axis in range(1, patch.ndim):
        edges, values = jumps.swapaxes(axis, -1), patch.swapaxes(axis, -1)
        edges[..., 0] += values[..., -1] - values[..., 0]
        edges[..., -1] -= values[..., -1] - values[..., 0]
    return patch + _pixels(fourier.forward(jumps) / _laplacian(patch.shape))


def _white(shape: Shape, rng: Generator) -> Spectrum:
    return fourier.forward(rng.standard_normal(shape, np.float32))


def _pixels(spectrum: Spectrum) -> Array:
    return fourier.inverse(spectrum, (len(spectrum), *PATCHES[spectrum.ndim - 1]))
