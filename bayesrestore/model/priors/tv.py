"""Isotropic total variation."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import ClassVar

import numpy as np

from bayesrestore.arrays import Array, Shape, is_tensor, namespace, wide_sum
from bayesrestore.kernels.analysis import differences, differences_adjoint
from bayesrestore.kernels.tv import (
    Rows,
    plain_reciprocal_slopes,
    plain_weighted_laplacian,
    reciprocal_slopes,
    weighted_laplacian,
)
from bayesrestore.model import fourier
from bayesrestore.model.priors.base import Prior
from bayesrestore.model.terms.base import Stationary, Term
from bayesrestore.model.terms.penalties import GroupNorm
from bayesrestore.recipe.schema import Recipe


@dataclass(frozen=True)
class TotalVariation(Prior):
    """weight · Σ sqrt(|∇x|² + smoothing²), with forward differences. Colours share the root."""

    smoothing: float = 0.0

    takes_tensors: ClassVar[bool] = True

    def value(self, x: Array) -> float:
        return self.weight * wide_sum(namespace(x).reciprocal(self._reciprocal_slopes(x)))

    def gradient(self, x: Array, out: Array) -> None:
        local, gains = self._reciprocal_slopes(x), self._row_gains(x.shape)
        if is_tensor(x):
            out[...] = plain_weighted_laplacian(x, self.weight * local, gains)
        else:
            before, after = _neighbouring_rows(x.shape)
            weight = np.float32(self.weight)
            weighted_laplacian(_as_rows(x), local, before, after, gains, weight, _as_rows(out))

    def stiffness(self, shape: Shape) -> Array:
        # The kink at zero slope limits the step, and is met less often in more dimensions.
        dimensions = shape[0] * sum(n > 1 for n in shape[1:])
        step = {0: 0.2, 1: 0.2, 2: 0.37}.get(dimensions, 0.5)
        curvature = self.weight**2 / (2 * shape[0])
        return curvature / step**2 * fourier.laplacian_spectrum(shape, self.axis_gains(shape))

    def precision(self, shape: Shape) -> Array:
        spectrum = fourier.laplacian_spectrum(shape, self.axis_gains(shape))
        return 0.75 * self.weight**2 / shape[0] * spectrum

    def terms(self, shape: Shape) -> list[Term]:
        operator = Differences(shape, self.axis_gains(shape), self.smoothing)
        return [Term(operator, GroupNorm(self.weight))]

    def rescaled(self, scale: float) -> "TotalVariation":
        return replace(self, weight=self.weight * scale, smoothing=self.smoothing / scale)

    def axis_gains(self, shape: Shape) -> tuple[float, ...]:
        """What multiplies the squared difference along each spatial axis."""
        return tuple(size**-2 for size in self.spacing or (1.0,) * (len(shape) - 1))

    def _row_gains(self, shape: Shape) -> Array:
        return np.array(self.axis_gains(shape)[:-1], np.float32)

    def _reciprocal_slopes(self, x: Array) -> Array:
        floor = np.float32(self.smoothing**2 + (1e-6 / self.weight) ** 2)
        if is_tensor(x):
            return plain_reciprocal_slopes(x, self._row_gains(x.shape), floor)
        rows = _as_rows(x)
        out = np.empty(rows.shape[1:], np.float32)
        reciprocal_slopes(
            rows, _neighbouring_rows(x.shape)[1], self._row_gains(x.shape), floor, out
        )
        return out


@dataclass(frozen=True)
class Differences(Stationary):
    """From x to one group for each pixel: its differences in all directions and colours.

    A `floor` is a further, constant member, which turns the group's norm into the smoothed one.
    """

    shape: Shape
    gains: tuple[float, ...]  # of the squared differences
    floor: float = 0.0

    def apply(self, x: Array) -> Array:
        rows, count = _as_rows(x), len(self.gains) * len(x)
        out = np.empty((count + bool(self.floor), x[0].size), np.float32)
        out[count:] = self.floor
        after = _neighbouring_rows(self.shape)[1]
        differences(rows, after, self._root_gains, out[:count].reshape(-1, *rows.shape))
        return out

    def adjoint(self, z: Array) -> Array:
        out = np.empty(self.shape, np.float32)
        rows, before = _as_rows(out), _neighbouring_rows(self.shape)[0]
        slopes = z[: len(self.gains) * len(out)].reshape(-1, *rows.shape)
        differences_adjoint(slopes, before, self._root_gains, rows)
        return out

    @property
    def gram(self) -> Array:
        return fourier.laplacian_spectrum(self.shape, self.gains)

    @cached_property
    def _root_gains(self) -> Array:
        return np.sqrt(np.array(self.gains[:-1], np.float32))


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


def _smoothed(recipe: Recipe) -> TotalVariation:
    return TotalVariation(1.0, recipe.prior.smoothing or 0.0)


ENTRIES = {"tv": _smoothed}
