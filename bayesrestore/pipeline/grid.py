"""The periodic grid that an image is sampled on, and a first guess to fill it with."""

from dataclasses import dataclass

import numpy as np

from bayesrestore.arrays import Array, Mask, Shape
from bayesrestore.model.fourier import fast_length
from bayesrestore.model.priors.base import Prior

OVERSAMPLED_CORE = 2.8  # sd, in pixels


@dataclass(frozen=True)
class Grid:
    """An image's frame and, where the scene goes on beyond it, an unobserved margin."""

    padding: tuple[tuple[int, int], ...]  # before and after, along (colour, *space)
    frame: tuple[slice, ...]

    @classmethod
    def around(cls, shape: Shape, kernel: Array | None, prior: Prior, periodic: bool) -> "Grid":
        padding = [(0, 0)]
        for axis, size in enumerate(shape[1:], 1):
            gap = 0
            is_depth = len(shape) - axis > 2
            if not periodic and len(shape) > 3 and prior.has_floor:
                # Margins on six sides would be most of a volume. It is enough that no light wraps
                # around from the opposite edge, and the edges share what lies between them.
                gap = min(light_radius(kernel, axis, 0.99), size + 16) + (4 if is_depth else 8)
            elif not periodic:
                # Opposite edges must not share the light that enters from outside. Under a very
                # wide PSF they may share its faint tails, or the margin would dwarf the frame.
                full, core = (light_radius(kernel, axis, share) for share in (0.999, 0.9))
                gap = max(min(2 * full, max(size // 2, 32)), min(2 * core, size + 32))
                gap += 2 * prior.reach if size > 1 else 0
            if gap:
                gap = fast_length(size + gap, 1 if is_depth else prior.grid_multiple) - size
            padding.append((gap // 2, gap - gap // 2))
        frame = tuple(slice(a, a + n) for (a, _), n in zip(padding, shape, strict=True))
        return cls(tuple(padding), frame)

    def embed(self, values: Array | float, seen: Mask) -> Array:
        """On the grid, and zero wherever it is not `seen`."""
        return np.pad(np.where(seen, values, 0).astype(np.float32), self.padding)

    def extend(self, values: Array) -> Array:
        return np.pad(values.astype(np.float32), self.padding, mode="edge")


def light_radius(kernel: Array | None, axis: int, share: float) -> int:
    """How far from its origin along `axis` a kernel reaches to hold `share` of its light."""
    if kernel is None:
        return 0
    profile = np.moveaxis(np.abs(kernel), axis, 0).reshape(kernel.shape[axis], -1).sum(axis=1)
    by_distance = np.bincount(np.abs(np.arange(profile.size) - profile.size // 2), profile)
    return int(np.searchsorted(np.cumsum(by_distance), share * profile.sum() * (1 - 1e-9)))


def core_widths(kernel: Array) -> tuple[float, ...]:
    """Along each axis through the peak: the sd of a Gaussian that is as wide at half its height."""
    profile = kernel.mean(axis=0)
    peak = np.unravel_index(profile.argmax(), profile.shape)
    widths = []
    for axis in range(profile.ndim):
        line = np.pad(profile[(*peak[:axis], slice(None), *peak[axis + 1 :])], 1) / profile.max()
        fine = np.interp(np.arange(0, len(line), 1 / 16), np.arange(len(line)), line)
        widths.append(np.count_nonzero(fine > 0.5) / 16 / 2.355)
    return tuple(widths)


def is_oversampled(kernel: Array) -> bool:
    """Whether a PSF is a smooth bell, so wide that the finest octaves hold only noise."""
    if kernel.ndim < 3 or min(core_widths(kernel)[-2:]) < OVERSAMPLED_CORE:
        return False
    # The edges of a box or a disc, whose top is flat, pass some of every octave.
    top, core = (np.count_nonzero(kernel > share * kernel.max()) for share in (0.8, 0.5))
    return bool(top < core / 2)


def fill_gaps(values: Array, seen: Mask) -> Array:
    """Replace unseen pixels by averages from the smallest neighbourhood that has data."""
    if seen.all():
        return values
    return np.where(seen, values, _push_pull(np.where(seen, values, 0), seen.astype(np.float32)))


def smoothed(values: Array, passes: int = 1, stride: int = 1) -> Array:
    """A binomial filter along each spatial axis, with taps `stride` pixels apart."""
    for axis in list(range(1, values.ndim)) * passes:
        line = np.moveaxis(values, axis, 0)
        gap = min(stride, len(line))
        padded = np.concatenate([line[:gap][::-1], line, line[-gap:][::-1]])
        values = np.moveaxis((padded[: -2 * gap] + 2 * line + padded[2 * gap :]) / 4, 0, axis)
    return values


def _push_pull(weighted: Array, weights: Array) -> Array:
    if weights.min() > 0 or max(weights.shape[1:]) == 1:
        return weighted / np.maximum(weights, 1e-30)
    near, near_weights = smoothed(weighted), smoothed(weights)
    halved = (slice(None), *[slice(None, None, 2)] * (weights.ndim - 1))
    coarse = _push_pull(near[halved], near_weights[halved])
    for axis, size in enumerate(weights.shape[1:], 1):
        coarse = coarse.take(np.arange(size) // 2, axis)
    trust = np.minimum(4 * near_weights, 1)
    return trust * near / np.maximum(near_weights, 1e-30) + (1 - trust) * smoothed(coarse)
