"""Langevin steps on a split variable: inside the Gibbs sweep, or with x integrated out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.model.terms.base import Potential
from bayesrestore.solvers.base import Sampler
from bayesrestore.solvers.gaussian.steps import GaussianStep
from bayesrestore.solvers.langevin.schemes import Scheme
from bayesrestore.solvers.splitting.gibbs import Split


@dataclass(frozen=True, kw_only=True)
class LangevinSplit(Split):
    """z takes one P-MYULA or SK-ROCK step on its conditional."""

    scheme: Scheme
    smoothing: float

    def draw(self, z: Array, centre: Array, rng: np.random.Generator) -> Array:
        def gradient(z: Array) -> Array:
            return self.potential.envelope_gradient(z, self.smoothing) + (z - centre) / self.rho**2

        return self.scheme.advance(z, gradient, rng)


@dataclass
class LatentState:
    x: Array
    z: Array
    mean: Array  # of x given a recent z: the warm start of an iterative solve


@dataclass(frozen=True)
class LatentLangevin(Sampler[LatentState]):
    """A chain on z alone (Pereyra, Vargas-Mieles and Zygalakis, 2023).

    The marginal's gradient needs only the mean of x given z. Each step ends with a draw of x.
    """

    gaussian: GaussianStep  # its draws must not depend on where they start
    prior: Potential
    rho: float
    smoothing: float
    scheme: Scheme
    start: Array
    details: dict[str, Any] = field(default_factory=dict)

    patience: ClassVar[int] = 20_000

    @property
    def thin(self) -> int:  # type: ignore[override]
        return 4 if self.scheme.stages == 1 else 1

    def init(self) -> LatentState:
        return LatentState(self.start.copy(), self.start.copy(), self.start.copy())

    def step(self, state: LatentState, rng: np.random.Generator) -> LatentState:
        def gradient(z: Array) -> Array:
            state.mean = self.gaussian.mode(z / self.rho**2, state.mean)
            total = self.prior.envelope_gradient(z, self.smoothing)
            total += (z - state.mean) / self.rho**2
            return total

        state.z = self.scheme.advance(state.z, gradient, rng)
        state.x = self.gaussian.draw(state.z / self.rho**2, state.mean, rng)
        return state

    def report(self, states: Sequence[LatentState]) -> dict[str, Any]:
        return self.details | {"approximate": True, "gaussian_step": self.gaussian.name}
