"""A smooth penalty on values outside a range."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from bayesrestore.arrays import Array, Shape
from bayesrestore.errors import RecipeError
from bayesrestore.model import fourier
from bayesrestore.model.priors.base import Prior
from bayesrestore.model.terms.base import Identity, Term
from bayesrestore.model.terms.penalties import QuarticWalls
from bayesrestore.recipe.schema import Recipe

SOFTNESS = 0.02  # of the range


@dataclass(frozen=True)
class Box(Prior):
    """weight · Σ (the distance from x to [lower, upper] / softness)⁴."""

    lower: float
    upper: float
    softness: float

    reach: ClassVar[int] = 0
    has_weight: ClassVar[bool] = False
    ignores_offset: ClassVar[bool] = False

    @property
    def walls(self) -> QuarticWalls:
        return QuarticWalls(self.weight / self.softness**4, self.lower, self.upper)

    def value(self, x: Array) -> float:
        squares = np.square(self.walls.overshoot(x) / self.softness)
        return self.weight * float(np.square(squares).sum(dtype=np.float64))

    def gradient(self, x: Array, out: Array) -> None:
        overshoot = self.walls.overshoot(x)
        np.multiply(np.square(overshoot), 4 * self.walls.strength * overshoot, out=out)

    def stiffness(self, shape: Shape) -> Array:
        # The curvature where the penalty reaches 1.
        return np.full_like(fourier.laplacian_spectrum(shape), 12 * self.walls.strength**0.5)

    def precision(self, shape: Shape) -> Array:
        width = self.upper - self.lower + 2 * self.walls.strength**-0.25
        return np.full_like(fourier.laplacian_spectrum(shape), 12 / width**2)

    def terms(self, shape: Shape) -> list[Term]:
        return [Term(Identity(), self.walls)]

    def rescaled(self, scale: float) -> "Box":
        lower, upper, softness = (each / scale for each in (self.lower, self.upper, self.softness))
        return replace(self, lower=lower, upper=upper, softness=softness)


def _box(recipe: Recipe) -> Box:
    bounds = recipe.prior.bounds
    if bounds is None or bounds[0] >= bounds[1]:
        raise RecipeError(
            "The box prior needs its range, lowest first: --set 'prior.bounds=[0, 255]'."
        )
    return Box(1.0, *bounds, recipe.prior.softness or SOFTNESS * (bounds[1] - bounds[0]))


ENTRIES = {"box": _box}
