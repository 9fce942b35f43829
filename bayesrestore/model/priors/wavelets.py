"""Priors on wavelet coefficients."""

from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

import numpy as np
import pywt

from bayesrestore.arrays import Array, Shape
from bayesrestore.errors import RecipeError
from bayesrestore.model.priors.base import Prior
from bayesrestore.model.priors.tikhonov import GaussianPrior
from bayesrestore.model.terms.base import Stationary, Term
from bayesrestore.model.terms.penalties import GradedNorm, GroupNorm
from bayesrestore.model.terms.wavelets import Orthogonal, Undecimated
from bayesrestore.recipe.schema import Recipe

LEVELS = 4

_orthogonal = lru_cache(maxsize=8)(Orthogonal)
_undecimated = lru_cache(maxsize=8)(Undecimated)


@dataclass(frozen=True)
class SparseWavelets(Prior):
    """weight · Σ decay**level · |Wx|, for an orthogonal W. Colours share each norm.

    In photographs the coefficients double with each level, so their weight should halve.
    """

    wavelet: str
    levels: int
    decay: float

    cost: ClassVar[float] = 4.0
    reach: ClassVar[int] = 8

    def value(self, x: Array) -> float:
        operator, norm = self._term(x.shape)
        return float(np.sum(norm.weights * np.linalg.norm(operator.apply(x), axis=0), dtype=float))

    def gradient(self, x: Array, out: Array) -> None:
        operator, norm = self._term(x.shape)
        out[:] = operator.adjoint(norm.ascend(None, operator.apply(x), 1e6 * self.weight**2))

    def stiffness(self, shape: Shape) -> Array:
        return 30 * self.precision(shape)  # as for TV, the kink limits the step

    def precision(self, shape: Shape) -> Array:
        coarse = self.decay ** (2 * self.levels)
        return self.weight**2 / (shape[0] + 1) * (self._frame(shape).gram + coarse)

    def terms(self, shape: Shape) -> list[Term]:
        return [Term(*self._term(shape))]

    def _term(self, shape: Shape) -> tuple[Stationary, GroupNorm]:
        operator = _orthogonal(shape, self.wavelet, self.levels)
        return operator, GradedNorm(self.weight, self.decay**operator.depths)

    def _frame(self, shape: Shape) -> Undecimated:
        return _undecimated(shape, self.wavelet, self.levels, self.decay)


@dataclass(frozen=True)
class SparseFrame(SparseWavelets):
    """The same for the detail bands of the undecimated transform."""

    cost: ClassVar[float] = 10.0

    def stiffness(self, shape: Shape) -> Array:
        return 10 * self.precision(shape)  # many small kinks are gentler than one large

    def precision(self, shape: Shape) -> Array:
        frame = self._frame(shape)
        bands = frame.bands / self.levels * sum(self.decay**j for j in range(self.levels))
        return 0.7 * bands * self.weight**2 / shape[0] * frame.gram

    def _term(self, shape: Shape) -> tuple[Stationary, GroupNorm]:
        return self._frame(shape), GroupNorm(self.weight)


@dataclass(frozen=True)
class SquaredWavelets(GaussianPrior):
    """L gives the detail bands of the undecimated transform."""

    wavelet: str
    levels: int
    decay: float

    unit_weight: ClassVar[float] = 0.3
    reach: ClassVar[int] = 8

    def gram(self, shape: Shape) -> Array:
        return _undecimated(shape, self.wavelet, self.levels, self.decay).gram


def _settings(recipe: Recipe, usual: str, decay: float) -> tuple[str, int, float]:
    name = (recipe.prior.wavelet or usual).lower()
    known = [each for family in ("haar", "db", "sym", "coif") for each in pywt.wavelist(family)]
    if name not in known:
        raise RecipeError(
            f"prior.wavelet: {name[:60]!r} is not an orthogonal wavelet. Use haar, db1 to db38, "
            "sym2 to sym20 or coif1 to coif17."
        )
    return name, recipe.prior.levels or LEVELS, recipe.prior.decay or decay


ENTRIES = {
    "wavelet": lambda recipe: SparseWavelets(1.0, *_settings(recipe, "sym4", 0.5)),
    "undecimated": lambda recipe: SparseFrame(1.0, *_settings(recipe, "haar", 0.25)),
    "wavelet-l2": lambda recipe: SquaredWavelets(1.0, *_settings(recipe, "haar", 0.5)),
}
