"""Restore one input into its result folder, unless that is done already."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from bayesrestore import __version__
from bayesrestore.applications.catalogue import Request, find_application
from bayesrestore.batch.folders import Slot, claim
from bayesrestore.batch.manifest import Manifest, content_digest, fingerprint, read_manifest
from bayesrestore.batch.outcome import Outcome
from bayesrestore.batch.sources import Source
from bayesrestore.errors import InputError
from bayesrestore.files.image import Image
from bayesrestore.files.read import read_image
from bayesrestore.files.restoration import Restoration
from bayesrestore.files.results import write_results
from bayesrestore.files.tables import read_report
from bayesrestore.pipeline.solve import default_ess
from bayesrestore.recipe.applications import APPLICATIONS
from bayesrestore.recipe.build import build_recipe, revise
from bayesrestore.recipe.dump import dump_recipe
from bayesrestore.recipe.keys import settings_of
from bayesrestore.recipe.paths import map_paths, real_location
from bayesrestore.recipe.schema import Recipe

if TYPE_CHECKING:
    from bayesrestore.files.figure_worker import FigureWorker

RECIPE_NAME = "recipe.yaml"
_SUFFIXES = {"tiff": ".tif", "jpeg": ".jpg"}

Progress = Callable[[str, float], None]


@dataclass(frozen=True)
class Job:
    """All that a process needs to make one result."""

    source: Source
    recipe: Recipe  # names this one input and its own companions
    output: Path
    restore: Callable[..., Restoration]  # with the signature of pipeline.restore.restore_image
    overwrite: bool = False


def read_source(source: Source, recipe: Recipe) -> Image:
    if source.problem:
        raise InputError(source.problem)
    return read_image(source.readable, name=source.label, axes=recipe.axes, hdu=recipe.hdu)


def digester(source: Source) -> Callable[[str], str]:
    """Gives the digest of a file's content, reading each file once."""

    @cache
    def digest(path: str) -> str:
        if source.content is not None and path == stream_path(source):
            return content_digest(source.content)
        return content_digest(Path(path))

    return digest


def stream_path(source: Source) -> str:
    """The input's path, in a form that counts as a path even for `-`."""
    return str(source.path.absolute())


def run_job(job: Job, cores: int, figure: "FigureWorker | None", progress: Progress) -> Outcome:
    """Any failure becomes an outcome, so that the rest of the batch goes on."""
    try:
        with claim(job.output, job.source.name) as slot:
            return _fill(slot, job, cores, figure, progress)
    except Exception as error:
        return Outcome.failure(job.source.label, error)


def _fill(
    slot: Slot, job: Job, cores: int, figure: "FigureWorker | None", progress: Progress
) -> Outcome:
    source, digest = job.source, digester(job.source)
    asked = revise(job.recipe, {"input": stream_path(source)})
    key = fingerprint(asked, digest)
    fingerprints = {key}
    ess = None if asked.solver.iterations else asked.solver.ess or default_ess(asked)
    earlier = slot.existing()
    if earlier and not job.overwrite:
        require_same_problem(slot.folder, earlier, key, ess)
        if _suffices(slot.folder, earlier, ess, figure is not None):
            return Outcome(source.label, "skipped", slot.folder, read_report(slot.folder))
        fingerprints.update(earlier.fingerprints)

    checkpoint = slot.checkpoint(f"{key}-{__version__}")
    solve = _solve_application if job.recipe.task in APPLICATIONS else _solve_image
    try:
        solved = solve(job, cores, figure, progress, checkpoint)
    except InputError:
        shutil.rmtree(checkpoint, ignore_errors=True)  # resuming would only fail again
        raise

    staging = slot.stage()
    solved.write(staging)
    resolved = revise(solved.recipe, {"input": stream_path(source)})
    fingerprints.add(fingerprint(resolved, digest))
    replayable = _keep_fleeting_files(resolved, source, solved.suffix, staging, slot.folder)
    (staging / RECIPE_NAME).write_text(dump_recipe(replayable, slot.folder), "utf-8")
    report = read_report(staging)
    slot.publish(Manifest(fingerprints=sorted(fingerprints), ess=ess, figure=figure is not None))
    return Outcome(source.label, "restored", slot.folder, report)


class _Solved(NamedTuple):
    recipe: Recipe  # resolved
    write: Callable[[Path], None]
    suffix: str  # for a copy of a piped input


def _solve_image(
    job: Job, cores: int, figure: "FigureWorker | None", progress: Progress, checkpoint: Path
) -> _Solved:
    if figure:
        figure.prepare()
    image = read_source(job.source, job.recipe)
    found = job.restore(image, job.recipe, jobs=cores, progress=progress, checkpoint=checkpoint)
    suffix = _SUFFIXES.get(image.format, f".{image.format}")
    return _Solved(found.recipe, partial(write_results, restoration=found, figure=figure), suffix)


def _solve_application(
    job: Job, cores: int, figure: "FigureWorker | None", progress: Progress, checkpoint: Path
) -> _Solved:
    source = job.source
    request = Request(source.readable, source.label, job.recipe, cores, progress, checkpoint)
    found = find_application(job.recipe.task).run(request)
    return _Solved(found.recipe, partial(found.write, figure=figure is not None), ".dat")


def require_same_problem(
    folder: Path, earlier: Manifest, key: str, ess: float | None = None
) -> None:
    if key not in earlier.fingerprints:
        origin = "another input or other settings"
    elif ess and earlier.ess and ess < earlier.ess:
        origin = f"a higher --ess ({earlier.ess:g})"
    else:
        return
    raise InputError(
        f"{folder} already holds a result from {origin}. "
        "Add --overwrite to replace it, or choose another folder with -o."
    )


def _suffices(folder: Path, earlier: Manifest, ess: float | None, wants_figure: bool) -> bool:
    return (
        ess == earlier.ess
        and (earlier.figure or not wants_figure)
        and all((folder / name).exists() for name in earlier.files)
    )


def _keep_fleeting_files(
    recipe: Recipe, source: Source, suffix: str, staging: Path, folder: Path
) -> Recipe:
    """Copy into the result what a replay needs and could not find: a piped input, or a file of
    the result that this one replaces."""

    def unused(name: str) -> Path:
        return unused(f"used_{name}") if (staging / name).exists() else staging / name

    def keep(key: str, path: str) -> str:
        if key == "input" and source.content is not None:
            copy = unused(Path(source.name).name + suffix)
            copy.write_bytes(source.content)
        elif real_location(Path(path)).parent == folder.resolve() and Path(path).name in replaced:
            copy = shutil.copyfile(path, unused(Path(path).name))
        else:
            return path
        return str(folder / copy.name)

    earlier = read_manifest(folder)
    replaced = earlier.files if earlier else []
    return build_recipe(map_paths(settings_of(recipe), keep))
