"""A learned correction of the bundled prior's bounds. The mean, std and fluxes are untouched.

That prior lays one floor of fine noise over a whole image: too much for empty sky, too little for
texture that a blur has hidden. A small network, trained by training/bounds.py, reads the result
around each pixel and scales each bound's distance from the mean.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from itertools import product
from pathlib import Path
from statistics import NormalDist

import numpy as np

from bayesrestore.arrays import Array, Shape
from bayesrestore.errors import RecipeError
from bayesrestore.paging import release
from bayesrestore.pipeline.clues import REACH, Clues, passed_power, read_clues
from bayesrestore.pipeline.model import Model
from bayesrestore.pipeline.observation import Observation, Window
from bayesrestore.recipe.schema import Recipe

STATEMENT = (
    "lower and upper are the posterior's quantiles, rescaled about the mean by a correction "
    "learned on other images. std, samples and fluxes are the posterior's own."
)
WEIGHTS = Path(__file__).with_name("bounds.npz")
LEVELS = (0.5, 0.9, 0.99)  # the network has a factor for each
MAPS = ("restored", "std", "residual")  # that it reads
LARGEST_FACTOR = 6.0
WINDOW_SIDE = 320  # a window's clues then take some 80 MB for each colour


def is_calibrated(recipe: Recipe) -> bool:
    """For a recipe whose prior is named and whose weight is not yet resolved."""
    prior = recipe.prior
    bundled = prior.name.lower() == "experts" and not prior.plus
    if prior.calibrated and not bundled:
        raise RecipeError(f"prior.calibrated is for the prior experts, not {prior.name}. Drop it.")
    if prior.calibrated is not None:
        return prior.calibrated
    return bundled and prior.weight == "auto" and prior.estimator is None


def correct_bounds(
    intervals: list[tuple[float, Array, Array]],
    maps: Mapping[str, Array],
    plane: Observation,
    model: Model,
) -> None:
    """Rescale one plane's (level, lower, upper) in place."""
    support = model.units.offset if model.link or model.nonnegative else -np.inf
    for window, core, clues in clues_by_window(maps, plane, model):
        mean = maps["restored"][:, *window][:, *core]
        inner = Clues(clues.values[:, :, *core[-2:]], clues.doubt[:, *core[-2:]])
        logs = log_factors(inner, _weights()).reshape(len(LEVELS), *mean.shape)
        for level, *bounds in intervals:
            lower, upper = (each[:, *window][:, *core] for each in bounds)
            factor = np.exp(np.tensordot(_blend(level), logs, 1))
            # A long tail can put the mean outside a narrow interval.
            centre = np.clip(mean, lower, upper)
            lower[...] = np.maximum(centre + factor * (lower - centre), np.minimum(lower, support))
            upper[...] = centre + factor * (upper - centre)
            release(*bounds)


def clues_by_window(
    maps: Mapping[str, Array], plane: Observation, model: Model
) -> Iterator[tuple[Window, Window, Clues]]:
    passed = passed_power(plane.kernel)
    results = [maps[name] for name in MAPS]
    for window, core in _windows(plane.values.shape[1:]):
        mean, std, residual = (each[:, *window] for each in results)
        yield window, core, read_clues(mean, std, residual, plane.cut(window), model, passed)
        release(*results, plane.values)


def log_factors(clues: Clues, weights: Mapping[str, Array]) -> Array:
    """With axes (level, pixel). Training calls this on tensors."""
    # A result unlike any in training is treated as the nearest that there was.
    hidden = clues.values.reshape(len(clues.values), -1).clip(weights["least"], weights["most"])
    hidden = (hidden - weights["centre"]) / weights["spread"]
    for layer in "12":
        hidden = (weights[f"matrix{layer}"] @ hidden + weights[f"bias{layer}"]).clip(0, None)
    raw = weights["matrix3"] @ hidden + weights["bias3"]
    return float(np.log(LARGEST_FACTOR)) * raw / (1 + raw**2) ** 0.5 * clues.doubt.reshape(-1)


@cache
def _weights() -> dict[str, Array]:
    with np.load(WEIGHTS, allow_pickle=False) as arrays:
        return dict(arrays)


def _blend(level: float) -> Array:
    """The shares of the trained levels in another."""
    wanted, *trained = (NormalDist().inv_cdf((1 + each) / 2) for each in (level, *LEVELS))
    return np.array([np.interp(wanted, trained, row) for row in np.eye(len(LEVELS))], np.float32)


def _windows(shape: Shape) -> Iterator[tuple[Window, Window]]:
    """Each with the part of it whose clues are those of the whole plane."""

    def spans(size: int, side: int, reach: int) -> Iterator[tuple[slice, slice]]:
        for start in range(0, size, side):
            before = min(start, reach)
            yield (
                slice(start - before, min(start + side + reach, size)),
                slice(before, before + side),
            )

    depths = [spans(size, 1, 0) for size in shape[:-2]]
    for pairs in product(*depths, *(spans(size, WINDOW_SIDE, REACH) for size in shape[-2:])):
        window, core = zip(*pairs, strict=True)
        yield window, core
