"""Modes of, and exact draws from, r^count · exp(−(r − centre)² / 2sd²) on r ≥ 0.

This is the conditional of a split Poisson rate and, with no count, a truncated Gaussian.
"""

import math

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.kernels.jit import kernel


@kernel
def _mode(count: float, centre: float, sd: float) -> float:
    """The positive root of r² − centre·r − count·sd², without cancellation."""
    radius = math.sqrt(centre * centre + 4 * count * sd * sd)
    return (centre + radius) / 2 if centre >= 0 else 2 * count * sd * sd / (radius - centre)


@kernel
def _draw(count: float, centre: float, sd: float, rng: np.random.Generator) -> float:
    """By rejection under whichever factor is narrower, which accepts at least every other try."""
    if not math.isfinite(centre + sd):
        return math.nan
    if centre > 0:
        mode = _mode(count, centre, sd)
        while True:
            rate = mode + sd * rng.standard_normal()
            if rate <= 0:
                continue
            if count == 0:
                return rate
            excess, allowance = rate / mode - 1, rng.standard_exponential() / count
            # The first test bounds the second, and saves most logarithms.
            if excess * excess * mode < allowance * rate or excess - math.log1p(excess) < allowance:
                return rate
    mean = _mode(count + 1, centre, sd)
    while True:
        rate = mean / (count + 1) * rng.standard_gamma(count + 1)
        if ((rate - mean) / sd) ** 2 < 2 * rng.standard_exponential():
            return rate


@kernel
def photon_prox(
    v: Array, t: float, counts: Array, exposure: Array, background: Array, out: Array
) -> None:
    root = math.sqrt(t)
    for i in range(v.size):
        gain = np.float64(exposure[i])
        rate = _mode(counts[i], gain * v[i] + background[i] - t * gain * gain, root * gain)
        out[i] = (rate - background[i]) / gain if gain > 0 else v[i]


@kernel
def draw_photon_light(
    v: Array,
    rho: float,
    counts: Array,
    exposure: Array,
    background: Array,
    rng: np.random.Generator,
    out: Array,
) -> None:
    """out ~ N(v, rho²) × Poisson(counts | exposure · out + background)."""
    for i in range(v.size):
        gain = np.float64(exposure[i])
        if gain > 0:
            sd = rho * gain
            rate = _draw(np.float64(counts[i]), gain * v[i] + background[i] - sd * sd, sd, rng)
            out[i] = (rate - background[i]) / gain
        else:
            out[i] = v[i] + rho * rng.standard_normal()


@kernel
def redraw_negative(v: Array, rho: float, rng: np.random.Generator, out: Array) -> None:
    """Turn out ~ N(v, rho²) into the same truncated at zero."""
    for i in range(v.size):
        if out[i] < 0:
            out[i] = _draw(0.0, np.float64(v[i]), rho, rng)
