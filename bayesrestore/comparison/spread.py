"""The rows of block-spa on one rank and on all, with the time for a sample and the speed-up."""

import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from bayesrestore.batch.sources import Source
from bayesrestore.comparison.plan import Contender
from bayesrestore.comparison.table import Row
from bayesrestore.files.image import Image
from bayesrestore.files.restoration import Restoration
from bayesrestore.files.write import write_map
from bayesrestore.inference.driver import DEFAULT_CHAINS, LINEAGES
from bayesrestore.pipeline.pieces import runs_in_blocks
from bayesrestore.pipeline.resources import ALONE, Crew, Resources
from bayesrestore.recipe.schema import Recipe

CrewFor = Callable[[Source], Crew]


def with_ranks(
    contenders: Sequence[Contender], source: Source, crew_for: CrewFor | None
) -> Iterator[tuple[str, Recipe, CrewFor | None]]:
    """Each contender alone, and block-spa once more on every rank."""
    size = crew_for(source).size if crew_for else 1
    for label, recipe in contenders:
        yield label, recipe, None
        if runs_in_blocks(recipe, size):
            yield f"{label}, {size} ranks", recipe, crew_for


def resources_for(image: Image, source: Source, crew_for: CrewFor | None) -> Resources:
    """A simulated image is in no file, so the ranks get it as a stream."""
    if crew_for is None:
        return ALONE
    content = io.BytesIO()
    write_map(content, image.values, image)
    return Resources(crew=crew_for(replace(source, content=content.getvalue())))


def add_speeds(rows: Sequence[Row], results: Sequence[Restoration]) -> None:
    """Where one case's rows include block-spa, whose first row is the unit of speed."""
    times = []
    for result in results:
        report, chains = result.report, result.recipe.solver.chains or DEFAULT_CHAINS
        burned = min(chains, LINEAGES) * report["burn_in"]
        times.append(1e3 * report["seconds"] / max(report["iterations"] + burned, 1))
    names = [result.recipe.solver.name for result in results]
    if "block-spa" in names:
        unit = times[names.index("block-spa")]
        for row, time in zip(rows, times, strict=True):
            row |= {"ms_per_sample": time, "speed_up": unit / time}
