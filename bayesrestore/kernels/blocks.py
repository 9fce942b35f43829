"""The steps of the block sampler.

Padded arrays have axes (colour, row, column), and the block starts at (`top`, `left`). The others
have the block's own shape. Each split z, with its offset u, is drawn and turned into the force
(z - u - Ax) / ρ² in one pass, so z is never stored.

Noise arrives as random bytes. A pixel adds up hundreds of draws before it moves by one sd, so only
their first four moments matter, and a byte through a polynomial has those of a normal draw.
"""

import numpy as np
from numpy.typing import NDArray

from bayesrestore.arrays import Array
from bayesrestore.kernels.jit import kernel

Bytes = NDArray[np.uint8]
F = np.float32


@kernel
def normal(byte: int) -> np.float32:
    u = (F(byte) - F(127.5)) * F(1 / 128)
    square = u * u
    return u * (F(1.238078) + F(1.341796) * square * square * square)


@kernel
def pull_of_variation(
    x: Array,
    nudge: Array,
    offsets: Array,
    noise: Bytes,
    top: int,
    left: int,
    weight: np.float32,
    rho: np.float32,
    alpha: np.float32,
    forces: Array,
) -> None:
    """The split of the differences. `offsets` and `forces` lead with an axis for the direction.

    The force is that on x + `nudge`.
    """
    colours, rows, columns = offsets.shape[1:]
    share = alpha * alpha / (alpha * alpha + rho * rho)
    spread, stiffness = rho * np.sqrt(share), F(1) / (rho * rho)
    drawn, scale = np.empty((2, colours, columns), F), np.empty(columns, F)
    for i in range(rows):
        r = top + i
        scale[:] = F(1e-30)
        for a in range(2):
            for c in range(colours):
                here, there = x[c, r, left:], x[c, r + 1 - a, left + a :]
                u, z, draws = offsets[a, c, i], drawn[a, c], noise[a, c, i]
                for j in range(columns):
                    z[j] = there[j] - here[j] + u[j] + rho * normal(draws[j])
                    scale[j] += z[j] * z[j]
        for j in range(columns):
            scale[j] = max(F(1) - weight * rho * rho / np.sqrt(scale[j]), F(0))
        for a in range(2):
            for c in range(colours):
                here, there = x[c, r, left:], x[c, r + 1 - a, left + a :]
                near, far = nudge[c, r, left:], nudge[c, r + 1 - a, left + a :]
                u, z, draws = offsets[a, c, i], drawn[a, c], noise[2 + a, c, i]
                force = forces[a, c, r, left:]
                for j in range(columns):
                    z[j] = scale[j] * z[j] - (there[j] - here[j])
                for j in range(columns):
                    u[j] = share * z[j] + spread * normal(draws[j])
                for j in range(columns):
                    force[j] = stiffness * (z[j] - u[j] - (far[j] - near[j]))


@kernel
def pull_of_counts(
    blurred: Array,
    counts: Array,
    exposure: Array,
    background: Array,
    offsets: Array,
    noise: Bytes,
    top: int,
    left: int,
    rho: np.float32,
    alpha: np.float32,
    forces: Array,
) -> None:
    """The split of the blurred image, under Poisson noise."""
    colours, rows, columns = offsets.shape
    share = alpha * alpha / (alpha * alpha + rho * rho)
    spread, variance = rho * np.sqrt(share), rho * rho
    gap = np.empty(columns, F)
    for c in range(colours):
        for i in range(rows):
            light, force = blurred[c, top + i, left:], forces[c, top + i, left:]
            y, gain, floor, u = counts[c, i], exposure[c, i], background[c, i], offsets[c, i]
            first, second = noise[0, c, i], noise[1, c, i]
            for j in range(columns):
                shift = u[j] + rho * normal(first[j])
                reach = variance * gain[j] * gain[j]
                w = gain[j] * (light[j] + shift) + floor[j] - reach
                # The prox's rate solves a quadratic. Each form of y / rate is precise on one side.
                total = abs(w) + np.sqrt(w * w + F(4) * reach * y[j]) + F(1e-30)
                above, below = (F(2) * y[j], total) if w > 0 else (total, F(2) * reach)
                ratio = above / (below + F(1e-30))
                ratio = ratio if y[j] > 0 else F(0)
                gap[j] = shift + variance * gain[j] * (ratio - F(1))
            for j in range(columns):
                u[j] = share * gap[j] + spread * normal(second[j])
                force[j] = (gap[j] - u[j]) / variance


@kernel
def pull_of_values(
    blurred: Array, observed: Array, precision: Array, top: int, left: int, forces: Array
) -> None:
    """Gaussian noise needs no split."""
    colours, rows, columns = observed.shape
    for c in range(colours):
        for i in range(rows):
            light, force = blurred[c, top + i, left:], forces[c, top + i, left:]
            y, trust = observed[c, i], precision[c, i]
            for j in range(columns):
                force[j] = trust[j] * (y[j] - light[j])


@kernel
def move(
    x: Array,
    nudge: Array,
    from_data: Array,
    from_slopes: Array,
    steps: Array,
    noise_ratios: Array,
    nudge_sds: Array,
    noise: Bytes,
    top: int,
    left: int,
    nonnegative: bool,
) -> None:
    """One Langevin step, whose noise is a multiple of `nudge`. Also draws the next nudge."""
    colours, rows, columns = steps.shape
    for c in range(colours):
        for i in range(rows):
            r = top + i
            value, own, data = x[c, r, left:], nudge[c, r, left:], from_data[c, r, left:]
            above, below = from_slopes[0, c, r - 1, left:], from_slopes[0, c, r, left:]
            before, after = from_slopes[1, c, r, left - 1 :], from_slopes[1, c, r, left:]
            step, ratio, sd = steps[c, i], noise_ratios[c, i], nudge_sds[c, i]
            draws = noise[c, i]
            for j in range(columns):
                force = data[j] + above[j] - below[j] + before[j] - after[j]
                new = value[j] + step[j] * force + ratio[j] * own[j]
                value[j] = abs(new) if nonnegative else new
            for j in range(columns):
                own[j] = sd[j] * normal(draws[j])
