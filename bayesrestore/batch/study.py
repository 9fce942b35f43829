"""A private study: all the inputs give one result, and no rank opens another's file."""

from collections.abc import Callable
from pathlib import Path

from bayesrestore.applications.catalogue import Request
from bayesrestore.applications.common import Run
from bayesrestore.applications.logistic.private import Study
from bayesrestore.batch.folders import claim, open_output
from bayesrestore.batch.job import RECIPE_NAME
from bayesrestore.batch.manifest import Manifest
from bayesrestore.batch.outcome import Outcome
from bayesrestore.cluster import world
from bayesrestore.errors import InputError, RecipeError
from bayesrestore.recipe.dump import dump_recipe
from bayesrestore.recipe.schema import Recipe
from bayesrestore.recipe.section import listed

RESULT_NAME = "study"


def run_study(
    recipe: Recipe,
    output: Path | None,
    progress: Callable[[str, float], None],
    say: Callable[[str], None],
    *,
    overwrite: bool,
    figure: bool,
) -> list[Outcome]:
    """Only rank 0 writes, and has an outcome. The other ranks `say` what concerns their files."""
    names = listed(recipe.input)
    # A pattern or a folder would give each rank another list, from its own disk.
    if not names or "-" in names or len(set(names)) < len(names) or output is None:
        raise RecipeError("a private study needs each site's file named once, and a folder for -o.")
    label = f"{len(names)} sites" if len(names) > 1 else names[0]
    run = Run.of(Request(b"", label, recipe, progress=progress))
    study = Study([Path(name) for name in names], run, world(), say)
    if study.rank:
        for warning in run.remarks.warnings:
            say(f"Warning: {warning}")
        study.serve()
        return []
    with study.leading(), open_output(output), claim(output, RESULT_NAME) as slot:
        # Whether the sites' files have changed is not known here, so nothing is ever skipped.
        if slot.existing() and not overwrite:
            raise InputError(
                f"{slot.folder} already holds a result. "
                "Add --overwrite to replace it, or choose another folder with -o."
            )
        result, staging = study.fit(), slot.stage()
        result.write(staging, figure=figure)
        (staging / RECIPE_NAME).write_text(dump_recipe(result.recipe, slot.folder), "utf-8")
        slot.publish(Manifest(fingerprints=[], figure=figure))
    return [Outcome(label, "restored", slot.folder, result.report)]
