"""The level floor under stars, beads and other bright things on a dark ground."""

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.model.blur import Blur
from bayesrestore.pipeline.observation import Observation

TILE = 4
FEWEST_TILES = 8
LEAST_LEVEL_SHARE = 0.04
LEAST_PEAK = 20.0  # in noise sd; fainter sources leave no rings
MOST_MEDIAN = 0.08  # of the peak: a photograph's median is far higher


def find_sky(plane: Observation) -> float | None:
    """A level, less the background, that the scene does not go under. None if it shows none."""
    part = plane.excerpt
    if part.kernel is None or len(part.values) > 1:
        return None
    light = part.with_gaps() - part.background
    sky = _level_floor(light, part)
    # Haze hides the ground of a stack, but what a microscope sees in depth is light.
    if light.ndim > 3 and not (light < 0).any():
        return max(sky or 0.0, 0.0)
    return sky


def _level_floor(light: Array, part: Observation) -> float | None:
    """None unless a level floor, with nothing darker, lies under bright sources."""
    assert part.kernel is not None and part.sigma is not None
    levels = _tile_means(light)
    known = np.isfinite(levels)
    if np.count_nonzero(known) < 2 * FEWEST_TILES:
        return None
    sigma = float(np.median(np.broadcast_to(part.sigma, light.shape)[np.isfinite(light)]))
    darkest, low, median = np.quantile(levels[known], [0.002, 0.03, 0.5])
    level = known & (np.abs(levels - low) < sigma)
    if np.count_nonzero(level) < max(LEAST_LEVEL_SHARE * known.sum(), FEWEST_TILES):
        return None
    floor = float(np.median(levels[level]))
    peak = float(np.nanmax(light)) - floor
    has_sources = peak > max(LEAST_PEAK * sigma, (median - floor) / MOST_MEDIAN)
    if not (has_sources and darkest > floor - 2.5 * sigma):
        return None
    # A PSF's wings lift the ground between the sources, and that haze is theirs.
    excess = np.nan_to_num(light - floor).astype(np.float32)
    haze = _tile_means(Blur(part.kernel, excess.shape).apply(excess))
    return floor - 2 * max(float(np.median(haze[level])), 0.0)


def _tile_means(values: Array) -> Array:
    """Over the last two axes. A tile with a missing pixel is missing."""
    for axis in range(values.ndim)[1:][-2:]:
        side = min(TILE, values.shape[axis])
        lines = np.moveaxis(values, axis, -1)[..., : values.shape[axis] // side * side]
        values = np.moveaxis(lines.reshape(*lines.shape[:-1], -1, side).mean(axis=-1), -1, axis)
    return values
