"""Split a command's options into the recipe and the way to run it."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from bayesrestore.cores import available_cores
from bayesrestore.errors import RecipeError

if TYPE_CHECKING:
    from bayesrestore.batch.sources import Source
    from bayesrestore.recipe.schema import Recipe


class RunOptions(NamedTuple):
    """The options that no recipe holds."""

    output: str = "restored"
    emit: str | None = None
    recursive: bool = False
    overwrite: bool = False
    share_parameters: bool = False
    jobs: int | None = None
    memory: int | None = None  # bytes
    json: bool = False
    quiet: bool = False
    no_figure: bool = False

    @property
    def folder(self) -> Path | None:
        """None for standard output."""
        return None if self.output == "-" else Path(self.output)

    @property
    def cores(self) -> int:
        return self.jobs or available_cores()


def run_options(options: Mapping[str, Any]) -> RunOptions:
    given = {name: options[name] for name in RunOptions._fields if options.get(name) is not None}
    if "memory" in given:
        given["memory"] = _bytes(given["memory"])
    chosen = RunOptions(**given)
    if chosen.folder is None and chosen.json:
        raise RecipeError("-o - and --json both write to standard output. Choose one.")
    if chosen.folder and chosen.emit:
        raise RecipeError("--emit chooses the map for -o -. A folder gets every map.")
    return chosen


def refuse_to_replace(output: Path, overwrite: bool) -> None:
    if output.exists() and not overwrite:
        raise RecipeError(f"{output} exists. Choose another name, or give --overwrite.")


def _bytes(size: str) -> int:
    """A bare number counts bytes, unless it is so small that a unit was surely forgotten."""
    found = re.fullmatch(r"(\d{1,15}(?:\.\d*)?|\.\d+) *(?:([kmgt])(i?))?b?", size.strip().lower())
    count = 0.0
    if found:
        count = float(found[1]) * (1024 if found[3] else 1000) ** " kmgt".index(found[2] or " ")
    if count < 1e6:
        raise RecipeError(f"--memory takes a size with its unit, such as 2G or 500M, not {size!r}.")
    return int(count)


def recipe_from(
    base: Mapping[str, Any], inputs: Sequence[str], options: Mapping[str, Any]
) -> "Recipe":
    """The recipe of `base`, overridden by the options, and those by --set."""
    from bayesrestore.recipe.build import build_recipe, override

    return build_recipe(override(base, changes_from(inputs, options)))


def changes_from(inputs: Sequence[str], options: Mapping[str, Any]) -> dict[str, Any]:
    """The recipe keys that the command line sets."""
    from bayesrestore import plugins
    from bayesrestore.recipe.build import check_settings
    from bayesrestore.recipe.keys import settings_from_options
    from bayesrestore.recipe.load import parse_assignments

    given = {
        name: value[0] if isinstance(value, tuple) and len(value) == 1 else value
        for name, value in options.items()
        if name not in (*RunOptions._fields, "set") and value != () and value is not False
    }
    if inputs:
        given["input"] = [Path(text) if text not in ("", "-") else text for text in inputs]
    changes = check_settings(settings_from_options(given))
    changes |= parse_assignments(options.get("set", ()))
    for key in ("prior.name", "denoiser.name"):
        plugins.allow(changes.get(key) or "")
    return changes


def recipe_settings(argument: str) -> dict[str, Any]:
    """The settings of a RECIPE argument."""
    from bayesrestore.recipe.load import load_settings
    from bayesrestore.resources import bundled_recipes

    path, bundled = Path(argument), bundled_recipes()
    if path.is_dir():
        path /= "recipe.yaml"
    if not os.path.lexists(path):
        if argument not in bundled:
            raise RecipeError(f"{path}: no such recipe. The bundled ones are {', '.join(bundled)}.")
        path = bundled[argument]
    settings = load_settings(path)
    if "task" not in settings:
        raise RecipeError(f"{path}: the key 'task' is missing. Add a line such as `task: deblur`.")
    return settings


def sources_of(recipe: "Recipe", options: RunOptions) -> list["Source"]:
    from bayesrestore.batch.companions import companions_of
    from bayesrestore.batch.sources import find_sources
    from bayesrestore.recipe.applications import APPLICATIONS, TABLE_TASKS
    from bayesrestore.recipe.section import listed

    if recipe.input is None:
        raise RecipeError("the recipe has no input. Add `input: FILE`, or name files after it.")
    if options.folder is None and recipe.task in APPLICATIONS:
        raise RecipeError(f"the task {recipe.task} writes several files. Give -o a folder.")
    sources = find_sources(
        listed(recipe.input),
        recursive=options.recursive,
        output=options.folder,
        companions=companions_of(recipe),
        tables=recipe.task in TABLE_TASKS,
    )
    if not sources:
        raise RecipeError("the input matches no image other than the PSF, mask or truth.")
    if options.folder is None and len(sources) > 1:
        raise RecipeError(f"-o - writes one image, but there are {len(sources)} inputs.")
    return sources
