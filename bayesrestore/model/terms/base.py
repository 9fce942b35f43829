"""The two halves of a term g(Ax). Nothing here assumes that x is an image."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from bayesrestore.arrays import Array


class Operator(ABC):
    """A linear map. Results may share memory with the argument, so callers leave them as is."""

    @abstractmethod
    def apply(self, x: Array) -> Array: ...

    @abstractmethod
    def adjoint(self, z: Array) -> Array: ...


class Stationary(Operator):
    """An operator on images whose AᵀA is a convolution."""

    @property
    @abstractmethod
    def gram(self) -> Array | float:
        """The eigenvalues of AᵀA: a half spectrum, or one number for all."""


class Identity(Stationary):
    def apply(self, x: Array) -> Array:
        return x

    def adjoint(self, z: Array) -> Array:
        return z

    @property
    def gram(self) -> float:
        return 1.0


class Potential(ABC):
    """A convex function g, known through its proximal map."""

    @abstractmethod
    def prox(self, v: Array, t: float) -> Array:
        """The z that minimises t·g(z) + ‖z − v‖² / 2, in a new array."""

    def envelope_gradient(self, v: Array, t: float) -> Array:
        """The gradient of the Moreau envelope: g smoothed so that its curvature is at most 1/t."""
        return (v - self.prox(v, t)) / t

    def ascend(self, dual: Array | None, slope: Array, step: float) -> Array:
        """The prox of step·g* at dual + step·slope, by Moreau's identity. May reuse `dual`."""
        moved = slope if dual is None else slope + dual / step
        return step * (moved - self.prox(moved, 1 / step))


class Term(NamedTuple):
    operator: Stationary
    potential: Potential
