"""An unsharp mask on periodic (colour, z, y, x) arrays."""

import numpy as np

from bayesrestore.arrays import Array, namespace
from bayesrestore.kernels.jit import kernel
from bayesrestore.kernels.twins import with_twin


def _plain_sharpen(x: Array, axial: float, lateral: float, out: Array) -> None:
    roll = namespace(x).roll
    out[...] = x
    for axis, gain in enumerate((axial, lateral, lateral), 1):
        out += float(gain) * (2 * x - roll(x, 1, axis=axis) - roll(x, -1, axis=axis))


@with_twin(_plain_sharpen)
@kernel
def sharpen(x: Array, axial: np.float32, lateral: np.float32, out: Array) -> None:
    """out = x less its second differences, times these gains. It is its own adjoint."""
    colours, depth, height, width = x.shape
    for c, z, y in np.ndindex(colours, depth, height):
        row, result = x[c, z, y], out[c, z, y]
        below, above = x[c, z - 1, y], x[c, (z + 1) % depth, y]
        north, south = x[c, z, y - 1], x[c, z, (y + 1) % height]
        for i in range(width):
            here = row[i]
            result[i] = here + axial * ((here - below[i]) + (here - above[i]))
            result[i] += lateral * ((here - north[i]) + (here - south[i]))
        for i in range(width - 2):
            result[i + 1] += lateral * ((row[i + 1] - row[i]) + (row[i + 1] - row[i + 2]))
        for i in range(0, width, max(width - 1, 1)):
            result[i] += lateral * ((row[i] - row[i - 1]) + (row[i] - row[(i + 1) % width]))
