"""The folder that `simulate` writes for one truth."""

from collections.abc import Mapping
from pathlib import Path

from bayesrestore.batch.folders import claim
from bayesrestore.batch.job import RECIPE_NAME, digester, require_same_problem, stream_path
from bayesrestore.batch.manifest import Manifest, fingerprint
from bayesrestore.batch.sources import Source
from bayesrestore.files.write import map_suffix, write_image
from bayesrestore.pipeline.simulate import Simulation
from bayesrestore.recipe.build import revise
from bayesrestore.recipe.dump import dump_recipe
from bayesrestore.recipe.schema import Recipe


def save_simulation(
    simulation: Simulation,
    source: Source,
    asked: Recipe,
    amounts: Mapping[str, float | None],
    output: Path,
    *,
    overwrite: bool,
) -> Path:
    """Write NAME.EXT, NAME_truth.EXT and the recipe that restores one against the other."""
    key = fingerprint(revise(asked, {"input": stream_path(source)}), digester(source), amounts)
    name, suffix = Path(source.name).name, map_suffix(simulation.observed)
    observed, truth = f"{name}{suffix}", f"{name}_truth{suffix}"
    with claim(output, source.name) as slot:
        earlier = slot.existing()
        if earlier and not overwrite:
            require_same_problem(slot.folder, earlier, key)
        staging = slot.stage()
        write_image(staging / observed, simulation.observed)
        write_image(staging / truth, simulation.truth)
        files = {"input": slot.folder / observed, "truth": slot.folder / truth, "hdu": None}
        recipe = revise(simulation.recipe, files)
        (staging / RECIPE_NAME).write_text(dump_recipe(recipe, slot.folder), "utf-8")
        slot.publish(Manifest(fingerprints=[key]))
        return slot.folder
