"""PnP-ULA (Laumont et al., 2022)."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.denoisers.base import Denoiser
from bayesrestore.model.posterior import Posterior
from bayesrestore.solvers.base import Sampler
from bayesrestore.solvers.langevin.drift import data_gradient
from bayesrestore.solvers.langevin.schemes import Scheme
from bayesrestore.solvers.langevin.unadjusted import Point


class PnpUla(Sampler[Point]):
    """By Tweedie's formula, (D(x) − x) / ρ² is the score of the prior blurred by noise of sd ρ."""

    thin: ClassVar[int] = 2
    patience: ClassVar[int] = 1000

    def __init__(
        self, posterior: Posterior, denoiser: Denoiser, rho: float, step: float, scale: float = 1.0
    ) -> None:
        self.posterior, self.denoiser, self.rho, self.scale = posterior, denoiser, rho, scale
        self.scheme, self.data_gradient = Scheme(step), data_gradient(posterior)

    def init(self) -> Point:
        return Point(self.posterior.start.copy())

    def step(self, state: Point, rng: np.random.Generator) -> Point:
        def gradient(x: Array) -> Array:
            noise = x - self.denoiser.varied(rng)(x, self.rho)
            return self.data_gradient(x) + noise / self.rho**2

        x = self.scheme.advance(state.x, gradient, rng)
        return Point(np.abs(x) if self.posterior.nonnegative else x)

    def report(self, states: Sequence[Point]) -> dict[str, Any]:
        step = self.scheme.step * self.scale**2
        return {"rho": self.rho * self.scale, "step": step, "approximate": True}
