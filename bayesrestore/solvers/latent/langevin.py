"""MALA on codes, preconditioned by a dense matrix.

The proposal integrates the Langevin equation exactly for a Gaussian whose precision is that
matrix (Cotter et al., 2013). Directions in which the target is that Gaussian then cost nothing
in acceptance, however many there are.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bayesrestore.arrays import Array

TARGET_ACCEPTANCE = 0.55
LONGEST_STEP = 4.0  # a Gaussian's successive draws are then all but independent


class Point(NamedTuple):
    """One code, or a batch of independent ones along a first axis."""

    code: Array
    value: Any  # the potential
    gradient: Array


@dataclass
class Langevin:
    root: Array  # root · rootᵀ is the inverse of the precision
    step: float = 0.5

    def move(
        self, point: Point, evaluate: Callable[[Array], Point], rng: np.random.Generator
    ) -> tuple[Point, float]:
        """The next point, and the mean chance of acceptance."""
        # A step of varying length also gets through the places where the usual one is too long.
        step = self.step * 4 ** (1 - 2 * rng.random())
        drift, sd = -math.expm1(-step / 2), math.sqrt(-math.expm1(-step))
        noise = rng.standard_normal(point.code.shape)
        pull = point.gradient @ self.root
        proposed = evaluate(point.code + (sd * noise - drift * pull) @ self.root.T)
        back = drift / sd * (pull + proposed.gradient @ self.root) - noise
        log_ratio = point.value - proposed.value + np.sum(noise**2 - back**2, axis=-1) / 2
        return choose(point, proposed, log_ratio, rng)

    def tune(self, acceptance: float) -> bool:
        """Returns whether the step was about right."""
        miss = acceptance - TARGET_ACCEPTANCE
        settled = abs(miss) < 0.12 or (miss > 0 and self.step == LONGEST_STEP)
        self.step = min(self.step * math.exp(4 * miss), LONGEST_STEP)
        return settled

    def precondition(self, precision: Array) -> None:
        self.root = np.linalg.inv(np.linalg.cholesky(precision)).T


def choose(
    point: Point, proposed: Point, log_ratio: Any, rng: np.random.Generator
) -> tuple[Point, float]:
    """The Metropolis test, in which NaN is a rejection. Also the mean chance of passing."""
    chance = np.nan_to_num(np.exp(np.minimum(log_ratio, 0)))
    passed = np.asarray(rng.random(np.shape(chance)) < chance)
    chosen = Point(
        np.where(passed[..., None], proposed.code, point.code),
        np.where(passed, proposed.value, point.value),
        np.where(passed[..., None], proposed.gradient, point.gradient),
    )
    return chosen, float(np.mean(chance))
