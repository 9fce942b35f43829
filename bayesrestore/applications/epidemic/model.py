"""The renewal model of Pascal, Abry, Pustelnik and others (2022).

Z_t ~ Poisson(I_t), with I_t = R_t Φ_t + O_t. Φ is the recent cases, weighted by the serial
interval, times the weekday's factor if reporting has a weekly cycle. For R ≥ 0 and I ≥ 0 the
potential is

    Σ_t (I_t − Z_t log I_t) + λ_R ‖D₂R‖₁ + Σ_t λ_t |O_t|,    D₂ = (¼, −½, ¼).
"""

import math
from dataclasses import dataclass

import numpy as np

from bayesrestore.arrays import Array, Mask

SERIAL_MEAN, SERIAL_SD = 1.87 / 0.28, 1.87 / math.sqrt(0.28)  # of Covid-19, in days
PUBLISHED_SMOOTHNESS = 3.5  # times the sd of the counts
PUBLISHED_OUTLIER_WEIGHT = 0.05
STENCIL_SCALE = 0.25
_QUIETEST = 0.25
_CLEAR_CYCLE = 3.5  # an F statistic that chance gives to fewer than 1 series in 100


@dataclass(frozen=True)
class Renewal:
    counts: Array  # Z, and 0 where it is not seen
    recent: Array  # Φ
    seen: Mask
    smoothness: float  # λ_R
    outlier_weights: Array  # λ_t
    weekday: Array | float = 1.0  # the factor in Φ

    @property
    def error_scale(self) -> Array:
        """What a day's reporting error is a share of. A quiet weekday errs less, up to a point."""
        return self.recent * np.maximum(1, _QUIETEST / self.weekday) + 1

    @property
    def bend_weight(self) -> float:
        """The weight on plain second differences, (1, −2, 1)."""
        return STENCIL_SCALE * self.smoothness

    def potential(self, r: Array, intensity: Array) -> float:
        counts, light = self.counts[self.seen], intensity[self.seen]
        errors = self.outlier_weights * np.abs(intensity - r * self.recent)
        misfit = light.sum() - counts[counts > 0] @ np.log(light[counts > 0])
        return misfit + self.bend_weight * np.abs(np.diff(r, 2)).sum() + errors[self.seen].sum()


def serial_interval(mean: float = SERIAL_MEAN, sd: float = SERIAL_SD) -> Array:
    """A Gamma density at lags of 1 day and more, out to 5 sd, with sum 1."""
    lags = np.arange(1, math.ceil(mean + 5 * sd) + 1)
    log_density = ((mean / sd) ** 2 - 1) * np.log(lags) - lags * mean / sd**2
    density = np.exp(log_density - log_density.max())
    return density / density.sum()


def recent_cases(counts: Array, serial: Array) -> Array:
    """Φ for each day after the first. Early on, the weights are cut short and sum to 1 again."""
    days = len(counts) - 1
    covered = np.convolve(np.ones(days), serial)[:days]
    return np.convolve(counts[:-1], serial)[:days] / np.maximum(covered, 1e-300)


def weekly_cycle(counts: Array, recent: Array, seen: Mask) -> tuple[Array, bool]:
    """A factor for each day, of mean 1, and whether the cycle is clearly there.

    Left in, a cycle would pass for reporting errors, and R would follow the median weekday: too
    high where most days make up for one quiet one.
    """
    week_counts, week_recent = (np.convolve(it * seen, np.ones(7))[3:-3] for it in (counts, recent))
    usable = seen & (week_counts > 0)
    ratios = (counts * week_recent)[usable] / (recent * week_counts)[usable]
    weekdays = np.arange(len(counts)) % 7
    groups = {day: np.sort(ratios[weekdays[usable] == day]) for day in set(weekdays[usable])}
    if len(groups) < 2 or len(ratios) < 3 * len(groups):
        return np.ones(len(counts)), False
    # Trimmed, because holidays and backlogs are errors and no part of the cycle.
    factors = np.full(7, np.nan)
    for day, group in groups.items():
        factors[day] = group[len(group) // 5 : len(group) - len(group) // 5].mean()
    between = sum(len(g) * (g.mean() - ratios.mean()) ** 2 for g in groups.values())
    within = sum(len(g) * g.var() for g in groups.values()) / (len(ratios) - len(groups))
    # Each ratio is to its own week's mean, which leaves 6/7 of its variance.
    is_clear = between / (len(groups) - 1) > _CLEAR_CYCLE * 7 / 6 * within
    factors = np.maximum(factors, 0.01)
    # Φ has a slight cycle of its own, and the factors must leave a week's sum of it unchanged.
    factors /= np.average(factors[weekdays[usable]], weights=recent[usable] / week_recent[usable])
    factors = np.nan_to_num(factors, nan=1.0)
    return factors[weekdays], bool(is_clear)
