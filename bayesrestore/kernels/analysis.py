"""Forward differences, and the maps of a sum of Euclidean norms.

Images are folded into rows as in `kernels.tv`. Coefficients have axes (member, group).
"""

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.kernels.jit import kernel
from bayesrestore.kernels.tv import Rows


@kernel
def differences(x: Array, after: Rows, gains: Array, out: Array) -> None:
    """`out` has axes (direction, colour, row, column). The last direction is along the rows."""
    colours, rows, columns = x.shape
    last, along = columns - 1, gains.size
    for c in range(colours):
        for r in range(rows):
            for j in range(last):
                out[along, c, r, j] = x[c, r, j + 1] - x[c, r, j]
            out[along, c, r, last] = x[c, r, 0] - x[c, r, last]
            for a in range(along):
                below, gain = after[a, r], gains[a]
                for j in range(columns):
                    out[a, c, r, j] = gain * (x[c, below, j] - x[c, r, j])


@kernel
def differences_adjoint(z: Array, before: Rows, gains: Array, out: Array) -> None:
    colours, rows, columns = out.shape
    last, along = columns - 1, gains.size
    for c in range(colours):
        for r in range(rows):
            out[c, r, 0] = z[along, c, r, last] - z[along, c, r, 0]
            for j in range(last):
                out[c, r, j + 1] = z[along, c, r, j] - z[along, c, r, j + 1]
            for a in range(along):
                above, gain = before[a, r], gains[a]
                for j in range(columns):
                    out[c, r, j] += gain * (z[a, c, above, j] - z[a, c, r, j])


BLOCK = 1024  # groups at a time, so that the second pass finds them in the cache


@kernel
def ascend_and_project(dual: Array, slope: Array, step: np.float32, radius: np.float32) -> None:
    """Add step · slope to `dual`, and pull each group back into the ball."""
    members, groups = dual.shape
    factor = np.empty(BLOCK, np.float32)
    for start in range(0, groups, BLOCK):
        count = min(BLOCK, groups - start)
        factor[:] = 0
        for m in range(members):
            own, push = dual[m, start : start + count], slope[m, start : start + count]
            for j in range(count):
                own[j] += step * push[j]
                factor[j] += own[j] * own[j]
        for j in range(count):
            factor[j] = radius / max(np.sqrt(factor[j]), radius)
        for m in range(members):
            own = dual[m, start : start + count]
            for j in range(count):
                own[j] *= factor[j]


@kernel
def mixture_gibbs(
    z: Array, centre: Array, weights: Array, rho: np.float32, normal: Array, uniform: Array
) -> None:
    """One Gibbs sweep on exp(−weight·‖z‖ − ‖z − centre‖² / 2rho²), for each group.

    The first factor is a mixture of N(0, s). Given z, 1/s is inverse Gaussian, and is drawn as by
    Michael, Schucany and Haas (1976). `normal` has one row more than z, and receives the new z.
    """
    members, groups = z.shape
    share = np.zeros(groups, np.float32)
    for m in range(members):
        for j in range(groups):
            share[j] += z[m, j] * z[m, j]
    one, two = np.float32(1), np.float32(2)
    for j in range(groups):
        weight = weights[j]
        size, half = weight * np.sqrt(share[j]), normal[members, j] * normal[members, j] / two
        larger = size + half + np.sqrt(half * (half + two * size)) + np.float32(1e-30)
        variance = larger if uniform[j] * (larger + size) <= larger else size * size / larger
        share[j] = one / (one + (weight * rho) * (weight * rho) / variance)
    for m in range(members):
        for j in range(groups):
            normal[m, j] = share[j] * centre[m, j] + rho * np.sqrt(share[j]) * normal[m, j]
