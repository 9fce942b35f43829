"""Maps values to the range 0 to 1 of a colour bar or an axis, and chooses its ticks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from bayesrestore.arrays import Array

QUANTILE_SAMPLE = 20_000
# A linear scale serves until the peak is this many times the spread of the bulk of the pixels.
LINEAR_RANGE = 8.0
DEEPEST_RANGE = 3e4


@dataclass(frozen=True)
class Stretch:
    """Linear, or asinh((value - centre) / softening) as in Lupton and others (2004)."""

    low: float
    high: float
    centre: float = 0.0
    softening: float | None = None

    def __call__(self, values: Any) -> Any:
        start, end = self._warp(self.low), self._warp(self.high)
        return (self._warp(values) - start) / (end - start)

    def ticks(self, count: int) -> list[float]:
        if self.softening is None:
            found = MaxNLocator(count, steps=[1, 2, 5, 10]).tick_values(self.low, self.high)
            return [float(tick) for tick in found if -1e-6 <= self(tick) <= 1 + 1e-6]
        edges = self._value_at(np.linspace(0, 1, count + 1))
        return [_roundest(low, high) for low, high in pairwise(edges)]

    def padded(self, fraction: float) -> "Stretch":
        return replace(self, low=self._value_at(-fraction), high=self._value_at(1 + fraction))

    def _value_at(self, fraction: Any) -> Any:
        warped = (1 - fraction) * self._warp(self.low) + fraction * self._warp(self.high)
        return warped if self.softening is None else self.centre + self.softening * np.sinh(warped)

    def _warp(self, values: Any) -> Any:
        if self.softening is None:
            return values
        return np.arcsinh((values - self.centre) / self.softening)


def linear(low: float, high: float) -> Stretch:
    """A range too narrow for float32 to resolve is widened."""
    size = max(abs(low), abs(high))
    if high - low > 1e-6 * size:
        return Stretch(low, high)
    return Stretch(low - (0.05 * size or 1), high + (0.05 * size or 1))


def fit_stretch(images: Sequence[Array], noisy: Sequence[Array] = ()) -> Stretch:
    """Fits `images`. The noise of their `noisy` counterparts stays in the linear part."""
    levels = (0.001, 0.1, 0.5, 0.9, 0.97, 0.9995)
    least, low, median, high, bright, most = _quantiles(images, levels)
    peak = max(float(np.fmax.reduce(image, axis=None, initial=most)) for image in images)
    spread = high - low
    if noisy:
        floor, noisy_low, noisy_median = _quantiles(noisy, (0.02, 0.16, 0.5))
        least, spread = min(least, floor), max(spread, noisy_median - noisy_low)
    extended = peak - median <= 3 * (bright - median)  # cells on a dark ground, unlike stars
    if extended or peak - median <= LINEAR_RANGE * spread or peak - least <= 1e-6 * abs(peak):
        return linear(least, most)
    return Stretch(least, peak, median, max(spread, (peak - least) / DEEPEST_RANGE))


def tick_labels(ticks: Sequence[float]) -> list[str]:
    """With just enough digits to state each tick."""
    gap = min((high - low for low, high in pairwise(ticks) if high > low), default=0.0)

    def label(tick: float) -> str:
        if abs(tick) < 1e-6 * gap:
            return "0"
        text = f"{tick:.8g}"
        if 0 < abs(tick) < 1e-3 or abs(tick) >= 1e5:
            mantissa, exponent = f"{tick:.7e}".split("e")
            text = min(f"{float(mantissa):.8g}e{int(exponent)}", text, key=len)
        return text.replace("-", "−")

    return [label(tick) for tick in ticks]


def _quantiles(images: Sequence[Array], levels: Sequence[float]) -> list[float]:
    # An odd stride does not stay in a few columns of an image whose width is a power of two.
    values = np.concatenate([a.ravel()[:: a.size // QUANTILE_SAMPLE | 1] for a in images])
    values = np.sort(values[np.isfinite(values)])
    if not values.size:
        return [0.0] * len(levels)
    return [float(values[round(level * (values.size - 1))]) for level in levels]


def _roundest(low: float, high: float) -> float:
    if low <= 0 <= high:
        return 0.0
    if high < 0:
        return -_roundest(-high, -low)
    top = math.floor(math.log10(high))
    for exponent in range(top, top - 9, -1):
        for step in (10.0**exponent, 5 * 10.0 ** (exponent - 1)):
            if (candidate := math.ceil(low / step) * step) <= high:
                return candidate
    return low
