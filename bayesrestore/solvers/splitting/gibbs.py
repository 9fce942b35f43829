"""SGS, SPA and ADMM for exp(−f(x) − Σ g_i(A_i x)), with f quadratic and any number of terms.

Each term gets a variable z_i near A_i x, and under SPA an offset u_i:

    f(x) + Σ g_i(z_i) + ‖A_i x + u_i − z_i‖² / 2ρ_i² + ‖u_i‖² / 2α_i²

A sweep visits every z_i and u_i, then x. The samplers draw each one. ADMM takes the modes of z_i
and x, and lets u_i sum the gaps. Nothing here assumes that x is an image.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.model.terms.base import Operator, Potential
from bayesrestore.solvers.base import Optimiser, Sampler, white_noise
from bayesrestore.solvers.gaussian.steps import GaussianStep
from bayesrestore.solvers.splitting.draws import draw_split

RELAXATION = 1.7  # of ADMM (Eckstein and Bertsekas, 1992): 1 is none, and 2 the limit


@dataclass(frozen=True)
class Split:
    operator: Operator
    potential: Potential
    rho: float
    alpha: float = 0.0  # SGS has none

    def draw(self, z: Array, centre: Array, rng: np.random.Generator) -> Array:
        return draw_split(self.potential, z, centre, self.rho, rng)


@dataclass
class SplitState:
    x: Array  # what is reported: `core`, or the z of a split that enforces the support
    core: Array  # the x of the formula
    z: list[Array]
    u: list[Array]


@dataclass(frozen=True)
class Splitting:
    """`gaussian` has the precision of f plus Σ A_iᵀA_i / ρ_i²."""

    splits: Sequence[Split]
    gaussian: GaussianStep
    shown: int | None = None  # the split whose z is reported in place of x

    def init(self, start: Array) -> SplitState:
        z = [split.operator.apply(start).copy() for split in self.splits]
        return SplitState(start.copy(), start.copy(), z, [np.zeros_like(each) for each in z])

    def sweep(
        self,
        state: SplitState,
        rng: np.random.Generator | None,
        pull: Array | None = None,
        reflection: float = 0.0,
    ) -> SplitState:
        """Draws with `rng`, and modes without. `pull` is a further linear term for x.

        A `reflection` between 0 and 1 over-relaxes the draw of x.
        """
        for i, split in enumerate(self.splits):
            seen, z, u = split.operator.apply(state.core), state.z[i], state.u[i]
            if rng is None:
                z, u = _settle(split, seen, z, u)
            elif split.alpha:
                z = split.draw(z, seen + u, rng)
                share = split.alpha**2 / (split.alpha**2 + split.rho**2)
                u = share * (z - seen) + math.sqrt(share) * split.rho * white_noise(rng, z.shape)
            else:
                z = split.draw(z, seen, rng)
            state.z[i], state.u[i] = z, u
            target = z - u if rng is None or split.alpha else z
            own = split.operator.adjoint(target) * split.rho**-2
            pull = own if pull is None else np.add(own, pull, out=own)
        pull = np.zeros_like(state.core) if pull is None else pull
        if rng is None:
            state.core = self.gaussian.mode(pull, state.core)
        elif reflection:
            state.core = self.gaussian.reflect(pull, state.core, reflection, rng)
        else:
            state.core = self.gaussian.draw(pull, state.core, rng)
        state.x = state.core if self.shown is None else state.z[self.shown]
        return state


def _settle(split: Split, seen: Array, z: Array, u: Array) -> tuple[Array, Array]:
    centre = seen - z
    centre *= RELAXATION
    centre += z
    centre += u
    z = split.potential.prox(centre, split.rho**2)
    centre -= z
    return z, centre


@dataclass(frozen=True)
class SplitGibbs(Sampler[SplitState]):
    splitting: Splitting
    start: Array
    details: dict[str, Any] = field(default_factory=dict)  # for the report

    thin: ClassVar[int] = 4
    patience: ClassVar[int] = 20_000

    def init(self) -> SplitState:
        return self.splitting.init(self.start)

    def step(self, state: SplitState, rng: np.random.Generator) -> SplitState:
        return self.splitting.sweep(state, rng)

    def report(self, states: Sequence[SplitState]) -> dict[str, Any]:
        return self.details | {"approximate": True, "gaussian_step": self.splitting.gaussian.name}


@dataclass(frozen=True)
class Admm(Optimiser[SplitState]):
    """Tends to the mode of the unsplit posterior, whatever the ρ_i are."""

    splitting: Splitting
    start: Array
    details: dict[str, Any] = field(default_factory=dict)

    def init(self) -> SplitState:
        return self.splitting.init(self.start)

    def step(self, state: SplitState) -> SplitState:
        return self.splitting.sweep(state, None)

    def report(self, state: SplitState) -> dict[str, Any]:
        return self.details | {"gaussian_step": self.splitting.gaussian.name}
