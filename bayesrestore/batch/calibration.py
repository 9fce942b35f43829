"""The folder that `calibrate` writes."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from bayesrestore.batch.companions import Matcher
from bayesrestore.batch.folders import claim
from bayesrestore.batch.job import digester, read_source, require_same_problem, stream_path
from bayesrestore.batch.manifest import Manifest, fingerprint
from bayesrestore.batch.sources import Source
from bayesrestore.errors import RecipeError
from bayesrestore.files.coverage_figure import draw_coverage
from bayesrestore.files.metrics import score
from bayesrestore.files.tables import write_csv, write_report
from bayesrestore.pipeline.coverage import LEVELS, average_rows, coverage_rows
from bayesrestore.pipeline.report import REPORT_VERSION
from bayesrestore.pipeline.restore import restore_image
from bayesrestore.pipeline.simulate import simulate
from bayesrestore.recipe.build import revise
from bayesrestore.recipe.schema import Recipe

FOLDER_NAME = "calibration"


def calibrate(
    sources: Sequence[Source],
    recipe: Recipe,
    amounts: Mapping[str, Any],
    output: Path,
    *,
    jobs: int,
    overwrite: bool,
    progress: Callable[[int, str, float], None],
) -> tuple[Path, dict[str, Any]]:
    """Degrade each truth and restore it, knowing only what the recipe itself states."""
    matcher = Matcher(recipe)
    recipes = [revise(matcher.recipe_for(each), {"input": stream_path(each)}) for each in sources]
    keys = [fingerprint(own, digester(each)) for own, each in zip(recipes, sources, strict=True)]
    key = fingerprint(recipes[0], digester(sources[0]), keys, amounts)
    with claim(output, FOLDER_NAME) as slot:
        if (earlier := slot.existing()) and not overwrite:
            require_same_problem(slot.folder, earlier, key)
        images = []
        for number, (source, own) in enumerate(zip(sources, recipes, strict=True)):
            own = revise(own, {"seed": own.seed + number})

            def advance(stage: str, share: float, number: int = number) -> None:
                progress(number, stage, share)

            images.append(_measure(source, own, amounts, jobs, advance))
            advance("done", 1.0)
        tables = [image["coverage"] for image in images]
        report = {"version": REPORT_VERSION, "coverage": average_rows(tables), "images": images}
        staging = slot.stage()
        rows = [{"image": image["input"]} | row for image in images for row in image["coverage"]]
        write_csv(staging / "coverage.csv", rows)
        draw_coverage(staging / "coverage.png", average_rows(tables), tables)
        write_report(staging, report)
        slot.publish(Manifest(fingerprints=[key]))
        return slot.folder, report


def _measure(
    source: Source,
    recipe: Recipe,
    amounts: Mapping[str, Any],
    jobs: int,
    progress: Callable[[str, float], None],
) -> dict[str, Any]:
    simulation = simulate(read_source(source, recipe), recipe, **amounts)
    observed, truth = simulation.observed, simulation.truth.values
    levels = sorted({*LEVELS, recipe.level})
    result = restore_image(observed, recipe, jobs=jobs, progress=progress, levels=levels)
    if not result.bands:
        raise RecipeError(f"{result.report['solver']} gives no intervals. Choose a sampler.")
    return {
        "input": source.label,
        "converged": result.report["converged"],
        "metrics": score(result.restored, truth, observed.values, observed.axes),
        "coverage": coverage_rows(result, truth),
    }
