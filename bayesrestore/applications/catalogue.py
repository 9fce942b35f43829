"""How a task that is not an image plugs into the command. Its code loads only when it is used."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

from bayesrestore.pipeline.check import check_length, check_recipe, refuse_keys
from bayesrestore.recipe.applications import APPLICATIONS
from bayesrestore.recipe.schema import Recipe

_COMMON_KEYS = (
    *("version", "task", "input", "level", "seed", "table.", "solver.name", "solver.ess"),
    *("solver.iterations", "solver.burn_in", "solver.max_iterations", "solver.chains"),
)


@dataclass(frozen=True)
class Request:
    """One input, and the means to work on it."""

    content: Path | bytes
    name: str  # how messages refer to it
    recipe: Recipe
    jobs: int = 1
    progress: Callable[[str, float], None] = lambda stage, done: None
    checkpoint: Path | None = None  # a folder to save chains to and resume from


class Findings(Protocol):
    @property
    def recipe(self) -> Recipe:
        """With everything that was estimated filled in."""

    @property
    def report(self) -> dict[str, Any]: ...

    def write(self, folder: Path, *, figure: bool) -> None:
        """Fill an existing folder with all but recipe.yaml."""


@dataclass(frozen=True)
class Application:
    run: Callable[[Request], Findings]
    # The keys that it reads beside the common ones. `section.` stands for all of a section's.
    keys: tuple[str, ...]
    # Raises RecipeError for anything that is wrong whatever the input.
    check: Callable[[Recipe], None]


def find_application(task: str) -> Application:
    application: Application = import_module(f"{__package__}.{task}.task").APPLICATION
    return application


def check_task(recipe: Recipe) -> None:
    """Raise RecipeError for anything that is wrong whatever the input, in a task of any kind."""
    if recipe.task not in APPLICATIONS:
        check_recipe(recipe)
        return
    application = find_application(recipe.task)
    known = {*_COMMON_KEYS, *application.keys}
    refuse_keys(recipe, lambda key: key in known or key.partition(".")[0] + "." in known)
    check_length(recipe)
    application.check(recipe)
