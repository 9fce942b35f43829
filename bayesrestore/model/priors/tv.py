"""Isotropic total variation."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from bayesrestore.arrays import Array, Shape
from bayesrestore.kernels.tv import Rows, reciprocal_slopes, weighted_laplacian
from bayesrestore.model import fourier
from bayesrestore.model.priors.base import Prior


@dataclass(frozen=True)
class TotalVariation(Prior):
    """weight · Σ sqrt(|∇x|² + smoothing²), with forward differences. Colours share the root."""

    smoothing: float = 0.0

    def value(self, x: Array) -> float:
        slopes = np.reciprocal(self._reciprocal_slopes(x))
        return self.weight * float(slopes.sum(dtype=np.float64))

    def gradient(self, x: Array, out: Array) -> None:
        before, after = _neighbouring_rows(x.shape)
        local, weight = self._reciprocal_slopes(x), np.float32(self.weight)
        gains = self._row_gains(x.shape)
        weighted_laplacian(_as_rows(x), local, before, after, gains, weight, _as_rows(out))

    def stiffness(self, shape: Shape) -> Array:
        # The kink at zero slope limits the step, and is met less often in more dimensions.
        dimensions = shape[0] * sum(n > 1 for n in shape[1:])
        step = {0: 0.2, 1: 0.2, 2: 0.37}.get(dimensions, 0.5)
        curvature = self.weight**2 / (2 * shape[0])
        return curvature / step**2 * fourier.laplacian_spectrum(shape, self.axis_gains(shape))

    def rescaled(self, scale: float) -> "TotalVariation":
        return replace(self, weight=self.weight * scale, smoothing=self.smoothing / scale)

    def axis_gains(self, shape: Shape) -> tuple[float, ...]:
        """What multiplies the squared difference along each spatial axis."""
        return tuple(size**-2 for size in self.spacing or (1.0,) * (len(shape) - 1))

    def _row_gains(self, shape: Shape) -> Array:
        return np.array(self.axis_gains(shape)[:-1], np.float32)

    def _reciprocal_slopes(self, x: Array) -> Array:
        rows = _as_rows(x)
        out = np.empty(rows.shape[1:], np.float32)
        floor = np.float32(self.smoothing**2 + (1e-6 / self.weight) ** 2)
        reciprocal_slopes(
            rows, _neighbouring_rows(x.shape)[1], self._row_gains(x.shape), floor, out
        )
        return out


def _as_rows(x: Array) -> Array:
    return x.reshape(len(x), -1, x.shape[-1])


@lru_cache(maxsize=16)
def _neighbouring_rows(shape: Shape) -> tuple[Rows, Rows]:
    outer = shape[1:-1]
    rows = np.arange(math.prod(outer)).reshape(outer)

    def shifted(by: int) -> Rows:
        table = [np.roll(rows, by, axis) for axis in range(len(outer))]
        return np.array(table, np.uint32).reshape(len(outer), rows.size)

    return shifted(1), shifted(-1)


ENTRIES = {"tv": lambda recipe: TotalVariation(1.0)}
