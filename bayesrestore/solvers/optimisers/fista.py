"""FISTA (Beck and Teboulle, 2009), with the restarts of O'Donoghue and Candès (2015)."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.model.terms.base import Potential
from bayesrestore.solvers.base import Optimiser
from bayesrestore.solvers.langevin.schemes import Gradient


@dataclass
class FistaState:
    x: Array
    ahead: Array  # x, extrapolated
    pace: float = 1.0


@dataclass(frozen=True)
class Fista(Optimiser[FistaState]):
    gradient: Gradient  # of the smooth part
    rough: Potential
    step_size: float
    start: Array
    details: dict[str, Any] = field(default_factory=dict)

    def init(self) -> FistaState:
        return FistaState(self.start.copy(), self.start.copy())

    def step(self, state: FistaState) -> FistaState:
        descended = state.ahead - self.step_size * self.gradient(state.ahead)
        x = self.rough.prox(descended, self.step_size)
        move = x - state.x
        old = 1.0 if np.vdot(state.ahead - x, move) > 0 else state.pace  # uphill: drop the momentum
        pace = (1 + math.sqrt(1 + 4 * old**2)) / 2
        return FistaState(x, x + (old - 1) / pace * move, pace)

    def report(self, state: FistaState) -> dict[str, Any]:
        return self.details
