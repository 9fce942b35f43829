"""Isotropic total variation on a periodic grid of any dimension.

x has axes (colour, row, column), with all leading spatial axes folded into `row`. `after[a, r]`
and `before[a, r]` are the neighbours of row r along the a-th of them, and `gains[a]` multiplies
the squared differences along it. The plain twins take x with its own axes, in any array library.
"""

import numpy as np
from numpy.typing import NDArray

from bayesrestore.arrays import Array, namespace
from bayesrestore.kernels.jit import kernel

Rows = NDArray[np.uint32]


@kernel
def reciprocal_slopes(x: Array, after: Rows, gains: Array, floor: np.float32, out: Array) -> None:
    """out = 1 / sqrt(floor + |∇x|²), summed over colours."""
    colours, rows, columns = x.shape
    last = columns - 1
    for r in range(rows):
        for j in range(columns):
            out[r, j] = floor
        for c in range(colours):
            for j in range(last):
                along = x[c, r, j + 1] - x[c, r, j]
                out[r, j] += along * along
            along = x[c, r, 0] - x[c, r, last]
            out[r, last] += along * along
            for a in range(gains.size):
                below, gain = after[a, r], gains[a]
                for j in range(columns):
                    across = x[c, below, j] - x[c, r, j]
                    out[r, j] += gain * across * across
        for j in range(columns):
            out[r, j] = np.float32(1) / np.sqrt(out[r, j])


@kernel
def weighted_laplacian(
    x: Array, local: Array, before: Rows, after: Rows, gains: Array, weight: np.float32, out: Array
) -> None:
    """out = weight · ∇ᵀ(local · ∇x)."""
    colours, rows, columns = x.shape
    last = columns - 1
    for c in range(colours):
        for r in range(rows):
            for j in range(last - 1):
                here = x[c, r, j + 1]
                out[c, r, j + 1] = weight * (
                    local[r, j] * (here - x[c, r, j]) + local[r, j + 1] * (here - x[c, r, j + 2])
                )
            for j in (0, last):
                left, right, here = (j + last) % columns, (j + 1) % columns, x[c, r, j]
                out[c, r, j] = weight * (
                    local[r, left] * (here - x[c, r, left]) + local[r, j] * (here - x[c, r, right])
                )
            for a in range(gains.size):
                above, below, gain = before[a, r], after[a, r], weight * gains[a]
                for j in range(columns):
                    here = x[c, r, j]
                    out[c, r, j] += gain * (
                        local[above, j] * (here - x[c, above, j])
                        + local[r, j] * (here - x[c, below, j])
                    )


def plain_reciprocal_slopes(x: Array, gains: Array, floor: np.float32) -> Array:
    xp, axes = namespace(x), enumerate([*gains.tolist(), 1], 1)
    squares = sum(gain * (xp.roll(x, -1, axis=axis) - x) ** 2 for axis, gain in axes)
    return (xp.sum(squares, axis=0) + float(floor)) ** -0.5


def plain_weighted_laplacian(x: Array, local: Array, gains: Array) -> Array:
    xp = namespace(x)
    total = xp.zeros_like(x)
    for axis, gain in enumerate([*gains.tolist(), 1], 1):
        flow = gain * local * (xp.roll(x, -1, axis=axis) - x)
        total += xp.roll(flow, 1, axis=axis) - flow
    return total
