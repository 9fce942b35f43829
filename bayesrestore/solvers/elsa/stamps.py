"""The PSF as ELSA needs it: cut to where it matters, and shifted to places within a pixel."""

import math
from typing import cast

import numpy as np

from bayesrestore.arrays import Array, Shape
from bayesrestore.kernels.elsa_light import Stamps, Triple

MOST_PHASES = 25
LARGEST_TABLE = 2**22  # values
TOLERATED_MISFIT = 0.25  # the χ² that the brightest source may lose with the PSF's outskirts


def as_triple(shape: Shape) -> Triple:
    return cast(Triple, (1,) * (3 - len(shape)) + tuple(map(int, shape)))


def psf_widths(psf: Array) -> Array:
    """Along each axis, the sd of a Gaussian with the same slopes. Faint wings do not count."""
    energy = np.sum(psf**2)
    slopes = (np.diff(psf, axis=axis, prepend=0, append=0) for axis in range(psf.ndim))
    overlaps = np.array([1 - np.sum(slope**2) / (2 * energy) for slope in slopes])
    return np.where(overlaps > 0.01, np.sqrt(-0.25 / np.log(np.maximum(overlaps, 0.01))), 0.0)


def make_stamps(psf: Array, grid: Triple, brightest: float, subpixel: bool) -> Stamps:
    """`psf` is (z, y, x). `brightest` is the highest signal-to-noise ratio of any source."""
    shifted = [
        subpixel and width > 0 and n > 1 for width, n in zip(psf_widths(psf), grid, strict=True)
    ]
    # Odd sides with the origin in the middle, and room for a shift not to wrap.
    room = [(2 * s, 2 * s + 1 - n % 2) for s, n in zip(shifted, psf.shape, strict=True)]
    psf = np.pad(psf, room)
    radii = _radii(psf, TOLERATED_MISFIT / max(brightest, 100) ** 2)
    radii = [min(r + s, n // 2) for r, s, n in zip(radii, shifted, psf.shape, strict=True)]
    size = math.prod(2 * radius + 1 for radius in radii)
    count = min((LARGEST_TABLE / size) ** (1 / max(sum(shifted), 1)), MOST_PHASES)
    phases = [max(int(count) - 1, 0) // 2 * 2 + 1 if each else 1 for each in shifted]

    table = psf[None]
    for axis in range(3):
        operator = _shifts(psf.shape[axis], radii[axis], phases[axis], grid[axis])
        table = np.tensordot(table, operator, (1, 2))  # the axes rotate into their own order
        table = np.moveaxis(table, -2, 1)
        table = table.reshape(-1, *table.shape[2:])
    if psf.min() >= 0:  # an undersampled PSF rings when it is shifted, and light is not negative
        clipped = np.maximum(table, 0)
        table = clipped * (table.sum((1, 2, 3)) / clipped.sum((1, 2, 3)))[:, None, None, None]
    flat = np.ascontiguousarray(table.reshape(len(table), -1))
    return Stamps(flat, as_triple(tuple(phases)), as_triple(table.shape[1:]), grid)


def _radii(psf: Array, lost: float) -> list[int]:
    """A box about the middle that leaves out at most this share of the PSF's energy."""
    radii = []
    for axis, size in enumerate(psf.shape):
        profile = np.moveaxis(psf**2, axis, 0).reshape(size, -1).sum(axis=1)
        by_distance = np.bincount(np.abs(np.arange(size) - size // 2), profile)
        beyond = profile.sum() - np.cumsum(by_distance)
        radii.append(int(np.count_nonzero(beyond[:-1] > lost * profile.sum() / 2)))
    return radii


def _shifts(length: int, radius: int, phases: int, period: int) -> Array:
    """(phase, pixel kept, pixel given): band-limited shifts, folded onto a grid that is narrow."""
    offsets = (np.arange(phases) - phases // 2) / phases
    kept, given = np.arange(-radius, radius + 1), np.arange(length) - length // 2
    distance = kept[:, None] - offsets[:, None, None] - given
    operator = np.sinc(distance) / np.sinc(distance / length)
    if len(kept) <= period:
        return operator
    return ((kept + period // 2) % period == np.arange(period)[:, None]) @ operator
