"""One step of the learned prior's pyramid, and its adjoint.

A cell is 2×2 pixels, or 2×2×2 voxels. An image becomes several layers a colour, each with one value
a cell: one for each of the cell's pixels, and a coarse image smoothed by (1, 3, 3, 1) / 8. Layers
have a periodic halo. Along an axis of odd length the last cell wraps round to the first pixel.
"""

import math

import numpy as np
from numba import njit

from bayesrestore.arrays import Array, Shape
from bayesrestore.kernels.experts_lanes import WIDTH
from bayesrestore.kernels.jit import FAST_MATH, kernel

HALO = 3
DEPTH_HALO = 2  # nothing is pooled along z
NEAR, FAR = np.float32(3 / 8), np.float32(1 / 8)

_inner = njit(fastmath=FAST_MATH, error_model="numpy")


def layout(coarse: Shape) -> Shape:
    """The layers' (colour, layer, z, y, x), for a coarse image of this shape."""
    colours, *depth, height, width = coarse
    layers, slabs = (9, depth[0] + 2 * DEPTH_HALO) if depth else (5, 1)
    return colours, layers, slabs, height + 2 * HALO, width + 2 * HALO


def split(image: Array) -> tuple[Array, Array]:
    """The flat layers, followed by one spare chunk, and the coarse image."""
    coarse = np.empty((len(image), *((n + 1) // 2 for n in image.shape[1:])), np.float32)
    shape = layout(coarse.shape)
    flat = np.empty(math.prod(shape) + WIDTH, np.float32)
    flat[-WIDTH:] = 0
    _split(_deep(image), flat[:-WIDTH].reshape(shape), _deep(coarse))
    return flat, coarse


def merge(flat: Array, coarse: Array, image: Array) -> None:
    """Add the adjoint of `split` to `image`, overwriting the other arguments."""
    _merge(_deep(image), flat[:-WIDTH].reshape(layout(coarse.shape)), _deep(coarse))


def _deep(image: Array) -> Array:
    return image.reshape(len(image), -1, *image.shape[-2:])


@kernel
def _split(image: Array, layers: Array, coarse: Array) -> None:
    count, slabs, rows, columns = layers.shape[1:]
    first = DEPTH_HALO if slabs > 1 else 0
    for c in range(len(image)):
        _copy(image[c], layers[c, :-1], False)
        phases = layers[c, :-1].reshape(-1)
        for step in (rows * columns, columns, 1):
            if step <= columns or slabs > 1:
                phases = _halved(phases, step)
        smooth = phases.reshape(slabs, rows, columns)
        for k, i in np.ndindex(coarse.shape[1:3]):
            for j in range(coarse.shape[3]):
                coarse[c, k, i, j] = smooth[first + k, HALO + i, np.uintp(HALO + j)]
        _copy(coarse[c], layers[c, count - 1 :], False)


@kernel
def _merge(image: Array, layers: Array, coarse: Array) -> None:
    count, slabs, rows, columns = layers.shape[1:]
    first = DEPTH_HALO if slabs > 1 else 0
    for c in range(len(image)):
        _copy(coarse[c], layers[c, count - 1 :], True)
        smooth = np.zeros((slabs, rows, columns), np.float32)
        for k, i in np.ndindex(coarse.shape[1:3]):
            for j in range(coarse.shape[3]):
                smooth[first + k, HALO + i, np.uintp(HALO + j)] = coarse[c, k, i, j]
        phases, pixels = smooth.reshape(-1), layers[c, :-1].reshape(-1)
        for step in (1, columns, rows * columns):
            if len(phases) < len(pixels):
                is_last = 2 * len(phases) == len(pixels)
                finer = pixels if is_last else np.zeros(2 * len(phases), np.float32)
                _spread(phases, step, finer)
                phases = finer
        _copy(image[c], layers[c, :-1], True)


@_inner
def _halved(phases: Array, step: int) -> Array:
    """Smooth along the axis whose even pixels are the first half of `phases`, `step` apart.

    What is read beyond a layer's end reaches only the halo.
    """
    size = len(phases) // 2
    even, odd, later, earlier = phases, phases[size:], phases[step:], phases[size - step :]
    out = np.empty(size, np.float32)
    for n in range(size):
        out[n] = NEAR * (even[n] + odd[n]) + FAR * (later[n] + earlier[n])
    return out


@_inner
def _spread(smooth: Array, step: int, phases: Array) -> None:
    """Add the adjoint of `_halved` to `phases`."""
    size = len(smooth)
    for start, tap in ((0, NEAR), (size, NEAR), (step, FAR), (size - step, FAR)):
        part = phases[start:]
        for n in range(size):
            part[n] += tap * smooth[n]


@_inner
def _copy(image: Array, layers: Array, adjoint: bool) -> None:
    """Sample a periodic image into layers, or add them back to where they came from."""
    depth, height, width = image.shape
    count, slabs, rows, columns = layers.shape
    step = min(count, 2)
    across, down = np.empty(columns, np.uintp), np.empty(rows, np.uintp)
    for phase in range(count):
        for j in range(columns):
            across[j] = (step * (j - HALO) + phase % 2) % width
        for i in range(rows):
            down[i] = (step * (i - HALO) + phase // 2 % 2) % height
        for k in range(slabs):
            z = np.uintp((step * (k - DEPTH_HALO) + phase // 4) % depth)
            for i in range(rows):
                y = down[i]
                if adjoint:
                    for j in range(columns):
                        image[z, y, across[j]] += layers[phase, k, i, j]
                else:
                    for j in range(columns):
                        layers[phase, k, i, j] = image[z, y, across[j]]
