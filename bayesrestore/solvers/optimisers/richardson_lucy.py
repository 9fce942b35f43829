"""The multiplicative iteration of Richardson (1972) and Lucy (1974)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.model.noise import GaussianNoise, PoissonNoise
from bayesrestore.model.posterior import Posterior
from bayesrestore.solvers.base import Optimiser

LONGEST = 500  # updates, where the run chooses its own length
STALLED = 1e-3  # the misfit's relative fall in one update


@dataclass
class LucyState:
    x: Array
    misfit: float = np.inf  # the mean squared residual, in noise sd
    updates: int = 0
    stopped: bool = False


class RichardsonLucy(Optimiser[LucyState]):
    """The likelihood's maximum is mostly noise, so with `stops` the iteration ends once the
    residual is down to the noise, or has all but stopped falling.

    Under Gaussian noise the data count as they are, clipped at zero and weighted by precision.
    """

    def __init__(self, posterior: Posterior, stops: bool) -> None:
        self.posterior, self.stops = posterior, stops
        noise, censoring = posterior.noise, posterior.censoring
        self.pedestal: Array | float = 0.0
        if isinstance(noise, PoissonNoise):
            self.weights, exposure = noise.exposure.copy(), np.where(noise.seen, noise.exposure, 1)
            self.light, self.pedestal = noise.counts / exposure, noise.background / exposure
        else:
            assert isinstance(noise, GaussianNoise)
            self.weights, self.light = noise.precision.copy(), np.maximum(noise.observed, 0)
        if censoring is not None:
            self.weights.flat[censoring.index] = self.weights.max() or 1
        self.coverage = self._back(self.weights)
        # Rounding in the transform must not pass for data.
        self.covered = self.coverage > 1e-4 * self.coverage.max()
        self.floor = 1e-6 * (float(self.light.max()) or 1)

    def init(self) -> LucyState:
        # A flat start has no noise to amplify. Without a blur, the first guess fills the holes.
        level = np.average(self.light - self.pedestal, weights=self.weights)
        return LucyState(
            np.maximum(np.where(self.covered, level, self.posterior.start), self.floor)
        )

    def step(self, state: LucyState) -> LucyState:
        if state.stopped:
            return state
        posterior = self.posterior
        blurred = posterior.blurred(state.x)
        if self.stops and state.updates:
            squares = np.square(posterior.noise.residual(blurred)[posterior.noise.seen])
            before, state.misfit = state.misfit, float(squares.mean()) if squares.size else 0.0
            stalled = abs(before - state.misfit) < STALLED * state.misfit
            state.stopped = state.misfit <= 1 or stalled or state.updates >= LONGEST
            if state.stopped:
                return state
        expected = np.maximum(blurred + self.pedestal, self.floor)
        ratio = self.light / expected
        if (censoring := posterior.censoring) is not None:  # these can only ask for more light
            ratio.flat[censoring.index] = np.maximum(
                censoring.level / expected.flat[censoring.index], 1
            )
        back = np.maximum(self._back(self.weights * ratio), 0)
        state.x = state.x * np.divide(back, self.coverage, np.ones_like(back), where=self.covered)
        state.updates += 1
        return state

    def report(self, state: LucyState) -> dict[str, Any]:
        return {"updates": state.updates}

    def _back(self, image: Array) -> Array:
        return image if self.posterior.blur is None else self.posterior.blur.adjoint(image)
