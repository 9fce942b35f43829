"""How far below its worst case the prior's curvature lies, by place and by octave.

A long-tailed prior is stiff where the image is flat, and hundreds of times softer at edges, in
texture and around stars. The mean curvature equals the variance of the force (Fisher's identity),
so burn-in can measure it from the gradients that it computes anyway.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesrestore.arrays import Array, Shape, namespace
from bayesrestore.model import fourier

OCTAVES = 6
TOP_FREQUENCY = 0.35  # cycles a pixel: the middle of the first octave
# The curvature at a place comes and goes, so the mass stays this many times above its mean.
SAFETY = 1.5
FARTHEST = 10.0  # but no place is ever so much stiffer than its mean
FASTEST_DROP = 6.0  # from one window of burn-in to the next
LEAST_SOFTNESS = 1e-4


@dataclass(frozen=True)
class Octaves:
    shape: Shape
    stiffness: Array  # the prior's worst case: a half spectrum for each colour

    @cached_property
    def shares(self) -> Array:
        """Smooth bands that sum to 1 at every frequency, from fine to coarse."""
        octave = np.log2(TOP_FREQUENCY) - np.log2(self._squared_frequency + 1e-12) / 2
        distances = (np.clip(octave, 0, OCTAVES - 1) - band for band in range(OCTAVES))
        return np.array([np.cos(np.pi / 2 * np.clip(d, -1, 1)) ** 2 for d in distances], np.float32)

    def energies(self, force: Array) -> Array:
        """The squared force in each band, as (band, colour, *space)."""
        spectrum = fourier.forward(force)
        bands = [fourier.inverse(root * spectrum, self.shape) ** 2 for root in self._roots]
        return namespace(force).stack(bands)

    def softness(self, energies: Array, before: Array | None) -> Array:
        """From mean `energies`: the share of the worst case to use as mass, at most 1."""
        found = np.empty_like(energies)
        space = tuple(range(1, len(self.shape)))
        for band, share in enumerate(self.shares):
            width = 1.3 * 2**band
            near = fourier.filtered(energies[band], gaussian_transfer(self.shape, width))
            worst = np.mean(share * self.stiffness, axis=space, keepdims=True)
            # A band that holds hardly any mode of a small grid cannot be measured.
            mean = (
                np.clip(near / worst, 0, 1)
                if share.sum() > 4 and worst.all()
                else np.ones_like(near)
            )
            # A soft place can turn flat for a while, and a step that is unstable there roughens it
            # for good. So the mass lies half-way, by ratio, to that of the flattest place.
            found[band] = SAFETY * np.minimum(
                np.sqrt(mean * mean.max(space, keepdims=True)), FARTHEST * mean
            )
        least = (1 if before is None else before) / FASTEST_DROP
        return np.clip(found, np.maximum(least, LEAST_SOFTNESS), 1).astype(np.float32)

    @cached_property
    def _roots(self) -> Array:
        return np.sqrt(self.shares)

    @cached_property
    def _squared_frequency(self) -> Array:
        return squared_frequency(self.shape)


def squared_frequency(shape: Shape) -> Array:
    return sum((line**2 for line in fourier.frequencies(shape)), np.zeros(1, np.float32))


def gaussian_transfer(shape: Shape, width: float) -> Array:
    return np.exp(-2 * (np.pi * width) ** 2 * squared_frequency(shape)).astype(np.float32)
