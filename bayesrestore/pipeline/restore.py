"""One image and one recipe in, one restoration out. The command and the API both come here."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.errors import InputError
from bayesrestore.files.image import Image
from bayesrestore.files.metrics import score
from bayesrestore.files.read import read_image
from bayesrestore.files.restoration import MAP_NAMES, Restoration
from bayesrestore.inference.workers import Workers
from bayesrestore.model.priors.base import Prior
from bayesrestore.model.priors.catalogue import build_prior
from bayesrestore.pipeline.assemble import solve_all
from bayesrestore.pipeline.bounds import correct_bounds, is_calibrated
from bayesrestore.pipeline.check import check_recipe
from bayesrestore.pipeline.layout import Layout
from bayesrestore.pipeline.method import with_method
from bayesrestore.pipeline.model import Model
from bayesrestore.pipeline.observation import Loader, Remarks
from bayesrestore.pipeline.observe import Observed, observe
from bayesrestore.pipeline.pieces import HOLES_ONLY_NOTE, cut_pieces, geometry
from bayesrestore.pipeline.prefit import MISMATCH_WARNING, estimate_mismatch
from bayesrestore.pipeline.progress import Stage, StageProgress
from bayesrestore.pipeline.psf_error import with_psf_error
from bayesrestore.pipeline.regions import flux_rows, load_regions
from bayesrestore.pipeline.report import image_report
from bayesrestore.pipeline.resources import ALONE, Resources
from bayesrestore.pipeline.solve import Piece, default_ess
from bayesrestore.pipeline.tables import join_tables
from bayesrestore.pipeline.transfer import store_maps
from bayesrestore.pipeline.weight import estimate_weight, with_grain
from bayesrestore.recipe.build import revise
from bayesrestore.recipe.schema import Recipe
from bayesrestore.solvers.catalogue import find_solver

TUNING_SHARE = 0.15  # of a run's time


def load_file(path: str) -> Image:
    return read_image(Path(path))


@with_psf_error
def restore_image(
    image: Image,
    recipe: Recipe,
    *,
    load: Loader = load_file,
    jobs: int = 1,
    progress: StageProgress | None = None,
    checkpoint: Path | None = None,
    levels: Sequence[float] = (),
    resources: Resources = ALONE,
) -> Restoration:
    """`load` opens what the recipe names. `checkpoint` is a folder to save to and resume from.

    `levels` asks for further intervals, which come back as `bands`.
    """
    began = time.perf_counter()
    check_recipe(recipe)
    recipe, remarks, workers = with_method(recipe), Remarks(), Workers(jobs)
    remarks.note(*find_solver(recipe.solver.name).caveats)
    observed = observe(image, recipe, load, remarks)
    layout, image = observed.layout, observed.layout.image
    truth = None if recipe.truth is None else layout.align(load(recipe.truth), "truth")
    regions = load_regions(layout, recipe, load)
    if recipe.task == "inpaint" and all(p.seen_count == p.values.size for p in observed.planes):
        remarks.warn("No pixel is missing, so the image was only denoised. Mark holes with --mask.")

    calibrated = is_calibrated(recipe) and len(layout.space) > 1
    # Sampling starts afresh from the resolved recipe, so that running that recipe repeats it.
    tuned = TUNING_SHARE if recipe.prior.weight == "auto" else 0.0
    with _naming(image):
        prior = _prior(recipe, observed, load)
        models = _models(observed, prior, recipe, workers, Stage(progress, "tuning", 0, tuned))
        if recipe.noise.mismatch is None and (worst := max(each.mismatch for each in models)):
            remarks.warn(MISMATCH_WARNING.format(worst))
        recipe = _resolved(recipe, observed, models)
        recipe = revise(recipe, geometry(observed, models, recipe, resources))
        pieces = cut_pieces(observed, models, regions, recipe, levels, resources.ranks)
        stage = Stage(progress, "sampling", tuned, 1)
        maps, records = solve_all(pieces, layout, recipe, workers, stage, checkpoint, resources)
    calibrated = calibrated and "std" in maps
    if calibrated:
        _correct(maps, observed, models, recipe.level, levels)
    if calibrated or recipe.prior.calibrated:
        recipe = revise(recipe, {"prior.calibrated": calibrated})
    if observed.curve:
        store_maps(maps, observed.curve)
    if recipe.holes_only:
        remarks.note(HOLES_ONLY_NOTE)

    report = image_report(records, recipe, remarks)
    report["metrics"] = {}
    if truth is not None:
        seen = image.values.astype(np.float32)
        for index, plane in zip(layout.planes, observed.planes, strict=True):
            layout.plane(seen, index)[~plane.seen] = np.nan
        bounds = maps.get("lower"), maps.get("upper")
        report["metrics"] = score(maps["restored"], truth, seen, image.axes, *bounds)
    rows = []
    for number, wanted in enumerate(regions):
        own = [r for piece, r in zip(pieces, records, strict=True) if piece.key[0] == number]
        if wanted is not None:
            fluxes = [record.fluxes for record in own if record.fluxes is not None]
            rows += flux_rows(layout, number, wanted, fluxes, report["level"])
    report["seconds"] = time.perf_counter() - began
    return Restoration(
        image,
        maps["restored"],
        maps["residual"],
        report,
        recipe,
        maps.get("lower"),
        maps.get("upper"),
        maps.get("std"),
        observed.psf,
        maps.get("samples"),
        rows,
        bands={at: (maps[f"lower {at}"], maps[f"upper {at}"]) for at in levels if "std" in maps},
        traces=records[0].traces,
        trace_spacing=records[0].trace_spacing,
        maps={
            name: maps[name] for name in maps.keys() - {"residual", *MAP_NAMES} if " " not in name
        },
        tables=join_tables(
            ((piece.key[0], record.tables) for piece, record in zip(pieces, records, strict=True)),
            layout,
        ),
    )


@contextmanager
def _naming(image: Image) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if str(error).startswith(image.name):
            raise
        raise type(error)(f"{image.name}: {error}") from error


def _correct(
    maps: dict[str, Array],
    observed: Observed,
    models: list[Model],
    level: float,
    others: Sequence[float],
) -> None:
    layout = observed.layout
    suffixes = {"": level} | {f" {at}": at for at in others}
    for index, plane, model in zip(layout.planes, observed.planes, models, strict=True):
        own = {name: layout.plane(maps[name], index) for name in ("restored", "std", "residual")}
        intervals = [
            (at, layout.plane(maps[f"lower{end}"], index), layout.plane(maps[f"upper{end}"], index))
            for end, at in suffixes.items()
        ]
        correct_bounds(intervals, own, plane, model)


def _prior(recipe: Recipe, observed: Observed, load: Loader) -> Prior:
    examples = Layout.of(load(recipe.prior.examples)).stack() if recipe.prior.examples else None
    return build_prior(recipe).for_planes(observed.planes[0].values.shape, examples)


def _models(
    observed: Observed, prior: Prior, recipe: Recipe, workers: Workers, stage: Stage
) -> list[Model]:
    count = len(observed.planes)

    def model_of(number: int) -> Model:
        plane = observed.planes[number]
        model = with_grain(plane, Model.of(plane, prior, recipe.prior.nonnegative))
        if recipe.noise.mismatch is not None:
            (mismatch,) = observed.layout.pick(
                recipe.noise.mismatch, number, "noise.mismatch", by_colour=False
            )
            model = replace(model, mismatch=mismatch)
        elif prior.has_floor and recipe.prior.weight == "auto":
            model = replace(model, mismatch=estimate_mismatch(plane, model))
        if not prior.has_weight:
            return model
        (weight,) = observed.layout.pick(recipe.prior.weight, number, "--weight", by_colour=False)
        if isinstance(weight, str) and not prior.tunes_weight:
            return model
        if isinstance(weight, str):
            share, progress = workers.share(count), stage.part(number, count)
            weight = estimate_weight(plane, model, recipe, number, share, progress)
        return model.with_weight(weight)

    return workers.map(model_of, range(count))


def _resolved(recipe: Recipe, observed: Observed, models: list[Model]) -> Recipe:
    weights = [model.prior.weight for model in models]
    changes = dict(observed.resolved)
    if models[0].prior.has_weight:
        changes["prior.weight"] = weights if len(set(weights)) > 1 else weights[0]
    if any(mismatches := [model.mismatch for model in models]):
        changes["noise.mismatch"] = mismatches if len(set(mismatches)) > 1 else mismatches[0]
    if recipe.solver.iterations is None:
        changes["solver.ess"] = recipe.solver.ess or default_ess(recipe)
    return revise(recipe, changes)


def pieces_of(image: Image, recipe: Recipe, ranks: int, load: Loader = load_file) -> list[Piece]:
    """The pieces that `restore_image` makes of a resolved recipe, for another rank to solve."""
    observed = observe(image, recipe, load, Remarks())
    prior = _prior(recipe, observed, load)
    models = _models(observed, prior, recipe, Workers(), Stage(None, "", 0, 1))
    regions = load_regions(observed.layout, recipe, load)
    return cut_pieces(observed, models, regions, recipe, ranks=ranks)
