"""ULA, P-MYULA and SK-ROCK: one scheme on one gradient, with no test of acceptance."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.solvers.base import Sampler
from bayesrestore.solvers.langevin.drift import mirrored
from bayesrestore.solvers.langevin.schemes import Gradient, Scheme


@dataclass
class Point:
    x: Array


@dataclass(frozen=True)
class Langevin(Sampler[Point]):
    gradient: Gradient
    scheme: Scheme
    start: Array
    nonnegative: bool = False  # reflect at zero
    details: dict[str, Any] = field(default_factory=dict)  # for the report

    patience: ClassVar[int] = 50_000

    @property
    def thin(self) -> int:  # type: ignore[override]
        return 8 if self.scheme.stages == 1 else 1

    def init(self) -> Point:
        return Point(self.start.copy())

    def step(self, state: Point, rng: np.random.Generator) -> Point:
        # Euler's scheme takes its one gradient at x, which is never negative.
        strays = self.nonnegative and self.scheme.stages > 1
        x = self.scheme.advance(state.x, mirrored(self.gradient) if strays else self.gradient, rng)
        return Point(np.abs(x, out=x) if self.nonnegative else x)

    def report(self, states: Sequence[Point]) -> dict[str, Any]:
        return self.details
