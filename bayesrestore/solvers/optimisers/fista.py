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
    ceiling: float = math.inf  # of the pace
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
        if state.steps % CHECK_EVERY == 0:
            before, state.value = state.value, self.posterior.value(x)
            if state.value > before:
                # Momentum also feeds on the error of the prox, so each restart allows less of it.
                state.pace, state.ceiling = 1.0, max(state.pace / 2, 1)
        pace = (1 + math.sqrt(1 + 4 * state.pace**2)) / 2
        state.x, state.ahead = x, x + (state.pace - 1) / pace * (x - state.x)
        state.pace, state.steps = min(pace, state.ceiling), state.steps + 1
        return state

    def report(self, state: FistaState) -> dict[str, Any]:
        return self.details
