"""The likelihood of y = max(ω, ε_m F + ε_a), as approximated by Palud and others (2023).

Faint lines are taken as normal and bright ones as log-normal, each with the exact mean and
variance. The two potentials blend where the two noises are equal, at F = σ_a / σ_m.
"""

import math
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from bayesrestore.applications.nonlinear.forward import Forward
from bayesrestore.arrays import Array
from bayesrestore.kernels.jit import kernel

Pixels = NDArray[np.intp]

_BLEND = math.log(2)  # the blend spans this much of log F on either side
_DETECTED, _CENSORED, _MISSING = 0.0, 1.0, 2.0


class Likelihood(Protocol):
    """A potential for each pixel, on points of the unit box."""

    def energy(self, points: Array, pixels: Pixels) -> Array: ...

    def energy_and_gradient(self, points: Array, pixels: Pixels) -> tuple[Array, Array]: ...


class CensoredLines:
    """The arrays have axes (pixel, line). NaN in `observed` means missing."""

    def __init__(
        self, forward: Forward, observed: Array, sigma: Array, limit: Array, calibration: float
    ) -> None:
        self.forward, self.calibration = forward, calibration
        self.seen = np.isfinite(observed) & np.isfinite(sigma) & (sigma > 0)
        self.censored = self.seen & (observed <= limit * (1 + 1e-6))  # files round the limit
        sigma = np.where(self.seen, sigma, 1.0)
        level = np.where(self.seen, np.maximum(observed, limit), 1.0) / sigma
        kind = np.where(self.seen, np.where(self.censored, _CENSORED, _DETECTED), _MISSING)
        self.data = np.stack([kind, np.log(sigma), level, np.log(level)], axis=-1)

    def energy(self, points: Array, pixels: Pixels) -> Array:
        return line_energies(self.forward.log_lines(points), pixels, self.data, self.calibration)

    def energy_and_gradient(self, points: Array, pixels: Pixels) -> tuple[Array, Array]:
        lines = self.forward.log_lines(points)
        energy = line_energies(lines, pixels, self.data, self.calibration)
        return energy, self.forward.pull_back(points, lines)


@kernel
def _normal(
    z: float, z_slope: float, variance: float, growth: float, censored: bool
) -> tuple[float, float]:
    """−log of a normal density or CDF, and its slope. `growth` is the slope of log sd."""
    z_slope -= z * growth
    if not censored:
        return 0.5 * (z * z + math.log(variance)), z * z_slope + growth
    if z < -30:  # erfc would underflow
        return 0.5 * z * z + math.log(-z * math.sqrt(2 * math.pi)), (z + 1 / z) * z_slope
    below = 0.5 * math.erfc(-z / math.sqrt(2))
    return -math.log(below), -math.exp(-0.5 * z * z) / (math.sqrt(2 * math.pi) * below) * z_slope


@kernel
def line_energies(lines: Array, pixels: Pixels, data: Array, calibration: float) -> Array:
    """Each point's potential. `lines` holds log F, and is replaced by the potential's slopes."""
    energies = np.zeros(len(lines))
    spread, centre = math.exp(calibration**2), -math.log(calibration)
    for n in range(len(lines)):
        pixel = pixels[n]
        for line in range(lines.shape[1]):
            kind, log_f = data[pixel, line, 0], lines[n, line] - data[pixel, line, 1]
            lines[n, line] = 0
            if kind == _MISSING:
                continue
            level, log_level, censored = (
                data[pixel, line, 2],
                data[pixel, line, 3],
                kind == _CENSORED,
            )
            mean = math.exp(min(log_f, 100.0)) * math.sqrt(spread)
            t = (log_f - centre) / (2 * _BLEND) + 0.5
            energy = slope = 0.0
            if t < 1:
                variance = 1 + mean * mean * (spread - 1)
                scale = 1 / math.sqrt(variance)
                z = (level - mean) * scale
                energy, slope = _normal(z, -mean * scale, variance, 1 - 1 / variance, censored)
            if t > 0:
                extra, extra_slope = math.log1p(1 / (mean * mean)), -2 / (1 + mean * mean)
                variance = calibration**2 + extra
                scale = 1 / math.sqrt(variance)
                z, z_slope = (log_level - log_f + extra / 2) * scale, (extra_slope / 2 - 1) * scale
                bright, bright_slope = _normal(
                    z, z_slope, variance, extra_slope / (2 * variance), censored
                )
                if not censored:  # both are densities of y, or the blend would favour one
                    bright += log_level
                t = min(t, 1.0)
                share, share_slope = t**3 * (10 + t * (6 * t - 15)), 15 * (t - t * t) ** 2 / _BLEND
                slope += share * (bright_slope - slope) + share_slope * (bright - energy)
                energy += share * (bright - energy)
            energies[n] += energy if log_f == log_f else np.inf  # NaN: the model failed here
            lines[n, line] = slope
    return energies
