"""The energy network of the learned prior: a pyramid of stages, each with its own weights."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from bayesrestore.arrays import Array, Shape
from bayesrestore.kernels.experts import Geometry, Stage, Trace, stage_energy
from bayesrestore.kernels.experts_lanes import WIDTH
from bayesrestore.kernels.experts_pyramid import DEPTH_HALO, HALO, layout, merge, split

# Half of a filter's window, by the number of axes: 5×5, or 3×3×3 and one more along each axis.
# A filter is even or odd about its centre, and sums to zero.
TAPS: dict[int, list[Shape]] = {
    2: [at for at in product(range(-2, 3), repeat=2) if at > (0, 0)],
    3: [at for at in product(range(-2, 3), repeat=3) if at > (0, 0, 0) and np.dot(at, at) <= 4],
}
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
def geometry(shape: Shape, banks: tuple[int, ...]) -> Geometry:
    """The reads of a stage whose coarse image has this shape."""
    channels, layers, slabs, rows, stride = layout(shape)
    axes = len(shape) - 1
    phases = list(product((0, 1), repeat=axes))
    # The first cell lies one row and one column outside the image, where pooling reads.
    corner = np.array((DEPTH_HALO, HALO - 1, HALO - 1)[-axes:])
    strides = (rows * stride, stride, 1)[-axes:]
    offsets: dict[int, int] = {}

    def pixel(channel: int, coarse: bool, at: Array) -> int:
        layer, cell = (layers - 1, at) if coarse else (phases.index(tuple(at % 2)), at // 2)
        start = (channel * layers + layer) * slabs * rows * stride
        return offsets.setdefault(start + int((corner + cell) @ strides), len(offsets))

    views, taps = [], []
    for channel, (layer, phase) in product(range(channels), enumerate([*phases, phases[0]])):
        coarse, at = layer == layers - 1, np.array(phase)
        bank = 2 * (channel > 0) + coarse
        views.append((sum(banks[:bank]), banks[bank] // 2, pixel(channel, coarse, at)))
        taps.append(
            [[pixel(channel, coarse, each) for each in (at + t, at - t)] for t in TAPS[axes]]
        )
    margins = ((0, 0), (1, 2 * HALO - 1), (1, 2 * HALO - 1))[-axes:]
    owned = np.pad(np.ones(shape[1:], np.float32), margins).ravel()
    owned = owned[: (2 - 2 * HALO) * (stride + 1)]
    owned = np.pad(owned, (0, -len(owned) % WIDTH))
    return Geometry(np.array(list(offsets)), np.array(views), np.array(taps), owned, stride)


def energy(network: Network, image: Array, out: Array) -> float:
    """Return the energy of a (channel, *space) image and add its gradient to `out`."""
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
