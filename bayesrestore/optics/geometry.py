"""Where a kernel's light lies, and how to move its origin."""

from collections.abc import Sequence

import numpy as np

from bayesrestore.arrays import Array, Mask


def bounding_box(mask: Mask) -> tuple[slice, ...]:
    """The smallest box that holds every true pixel. There must be one."""
    axes = range(mask.ndim)
    lit = (np.flatnonzero(mask.any(tuple(b for b in axes if b != a))) for a in axes)
    return tuple(slice(int(indices[0]), int(indices[-1]) + 1) for indices in lit)


def trim(kernel: Array, origin: Sequence[int] | None = None) -> Array:
    """The smallest array that holds all the light and has pixel `origin` at size // 2."""
    origin = [n // 2 for n in kernel.shape] if origin is None else origin
    box = bounding_box(kernel != 0)
    padding = []
    for extent, centre in zip(box, origin, strict=True):
        before, after = centre - extent.start, extent.stop - 1 - centre
        size = 2 * before if before > after else 2 * after + 1
        padding.append((size // 2 - before, (size - 1) // 2 - after))
    return np.pad(kernel[box], padding)


def peak_index(values: Array) -> tuple[int, ...]:
    return tuple(int(i) for i in np.unravel_index(values.argmax(), values.shape))


def centroid(weights: Array) -> Array:
    axes = range(weights.ndim)
    profiles = (weights.sum(tuple(b for b in axes if b != a)) for a in axes)
    return np.array([profile @ np.arange(profile.size) / profile.sum() for profile in profiles])


def core_centre(kernel: Array) -> Array:
    """The centroid of the light above a quarter of the peak, which wings and noise cannot pull."""
    return centroid(np.maximum(kernel - kernel.max() / 4, 0))


def squared_distances(shape: Sequence[int], centre: Sequence[float] | Array) -> Array:
    grids = np.indices(tuple(shape), sparse=True)
    return np.asarray(sum((grid - c) ** 2 for grid, c in zip(grids, centre, strict=True)), float)


def is_star_like(kernel: Array) -> bool:
    """Whether the light is one peaked, roughly round core, symmetric about its own centre.

    A camera-shake path fails on symmetry, a motion line on roundness, a box or disk on the peak.
    A stack is judged on its focal plane, since a bead is long and often lopsided in depth.
    """
    kernel = kernel[peak_index(kernel)[:-2]]
    peak = kernel.max()
    bright = np.maximum(kernel - 0.03 * peak, 0)
    if np.count_nonzero(kernel > 0.8 * peak) > 0.5 * np.count_nonzero(bright):
        return False
    return _elongation(kernel) < 2.5 and _symmetry(bright, core_centre(kernel)) > 0.7


def _elongation(kernel: Array) -> float:
    """Long axis over short axis of the core."""
    if kernel.ndim == 1:
        return 1.0
    core = np.maximum(kernel - kernel.max() / 10, 0)
    covariance = np.cov(np.nonzero(core), aweights=core[core > 0], bias=True)
    short, long = np.linalg.eigvalsh(covariance) + 1 / 12
    return float(np.sqrt(long / short))


def _symmetry(kernel: Array, centre: Array) -> float:
    """The share of the light that its mirror image through `centre` overlaps."""
    mirrored = kernel
    for axis, (size, middle) in enumerate(zip(kernel.shape, centre, strict=True)):
        sources = 2 * middle - np.arange(size)
        interpolation = np.maximum(1 - abs(sources[:, None] - np.arange(size)), 0)
        mirrored = apply_along(interpolation, mirrored, axis)
    return float(np.minimum(kernel, mirrored).sum() / kernel.sum())


def apply_along(matrix: Array, values: Array, axis: int) -> Array:
    return np.moveaxis(np.tensordot(matrix, values, (1, axis)), 0, axis)
