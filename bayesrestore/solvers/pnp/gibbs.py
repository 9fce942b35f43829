"""PnP-SGS (Coeurdoux, Dobigeon and Chainais, 2023): split Gibbs with a denoiser as the prior."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.denoisers.base import Denoiser
from bayesrestore.model import fourier
from bayesrestore.model.noise import GaussianNoise
from bayesrestore.solvers.base import Sampler, white_noise
from bayesrestore.solvers.gaussian.conditional import DataConditional
from bayesrestore.solvers.gaussian.steps import reflected
from bayesrestore.solvers.pnp.reverse import draw_clean
from bayesrestore.solvers.splitting.gibbs import SplitState

# ρ as a share of the posterior's sd. The bias grows as its square, and the time to mix falls.
RHO_SHARE = 0.55
FIRST_RHO = 0.15  # where the data's spread is 1
CALLS = 2
REFLECTION = 0.8  # with a network, both 0.4 and 0.92 lose about 0.4 dB under a blur


@dataclass
class GibbsState:
    x: Array  # the reported draw
    clean: Array  # z
    tied: SplitState  # the x of the split posterior
    shown: SplitState
    earlier: Array  # the draw at the last adaptation


class PnpSgs(Sampler[GibbsState]):
    """Samples likelihood(x) · N(x; z, ρ²) · prior(z). Both steps use the same ρ.

    Plain Gibbs steps are a random walk, which takes (sd / ρ)² of them to cross the posterior.
    Both are over-relaxed, which gives the chain momentum and brings that near sd / ρ.

    Splitting leaves x too rough where the data say nothing, and z too loose where they say much.
    So each reported draw is z, pulled to freshly perturbed data. Its mean is that of x, and its
    law tends to the posterior as ρ falls, as theirs do.
    """

    patience: ClassVar[int] = 200

    def __init__(
        self,
        data: DataConditional,
        denoiser: Denoiser,
        rho: float | None = None,
        calls: int = CALLS,
        reflection: float = REFLECTION,
        scale: float = 1.0,
    ) -> None:
        self.data, self.denoiser, self.calls, self.scale = data, denoiser, calls, scale
        self.reflection = reflection
        self.rho, self.rho_is_fixed = rho or FIRST_RHO, rho is not None
        posterior = data.posterior
        self.judged = np.zeros(posterior.shape, bool)
        self.judged[posterior.frame] = True
        holes = self.judged & ~posterior.noise.seen
        if posterior.blur is None and np.count_nonzero(holes) >= 32:
            self.judged = holes

    def init(self) -> GibbsState:
        start = self.data.posterior.start
        return GibbsState(start.copy(), start.copy(), self.data.init(), self.data.init(), start)

    def step(self, state: GibbsState, rng: np.random.Generator) -> GibbsState:
        noisy = self.data.draw(state.tied, state.clean, self.rho, rng, self.reflection)
        mean, fresh = draw_clean(self.denoiser.varied(rng), noisy, self.rho, self.calls, rng)
        state.clean = reflected(state.clean, mean, fresh, self.reflection)
        centre = state.clean + self.rho**2 * self._data_shake(state.x, rng)
        state.x = self.data.mode(state.shown, centre, self.rho)
        return state

    def adapt(self, states: Sequence[GibbsState], correlation_time: float) -> bool:
        if self.rho_is_fixed:
            return True
        moves = np.array([(state.x - state.earlier)[self.judged] for state in states])
        for state in states:
            state.earlier = state.x.copy()
        # The mean size of the difference of two draws is 1.13 sd. Unlike their root mean square,
        # it is not ruled by a few edges.
        before = self.rho
        self.rho = max(RHO_SHARE * float(np.abs(moves).mean()) / 1.13, 1e-5)
        return 0.8 < self.rho / before < 1.25

    @property
    def tuning(self) -> dict[str, Any]:
        return {"rho": self.rho}

    def freeze(self, tuning: dict[str, Any]) -> None:
        self.rho = float(tuning["rho"])

    def report(self, states: Sequence[GibbsState]) -> dict[str, Any]:
        return {
            "rho": self.scale * self.rho,
            "denoiser_calls": self.calls,
            "reflection": self.reflection,
            "approximate": True,
        }

    def _data_shake(self, x: Array, rng: np.random.Generator) -> Array:
        """What a fresh draw of the noise would add to the likelihood's gradient."""
        posterior = self.data.posterior
        noise, blur = posterior.noise, posterior.blur
        shake = white_noise(rng, x.shape)
        if not isinstance(noise, GaussianNoise):
            shake *= np.sqrt(noise.information(posterior.blurred(x)))
        elif noise.whitening is None:
            shake *= np.sqrt(noise.precision)
        else:
            shake = np.sqrt(noise.precision) * fourier.filtered(shake, np.sqrt(noise.whitening))
        return shake if blur is None else blur.adjoint(shake)
