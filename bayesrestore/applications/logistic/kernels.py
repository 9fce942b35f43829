"""Hamiltonian moves on Σ_i g_i((Ax − centre)_i), and the prox of the logistic loss.

The rows of A come in three runs: logistic ones, then Laplace ones, then Gaussian ones.
"""

import math

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.kernels.jit import kernel


@kernel
def _potential(values: Array, logistic: int, laplace: int) -> float:
    total = 0.0
    # Σ log(1 + e^−|v|) as the log of a product, with e^−|v| good to 1e-13, so that it vectorises.
    for first in range(0, logistic, 512):
        part, product = values[first : min(first + 512, logistic)], 1.0
        for i in range(len(part)):
            t = min(abs(part[i]), 40.0) / -256
            decay = 1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120 + t / 720)))))
            for _ in range(8):
                decay *= decay
            product *= 1 + decay
            total += max(-part[i], 0.0)
        total += math.log(product)
    for i in range(logistic, logistic + laplace):
        total += abs(values[i])
    for i in range(logistic + laplace, len(values)):
        total += 0.5 * values[i] ** 2
    return total


@kernel
def _combine(columns: Array, weights: Array, out: Array) -> None:
    out[:] = 0
    for j in range(len(weights)):
        column, weight = columns[j], weights[j]
        for i in range(len(out)):
            out[i] += column[i] * weight


@kernel
def _slopes(start: Array, change: Array, logistic: int, sharpness: Array, out: Array) -> None:
    """Nearly g′. Any force keeps the chain exact, so this one is chosen to vectorise."""
    one = np.float32(1)
    for i in range(logistic):
        value = start[i] + change[i]
        t = min(abs(value), np.float32(30)) * np.float32(1 / 64)
        growth = one + t * (one + t * (np.float32(1 / 2) + t * np.float32(1 / 6)))
        for _ in range(6):
            growth *= growth  # to exp |value|
        out[i] = -(one if value > 0 else growth) / (one + growth)
    start, change, out = start[logistic:], change[logistic:], out[logistic:]
    for i in range(len(out)):
        out[i] = start[i] + change[i]
    for i in range(len(sharpness)):  # a corner rounded over one step costs less energy
        out[i] = min(max(out[i] * sharpness[i], -one), one)


@kernel
def _kick(columns: Array, slopes: Array, size: np.float32, momentum: Array) -> None:
    for j in range(len(momentum)):
        column, total = columns[j], np.float32(0)
        for i in range(len(slopes)):
            total += column[i] * slopes[i]
        momentum[j] -= size * total


@kernel
def trajectories(
    values: Array,
    columns: Array,
    logistic: int,
    reach: Array,
    step: float,
    duration: float,
    count: int,
    rng: np.random.Generator,
) -> tuple[Array, float]:
    """Returns the whitened offset after each trajectory, and the mean acceptance probability.

    `values` is Ax − centre, and is kept up to date. `columns` is the transpose of the whitened A,
    in float32, and `reach` the norms of its Laplace rows.
    """
    size, rows = columns.shape
    moved, accepted = np.zeros((count + 1, size)), 0.0
    momentum, shift = np.empty(size, np.float32), np.empty(size, np.float32)
    work = np.empty((3, rows), np.float32)
    start, change, slopes = work[0], work[1], work[2]  # unpacking would hide their contiguity
    sharpness, proposed = np.empty(len(reach), np.float32), np.empty(rows)
    potential = _potential(values, logistic, len(reach))
    for number in range(count):
        length = np.float32(step * (0.6 + 0.6 * rng.random()))
        steps = min(max(int(duration * (0.6 + 0.8 * rng.random()) / length + 0.5), 1), 200)
        gain = potential
        for j in range(size):
            momentum[j], shift[j] = rng.standard_normal(), 0
            gain += 0.5 * momentum[j] ** 2
        for i in range(rows):
            start[i], change[i] = values[i], 0
        for i in range(len(reach)):
            sharpness[i] = 2 / (length * reach[i])
        for done in range(steps + 1):
            _slopes(start, change, logistic, sharpness, slopes)
            _kick(columns, slopes, length * np.float32(1 if 0 < done < steps else 0.5), momentum)
            if done < steps:
                for j in range(size):
                    shift[j] += length * momentum[j]
                _combine(columns, shift, change)
        for i in range(rows):
            proposed[i] = values[i] + change[i]
        after = _potential(proposed, logistic, len(reach))
        gain -= after
        for j in range(size):
            gain -= 0.5 * momentum[j] ** 2
        chance = math.exp(min(gain, 0.0)) if math.isfinite(gain) else 0.0
        accepted += chance / count
        taken = rng.random() < chance
        for j in range(size):
            moved[number + 1, j] = moved[number, j] + (shift[j] if taken else 0.0)
        if taken:
            potential = after
            for i in range(rows):
                values[i] = proposed[i]
    return moved[1:], accepted


@kernel
def logistic_prox(centres: Array, t: float, out: Array) -> None:
    """Solve u − v = t / (1 + eᵘ). From the side of 0, Newton's steps never overshoot."""
    for i in range(len(centres)):
        v = centres[i]
        u = min(max(0.0, v), v + t)
        for _ in range(50):
            miss = 1 / (1 + math.exp(min(u, 700.0)))
            change = (u - v - t * miss) / (1 + t * miss * (1 - miss))
            u -= change
            if abs(change) < 1e-4:  # the next would be near 1e-8
                break
        out[i] = u
