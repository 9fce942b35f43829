"""One step of the learned prior's pyramid, and its adjoint.

An image becomes five planes a colour, each with one value a cell: the four pixels of the cell,
and a coarse image smoothed by (1, 3, 3, 1) / 8. Planes have a periodic halo. Along an axis of odd
length the last cell wraps round to the first pixel.
"""

import numpy as np
from numba import njit

from bayesrestore.arrays import Array
from bayesrestore.kernels.experts_lanes import WIDTH
from bayesrestore.kernels.jit import FAST_MATH, kernel

PLANES = 5
HALO = 3
_BINOMIAL = (0.125, 0.375, 0.375, 0.125)


@njit(fastmath=FAST_MATH, error_model="numpy")
def _copy(image: Array, plane: Array, step: int, top: int, left: int, adjoint: bool) -> None:
    """Sample a periodic image into a plane, or add the plane back to where it came from."""
    height, width = image.shape
    columns = np.empty(plane.shape[1], np.uint32)
    for j in range(len(columns)):
        columns[j] = (step * (j - HALO) + left) % width
    for i in range(plane.shape[0]):
        row = np.uintp((step * (i - HALO) + top) % height)
        if adjoint:
            for j in range(len(columns)):
                image[row, columns[j]] += plane[i, j]
        else:
            for j in range(len(columns)):
                plane[i, j] = image[row, columns[j]]


@njit(fastmath=FAST_MATH, error_model="numpy")
def _smooth(planes: Array, coarse: Array, adjoint: bool) -> None:
    for i in range(coarse.shape[0]):
        for a in range(-1, 3):
            for b in range(-1, 3):
                tap = np.float32(_BINOMIAL[a + 1] * _BINOMIAL[b + 1])
                row = planes[a % 2 * 2 + b % 2, HALO + i + a // 2]
                left = np.uintp(HALO + b // 2)
                if adjoint:
                    for j in range(coarse.shape[1]):
                        row[left + np.uintp(j)] += tap * coarse[i, j]
                else:
                    for j in range(coarse.shape[1]):
                        coarse[i, j] += tap * row[left + np.uintp(j)]


@njit
def _unflatten(flat: Array, coarse: Array) -> Array:
    colours, height, width = len(coarse), coarse.shape[1] + 2 * HALO, coarse.shape[2] + 2 * HALO
    return flat[: len(flat) - WIDTH].reshape(colours, PLANES, height, width)


@kernel
def split(image: Array) -> tuple[Array, Array]:
    """The flat planes, followed by one spare chunk, and the coarse image."""
    colours, height, width = len(image), (image.shape[1] + 1) // 2, (image.shape[2] + 1) // 2
    flat = np.zeros(colours * PLANES * (height + 2 * HALO) * (width + 2 * HALO) + WIDTH, np.float32)
    coarse = np.zeros((colours, height, width), np.float32)
    _transfer(image, flat, coarse, np.bool_(False))
    return flat, coarse


@kernel
def merge(flat: Array, coarse: Array, image: Array) -> None:
    """Add the adjoint of `split` to `image`, overwriting the other arguments."""
    _transfer(image, flat, coarse, np.bool_(True))


@njit
def _transfer(image: Array, flat: Array, coarse: Array, adjoint: bool) -> None:
    planes = _unflatten(flat, coarse)
    for c in range(len(image)):
        for k in range(PLANES):
            p = PLANES - 1 - k if adjoint else k
            fine = p < 4
            if not (fine or adjoint):
                _smooth(planes[c], coarse[c], adjoint)
            _copy(
                image[c] if fine else coarse[c], planes[c, p], 1 + fine, p // 2 % 2, p % 2, adjoint
            )
            if adjoint and not fine:
                _smooth(planes[c], coarse[c], adjoint)
