"""One step of dx = −∇U dt + √2 dW, by Euler's scheme or by SK-ROCK."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.kernels.chebyshev import next_stage
from bayesrestore.solvers.base import white_noise

Gradient = Callable[[Array], Array]  # returns a new array

DAMPING = 0.05


def stability_limit(stages: int) -> float:
    """The largest step × curvature. One stage is Euler's scheme."""
    return 2.0 if stages == 1 else (stages - 0.5) ** 2 * (2 - 4 * DAMPING / 3) - 1.5


@dataclass(frozen=True)
class Scheme:
    """Euler's scheme widens a mode of precision m by 1 / (1 − step·m / 2) in variance. SK-ROCK
    (Pereyra, Vargas Mieles and Zygalakis, 2020) narrows the modes with step·m above 1."""

    step: Array | float  # one for each pixel is a constant, diagonal preconditioner
    stages: int = 1

    def advance(self, x: Array, gradient: Gradient, rng: np.random.Generator) -> Array:
        noise = white_noise(rng, x.shape)
        noise *= self._noise_sd
        if self.stages > 1:
            return self._chebyshev(x, gradient, noise)
        drift = gradient(x)
        drift *= self.step
        noise -= drift
        noise += x
        return noise

    def _chebyshev(self, x: Array, gradient: Gradient, noise: Array) -> Array:
        origin, pace, ratios = self._coefficients
        noise *= self.stages * pace
        last = x + (noise - pace * self.step * gradient(x + noise / 2)) / origin
        older = x.copy()
        for ratio in ratios:
            drift = gradient(last)
            drift *= self.step
            keep, push = np.float32(2 * origin * ratio), np.float32(2 * pace * ratio)
            next_stage(last.ravel(), drift.ravel(), keep, push, older.reshape(-1))
            last, older = older, last
        return last

    @cached_property
    def _noise_sd(self) -> Array | float:
        return (2 * self.step) ** 0.5

    @cached_property
    def _coefficients(self) -> tuple[float, float, list[float]]:
        """ω₀, ω₁, and T_{j−1}(ω₀) / T_j(ω₀) for j from 2."""
        origin = 1 + DAMPING / self.stages**2
        angle = math.acosh(origin)
        pace = math.sinh(angle) / (self.stages * math.tanh(self.stages * angle))
        values = [math.cosh(j * angle) for j in range(self.stages + 1)]
        return origin, pace, [values[j - 1] / values[j] for j in range(2, self.stages + 1)]
