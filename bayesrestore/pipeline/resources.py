"""What a run may use besides cores: memory, and other machines."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from bayesrestore.arrays import Array
from bayesrestore.pipeline.memory import available_memory
from bayesrestore.pipeline.solve import Record
from bayesrestore.recipe.schema import Recipe

Solved = tuple[dict[str, Array], Record]


class Crew(Protocol):
    """Ranks that can each read the image for themselves."""

    @property
    def size(self) -> int: ...

    def solve(
        self,
        recipe: Recipe,
        numbers: Sequence[int],
        folder: Path | None,
        progress: Callable[[int, float], None],
    ) -> Iterator[tuple[int, Solved]]:
        """Solve these pieces of a resolved recipe, and yield each as it finishes."""


@dataclass(frozen=True)
class Resources:
    memory: int | None = None  # bytes for each process, if the user set a limit
    crew: Crew | None = None

    @property
    def usable_memory(self) -> int:
        return self.memory or available_memory()

    @property
    def ranks(self) -> int:
        return self.crew.size if self.crew else 1


ALONE = Resources()
