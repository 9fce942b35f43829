"""Gibbs sweeps for the renewal model, in time linear in the number of days.

A Laplace density is a mixture of normals (Park and Casella, 2008). Given the mixing variances, R
is nearly Gaussian with a five-diagonal precision, so whole stretches of it are drawn at once.
"""

import math

import numpy as np

from bayesrestore.arrays import Array, Mask
from bayesrestore.kernels.jit import kernel

# Long stretches mix the broad shape. Short ones still move where R ≥ 0 or low counts bind.
STRETCHES = (1 << 30, 40, 1 << 30, 10, 160, 3)


@kernel
def solve_banded(bands: Array, vector: Array, size: int) -> None:
    """Replace `vector` by Q⁻¹ vector, and `bands` by the factors of Q = LDLᵀ.

    bands[k, i] is Q[i + k, i] on entry. On exit row 0 is D, and rows 1 and 2 hold L.
    """
    for i in range(size):
        pivot, near, far = bands[0, i], bands[1, i], bands[2, i]
        bands[1, i], bands[2, i] = near / pivot, far / pivot
        if i + 1 < size:
            bands[0, i + 1] -= near * bands[1, i]
            bands[1, i + 1] -= far * bands[1, i]
            vector[i + 1] -= bands[1, i] * vector[i]
        if i + 2 < size:
            bands[0, i + 2] -= far * bands[2, i]
            vector[i + 2] -= bands[2, i] * vector[i]
        vector[i] /= pivot
    _substitute_back(bands, vector, size)


@kernel
def _substitute_back(bands: Array, vector: Array, size: int) -> None:
    for i in range(size - 2, -1, -1):
        vector[i] -= bands[1, i] * vector[i + 1]
        if i + 2 < size:
            vector[i] -= bands[2, i] * vector[i + 2]


@kernel
def add_bend(bands: Array, pull: Array, size: int, first: int, slope: float, curve: float) -> None:
    """Add the Newton terms of one second difference, whose days are `first` to `first + 2`."""
    stencil = (1.0, -2.0, 1.0)
    for j in range(max(0, -first), min(3, size - first)):
        pull[first + j] -= slope * stencil[j]
        for k in range(j, min(3, size - first)):
            bands[k - j, first + j] += curve * stencil[j] * stencil[k]


@kernel
def _mixing_precision(value: float, weight: float, rng: np.random.Generator) -> float:
    """1 / variance given a Laplace value: inverse Gaussian, written so as to hold at value 0."""
    size = abs(value) * weight
    half = 0.5 * rng.standard_normal() ** 2
    root = size + half + math.sqrt(half * (half + 2 * size))
    if rng.random() * (root + size) <= root:
        return weight * weight / root
    return weight * weight * root / (size * size)


@kernel
def _newton(
    r: Array,
    intensity: Array,
    days: Array,
    bends: Array,
    start: int,
    size: int,
    bands: Array,
    step: Array,
) -> float:
    """The potential of a stretch given the variances, with its Newton step and factors."""
    counts, recent, errors, follow = days[0], days[1], days[2], days[3]
    potential = 0.0
    for i in range(size):
        t = start + i
        bands[0, i] = bands[1, i] = bands[2, i] = step[i] = 0.0
        if errors[t] > 0:
            error, ratio = intensity[t] - r[t] * recent[t], counts[t] / intensity[t]
            potential += 0.5 * errors[t] * error**2 + intensity[t]
            potential -= counts[t] * math.log(intensity[t])
            lag = 1 - follow[t]
            step[i] = recent[t] * (lag * errors[t] * error - follow[t] * (1 - ratio))
            poisson = (counts[t] + 0.5) / (intensity[t] + 0.5) ** 2
            bands[0, i] = recent[t] ** 2 * (lag**2 * errors[t] + follow[t] ** 2 * poisson)
    for t in range(max(start - 2, 0), min(start + size, len(bends))):
        bend = r[t] - 2 * r[t + 1] + r[t + 2]
        potential += 0.5 * bends[t] * bend**2
        add_bend(bands, step, size, t - start, bends[t] * bend, bends[t])
    solve_banded(bands, step, size)
    return potential


