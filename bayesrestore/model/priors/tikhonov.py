"""Gaussian priors: the squared norm of x, or of a filtered x."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

import numpy as np

from bayesrestore.arrays import Array, Shape
from bayesrestore.model import fourier
from bayesrestore.model.priors.base import Prior
from bayesrestore.model.terms.base import Identity, Term
from bayesrestore.model.terms.penalties import Quadratic


@dataclass(frozen=True)
class GaussianPrior(Prior):
    """weight / 2 · ‖Lx‖², for a convolution L."""

    degree: ClassVar[int] = 2
    cost: ClassVar[float] = 1.0

    @abstractmethod
    def gram(self, shape: Shape) -> Array | float:
        """The eigenvalues of LᵀL."""

    def value(self, x: Array) -> float:
        return float(np.sum(x * Quadratic.filtered(x, _spectrum(self, x.shape)), dtype=float)) / 2

    def gradient(self, x: Array, out: Array) -> None:
        out[:] = Quadratic.filtered(x, _spectrum(self, x.shape))

    def stiffness(self, shape: Shape) -> Array:
        return 2 * _spectrum(self, shape) * np.ones_like(fourier.laplacian_spectrum(shape))

    def terms(self, shape: Shape) -> list[Term]:
        return [Term(Identity(), Quadratic(_spectrum(self, shape)))]


@lru_cache(maxsize=8)
def _spectrum(prior: GaussianPrior, shape: Shape) -> Array | float:
    return float(prior.weight) * prior.gram(shape)


@dataclass(frozen=True)
class Tikhonov(GaussianPrior):
    """L is the identity."""

    unit_weight: ClassVar[float] = 0.01
    reach: ClassVar[int] = 0
    cost: ClassVar[float] = 0.25
    ignores_offset: ClassVar[bool] = False

    def gram(self, shape: Shape) -> float:
        return 1.0


@dataclass(frozen=True)
class SquaredGradient(GaussianPrior):
    """L takes forward differences."""

    unit_weight: ClassVar[float] = 0.1

    def gram(self, shape: Shape) -> Array:
        gains = self.spacing and tuple(size**-2 for size in self.spacing)
        return fourier.laplacian_spectrum(shape, gains)


@dataclass(frozen=True)
class SquaredLaplacian(SquaredGradient):
    """L = ridge − Δ."""

    ridge: float = 0.0

    unit_weight: ClassVar[float] = 0.05

    @property
    def ignores_offset(self) -> bool:  # type: ignore[override]
        return self.ridge == 0

    def gram(self, shape: Shape) -> Array:
        return (self.ridge + super().gram(shape)) ** 2


@dataclass(frozen=True)
class Flat(Tikhonov):
    """No prior at all. Richardson-Lucy regularises by stopping early."""

    has_weight: ClassVar[bool] = False
    default_solver: ClassVar[str] = "richardson-lucy"
    only_solvers: ClassVar[tuple[str, ...]] = ("richardson-lucy",)

    def gram(self, shape: Shape) -> float:
        return 0.0


ENTRIES = {
    "tikhonov": lambda recipe: Tikhonov(1.0),
    "gradient": lambda recipe: SquaredGradient(1.0),
    "laplacian": lambda recipe: SquaredLaplacian(1.0, recipe.prior.ridge or 0.0),
    "flat": lambda recipe: Flat(1.0),
}
