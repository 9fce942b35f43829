"""Carry the error of a PSF's width into the intervals.

Two short runs, with the width one standard error lower and higher, show how far the result moves.
That movement is added to the spread at the stated width, by the law of total variance.
"""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial, wraps
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar, cast

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.files.image import Image
from bayesrestore.files.metrics import score
from bayesrestore.files.read import read_image
from bayesrestore.files.restoration import Restoration
from bayesrestore.optics.names import is_named_psf, parse_psf
from bayesrestore.paging import bands, is_mapped
from bayesrestore.pipeline.layout import Layout
from bayesrestore.pipeline.normal import half_width
from bayesrestore.pipeline.progress import StageProgress
from bayesrestore.pipeline.psfs import psf_errors
from bayesrestore.recipe.build import revise
from bayesrestore.recipe.schema import Recipe
from bayesrestore.recipe.section import listed

SHORT_SHARE = 0.25  # of the main run's length
PROGRESS = (0.6, 0.8, 1.0)  # where each of the three runs ends

Restore = TypeVar("Restore", bound=Callable[..., Restoration])


def with_psf_error(restore: Restore) -> Restore:
    @wraps(restore)
    def widened(image: Image, recipe: Recipe, **how: Any) -> Restoration:
        names = [name for name in listed(recipe.psf) if is_named_psf(name)]
        if not (recipe.psf_error or any(parse_psf(name).is_auto for name in names)):
            return restore(image, recipe, **how)
        began, progress = time.perf_counter(), how.pop("progress", None)
        result = restore(image, recipe, progress=partial(_advance, progress, 0), **how)
        if result.std is None or not any(psf_errors(result.recipe)):
            return result
        with ExitStack() as stack:
            folder, how["checkpoint"], how["levels"] = how.get("checkpoint"), None, ()
            sides = []
            for run, sign in enumerate((-1, 1), 1):
                if folder and is_mapped(result.restored):
                    scratch = TemporaryDirectory(dir=folder, ignore_cleanup_errors=True)
                    how["checkpoint"] = Path(stack.enter_context(scratch))
                advance = partial(_advance, progress, run)
                sides.append(restore(image, _moved(result.recipe, sign), progress=advance, **how))
            _widen(result, *sides)
        if truth := result.recipe.truth:
            _rescore(result, how["load"](truth) if "load" in how else read_image(Path(truth)))
        result.report["seconds"] = time.perf_counter() - began
        return result

    return cast(Restore, widened)


def _advance(progress: StageProgress | None, run: int, stage: str, share: float) -> None:
    if progress:
        start = PROGRESS[run - 1] if run else 0.0
        progress("PSF error" if run else stage, start + share * (PROGRESS[run] - start))


def _moved(recipe: Recipe, sign: int) -> Recipe:
    """A short run of a resolved recipe, with each width one error away."""
    names = [
        str(parse_psf(name).widened(sign * error)) if error else name
        for name, error in zip(listed(recipe.psf), psf_errors(recipe), strict=True)
    ]
    changes: dict[str, Any] = {"psf": names, "psf_error": None, "truth": None, "samples": 0}
    for key in ("ess", "iterations"):
        if length := getattr(recipe.solver, key):
            changes[f"solver.{key}"] = math.ceil(SHORT_SHARE * length)
    return revise(recipe, changes)


def _widen(result: Restoration, narrow: Restoration, wide: Restoration) -> None:
    """In place."""
    assert result.std is not None and result.lower is not None and result.upper is not None
    assert narrow.lower is not None and wide.lower is not None
    recipe, mean = result.recipe, result.restored
    floor = -math.inf
    if recipe.task == "poisson" or recipe.prior.nonnegative:
        floor = min(float(each.min()) for each in (result.lower, narrow.lower, wide.lower))
    levels = [(recipe.level, (result.lower, result.upper)), *result.bands.items()]
    for band in bands(mean, result.std, result.lower, result.upper, narrow.restored, wide.restored):
        shift = _shift(mean[band], narrow.restored[band], wide.restored[band])
        result.std[band] = np.hypot(result.std[band], shift)
        for level, (lower, upper) in levels:
            below, above = _bounds(mean[band], lower[band], upper[band], shift, level)
            lower[band], upper[band] = np.maximum(below, np.minimum(floor, lower[band])), above
    for row, low, high in zip(result.regions, narrow.regions, wide.regions, strict=True):
        shift = _shift(row["flux"], low["flux"], high["flux"])
        ends = _bounds(row["flux"], row["lower"], row["upper"], shift, recipe.level)
        row["lower"], row["upper"] = map(float, ends)
        row["std"] = math.hypot(row["std"], float(shift))


def _shift(mean: Array, narrow: Array, wide: Array) -> Array:
    """The root mean square of the two moves. Their Monte Carlo error adds a few per cent."""
    return np.hypot(narrow - mean, wide - mean) / math.sqrt(2)


def _bounds(
    mean: Array, lower: Array, upper: Array, shift: Array, level: float
) -> tuple[Array, Array]:
    reach = half_width(level) * shift
    return mean - np.hypot(mean - lower, reach), mean + np.hypot(upper - mean, reach)


def _rescore(result: Restoration, truth: Image) -> None:
    source = result.source
    layout = Layout.of(source, volume=result.psf is not None and "Z" in result.psf.axes)
    aligned = layout.align(truth, "truth")
    found = score(result.restored, aligned, source.values, source.axes, result.lower, result.upper)
    result.report["metrics"]["coverage"] = found["coverage"]
