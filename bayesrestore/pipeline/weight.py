"""`--weight auto`: choose where to look, and ask the marginal likelihood."""

import math
from dataclasses import replace
from itertools import product

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.inference.driver import Progress
from bayesrestore.inference.tuning import estimate_scale
from bayesrestore.inference.workers import Workers
from bayesrestore.pipeline.floor import floor_level, is_star_field
from bayesrestore.pipeline.grid import (
    core_widths,
    fill_gaps,
    is_oversampled,
    light_radius,
    smoothed,
)
from bayesrestore.pipeline.model import Model
from bayesrestore.pipeline.observation import Observation, Window
from bayesrestore.recipe.schema import Recipe

WHOLE_UP_TO = 320**2  # pixels; a larger plane is judged from a few windows
WINDOWS = 4
MOST_CANDIDATES = 100


def estimate_weight(
    plane: Observation,
    model: Model,
    recipe: Recipe,
    number: int,
    workers: Workers,
    progress: Progress,
) -> float:
    """In the input's units."""
    parts, model = _representative_parts(plane), replace(model, prior=model.prior.leading)
    if not parts:
        return 1.0  # nothing was observed, so nothing is sampled
    periodic = recipe.boundary == "periodic" and parts[0] is plane
    starts = [model.posterior(part, periodic) for part in parts]
    if model.prior.has_floor and recipe.prior.estimator is None:
        return float(f"{1 / (floor_level(starts) * model.field_scale):.4g}")
    slope = np.mean([_roughness(each.start[each.frame]) for each in starts]) + 1e-3
    degree = model.prior.degree
    model = model.with_weight(model.prior.unit_weight / (slope * model.field_scale) ** degree)
    windows = [model.posterior(part, periodic) for part in parts]
    workers = workers.for_size(windows[0].start.size * max(model.prior.cost, 1))
    steps = recipe.solver.iterations and max(recipe.solver.iterations // 4, 16)
    key = (recipe.seed, number)
    if recipe.prior.estimator == "sapg":
        from bayesrestore.inference.sapg import sapg_scale

        scale = sapg_scale(windows, key, workers, progress, steps)
    else:
        scale = estimate_scale(windows, key, workers, progress, steps)
    return float(f"{model.prior.weight * scale**degree:.4g}")


def with_grain(plane: Observation, model: Model) -> Model:
    """Under a very wide PSF the learned prior would draw lines that the data cannot see.

    It judges a sharpened image instead, unless that would leave rings around point sources.
    """
    if not (model.prior.has_floor and plane.kernel is not None and is_oversampled(plane.kernel)):
        return model
    windows = [model.posterior(part, False) for part in _representative_parts(plane)]
    if not windows or (plane.values.ndim == 3 and is_star_field(windows)):
        return model
    return replace(model, prior=replace(model.prior, core=core_widths(plane.kernel)))


def _representative_parts(plane: Observation) -> list[Observation]:
    """Windows that span the plane's range from calm to busy."""
    shape = plane.values.shape[1:]
    if math.prod(shape) <= WHOLE_UP_TO:
        return [plane] if plane.seen.any() else []
    side = {1: 2**14, 2: 128, 3: 32}[len(shape)]
    sides = [
        min(max(side, 4 * light_radius(plane.kernel, axis, 0.5)), n)
        for axis, n in enumerate(shape, 1)
    ]
    across = round(MOST_CANDIDATES ** (1 / len(shape)))
    corners = (
        np.linspace(0, n - s, min(math.ceil(n / s), across)).astype(int).tolist()
        for n, s in zip(shape, sides, strict=True)
    )
    windows: list[Window] = [
        tuple(slice(c, c + s) for c, s in zip(corner, sides, strict=True))
        for corner in product(*corners)
    ]
    parts = [plane.cut(window) for window in windows]
    shares = [part.seen.mean() for part in parts]
    parts = [part for part, share in zip(parts, shares, strict=True) if share > max(shares) / 2]
    parts.sort(key=lambda part: _roughness(fill_gaps(part.with_gaps(), part.seen)))
    count = min(WINDOWS, len(parts))
    return [parts[int((i + 0.5) * len(parts) / count)] for i in range(count)]


def _roughness(image: Array) -> float:
    """The mean difference between neighbours, with some of the noise averaged out."""
    image = smoothed(image)
    steps = [
        np.abs(np.diff(image, axis=a)).mean() for a in range(1, image.ndim) if image.shape[a] > 1
    ]
    return float(np.mean(steps)) if steps else 1.0
