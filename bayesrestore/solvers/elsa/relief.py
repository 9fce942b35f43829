"""Slow changes of the sky across the frame, such as moonlight or vignetting.

A slope of one noise sd would otherwise be paved with faint sources. Each knot is fitted to
thousands of pixels, so its error is left out of the intervals.
"""

import math

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.kernels.elsa_light import Triple

LEAST_SPACING = 48  # pixels from knot to knot
SPACING_IN_WIDTHS = 24
ROUNDS = 16
CLIP = 2.0  # robust sd


class Relief:
    """Piecewise linear along each axis, and level beyond the frame."""

    def __init__(self, grid: Triple, frame: tuple[slice, ...], widths: Array) -> None:
        self.grid, self.bases = grid, []
        spans = [slice(None)] * (3 - len(frame)) + list(frame)
        for size, span, width in zip(grid, spans, widths, strict=True):
            inside = range(size)[span]
            count = 1 + round(len(inside) / max(LEAST_SPACING, SPACING_IN_WIDTHS * width))
            knots = np.linspace(inside[0], inside[-1], count)
            self.bases.append(np.array([np.interp(range(size), knots, k) for k in np.eye(count)]))
        self.knots = math.prod(map(len, self.bases))

    def fit(self, residual: Array, weight: Array) -> Array:
        """A flat image whose least value is zero: all zero, unless the data plainly show more."""
        fitted, root = np.zeros_like(residual), np.sqrt(weight)
        if self.knots == 1:
            return fitted
        sample = np.flatnonzero(weight)[:: max(np.count_nonzero(weight) // 2000, 1)]
        mass = self._gather(weight) + 1e-9 * weight.sum()
        for _ in range(ROUNDS):  # Huber's fit, which sources not yet found hardly move
            left = root * (residual - fitted)
            limit = CLIP * max(1.48 * float(np.median(np.abs(left[sample]))), 1)
            fitted += self._spread(self._gather(root * np.clip(left, -limit, limit)) / mass)
        gain = weight @ (fitted - np.average(fitted, weights=weight)) ** 2
        if gain < 20 + 5 * self.knots:
            return np.zeros_like(residual)
        return np.maximum(fitted - fitted[weight > 0].min(), 0)

    def _gather(self, flat: Array) -> Array:
        values = flat.reshape(self.grid)
        for basis in self.bases:
            values = np.tensordot(values, basis, (0, 1))
        return values

    def _spread(self, values: Array) -> Array:
        for basis in self.bases:
            values = np.tensordot(values, basis, (0, 0))
        return values.ravel()
