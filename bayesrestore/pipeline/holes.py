"""Missing pixels and tiles: wider windows across wide holes, and small ones around scratches."""

from collections.abc import Iterator

import numpy as np

from bayesrestore.arrays import Array, Mask
from bayesrestore.paging import bands, release
from bayesrestore.pipeline.normal import half_width
from bayesrestore.pipeline.observation import Observation, Window
from bayesrestore.pipeline.tiles import Tile, around

CELL = 8  # a hole's depth is measured in cells of this side
WIDEST_EXTRA = 96
SCRATCH_TILE = 64
SMALLEST_CORE = 16  # enough pixels to judge convergence by


def across_holes(plane: Observation, tile: Tile, margin: int, periodic: bool) -> Tile:
    """The tile, with a window that reaches the far side of any hole that its core cuts."""
    shape = plane.values.shape[1:]
    if tile.core == tile.window or len(shape) < 2 or plane.cut(tile.window).seen.all():
        release(plane.values)
        return tile
    wide = around(tile.core, WIDEST_EXTRA, shape, periodic)
    seen = plane.cut(wide.window).seen
    release(plane.values)
    seen = np.logical_or.reduce(seen.reshape(-1, *seen.shape[-2:]))
    rows, columns = wide.core_in_window[-2:]
    if not seen.any():
        return tile
    empty = ~_any_in_cells(seen, CELL)
    rim = np.zeros_like(empty)
    top, bottom, left, right = (
        edge // CELL for span in (rows, columns) for edge in (span.start, span.stop - 1)
    )
    rim[[top, bottom], left : right + 1] = rim[top : bottom + 1, [left, right]] = True
    extra = 0
    while extra < WIDEST_EXTRA and (empty & rim).any():
        extra += 3 * CELL
        padded = np.pad(empty, 1, constant_values=True)
        empty = empty & padded[2:, 1:-1] & padded[:-2, 1:-1] & padded[1:-1, 2:] & padded[1:-1, :-2]
    return around(tile.core, margin + extra, shape, periodic)


def cores_over_holes(plane: Observation) -> Iterator[Window]:
    """Small boxes that hold every missing pixel of a flat plane, and never overlap."""
    height, width = plane.values.shape[1:]
    for top in range(0, height, SCRATCH_TILE):
        strip = plane.cut((slice(top, min(top + SCRATCH_TILE, height)), slice(0, width)))
        missing = ~np.logical_and.reduce(strip.seen)
        for left in SCRATCH_TILE * np.flatnonzero(_any_in_cells(missing, SCRATCH_TILE)):
            cell = missing[:, left : left + SCRATCH_TILE]
            yield _span(cell.any(axis=1), top), _span(cell.any(axis=0), int(left))
        release(plane.values)


def keep_observed(plane: Observation, maps: dict[str, Array], level: float) -> None:
    """In the plane's maps, give each observed pixel its own value, with the noise as its error."""
    assert plane.sigma is not None
    for band in bands(plane.values, *maps.values()):
        values, masked, background, sigma = (
            np.broadcast_to(each, plane.values.shape)[band] if each.size > 1 else each
            for each in (plane.values, plane.masked, plane.background, plane.sigma)
        )
        seen = np.isfinite(values) & np.logical_not(masked)
        light, sigma = np.subtract(values, background, dtype=np.float32), sigma.astype(np.float32)
        for name, whole in maps.items():
            kind, _, own_level = name.partition(" ")
            reach = half_width(float(own_level or level)) * sigma
            if kind in ("lower", "upper"):
                np.copyto(whole[band], light + (reach if kind == "upper" else -reach), where=seen)
            elif kind in ("restored", "std", "residual"):
                own = {"restored": light, "std": sigma, "residual": 0}[kind]
                np.copyto(whole[band], own, where=seen)


def _any_in_cells(flags: Mask, side: int) -> Mask:
    for axis in (0, 1):
        flags = np.logical_or.reduceat(flags, range(0, flags.shape[axis], side), axis)
    return flags


def _span(flags: Mask, origin: int) -> slice:
    places = np.flatnonzero(flags)
    first, end = int(places[0]), int(places[-1]) + 1
    length = min(max(end - first, SMALLEST_CORE), len(flags))
    start = origin + min(max((first + end - length) // 2, 0), len(flags) - length)
    return slice(start, start + length)
