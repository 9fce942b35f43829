"""Run the recipe's solver on one tile of one plane."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesrestore.arrays import Array, Mask, Table, moved
from bayesrestore.inference.chains import Subject
from bayesrestore.inference.checkpoint import Checkpoint
from bayesrestore.inference.diagnostics import Diagnostics
from bayesrestore.inference.driver import (
    DEFAULT_CHAINS,
    DEFAULT_ESS,
    Plan,
    Progress,
    sample,
    stream,
)
from bayesrestore.inference.optimise import optimise
from bayesrestore.inference.workers import Workers
from bayesrestore.pipeline.method import BEST_PRIOR, with_method
from bayesrestore.pipeline.misfit import Misfit, measure_misfit
from bayesrestore.pipeline.model import Model
from bayesrestore.pipeline.observation import Observation
from bayesrestore.pipeline.prefit import with_deconvolved_start
from bayesrestore.pipeline.regions import Fluxes, Regions
from bayesrestore.pipeline.tables import rows_in_core
from bayesrestore.pipeline.tiles import Tile
from bayesrestore.recipe.applications import APPLICATIONS, TABLE_TASK_ESS, TABLE_TASKS
from bayesrestore.recipe.schema import Recipe
from bayesrestore.solvers.base import Optimiser
from bayesrestore.solvers.catalogue import find_solver
from bayesrestore.solvers.device import uses_tensors

PROBES = 256
LEARNED_PRIOR_ESS = 55  # of the sd; under that prior the mean is worth two or three times more
FLUX_DEMAND = 3.0  # one number is read more closely than one pixel of a map


@dataclass(frozen=True)
class Piece:
    """One tile of one plane: the unit of work."""

    plane: Observation
    model: Model
    tile: Tile
    key: tuple[int, int]  # the numbers of the plane and of the tile
    regions: Regions | None = None
    levels: tuple[float, ...] = ()  # besides the recipe's


@dataclass(frozen=True)
class Record:
    """What is left of a piece once its maps are stored."""

    converged: bool = True
    iterations: int = 0
    burn_in: int = 0
    diagnostics: Diagnostics | None = None  # None for an optimiser
    misfit: Misfit | None = None
    details: dict[str, Any] = field(default_factory=dict)
    energies: Array | None = None
    fluxes: Fluxes | None = None
    traces: Array | None = None  # (chain, draw, probe), in the input's units
    trace_spacing: int = 1
    tables: dict[str, Table] = field(default_factory=dict)  # places are in the plane


def solve(
    piece: Piece,
    recipe: Recipe,
    workers: Workers,
    progress: Progress,
    checkpoint: Checkpoint | None,
) -> tuple[dict[str, Array], Record]:
    """The maps of the tile's core, in the input's units."""
    part, units = piece.plane.cut(piece.tile.window), piece.model.units
    inner = (slice(None), *piece.tile.core_in_window)
    if not (part.seen.any() or piece.model.is_shared):
        return _unobserved(piece, part.values[inner].shape, recipe.level), Record()
    whole = piece.tile.core == piece.tile.window
    posterior = piece.model.posterior(part, recipe.boundary == "periodic" and whole)
    posterior = with_deconvolved_start(posterior)
    solver = find_solver(recipe.solver.name).build(posterior, recipe, units.scale)
    plan = replace(plan_of(recipe, piece.key), other_levels=piece.levels)
    work = posterior.start.size * max(posterior.prior.cost, 1)
    workers = workers.for_size(0 if uses_tensors(recipe) else work)  # one thread feeds a device

    def core(array: Any) -> Any:
        return array[(..., *posterior.frame)][(..., *inner)]

    def estimate_maps(image: Array, blurred: Array) -> dict[str, Array]:
        return {
            "restored": units.stored(core(image)),
            "residual": core(posterior.residual(blurred)),
        }

    index = core(np.arange(posterior.start.size).reshape(posterior.shape))
    sums, as_fluxes = _flux_meter(piece, index)
    if isinstance(solver, Optimiser):
        best = optimise(solver, plan, workers, progress, posterior.frame)
        image = posterior.image(best.x)
        fluxes = as_fluxes(sums(image)[None]) if sums else None
        record = Record(best.converged, best.iterations, details=best.details, fluxes=fluxes)
        return estimate_maps(image, posterior.blurred(image)), record

    landmarks = [] if solver.landmarks is None else [solver.landmarks]
    subject = Subject(
        view=posterior.image,
        probes=_probes(index, core(posterior.noise.seen)) + landmarks,
        functionals=sums,
        functional_demand=FLUX_DEMAND,
        energy=None if posterior.prior.only_solvers else moved(posterior, solver.to_device).value,
        samples=recipe.samples,
        floor=0.0 if posterior.nonnegative or posterior.link else None,
    )
    found = sample(solver, subject, plan, workers, progress, checkpoint)
    own, mean = found.findings, found.mean.astype(np.float32)
    draw, predicted = own.blurred if own else map(posterior.blurred, (found.last, mean))
    maps = estimate_maps(found.mean, predicted) | {
        "std": units.scale * core(found.std),
        "lower": units.stored(core(found.lower)),
        "upper": units.stored(core(found.upper)),
    }
    for level, band in found.bands.items():
        maps[f"lower {level}"], maps[f"upper {level}"] = (units.stored(core(b)) for b in band)
    tables = {}
    if own is not None:
        maps |= {name: core(values) for name, values in own.maps.items()}
        tables = {
            name: rows_in_core(table, posterior.frame, piece.tile)
            for name, table in own.tables.items()
        }
    if found.samples is not None:
        maps["samples"] = units.stored(core(found.samples))
    return maps, Record(
        found.converged,
        found.iterations,
        found.burn_in,
        found.diagnostics,
        None if solver.is_independent else measure_misfit(posterior, draw, mean, predicted, core),
        found.details,
        found.energies,
        None if found.functionals is None else as_fluxes(found.functionals),
        units.offset.mean() + units.scale * found.traces if piece.key == (0, 0) else None,
        found.trace_spacing,
        tables,
    )


def plan_of(recipe: Recipe, key: tuple[int, ...] = ()) -> Plan:
    solver = recipe.solver
    return Plan(
        key=(recipe.seed, *key),
        level=recipe.level,
        ess=solver.ess or default_ess(recipe),
        iterations=solver.iterations,
        burn_in=solver.burn_in,
        max_iterations=solver.max_iterations,
        chains=solver.chains or DEFAULT_CHAINS,
    )


def default_ess(recipe: Recipe) -> float:
    """Enough for the usual maps, for a draw or so in each tail, and for the draws to be saved."""
    usual = TABLE_TASK_ESS if recipe.task in TABLE_TASKS else DEFAULT_ESS
    if recipe.task not in APPLICATIONS and with_method(recipe).prior.name == BEST_PRIOR:
        usual = LEARNED_PRIOR_ESS
    return float(max(usual, min(math.ceil(2 / (1 - recipe.level)), 4000), recipe.samples))


def _flux_meter(
    piece: Piece, index: NDArray[np.intp]
) -> tuple[Callable[[Array], Array] | None, Callable[[Array], Fluxes | None]]:
    """The regions' sums over a draw, if any touch this tile, and the way from sums to fluxes."""
    if piece.regions is None:
        return None, lambda draws: None
    numbers, sums, areas = piece.regions.sums_over(piece.tile.core, index)
    units = piece.model.units
    # A camera's offset is not light. Otherwise the offset only centres the data, and goes back in.
    pedestal = 0.0 if piece.plane.camera else units.offset.item() * areas
    return sums if numbers.size else None, lambda x: Fluxes(numbers, pedestal + units.scale * x)


def _probes(index: NDArray[np.intp], seen: Mask) -> list[NDArray[np.intp]]:
    """Random pixels. Holes are judged apart, or a few slow ones would hide among the rest."""
    groups = [index[seen], index[~seen]]
    groups = [group for group in groups if group.size >= min(32, index.size / 2)]
    rng = stream(0)
    return [rng.choice(g, min(g.size, PROBES // len(groups)), replace=False) for g in groups]


def _unobserved(piece: Piece, shape: tuple[int, ...], level: float) -> dict[str, Array]:
    """Far from any data, all that is known is the range of the rest of the plane."""
    from statistics import NormalDist

    units = piece.model.units
    half_width = NormalDist().inv_cdf((1 + level) / 2) * units.spread
    floor = 0.0 if piece.model.nonnegative or piece.model.link else -np.inf
    middle = np.full(shape, max(units.level, floor))
    return {
        "restored": units.stored(middle),
        "lower": units.stored(np.maximum(middle - half_width, floor)),
        "upper": units.stored(middle + half_width),
        "std": np.full(shape, units.scale * units.spread),
        "residual": np.full(shape, np.nan),
    }
