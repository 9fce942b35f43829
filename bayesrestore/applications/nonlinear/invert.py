"""From a cube and a forward map to maps of the parameters, with their intervals."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayesrestore.applications.common import Run, write_columns, write_verdict
from bayesrestore.applications.nonlinear.figure import draw_maps
from bayesrestore.applications.nonlinear.forward import Box, Forward, Function
from bayesrestore.applications.nonlinear.noise import CensoredLines, Pixels
from bayesrestore.applications.nonlinear.sampler import MalaWithJumps, ScaleLearner, first_guess
from bayesrestore.applications.nonlinear.spatial import spatial_prior
from bayesrestore.arrays import Array, Mask
from bayesrestore.errors import InputError
from bayesrestore.files.image import Image
from bayesrestore.files.write import map_suffix, write_map
from bayesrestore.inference.chains import Subject
from bayesrestore.inference.driver import stream
from bayesrestore.recipe.schema import Recipe

USUAL_CALIBRATION = math.log(1.1)
USUAL_LIMIT = 3.0  # in sd of the additive noise
TUNING_STEPS = 250
_PROBES = 48  # for each parameter, in bright and in faint pixels
_FIRST_SCALE = 15.0
_THREADED_PIXELS = 1000


@dataclass(frozen=True)
class ParameterMaps:
    """Maps have axes (parameter, y, x)."""

    names: list[str]
    mean: Array
    lower: Array
    upper: Array
    std: Array
    censored: Array  # (y, x): the share of the observed lines that are under their limit
    report: dict[str, Any]
    recipe: Recipe
    truth: Array | None = None
    like: Image | None = None  # whose format and coordinates the files take

    def write(self, folder: Path, *, figure: bool = True) -> None:
        like = self.like or Image(self.mean, "CYX")
        maps = {"restored": self.mean, "lower": self.lower, "upper": self.upper, "std": self.std}
        for name, values in maps.items():
            write_map(folder / f"{name}{map_suffix(like)}", values, like)
        planes: dict[str, Any] = {"plane": range(1, len(self.names) + 1), "parameter": self.names}
        planes |= {"median": np.median(self.mean, axis=(1, 2))}
        planes |= {"median_interval_width": np.median(self.upper - self.lower, axis=(1, 2))}
        write_columns(folder / "parameters.csv", planes)
        write_verdict(folder, self.report, partial(draw_maps, self) if figure else None)


def invert_cube(
    cube: ArrayLike,
    forward: Callable[[Array], Array],
    bounds: Mapping[str, tuple[float, float]],
    sigma: ArrayLike,
    *,
    jacobian: Callable[[Array], Array] | None = None,
    truth: ArrayLike | None = None,
    **options: Any,
) -> ParameterMaps:
    """Sample the parameters behind a cube with axes (line, y, x). NaN marks missing values.

    `forward` maps an array (points, parameters) to the lines, (points, lines). `jacobian`, if
    known, gives (points, lines, parameters). `bounds` names each parameter with its valid range.
    `sigma` is the sd of the additive noise: one number, one a line, or a cube.

    The options are the short names of recipe keys: `calibration`, `limit`, `prior`, `weight`,
    `jump_share`, `tries`, `level`, `ess`, `seed`, and `jobs`.

    >>> result = invert_cube(cube, model, {"log_density": (2, 6), "depth": (1, 30)}, sigma=0.1)
    >>> result.mean, result.lower, result.upper, result.report["verdict"]
    """
    edges = np.array(list(bounds.values()), float).reshape(-1, 2).T
    if not (edges.size and np.isfinite(edges).all() and (edges[0] < edges[1]).all()):
        raise InputError("bounds: give each parameter a finite range, as in {'depth': (1, 30)}.")
    model = Function(forward, Box(list(bounds), *edges), jacobian)
    run = Run.from_options("nonlinear", "cube", options | {"sigma": 1.0})
    known = None if truth is None else np.asarray(truth, float)
    return invert(np.asarray(cube, float), model, np.asarray(sigma, float), known, run)


def invert(
    cube: Array, forward: Forward, sigma: Array, truth: Array | None, run: Run
) -> ParameterMaps:
    box, shape = forward.box, (len(forward.box.names), *cube.shape[1:])
    likelihood = _likelihood(cube, forward, sigma, run)
    if truth is not None and truth.shape != shape:
        raise InputError(f"{run.request.name}: its truth has the shape {truth.shape}, not {shape}.")
    sampler = _sampler(likelihood, shape, run)
    censored = likelihood.censored.sum(axis=1) / np.maximum(likelihood.seen.sum(axis=1), 1)
    faint = (censored >= 0.5) | ~likelihood.seen.any(axis=1)
    subject = Subject(lambda points: points.T, _probes(faint, shape[0]))
    # A user's own function need not be safe on threads.
    threads = len(faint) >= _THREADED_PIXELS and not isinstance(forward, Function)
    found = run.sample(sampler, subject, threads=threads)

    mean, lower, upper = (
        box.values(it.T).T.reshape(shape) for it in (found.mean, found.lower, found.upper)
    )
    std = ((box.upper - box.lower)[:, None] * found.std).reshape(shape)
    report = run.report(
        found,
        prior=run.recipe.prior.name,
        weight=run.recipe.prior.weight,
        parameters=box.names,
        censored_share=float(likelihood.censored.sum() / likelihood.seen.sum()),
        misfit=_misfit(likelihood, found.last.T, run),
    )
    if truth is not None:
        covered, faint = (lower <= truth) & (truth <= upper), faint.reshape(shape[1:])
        regions = {"coverage": faint | True, "coverage_censored": faint, "coverage_bright": ~faint}
        report["metrics"] = {
            name: covered[:, at].mean() for name, at in regions.items() if at.any()
        }
        report["metrics"]["rmse"] = np.sqrt(np.mean((mean - truth) ** 2, axis=(1, 2))).tolist()
    censored = censored.reshape(shape[1:])
    return ParameterMaps(box.names, mean, lower, upper, std, censored, report, run.recipe, truth)


def _likelihood(cube: Array, forward: Forward, sigma: Array, run: Run) -> CensoredLines:
    name, settings = run.request.name, run.recipe.nonlinear
    lines = forward.log_lines(np.full((1, len(forward.box.names)), 0.5)).shape[1]
    if cube.ndim != 3 or len(cube) != lines:
        raise InputError(f"{name}: its shape is {cube.shape}, but the model needs ({lines}, y, x).")

    def by_pixel(values: Array, key: str) -> Array:
        if values.shape not in ((), (1,), (lines,), cube.shape[1:], cube.shape):
            raise InputError(
                f"{name}: {key} needs one value, or one for each of its {lines} lines."
            )
        whole = np.broadcast_to(values[:, None, None] if values.ndim == 1 else values, cube.shape)
        return whole.reshape(lines, -1).T.astype(float)

    observed, sigma = by_pixel(cube, "the cube"), by_pixel(sigma, "sigma")
    if settings.limit is None:
        limit = np.fmax(USUAL_LIMIT * sigma, _cuts(observed))
    else:
        limit = by_pixel(np.asarray(settings.limit), "nonlinear.limit")
    calibration = settings.calibration or USUAL_CALIBRATION
    run.resolve({"nonlinear.calibration": calibration})
    likelihood = CensoredLines(forward, observed, sigma, limit, calibration)
    if not (likelihood.seen & ~likelihood.censored).any():
        raise InputError(
            f"{name}: no value is above its detection limit. Check sigma and its units."
        )
    return likelihood


def _cuts(observed: Array) -> Array:
    """The level at which each line was cut, shown by a pile of equal lowest values, or else 0."""
    cuts = np.zeros(observed.shape[1])
    tallies = [np.unique(line[np.isfinite(line)], return_counts=True) for line in observed.T]
    if any(len(values) > 1 for values, _ in tallies):
        for line, (values, counts) in enumerate(tallies):
            # Rounded values repeat too, but then so do those above the lowest.
            if len(values) and counts[0] >= 3 * counts[1:6].max(initial=1):
                cuts[line] = values[0]
    return cuts


def _sampler(likelihood: CensoredLines, shape: tuple[int, ...], run: Run) -> MalaWithJumps:
    box, pixels, settings = likelihood.forward.box, len(likelihood.seen), run.recipe.nonlinear
    name, weight = run.recipe.prior.name, run.recipe.prior.weight
    if name == "auto":
        name = "gradient" if pixels >= 16 or weight != "auto" else "none"
    # Without neighbours to hold it, each pixel must find its other modes by itself.
    share, tries = (0.3, 30) if name == "none" else (0.02, 6)
    run.resolve({"prior.name": name, "solver.name": "mala-mtm"})
    sampler = MalaWithJumps(
        likelihood,
        *spatial_prior(name, shape[1:]),
        np.full(shape[0], _FIRST_SCALE),
        first_guess(likelihood, pixels, shape[0], stream(run.recipe.seed, 2)),
        share if settings.jump_share is None else settings.jump_share,
        settings.tries or tries,
    )
    if name == "none":
        return sampler
    degree, widths = 1 if name == "tv" else 2, box.upper - box.lower
    if weight == "auto":
        subject = Subject(probes=[np.arange(shape[0])])
        scales = np.exp(run.tune(ScaleLearner(replace(sampler)), subject, TUNING_STEPS).mean)
        weight = [float(f"{each:.3g}") for each in (scales / widths) ** degree]
        run.resolve({"prior.weight": weight})
    if np.size(weight) not in (1, shape[0]):
        raise InputError(f"{run.request.name}: give one weight, or one for each of {box.names}.")
    return replace(sampler, scales=np.array(weight) ** (1 / degree) * widths)


def _probes(faint: Mask, parameters: int) -> list[Pixels]:
    """The slowest parameter decides, and faint pixels are judged apart from bright ones."""
    groups = [np.flatnonzero(region) for region in (faint, ~faint)]
    groups = [group for group in groups if len(group) >= min(16, len(faint) / 2)]
    rng = stream(0)
    return [
        d * len(faint) + rng.choice(group, min(len(group), _PROBES), replace=False)
        for d in range(parameters)
        for group in groups
    ]


def _misfit(likelihood: CensoredLines, draw: Array, run: Run) -> float:
    """The root mean square of the detected lines' residuals in one draw: near 1 if all is well."""
    detected = likelihood.seen & ~likelihood.censored
    _, log_sigma, level, _ = likelihood.data[detected].T
    lines = np.exp(likelihood.forward.log_lines(np.ascontiguousarray(draw))[detected] - log_sigma)
    variance = 1 + (likelihood.calibration * lines) ** 2
    misfit = float(np.sqrt(np.mean((level - lines) ** 2 / variance)))
    if misfit > 1.5 + 2 / math.sqrt(len(lines)):
        run.remarks.warn(
            f"The model misses the lines by {misfit:.1f} times their noise, so the intervals are "
            "too narrow. Check the lines' order and units, sigma and nonlinear.calibration."
        )
    return misfit
