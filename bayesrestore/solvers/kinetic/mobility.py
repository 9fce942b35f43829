"""The inverse mass: an approximation to the posterior's covariance that is cheap to apply.

    mobility = C + D + Σ B D_B B

C is diagonal in frequency and suits the most tightly held part of the image. The pixel-diagonal D
and the layers, each a diagonal between two filters B, add speed wherever the data or the prior hold
it less tightly. Dynamics need only products with the mobility and Gaussian draws that have it as
their covariance, never its inverse, so a sum costs no more than its parts.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayesrestore.arrays import Array, Shape, Spectrum, mixed, namespace
from bayesrestore.model import fourier
from bayesrestore.solvers.base import white_noise

# Orthonormal: the mean of red, green and blue, then two differences between them.
TO_OPPONENT = (np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])).astype(
    "f4"
)


class Layer(NamedTuple):
    transfer: Array
    diagonal: Array


@dataclass(frozen=True)
class Mobility:
    shape: Shape
    spectrum: Array | None
    diagonal: Array | None
    layers: tuple[Layer, ...] = ()
    opponent: bool = False  # whether the parts act on opponent colours

    def apply(self, gradient: Array) -> Array:
        gradient = self.to_own_colours(gradient)
        parts: list[Spectrum] = []
        if self.spectrum is not None or self.layers:
            transformed = fourier.forward(gradient)
            parts = [] if self.spectrum is None else [self.spectrum * transformed]
            for transfer, diagonal in self.layers:
                inner = fourier.inverse(transfer * transformed, self.shape)
                inner *= diagonal
                parts.append(transfer * fourier.forward(inner))
        return self._sum(parts, None if self.diagonal is None else self.diagonal * gradient)

    def draw(self, rng: np.random.Generator) -> Array:
        """A velocity from N(0, mobility)."""
        parts = [] if self.spectrum is None else [self.draw_spectrum(rng)]
        for transfer, diagonal in self.layers:
            parts.append(transfer * fourier.forward(self._draw_pixels(diagonal, rng)))
        own = None if self.diagonal is None else self._draw_pixels(self.diagonal, rng)
        return self._sum(parts, own)

    def draw_spectrum(self, rng: np.random.Generator) -> Spectrum:
        """The transform of a velocity from N(0, C)."""
        spectrum = fourier.forward(white_noise(rng, self.shape, self.spectrum))
        assert self._root_spectrum is not None
        spectrum *= self._root_spectrum
        return spectrum

    def to_own_colours(self, x: Array) -> Array:
        return mixed(TO_OPPONENT, x) if self.opponent else x

    @cached_property
    def _root_spectrum(self) -> Array | None:
        return None if self.spectrum is None else np.sqrt(self.spectrum)

    def _draw_pixels(self, variance: Array, rng: np.random.Generator) -> Array:
        return namespace(variance).sqrt(variance) * white_noise(rng, self.shape, variance)

    def _sum(self, spectra: list[Spectrum], pixels: Array | None) -> Array:
        if spectra:
            for other in spectra[1:]:
                spectra[0] += other
            total = fourier.inverse(spectra[0], self.shape)
            if pixels is not None:
                total += pixels
            pixels = total
        assert pixels is not None
        return mixed(TO_OPPONENT.T, pixels) if self.opponent else pixels
