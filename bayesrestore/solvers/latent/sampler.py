"""What the samplers of codes share: the tuning of their Langevin step."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Protocol, TypeVar

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.solvers.base import Sampler
from bayesrestore.solvers.latent.langevin import Langevin


class Tally(Protocol):
    moves: int
    acceptance: float  # summed over them


State = TypeVar("State", bound=Tally)


class CodeSampler(Sampler[State]):
    def __init__(self, precision: Array) -> None:
        self.precision, self.langevin = precision, Langevin(precision)
        self.langevin.precondition(precision)

    @abstractmethod
    def curvature(self, state: State) -> Array: ...

    def adapt(self, states: Sequence[State], correlation_time: float) -> bool:
        settled = self.langevin.tune(_acceptance(states))
        # A mean over the places visited is stiff wherever any of them was, which is the safe side.
        seen = np.mean([self.curvature(state) for state in states], axis=0)
        self.precision = 0.6 * self.precision + 0.4 * seen
        self.langevin.precondition(self.precision)
        for state in states:
            state.moves, state.acceptance = 0, 0.0
        return settled

    @property
    def tuning(self) -> dict[str, Any]:
        return {"root": self.langevin.root, "step": self.langevin.step}

    def freeze(self, tuning: dict[str, Any]) -> None:
        self.langevin = Langevin(**tuning)

    def report(self, states: Sequence[State]) -> dict[str, Any]:
        return {"step": self.langevin.step, "acceptance": _acceptance(states)}


def _acceptance(states: Sequence[Tally]) -> float:
    return sum(state.acceptance for state in states) / sum(state.moves for state in states)
