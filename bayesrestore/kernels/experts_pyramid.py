"""One step of the learned prior's pyramid, and its adjoint.

An image becomes five planes a colour, each with one value a cell: the four pixels of the cell,
and a coarse image smoothed by (1, 3, 3, 1) / 8. Planes have a periodic halo. Along an axis of odd
length the last cell wraps round to the first pixel.
"""

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.kernels.experts_lanes import WIDTH
from bayesrestore.kernels.jit import kernel

PLANES = 5
HALO = 3


def split(image: Array) -> tuple[Array, Array]:
    """The flat planes, followed by one spare chunk, and the coarse image."""
    colours, height, width = len(image), (image.shape[1] + 1) // 2, (image.shape[2] + 1) // 2
    flat = np.zeros(colours * PLANES * (height + 2 * HALO) * (width + 2 * HALO) + WIDTH, np.float32)
    coarse = np.zeros((colours, height, width), np.float32)
    planes = _unflatten(flat, coarse)
    _copy(image, planes, 0, 2, False)
    _smooth(planes, coarse, False)
    _copy(coarse, planes, 4, 1, False)
    return flat, coarse


def merge(flat: Array, coarse: Array, image: Array) -> None:
    """Add the adjoint of `split` to `image`, overwriting the other arguments."""
    planes = _unflatten(flat, coarse)
    _copy(coarse, planes, 4, 1, True)
    _smooth(planes, coarse, True)
    _copy(image, planes, 0, 2, True)


def _unflatten(flat: Array, coarse: Array) -> Array:
    return flat[:-WIDTH].reshape(len(coarse), PLANES, coarse.shape[1] + 2 * HALO, -1)


@kernel
def _copy(image: Array, planes: Array, first: int, step: int, adjoint: bool) -> None:
    """Sample a periodic image into step² planes, or add them back to where they came from."""
    colours, height, width = image.shape
    for c in range(colours):
        for phase in range(step * step):
            p = np.uintp(first + phase)
            for i in range(planes.shape[2]):
                row = np.uintp((step * (i - HALO) + phase // step) % height)
                column = (phase % step - step * HALO) % width
                for j in range(planes.shape[3]):
                    if adjoint:
                        image[c, row, np.uintp(column)] += planes[c, p, i, j]
                    else:
                        planes[c, p, i, j] = image[c, row, np.uintp(column)]
                    column += step
                    while column >= width:
                        column -= width


@kernel
def _smooth(planes: Array, coarse: Array, adjoint: bool) -> None:
    for c in range(coarse.shape[0]):
        for i in range(coarse.shape[1]):
            for k in range(16):
                a, b = k // 4 - 1, k % 4 - 1
                tap = np.float32((3 if 0 <= a <= 1 else 1) * (3 if 0 <= b <= 1 else 1) / 64)
                p, row = np.uintp(a % 2 * 2 + b % 2), np.uintp(HALO + i + a // 2)
                left = np.uintp(HALO + b // 2)
                if adjoint:
                    for j in range(coarse.shape[2]):
                        planes[c, p, row, left + np.uintp(j)] += tap * coarse[c, i, j]
                else:
                    for j in range(coarse.shape[2]):
                        coarse[c, i, j] += tap * planes[c, p, row, left + np.uintp(j)]
