"""Priors on wavelet coefficients."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np
import pywt

from bayesrestore.arrays import Array, Shape
from bayesrestore.errors import RecipeError
from bayesrestore.model.priors.base import Prior
from bayesrestore.model.priors.tikhonov import GaussianPrior
from bayesrestore.model.terms.base import Term
from bayesrestore.model.terms.penalties import GroupNorm
from bayesrestore.model.terms.wavelets import Orthogonal, Undecimated
from bayesrestore.recipe.schema import Recipe

LEVELS = 3


@lru_cache(maxsize=8)
def _transform(kind: type, shape: Shape, wavelet: str, levels: int) -> Any:
    return kind(shape, wavelet, levels)


@dataclass(frozen=True)
class SparseWavelets(Prior):
    """weight · Σ |Wx|, for an orthogonal W. Colours share each coefficient's norm."""

    wavelet: str
    levels: int

    transform: ClassVar[type] = Orthogonal
    cost: ClassVar[float] = 4.0
    reach: ClassVar[int] = 8

    def value(self, x: Array) -> float:
        norms = np.linalg.norm(self._operator(x.shape).apply(x), axis=0)
        return self.weight * float(norms.sum(dtype=np.float64))

    def gradient(self, x: Array, out: Array) -> None:
        operator = self._operator(x.shape)
        signs = GroupNorm(self.weight).ascend(None, operator.apply(x), 1e6 * self.weight**2)
        out[:] = operator.adjoint(signs)

    def stiffness(self, shape: Shape) -> Array:
        return 30 * self.precision(shape)  # as for TV, the kink limits the step

    def precision(self, shape: Shape) -> Array:
        return self.weight**2 / (shape[0] + 1) * self._operator(shape).gram

    def terms(self, shape: Shape) -> list[Term]:
        return [Term(self._operator(shape), GroupNorm(self.weight))]

    def _operator(self, shape: Shape) -> Any:
        return _transform(self.transform, shape, self.wavelet, self.levels)


@dataclass(frozen=True)
class SparseFrame(SparseWavelets):
    """The same for the detail bands of the undecimated transform."""

    transform: ClassVar[type] = Undecimated
    unit_weight: ClassVar[float] = 0.15
    cost: ClassVar[float] = 10.0

    def stiffness(self, shape: Shape) -> Array:
        return 6 * self.precision(shape)  # many small kinks are gentler than one large

    def precision(self, shape: Shape) -> Array:
        operator = self._operator(shape)
        return 0.7 * operator.bands * self.weight**2 / shape[0] * operator.gram


@dataclass(frozen=True)
class SquaredWavelets(GaussianPrior):
    """L gives the detail bands of the undecimated transform."""

    wavelet: str
    levels: int

    unit_weight: ClassVar[float] = 0.05
    reach: ClassVar[int] = 8

    def gram(self, shape: Shape) -> Array:
        return _transform(Undecimated, shape, self.wavelet, self.levels).gram


def _settings(recipe: Recipe, usual: str) -> tuple[str, int]:
    name = (recipe.prior.wavelet or usual).lower()
    known = [each for family in ("haar", "db", "sym", "coif") for each in pywt.wavelist(family)]
    if name not in known:
        raise RecipeError(
            f"prior.wavelet: {name[:60]!r} is not an orthogonal wavelet. Use haar, db1 to db38, "
            "sym2 to sym20 or coif1 to coif17."
        )
    return name, recipe.prior.levels or LEVELS


ENTRIES = {
    "wavelet": lambda recipe: SparseWavelets(1.0, *_settings(recipe, "sym4")),
    "undecimated": lambda recipe: SparseFrame(1.0, *_settings(recipe, "haar")),
    "wavelet-l2": lambda recipe: SquaredWavelets(1.0, *_settings(recipe, "haar")),
}
