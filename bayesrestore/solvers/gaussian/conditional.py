"""x given z, for any image posterior: the likelihood and the support, times N(x; z, ρ²)."""

from functools import lru_cache

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.model.posterior import Posterior
from bayesrestore.solvers.splitting.gibbs import SplitState, Splitting
from bayesrestore.solvers.splitting.image import noise_sd, split_posterior

SPLIT_SHARE = 0.3  # of the noise's sd and of ρ: adds about 4% to the sd of what is split
SWEEPS = 8


class DataConditional:
    """The data half of a plug-and-play or latent-variable solver. It ignores the prior.

    With Gaussian noise a call is one Gaussian step. Photon counts, saturation and the wall at
    zero are split, and a call is a few sweeps from where the last one ended. ρ may change from
    call to call. Use one state either for draws or for modes.
    """

    def __init__(self, posterior: Posterior) -> None:
        self.posterior = posterior
        self._low_sd, self._middle_sd = noise_sd(posterior, 0.1), noise_sd(posterior, 0.5)
        self._splitting = lru_cache(maxsize=2)(self._split)

    def init(self) -> SplitState:
        """A solver's own state can extend this dataclass."""
        return self._splitting(1.0, True).init(self.posterior.start)

    def draw(
        self,
        state: SplitState,
        z: Array,
        rho: float,
        rng: np.random.Generator,
        reflection: float = 0.0,
    ) -> Array:
        """Advance `state` by a Markov step on the conditional, and return its new x.

        A `reflection` between 0 and 1 over-relaxes the step.
        """
        return self._advance(state, z, float(rho), rng, reflection)

    def mode(self, state: SplitState, z: Array, rho: float) -> Array:
        """The prox of ρ² times the likelihood's potential, at z."""
        return self._advance(state, z, float(rho), None)

    def _advance(
        self,
        state: SplitState,
        z: Array,
        rho: float,
        rng: np.random.Generator | None,
        reflection: float = 0.0,
    ) -> Array:
        splitting = self._splitting(rho, rng is not None)
        pull = (z * rho**-2).astype(np.float32, copy=False)
        # Two reflections would undo each other, so their number is odd.
        sweeps = SWEEPS - bool(reflection) if splitting.splits else 1
        for _ in range(sweeps):
            splitting.sweep(state, rng, pull, reflection ** (1 / sweeps))
        return state.x

    def _split(self, rho: float, sampling: bool) -> Splitting:
        if sampling:
            data_rho = SPLIT_SHARE * self._low_sd
            wall_rho = SPLIT_SHARE * rho
        else:
            data_rho, wall_rho = self._middle_sd, rho
        return split_posterior(
            self.posterior,
            [],
            sampling=sampling,
            data_rho=data_rho,
            wall_rho=wall_rho,
            coupling=rho**-2,
        )
