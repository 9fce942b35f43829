"""FISTA (Beck and Teboulle, 2009), with the restarts of O'Donoghue and Candès (2015)."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.model.posterior import Posterior
from bayesrestore.model.terms.base import Potential
from bayesrestore.solvers.base import Optimiser
from bayesrestore.solvers.langevin.schemes import Gradient

CHECK_EVERY = 20


@dataclass
class FistaState:
    x: Array
    ahead: Array  # x, extrapolated
    pace: float = 1.0
    steps: int = 0
    value: float = math.inf  # at the last check


@dataclass(frozen=True)
class Fista(Optimiser[FistaState]):
    posterior: Posterior
    gradient: Gradient  # of the likelihood
    rough: Potential  # the rest
    step_size: float
    details: dict[str, Any] = field(default_factory=dict)

    def init(self) -> FistaState:
        return FistaState(self.posterior.start.copy(), self.posterior.start.copy())

    def step(self, state: FistaState) -> FistaState:
        descended = state.ahead - self.step_size * self.gradient(state.ahead)
        x = self.rough.prox(descended, self.step_size)
        if self.posterior.nonnegative:  # an iterative prox may stop just short of the wall
            np.maximum(x, 0, out=x)
        value = self.posterior.value(x) if state.steps % CHECK_EVERY == 0 else state.value
        old = 1.0 if value > state.value else state.pace  # uphill: drop the momentum
        pace = (1 + math.sqrt(1 + 4 * old**2)) / 2
        return FistaState(x, x + (old - 1) / pace * (x - state.x), pace, state.steps + 1, value)

    def report(self, state: FistaState) -> dict[str, Any]:
        return self.details
