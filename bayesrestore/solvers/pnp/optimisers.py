"""Point estimates that alternate between the data's prox and a denoiser."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.denoisers.base import Denoiser
from bayesrestore.solvers.base import Optimiser
from bayesrestore.solvers.gaussian.conditional import DataConditional
from bayesrestore.solvers.splitting.gibbs import SplitState


@dataclass
class PnpState:
    x: Array  # denoised
    data: SplitState
    multiplier: Array
    rounds: int = 0


class HalfQuadratic(Optimiser[PnpState]):
    """x = D(prox(x)), at falling ρ. With the right schedule this is DPIR (Zhang et al., 2021)."""

    def __init__(
        self, data: DataConditional, denoiser: Denoiser, rhos: list[float], scale: float = 1.0
    ) -> None:
        self.data, self.denoiser, self.rhos, self.scale = data, denoiser, rhos, scale
        self.length = len(rhos)

    def init(self) -> PnpState:
        start = self.data.posterior.start
        return PnpState(start.copy(), self.data.init(), np.zeros_like(start))

    def step(self, state: PnpState) -> PnpState:
        state.x = self._round(state, self.rhos[state.rounds])
        if self.data.posterior.nonnegative:
            state.x = np.maximum(state.x, 0)
        state.rounds += 1
        return state

    def report(self, state: PnpState) -> dict[str, Any]:
        return {"rho": self.scale * self.rhos[-1]}

    def _round(self, state: PnpState, rho: float) -> Array:
        return self.denoiser(self.data.mode(state.data, state.x, rho), rho)


class PnpAdmm(HalfQuadratic):
    """ADMM with a denoiser as the prior's prox (Venkatakrishnan, Bouman and Wohlberg, 2013).

    With a Gaussian prior's denoiser it tends to the posterior's mode, at any ρ.
    """

    def _round(self, state: PnpState, rho: float) -> Array:
        offset = rho**2 * state.multiplier
        noisy = self.data.mode(state.data, state.x - offset, rho) + offset
        # Seeded by the round, so that the estimate is the same in every run.
        denoised = self.denoiser.varied(np.random.default_rng(state.rounds))(noisy, rho)
        state.multiplier = (noisy - denoised) / rho**2
        return denoised
