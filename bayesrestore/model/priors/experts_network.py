"""The energy network of the learned prior: a pyramid of stages, each with its own weights."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.kernels.experts import Geometry, Stage, Trace, stage_energy
from bayesrestore.kernels.experts_lanes import WIDTH
from bayesrestore.kernels.experts_pyramid import HALO, PLANES, merge, split

# Half of a 5×5 window. A filter is even or odd about its centre, and sums to zero.
TAPS = tuple((i, j) for i, j in product(range(-2, 3), repeat=2) if (i, j) > (0, 0))
# From RGB to brightness and two colour differences, scaled to have the same noise floor.
OPPONENT = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]], np.float32)
OPPONENT /= [[3], [0.5**0.5], [1.5**0.5]]
FLOOR_KNEE = 0.3


class Level(NamedTuple):
    """A stage and the sizes of its banks of filters.

    The banks are for the pixels and the coarse image of the first channel, then, if there are
    more channels, for those of the others.
    """

    stage: Stage
    banks: tuple[int, ...]


Network = tuple[Level, ...]


def floor_precision(laplacian: Array) -> Array:
    """The spectrum of the noise under every training image: white, rising at low frequencies.

    No image is flatter than this, which bounds the energy's curvature.
    """
    return laplacian / (laplacian + np.float32(FLOOR_KNEE))


@lru_cache(maxsize=64)
def geometry(shape: tuple[int, int, int], banks: tuple[int, ...]) -> Geometry:
    """The reads of a stage whose coarse image has this shape."""
    channels, height, width = shape
    stride = width + 2 * HALO
    pixels: dict[tuple[int, int, int], int] = {}

    def pixel(channel: int, coarse: bool, i: int, j: int) -> int:
        plane, i, j = (4, i, j) if coarse else (i % 2 * 2 + j % 2, i // 2, j // 2)
        return pixels.setdefault((channel * PLANES + plane, i, j), len(pixels))

    views, taps = [], []
    for channel, plane in product(range(channels), range(PLANES)):
        coarse, i, j = plane == 4, plane // 2 % 2, plane % 2
        bank = 2 * (channel > 0) + coarse
        views.append((sum(banks[:bank]), banks[bank] // 2, pixel(channel, coarse, i, j)))
        taps.append(
            [[pixel(channel, coarse, i + s * a, j + s * b) for s in (1, -1)] for a, b in TAPS]
        )
    # The first cell lies one row and one column outside the image, where pooling reads.
    rows = height + 2 * HALO
    offsets = [(plane * rows + i + HALO - 1) * stride + j + HALO - 1 for plane, i, j in pixels]
    cells = np.pad(np.ones((height, width), np.float32), ((1, 1), (1, 2 * HALO - 1)))
    owned = cells.ravel()[: 2 - 2 * HALO]
    owned = np.pad(owned, (0, -len(owned) % WIDTH))
    return Geometry(np.array(offsets), np.array(views), np.array(taps), owned, stride)


def energy(network: Network, image: Array, out: Array) -> float:
    """Return the energy of a (channel, row, column) image and add its gradient to `out`."""
    if not network:
        return 0.0
    stage, banks = network[0]
    planes, coarse = split(image)
    slopes, coarse_slopes = np.zeros_like(planes), np.zeros_like(coarse)
    total = stage_energy(planes, slopes, stage, geometry(coarse.shape, banks), False)[0]
    total += energy(network[1:], coarse, coarse_slopes)
    merge(slopes, coarse_slopes, out)
    return total


def traces(network: Network, image: Array) -> Iterator[tuple[Geometry, Trace]]:
    for stage, banks in network:
        planes, image = split(image)
        reads = geometry(image.shape, banks)
        yield reads, stage_energy(planes, np.zeros_like(planes), stage, reads, True)[1]
