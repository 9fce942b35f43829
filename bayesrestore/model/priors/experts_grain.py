"""How the learned prior, which knows only planes, takes a volume.

Neighbouring planes show the same things, so the sum of their energies would count each edge many
times and smooth it away. The experts judge the planes of a sharpened volume instead, in which
those are nearly independent. The floor of the volume itself is then smooth, with a grain about the
size of the PSF's core. A term along z ties together what the experts ignore: the planes' means.

A single plane under a very wide PSF is sharpened in the same way.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesrestore.arrays import Array, Shape, namespace
from bayesrestore.kernels.volume import sharpen
from bayesrestore.model import fourier
from bayesrestore.model.priors.experts_network import floor_precision

# The grain along z and in the plane: in sd of the PSF's core, and at the least in voxels.
GRAIN_SHARES, FINEST_GRAIN = (1.5, 1.4), (1.3, 1.2)
PLANE_SHARE = 0.8  # the same for a plane, which has a grain only under a very wide PSF
AXIAL_SCALE = 2.0  # of the term along z, in floors of the sharpened volume, for a round grain


@dataclass(frozen=True)
class Grain:
    axial: float  # in voxels
    lateral: float

    @classmethod
    def under(cls, core: tuple[float, ...] | None) -> "Grain":
        if core and len(core) == 2:
            return cls(0.0, PLANE_SHARE * float(np.sqrt(np.prod(core))))
        axial, *lateral = core or (0.0, 0.0, 0.0)
        sizes = np.multiply(GRAIN_SHARES, (axial, np.sqrt(np.prod(lateral))))
        return cls(*np.maximum(sizes, FINEST_GRAIN).tolist())

    @cached_property
    def floor(self) -> float:
        """The sd of a volume's floor, when that of its sharpened planes is 1."""
        shape = (1, 32, 96, 96) if self.axial else (1, 256, 256)
        precision = self.precision(shape)
        precision.flat[0] = np.inf
        return float(np.sqrt(fourier.spectral_sum(1 / precision, shape) / np.prod(shape)))

    def precision(self, shape: Shape) -> Array:
        """The floor's, as a half spectrum."""
        if not self.axial:
            plane = fourier.laplacian_spectrum(shape)
            return floor_precision(plane) * (1 + self.lateral**2 * plane) ** 2
        depth, plane = (fourier.laplacian_spectrum(shape, g) for g in ((1, 0, 0), (0, 1, 1)))
        sharpening = 1 + self.axial**2 * depth + self.lateral**2 * plane
        return floor_precision(plane) * sharpening**2 + 2 * depth / self._axial_scale**2

    def sharpened(self, volume: Array) -> Array:
        stack = volume.reshape(len(volume), -1, *volume.shape[-2:])
        out = namespace(stack).empty_like(stack)
        sharpen(stack, np.float32(self.axial**2), np.float32(self.lateral**2), out)
        return out.reshape(volume.shape)

    def axial_energy(self, volume: Array, slopes: Array) -> float:
        """Σ log(1 + (d / scale)²) over the differences d along z. Adds its gradient to `slopes`."""
        xp, scale = namespace(volume), self._axial_scale
        rise = (volume - xp.roll(volume, 1, axis=1)) / scale
        spread = 1 + rise * rise
        rise *= 2 / scale / spread
        slopes += rise - xp.roll(rise, -1, axis=1)
        return xp.log(spread).sum(dtype=xp.float64)

    @property
    def _axial_scale(self) -> float:
        return AXIAL_SCALE * self.lateral / self.axial
