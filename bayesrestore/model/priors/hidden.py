"""The common ground of priors whose density is known only jointly with hidden variables."""

from dataclasses import dataclass
from typing import ClassVar, NoReturn

from bayesrestore.arrays import Array, Shape
from bayesrestore.errors import RecipeError
from bayesrestore.model.priors.base import Prior


@dataclass(frozen=True)
class HiddenVariablePrior(Prior):
    """Only the solvers in `only_solvers` carry those variables; the others cannot use it."""

    has_weight: ClassVar[bool] = False
    ignores_offset: ClassVar[bool] = False
    reach: ClassVar[int] = 0

    def value(self, x: Array) -> float:
        self._refuse()

    def gradient(self, x: Array, out: Array) -> None:
        self._refuse()

    def stiffness(self, shape: Shape) -> Array:
        self._refuse()

    def _refuse(self) -> NoReturn:
        raise RecipeError(f"This prior works only with --solver {' or '.join(self.only_solvers)}.")
