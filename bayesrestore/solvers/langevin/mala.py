"""The Metropolis-adjusted Langevin algorithm (Roberts and Tweedie, 1996)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.model.posterior import Posterior
from bayesrestore.solvers.base import Sampler, white_noise
from bayesrestore.solvers.langevin.drift import posterior_gradient

TARGET_ACCEPTANCE = 0.574
ADAPTATION_RATE = 0.1
# A smooth start lies so far from the typical draw that a tested chain would hardly leave it.
UNTESTED = 200


@dataclass
class MalaState:
    x: Array
    gradient: Array
    potential: float
    share: float  # of the full step: each chain tunes its own during burn-in
    steps: int = 0
    tested: int = 0  # since burn-in ended
    accepted: int = 0


class Mala(Sampler[MalaState]):
    """Exact at any step. The test sees all pixels at once, so the step shrinks as they grow."""

    thin: ClassVar[int] = 8
    patience: ClassVar[int] = 100_000

    def __init__(
        self, posterior: Posterior, full_step: Array | float, tunes: bool, unit: float = 1.0
    ) -> None:
        """`full_step` suits the untested chain. `unit` is one of x, for the report."""
        self.posterior, self.gradient = posterior, posterior_gradient(posterior)
        self.full_step, self.tunes, self.unit = full_step, tunes, unit
        self.share = posterior.start.size ** (-1 / 3) if tunes else 1.0
        self.burning = True

    def init(self) -> MalaState:
        x = self.posterior.start.copy()
        return MalaState(x, self.gradient(x), self.posterior.value(x), self.share)

    def step(self, state: MalaState, rng: np.random.Generator) -> MalaState:
        untested = self.burning and state.steps < UNTESTED
        step = self.full_step * (1 if untested else state.share if self.burning else self.share)
        centre = state.x - step * state.gradient
        x = white_noise(rng, centre.shape)
        x *= (2 * step) ** 0.5
        x += centre
        if self.posterior.nonnegative:
            np.abs(x, out=x)
        gradient, potential = self.gradient(x), self.posterior.value(x)
        log_ratio = state.potential - potential
        log_ratio += self._log_proposal(state.x, x - step * gradient, step)
        log_ratio -= self._log_proposal(x, centre, step)
        chance = math.exp(min(log_ratio, 0)) if math.isfinite(log_ratio) else 0.0
        accepted = rng.random() < chance or (untested and log_ratio > -x.size)
        if accepted:
            state.x, state.gradient, state.potential = x, gradient, potential
        state.steps += 1
        if not self.burning:
            state.tested, state.accepted = state.tested + 1, state.accepted + accepted
        elif self.tunes and not untested:
            rate = ADAPTATION_RATE * min(10 / math.sqrt(state.steps - UNTESTED), 1)
            state.share *= math.exp(rate * (chance - TARGET_ACCEPTANCE))
        return state

    def adapt(self, states: Sequence[MalaState], correlation_time: float) -> bool:
        self.share = math.exp(np.mean([math.log(state.share) for state in states]))
        return states[0].steps > 2 * UNTESTED

    @property
    def tuning(self) -> dict[str, Any]:
        return {"share": self.share}

    def freeze(self, tuning: dict[str, Any]) -> None:
        self.share, self.burning = float(tuning["share"]), False

    def report(self, states: Sequence[MalaState]) -> dict[str, Any]:
        acceptance = sum(s.accepted for s in states) / max(sum(s.tested for s in states), 1)
        step = self.share * float(np.min(self.full_step))
        return {"step": step * self.unit**2, "acceptance": acceptance}

    def _log_proposal(self, to: Array, centre: Array, step: Array | float) -> float:
        """Up to a constant. At a wall, a point is also reached through its mirror image."""
        if not self.posterior.nonnegative:
            return -float(np.sum(np.square(to - centre) / step, dtype=np.float64)) / 4
        centre = np.abs(centre)
        mirror = np.log1p(np.exp(np.maximum(-to * centre / step, -30)))
        return float(np.sum(mirror - np.square(to - centre) / (4 * step), dtype=np.float64))
