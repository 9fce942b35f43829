"""What is kept of the draws. None of it grows with the length of the chain."""

from dataclasses import dataclass, field
from statistics import NormalDist

import numpy as np

from bayesrestore.arrays import Array, namespace
from bayesrestore.kernels.summaries import BINS, Counts, locate_quantile

HISTOGRAM_SPAN = 2.5  # in sd: 71% of the bins lie this near the centre


@dataclass
class Moments:
    """Sums of the offsets from `centre`, which keeps their precision on a large pedestal."""

    centre: Array
    total: Array
    squares: Array
    count: int = 0

    @classmethod
    def about(cls, centre: Array, wide: bool = True) -> "Moments":
        xp = namespace(centre)
        precision = xp.float64 if wide else xp.float32
        return cls(centre, *(xp.zeros_like(centre, dtype=precision) for _ in range(2)))

    def merge(self, other: "Moments") -> None:
        self.total += other.total
        self.squares += other.squares
        self.count += other.count

    @property
    def mean(self) -> Array:
        return self.centre + self.total / self.count

    @property
    def std(self) -> Array:
        scatter = self.squares - self.total**2 / self.count
        return np.sqrt(np.maximum(scatter, 0) / max(self.count - 1, 1))


@dataclass
class Histograms:
    """One small histogram for each pixel, pooled over chains, laid out by burn-in."""

    centre: Array
    zoom: Array
    counts: Counts
    draws: int = 0  # an upper bound on any pixel's total
    halvings: int = 0

    @classmethod
    def around(cls, centre: Array, std: Array) -> "Histograms":
        zoom = 1 / (HISTOGRAM_SPAN * np.maximum(std, 1e-7 * np.abs(centre) + 1e-12))
        return cls(centre, zoom.astype(np.float32), np.zeros((centre.size, BINS), np.uint16))

    def make_room(self, draws: int) -> None:
        """Halve the counts if they could overflow. The caller then adds draws half as often."""
        while self.draws + (draws >> self.halvings) > np.iinfo(np.uint16).max - 256:
            self.counts >>= 1
            self.draws //= 2
            self.halvings += 1
        self.draws += (draws >> self.halvings) + 8

    def quantile(self, share: float, mean: Array, std: Array, floor: float | None) -> Array:
        """`floor` is the lower end of the support. The moments stand in beyond the last edges."""
        bins, within = np.empty(mean.size, np.uint8), np.empty(mean.size, np.float32)
        locate_quantile(self.counts, share, bins, within)
        value = self._value_at(bins + within)
        if floor is not None:
            left, right = self._value_at(bins + np.float32(0)), self._value_at(bins + np.float32(1))
            value = np.where(left < floor, floor + within * (right - floor), value)
        gaussian = mean + NormalDist().inv_cdf(share) * std
        off_scale = (bins == BINS - 1) | ((bins == 0) & (floor is None))
        # A pixel that wandered far from where burn-in left it has too few bins to go by.
        off_scale |= np.abs(mean - self.centre) * self.zoom > 2
        value = np.where(off_scale, gaussian, value)
        return value if floor is None else np.maximum(value, floor)

    def _value_at(self, place: Array) -> Array:
        u = np.clip(place / (BINS / 2) - 1, -0.99999, 0.99999)
        return self.centre + u / np.sqrt(1 - u * u) / self.zoom


@dataclass
class Trace:
    """Evenly spaced records of one chain. When it is full, every other one is dropped."""

    capacity: int
    rows: list[Array] = field(default_factory=list)
    spacing: int = 1
    offered: int = 0

    def is_due(self) -> bool:
        """Count one draw, and say whether to `add` it."""
        self.offered += 1
        return self.offered % self.spacing == 0

    def add(self, row: Array) -> None:
        self.rows.append(row)
        if len(self.rows) >= self.capacity // 2 * 2:
            self.rows = self.rows[1::2]
            self.spacing *= 2
