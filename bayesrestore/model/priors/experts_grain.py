"""A floor of noise that is smooth, with a grain about the size of the PSF's core.

Under a very wide PSF the learned prior judges a sharpened image, and so has such a floor.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesrestore.arrays import Array, Shape, namespace
from bayesrestore.kernels.sharpen import sharpen
from bayesrestore.model import fourier
from bayesrestore.model.priors.experts_network import floor_precision

CORE_SHARE = 0.8  # the grain, in sd of the PSF's core


@dataclass(frozen=True)
class Grain:
    widths: tuple[float, ...]  # along each spatial axis, in pixels; the same along the last two

    @classmethod
    def under(cls, core: tuple[float, ...], share: float = CORE_SHARE, least: float = 0) -> "Grain":
        sds = (*core[:-2], *[math.sqrt(math.prod(core[-2:]))] * 2)
        return cls(tuple(max(share * sd, least) for sd in sds))

    @cached_property
    def floor(self) -> float:
        """The sd of the floor, when that of the sharpened image is 1."""
        shape = (1, 32, 96, 96) if len(self.widths) == 3 else (1, 256, 256)
        precision = self.precision(shape)
        precision.flat[0] = np.inf
        return float(np.sqrt(fourier.spectral_sum(1 / precision, shape) / np.prod(shape)))

    def precision(self, shape: Shape) -> Array:
        """The floor's, as a half spectrum."""
        sharpening = 1 + fourier.laplacian_spectrum(shape, tuple(w**2 for w in self.widths))
        return floor_precision(fourier.laplacian_spectrum(shape)) * sharpening**2

    def sharpened(self, x: Array) -> Array:
        stack = x.reshape(len(x), -1, *x.shape[-2:])
        out = namespace(stack).empty_like(stack)
        sharpen(stack, np.float32(self.widths[0] ** 2), np.float32(self.widths[-1] ** 2), out)
        return out.reshape(x.shape)
