"""The potentials that priors are made of, and the proximal map of their sum."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.kernels.analysis import ascend_and_project
from bayesrestore.model import fourier
from bayesrestore.model.terms.base import Identity, Potential, Term


@dataclass(frozen=True)
class GroupNorm(Potential):
    """weight · Σ_j ‖z[:, j]‖, for float32 z with axes (member, group)."""

    weight: float

    def prox(self, v: Array, t: float) -> Array:
        inside = replace(self, weight=t * self.weight).ascend(None, v, 1.0)
        return np.subtract(v, inside, out=inside)

    def ascend(self, dual: Array | None, slope: Array, step: float) -> Array:
        dual = np.zeros(slope.shape, np.float32) if dual is None else dual
        ascend_and_project(dual, slope, np.float32(step), np.float32(self.weight))
        return dual

    @property
    def weights(self) -> Array | float:
        return self.weight


@dataclass(frozen=True)
class GradedNorm(GroupNorm):
    """The same with a gain on each group's weight."""

    gains: Array

    def ascend(self, dual: Array | None, slope: Array, step: float) -> Array:
        relative = None if dual is None else dual / self.gains
        return self.gains * super().ascend(relative, slope / self.gains, step)

    @property
    def weights(self) -> Array:
        return self.weight * self.gains


@dataclass(frozen=True)
class Quadratic(Potential):
    """zᵀPz / 2, for a convolution P given as a half spectrum or as one number."""

    precision: Array | float

    def prox(self, v: Array, t: float) -> Array:
        return self.filtered(v, 1 / (1 + t * self.precision))

    @staticmethod
    def filtered(v: Array, gain: Array | float) -> Array:
        return fourier.filtered(v, gain) if isinstance(gain, np.ndarray) else v * float(gain)


@dataclass(frozen=True)
class QuarticWalls(Potential):
    """strength · Σ (the distance from z to [lower, upper])⁴."""

    strength: float
    lower: float
    upper: float

    def overshoot(self, z: Array) -> Array:
        return z - np.clip(z, self.lower, self.upper)

    def prox(self, v: Array, t: float) -> Array:
        # What is left of an overshoot d solves e + 4·t·strength·e³ = d.
        overshoot, unit = self.overshoot(v), 1 / math.sqrt(3 * t * self.strength)
        return v - overshoot + unit * np.sinh(np.arcsinh(3 * overshoot / unit) / 3)


@dataclass(frozen=True)
class Composite(Potential):
    """Σ g_i(A_i x). Its prox takes `iterations` steps of ascent on the dual (Chambolle, 2004).

    It starts from zero each time, so that a Markov chain that calls it has no hidden state.
    """

    terms: Sequence[Term]
    iterations: int

    @cached_property
    def squared_norm(self) -> float:
        return float(np.max(sum(term.operator.gram for term in self.terms))) or 1.0

    def prox(self, v: Array, t: float) -> Array:
        x = self.envelope_gradient(v, t)
        x *= -t
        x += v
        return x

    def envelope_gradient(self, v: Array, t: float) -> Array:
        return self._ascend(v, t, [None] * len(self.terms), None)

    def _ascend(self, v: Array, t: float, duals: list[Array | None], force: Array | None) -> Array:
        # Step 1 is exact for an orthogonal operator. Longer ones overshoot, and so come in pairs.
        long = self.squared_norm > 1.001 and self.iterations % 2 == 0
        step = (1.8 if long else 1) / (t * self.squared_norm)
        for _ in range(self.iterations):
            x = v
            if force is not None:
                x = force * -t
                x += v
            force = None
            for i, (operator, potential) in enumerate(self.terms):
                duals[i] = dual = potential.ascend(duals[i], operator.apply(x), step)
                force = operator.adjoint(dual) if force is None else force + operator.adjoint(dual)
        assert force is not None
        return force


@dataclass(frozen=True)
class WarmComposite(Composite):
    """For one optimiser: each prox goes on from the last, and so becomes exact as that settles."""

    duals: list[Array | None] = field(default_factory=list)

    def envelope_gradient(self, v: Array, t: float) -> Array:
        pairs = zip(self.terms, self.duals, strict=False)
        parts = [term.operator.adjoint(dual) for term, dual in pairs if dual is not None]
        self.duals[:] = self.duals or [None] * len(self.terms)
        return self._ascend(v, t, self.duals, sum(parts[1:], parts[0]) if parts else None).copy()


def summed(terms: Sequence[Term], iterations: int, *, warm: bool = False) -> Potential:
    """One potential on x for all the terms."""
    if len(terms) == 1 and isinstance(terms[0].operator, Identity):
        return terms[0].potential
    return (WarmComposite if warm else Composite)(terms, iterations)
