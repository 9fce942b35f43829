"""Tiles: parts of a plane that are restored apart, each from a window that overlaps the next."""

import math
from itertools import pairwise, product
from typing import NamedTuple

from bayesrestore.arrays import Shape
from bayesrestore.pipeline.observation import Window

TILED_AXES = 2  # a volume is cut in Y and X only


class Tile(NamedTuple):
    core: Window  # the part of the plane that this tile answers for
    window: Window  # the data that it sees

    @property
    def core_in_window(self) -> Window:
        return tuple(
            slice(core.start - window.start, core.stop - window.start)
            for core, window in zip(self.core, self.window, strict=True)
        )


def cut_tiles(shape: Shape, side: int, margin: int, periodic: bool) -> list[Tile]:
    """Tiles of nearly equal size. `shape` is spatial, and a `side` of 0 leaves it whole."""
    spans = []
    for axis, size in enumerate(shape):
        count = math.ceil(size / side) if side and axis >= len(shape) - TILED_AXES else 1
        spans.append(
            [slice(a, b) for a, b in pairwise(size * i // count for i in range(count + 1))]
        )
    cores = list(product(*spans))
    return [around(core, margin if len(cores) > 1 else 0, shape, periodic) for core in cores]


def around(core: Window, margin: int, shape: Shape, periodic: bool) -> Tile:
    """In a periodic image, the window goes on across the edges."""
    window = []
    for span, size in zip(core, shape, strict=True):
        low, high = (-margin, size + margin) if periodic and size > 1 else (0, size)
        window.append(slice(max(span.start - margin, low), min(span.stop + margin, high)))
    return Tile(core, tuple(window))