@kernel
def _log_proposal(bands: Array, step: Array, move: Array, sign: float, size: int) -> float:
    """The log density of `sign * move` under N(step, Q⁻¹), up to a constant."""
    total, next_one, next_two = 0.0, 0.0, 0.0
    for i in range(size - 1, -1, -1):
        offset = sign * move[i] - step[i]
        white = offset + bands[1, i] * next_one + bands[2, i] * next_two
        total += 0.5 * (math.log(bands[0, i]) - bands[0, i] * white**2)
        next_one, next_two = offset, next_one
    return total


@kernel
def _move_stretch(
    r: Array,
    intensity: Array,
    days: Array,
    bends: Array,
    start: int,
    size: int,
    work: Array,
    rng: np.random.Generator,
) -> None:
    """A Metropolis step on R, in which I follows as far as its own Gaussian conditional would."""
    bands, step, move, old_r, old_intensity = work[:3], work[3], work[4], work[5], work[6]
    log_ratio = _newton(r, intensity, days, bends, start, size, bands, step)
    for i in range(size):
        move[i] = rng.standard_normal() / math.sqrt(bands[0, i])
    _substitute_back(bands, move, size)
    allowed = True
    for i in range(size):
        t = start + i
        move[i] += step[i]
        old_r[i], old_intensity[i] = r[t], intensity[t]
        r[t] += move[i]
        intensity[t] += days[3, t] * days[1, t] * move[i]
        allowed &= r[t] >= 0 and intensity[t] > 0
    if allowed:
        log_ratio -= _log_proposal(bands, step, move, 1.0, size)
        log_ratio -= _newton(r, intensity, days, bends, start, size, bands, step)
        log_ratio += _log_proposal(bands, step, move, -1.0, size)
        if log_ratio > -rng.standard_exponential():
            return
    for i in range(size):
        r[start + i], intensity[start + i] = old_r[i], old_intensity[i]


@kernel
def _move_intensity(
    now: float, count: float, expected: float, weight: float, rng: np.random.Generator
) -> float:
    """A random walk, at the scale of the Poisson noise or of the reporting error."""
    scale = math.sqrt(count + 1)
    if rng.random() < 0.5:
        scale = min(scale, 1 / weight)
    new = now + 4 * scale * (2 * rng.random() - 1)
    if new <= 0:
        return now
    change = new - now - count * math.log(new / now)
    change += weight * (abs(new - expected) - abs(now - expected))
    return new if change < rng.standard_exponential() else now


@kernel
def sweep(
    r: Array,
    intensity: Array,
    counts: Array,
    recent: Array,
    seen: Mask,
    bend_weight: float,
    outlier_weights: Array,
    rng: np.random.Generator,
) -> None:
    """One pass for each length of stretch, in place. The posterior is left exactly invariant."""
    total = len(r)
    days, bends, work = np.zeros((4, total)), np.empty(total - 2), np.empty((7, total))
    for length in STRETCHES:
        for t in range(total):
            if seen[t]:
                expected, weight = r[t] * recent[t], outlier_weights[t]
                intensity[t] = _move_intensity(intensity[t], counts[t], expected, weight, rng)
                precision = _mixing_precision(intensity[t] - expected, weight, rng)
                ratio = precision * (counts[t] + 1)
                days[0, t], days[1, t] = counts[t], recent[t]
                days[2, t], days[3, t] = precision, ratio / (1 + ratio)
        for t in range(total - 2):
            bends[t] = _mixing_precision(r[t] - 2 * r[t + 1] + r[t + 2], bend_weight, rng)
        start, end = 0, total if length >= total else 1 + int(rng.random() * length)
        while start < total:
            _move_stretch(r, intensity, days, bends, start, min(end, total) - start, work, rng)
            start, end = end, end + length
