"""Several priors at once."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesrestore.arrays import Array, Shape
from bayesrestore.errors import RecipeError
from bayesrestore.model.priors.base import Prior
from bayesrestore.model.terms.base import Term


@dataclass(frozen=True)
class Summed(Prior):
    """`first` at this prior's weight, plus `others` at their own."""

    first: Prior
    others: tuple[Prior, ...]

    def __post_init__(self) -> None:
        parts = (self.first, *self.others)
        if any(part.only_solvers for part in parts):
            raise RecipeError("prior.plus cannot sum a prior that needs a solver of its own.")
        links = {part.link_power for part in parts}
        traits = {
            "degree": self.first.degree,
            "has_weight": self.first.has_weight,
            "has_floor": self.first.has_floor,
            "reach": max(part.reach for part in parts),
            "cost": sum(part.cost for part in parts),
            "grid_multiple": math.lcm(*(part.grid_multiple for part in parts)),
            "ignores_offset": all(part.ignores_offset for part in parts),
            "link_power": links.pop() if len(links) == 1 else None,
        }
        self.__dict__.update(traits)  # what other priors declare on their class

    @cached_property
    def parts(self) -> list[Prior]:
        parts = (replace(self.first, weight=self.weight), *self.others)
        return [replace(part, spacing=self.spacing, core=self.core) for part in parts]

    @property
    def leading(self) -> Prior:
        return self.parts[0]

    def value(self, x: Array) -> float:
        return sum(part.value(x) for part in self.parts)

    def gradient(self, x: Array, out: Array) -> None:
        self.leading.gradient(x, out)
        scratch = np.empty_like(out)
        for part in self.parts[1:]:
            part.gradient(x, scratch)
            out += scratch

    def stiffness(self, shape: Shape) -> Array:
        others = (part.stiffness(shape) for part in self.parts[1:])
        return sum(others, self.leading.stiffness(shape))

    def precision(self, shape: Shape) -> Array:
        others = (part.precision(shape) for part in self.parts[1:])
        return sum(others, self.leading.precision(shape))

    def terms(self, shape: Shape) -> list[Term] | None:
        each = [part.terms(shape) for part in self.parts]
        return None if None in each else [term for terms in each for term in terms or ()]

    def rescaled(self, scale: float) -> "Summed":
        first, *others = (part.rescaled(scale) for part in self.parts)
        return replace(self, weight=first.weight, first=first, others=tuple(others))
