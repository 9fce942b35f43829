"""Streaming summaries of draws, on flat arrays.

Each pixel's histogram has bins of equal width in u = t / sqrt(1 + t²), where t is the distance
from `centre` in units of 1 / `zoom`. That spans the whole line, most finely near the centre.
"""

import numpy as np
from numpy.typing import NDArray

from bayesrestore.arrays import Array, namespace
from bayesrestore.kernels.jit import kernel
from bayesrestore.kernels.twins import with_twin

BINS = 32
Counts = NDArray[np.uint16]


def _plain_add_moments(x: Array, centre: Array, total: Array, squares: Array) -> None:
    offset = x - centre
    total += offset
    squares += offset * offset


@with_twin(_plain_add_moments)
@kernel
def add_moments(x: Array, centre: Array, total: Array, squares: Array) -> None:
    for i in range(x.size):
        offset = x[i] - centre[i]
        total[i] += offset
        squares[i] += offset * offset


def _plain_find_bins(x: Array, centre: Array, zoom: Array, bins: NDArray[np.uint8]) -> None:
    xp, t = namespace(x), (x - centre) * zoom
    place = BINS / 2 * (1 + t / xp.sqrt(1 + t * t))
    bins[...] = xp.where(place > 0, place.clip(max=BINS - 1), xp.zeros_like(place))


@with_twin(_plain_find_bins)
@kernel
def find_bins(x: Array, centre: Array, zoom: Array, bins: NDArray[np.uint8]) -> None:
    half, top = np.float32(BINS / 2), np.float32(BINS - 1)
    for i in range(x.size):
        t = (x[i] - centre[i]) * zoom[i]
        place = half + half * t / np.sqrt(np.float32(1) + t * t)
        bins[i] = np.int32(min(place, top) if place > 0 else np.float32(0))  # NaN fails the test


def _plain_count_bins(bins: NDArray[np.uint8], counts: Counts) -> None:
    xp = namespace(bins)
    pixels = xp.arange(len(counts), device=counts.device)
    for draw in bins:
        counts[pixels, xp.astype(draw, xp.int64)] += 1


@with_twin(_plain_count_bins)
@kernel
def count_bins(bins: NDArray[np.uint8], counts: Counts) -> None:
    """Add several draws, (draw, pixel), in one pass over the histograms."""
    for i in range(bins.shape[1]):
        for draw in range(bins.shape[0]):
            counts[i, bins[draw, i]] += 1


@kernel
def locate_quantile(counts: Counts, share: float, bins: NDArray[np.uint8], within: Array) -> None:
    """The bin in which each pixel's cumulative count passes `share`, and how far into it.

    The density is taken to slope across the bin as it does between the two neighbouring bins;
    a flat one would push tail quantiles outward.
    """
    for i in range(counts.shape[0]):
        total = 0
        for b in range(BINS):
            total += counts[i, b]
        left, b = share * total, 0
        while b < BINS - 1 and counts[i, b] < left:
            left -= counts[i, b]
            b += 1
        bins[i] = b
        part = left / max(counts[i, b], 1)
        below, above = float(counts[i, max(b - 1, 0)]), float(counts[i, min(b + 1, BINS - 1)])
        slope = (above - below) / (below + counts[i, b] + above + 1)
        within[i] = part + 0.75 * slope * part * (1 - part)
