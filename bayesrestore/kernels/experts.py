"""The energy of one stage of the learned prior, and its gradient, in a single streaming pass.

A stage works on cells of 2×2 pixels, laid out flat with their halo, WIDTH cells to a chunk. Each
chunk goes through three steps, a row of cells apart because pooling looks at the neighbours.
Buffers are rings, so memory does not grow with the height of the image.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from bayesrestore.arrays import Array
from bayesrestore.kernels.experts_lanes import WIDTH, load, log, splat, sqrt, store
from bayesrestore.kernels.jit import FAST_MATH, kernel

Indices = NDArray[np.intp]
_inner = njit(fastmath=FAST_MATH, error_model="numpy", forceinline=True)


class Stage(NamedTuple):
    """Weights. Filters, taps, experts and units all come in multiples of four."""

    filters: Array  # (filter, tap); each bank holds its even filters, then its odd ones
    mixing: Array  # (expert, filter), not negative
    pooling: Array  # (expert, 5), not negative: centre, across, down and the two diagonals
    exponents: Array  # (expert,)
    coupling: Array  # (unit, expert)
    biases: Array  # (unit,)
    gains: Array  # (unit,)


class Geometry(NamedTuple):
    """Where a stage reads. A view applies one bank of filters at one pixel of the cell."""

    offsets: Indices  # (pixel,): the flat position of each pixel of the first cell's window
    views: Indices  # (view, 3): first filter, number of even filters, centre pixel
    taps: Indices  # (view, tap, 2): opposite pixels about the centre
    owned: Array  # (cell,): 1 for cells of the image, 0 for the halo; whole chunks
    stride: int  # cells from one row to the next


class Trace(NamedTuple):
    """Intermediate values as (chunk, row, WIDTH), from which training takes weight gradients."""

    window: Array
    responses: Array  # of the filters; in the end, the derivatives with respect to them
    powers: Array
    logs: Array
    units: Array  # the activations, then their slopes
    log_slopes: Array
    mixed_slopes: Array
    mixed: Array  # (expert, cell)
    pooled_slopes: Array  # (expert, cell)


@njit
def _aligned(chunks: int, rows: int, length: int) -> Array:
    size = chunks * rows * length
    memory = np.empty(size + 16, np.float32)
    start = (16 - np.intp(memory.ctypes.data) // 4 % 16) % 16
    return memory[start : start + size].reshape(chunks, rows, length)


@_inner
def _dot4(
    matrix: Array, row: int, column: int, count: int, rows: Array, at: int, first: int
) -> Any:
    """matrix[row : row + 4, column : column + count] @ rows[at, first : first + count]."""
    a = b = c = d = splat(0.0)
    i = np.uintp(row)
    for k in range(count):
        x, j = load(rows, (at, first + k, 0)), np.uintp(column + k)
        a += x * matrix[i, j]
        b += x * matrix[i + np.uintp(1), j]
        c += x * matrix[i + np.uintp(2), j]
        d += x * matrix[i + np.uintp(3), j]
    return a, b, c, d


@_inner
def _add(array: Array, index: tuple[int, ...], value: Any) -> None:
    store(array, index, load(array, index) + value)


@_inner
def _put(ring: Array, row: int, cell: int, value: Any) -> None:
    """Write a chunk. The first is repeated after the last, so that any read is contiguous."""
    store(ring, (0, row, cell), value)
    if cell == 0:
        store(ring, (0, row, ring.shape[2] - WIDTH), value)


@_inner
def _pool(ring: Array, row: int, around: Indices, pooling: Array) -> Any:
    total = load(ring, (0, row, around[0, 0])) * pooling[row, 0]
    for k in range(1, 5):
        pair = load(ring, (0, row, around[k, 0])) + load(ring, (0, row, around[k, 1]))
        total += pair * pooling[row, k]
    return total


@_inner
def _locate(around: Indices, cell: int, stride: int, length: int) -> None:
    for k, step in enumerate((0, 1, stride, stride + 1, stride - 1)):
        around[k, 0], around[k, 1] = (cell + step) % length, (cell - step) % length


@kernel
def stage_energy(
    planes: Array, slopes: Array, stage: Stage, geometry: Geometry, keep: bool
) -> tuple[float, Trace]:
    """Return the energy of `planes` and add its gradient to `slopes`.

    The trace is complete only with `keep`.
    """
    filters, mixing, pooling, exponents, coupling, biases, gains = stage
    offsets, views, taps, owned, stride = geometry
    n_filters, n_taps = filters.shape
    n_units, n_experts = coupling.shape
    n_pixels, chunks = len(offsets), len(owned) // WIDTH
    filters_t, mixing_t, coupling_t = filters.T, mixing.T, coupling.T
    n_responses = 0
    for v in range(len(views)):
        n_responses += 2 * views[v, 1]

    lag = (stride + WIDTH) // WIDTH
    kept = chunks if keep else 1
    ring = chunks + 2 * lag if keep else 2 * lag + 1
    length = ring * WIDTH
    window = _aligned(kept, n_pixels, WIDTH)
    responses = _aligned(min(ring, chunks), n_responses, WIDTH)
    powers = _aligned(kept, n_filters, WIDTH)
    logs = _aligned(kept, n_experts, WIDTH)
    units = _aligned(kept, 2 * n_units, WIDTH)
    log_slopes = _aligned(kept, n_experts, WIDTH)
    mixed_slopes = _aligned(kept, n_experts, WIDTH)
    mixed = _aligned(1, n_experts, length + WIDTH)
    pooled_slopes = _aligned(1, n_experts, length + WIDTH)
    spare = _aligned(1, max(2 * n_taps, n_experts), WIDTH)
    power_slopes = _aligned(1, n_filters, WIDTH)
    window_slopes = _aligned(1, n_pixels, WIDTH)
    around = np.empty((5, 2), np.intp)
    for j in range(n_experts):
        for cell in range(0, length + WIDTH, WIDTH):
            store(mixed, (0, j, cell), 0.0)
            store(pooled_slopes, (0, j, cell), 0.0)

    energy = 0.0
    for step in range(chunks + 2 * lag):
        # Filter, square, sum over the cell and mix.
        if step < chunks:
            at, slot, row = step % kept, step % ring, 0
            for p in range(n_pixels):
                store(window, (at, p, 0), load(planes, (offsets[p] + step * WIDTH,)))
            for k in range(n_filters):
                store(powers, (at, k, 0), 0.0)
            for v in range(len(views)):
                first, half = views[v, 0], views[v, 1]
                centre = load(window, (at, views[v, 2], 0))
                for t in range(n_taps):
                    a = load(window, (at, taps[v, t, 0], 0)) - centre
                    b = load(window, (at, taps[v, t, 1], 0)) - centre
                    store(spare, (0, t, 0), a + b)
                    store(spare, (0, n_taps + t, 0), a - b)
                for k in range(0, 2 * half, 4):
                    four = _dot4(filters, first + k, 0, n_taps, spare, 0, (k >= half) * n_taps)
                    for i in range(4):
                        store(responses, (slot, row + k + i, 0), four[i])
                        _add(powers, (at, first + k + i, 0), four[i] * four[i])
                row += 2 * half
            for j in range(0, n_experts, 4):
                four = _dot4(mixing, j, 0, n_filters, powers, at, 0)
                for i in range(4):
                    _put(mixed, j + i, slot * WIDTH, four[i])

        # Pool over neighbouring cells, evaluate the experts and differentiate them.
        chunk = step - lag
        cell = chunk % ring * WIDTH
        if chunk >= chunks:
            for j in range(n_experts):
                _put(pooled_slopes, j, cell, splat(0.0))
        elif chunk >= 0:
            at, inside, total = chunk % kept, load(owned, (chunk * WIDTH,)), splat(0.0)
            _locate(around, cell, stride, length)
            for j in range(n_experts):
                pooled = _pool(mixed, j, around, pooling) + 1.0
                logarithm = log(pooled)
                store(spare, (0, j, 0), inside / pooled)
                store(logs, (at, j, 0), logarithm)
                total += logarithm * exponents[j]
            for u in range(0, n_units, 4):
                four = _dot4(coupling, u, 0, n_experts, logs, at, 0)
                for i in range(4):
                    drive = four[i] + biases[u + i]
                    activation = sqrt(drive * drive + 1.0)
                    store(units, (at, u + i, 0), activation)
                    store(units, (at, n_units + u + i, 0), drive * gains[u + i] / activation)
                    total += activation * gains[u + i]
            for j in range(0, n_experts, 4):
                four = _dot4(coupling_t, j, 0, n_units, units, at, n_units)
                for i in range(4):
                    slope = four[i] + exponents[j + i]
                    store(log_slopes, (at, j + i, 0), slope)
                    _put(pooled_slopes, j + i, cell, slope * load(spare, (0, j + i, 0)))
            store(spare, (0, 0, 0), total * inside)
            for i in range(WIDTH):
                energy += spare[0, 0, i]

        # Carry the derivatives back to the pixels.
        chunk = step - 2 * lag
        if chunk >= 0:
            at, slot, row = chunk % kept, chunk % ring, 0
            _locate(around, slot * WIDTH, stride, length)
            for j in range(n_experts):
                store(mixed_slopes, (at, j, 0), _pool(pooled_slopes, j, around, pooling))
            for k in range(0, n_filters, 4):
                four = _dot4(mixing_t, k, 0, n_experts, mixed_slopes, at, 0)
                for i in range(4):
                    store(power_slopes, (0, k + i, 0), four[i] + four[i])
            for p in range(n_pixels):
                store(window_slopes, (0, p, 0), 0.0)
            for v in range(len(views)):
                first, half = views[v, 0], views[v, 1]
                for k in range(2 * half):
                    slope = load(power_slopes, (0, first + k, 0))
                    index = (slot, row + k, 0)
                    store(responses, index, load(responses, index) * slope)
                for t in range(0, n_taps, 4):
                    four = _dot4(filters_t, t, first, half, responses, slot, row)
                    for i in range(4):
                        store(spare, (0, i, 0), four[i])
                    four = _dot4(filters_t, t, first + half, half, responses, slot, row + half)
                    centre = splat(0.0)
                    for i in range(4):
                        even = load(spare, (0, i, 0))
                        _add(window_slopes, (0, taps[v, t + i, 0], 0), even + four[i])
                        _add(window_slopes, (0, taps[v, t + i, 1], 0), even - four[i])
                        centre += even
                    _add(window_slopes, (0, views[v, 2], 0), centre * -2.0)
                row += 2 * half
            for p in range(n_pixels):
                _add(slopes, (offsets[p] + chunk * WIDTH,), load(window_slopes, (0, p, 0)))

    return energy, Trace(
        window, responses, powers, logs, units, log_slopes, mixed_slopes, mixed, pooled_slopes
    )
