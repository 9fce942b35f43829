"""A PSF from the beads or stars in an image: find, choose, align and average them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage, spatial

from bayesrestore.arrays import Array
from bayesrestore.errors import InputError
from bayesrestore.optics.background import (
    MAD_TO_SD,
    absorb_negatives,
    find_pedestal,
    without_outliers,
)
from bayesrestore.optics.geometry import centroid, peak_index, squared_distances

_DETECTION = 8  # sds of the smoothed noise
_NEIGHBOUR = 0.1  # a source this much fainter than another does not spoil it
_MAX_PEAKS = 20_000
_MAX_SOURCES = 100
_MAX_VOXELS = 2**25  # of all cut-outs together
_WIDTH_TOLERANCE = 1.25


class AveragedPsf(NamedTuple):
    kernel: Array
    positions: Array  # one row for each source that was used
    rejected: dict[str, int]  # how many were left out, by reason


def average_sources(
    values: Array, name: str, *, size: int | None = None, saturation: float | None = None
) -> AveragedPsf:
    """Average the isolated, unsaturated point sources of an image or stack. NaN is missing.

    `size` is the PSF's width in pixels, by default six times the sources' FWHM.
    """
    seen = np.isfinite(values)
    sky = float(np.median(values[seen])) if seen.any() else 0.0
    image = np.where(seen, values.astype(np.float32) - np.float32(sky), np.float32(0))
    smooth = ndimage.gaussian_filter(image, 1)
    peaks = _peaks(smooth)
    rejected: dict[str, int] = {}

    def without(reason: str, bad: ArrayLike) -> NDArray[np.bool_]:
        if count := int(np.count_nonzero(bad)):
            rejected[reason] = count
        if count == np.size(bad):
            reasons = ", ".join(f"{n} {why}" for why, n in rejected.items()) or "none stands out"
            raise InputError(
                f"{name}: found no usable point source ({reasons}). Use a sparser field with "
                "bright, unsaturated sources, or a smaller --size."
            )
        return ~np.asarray(bad)

    peaks = peaks[without("hot pixels", [_is_spike(_around(image, p, 1)) for p in peaks])]
    every_peak = peaks
    if saturation is not None:
        peaks = peaks[
            without("saturated", [(_around(values, p, 2) >= saturation).any() for p in peaks])
        ]
    smoothed_fwhm = np.median([fwhm(smooth, tuple(p)) for p in _brightest(peaks, smooth)[:10]], 0)
    width = np.sqrt(np.maximum(smoothed_fwhm**2 - 2.355**2, 1.5**2))
    radius = np.ceil(3 * width).astype(int)
    radius[-2:] = radius[-2:].max() if size is None else size // 2
    radius = np.minimum(radius, np.array(image.shape) // 2)
    core = np.ceil(width).astype(int)

    room = np.minimum(peaks, np.array(image.shape) - 1 - peaks)
    peaks = peaks[without("at the edge", (room < np.minimum(core + 1, radius)).any(1))]
    peaks = peaks[without("on missing pixels", [not _around(seen, p, core).all() for p in peaks])]
    peaks = peaks[without("crowded", _crowded(peaks, every_peak, smooth, width, radius))]
    most = int(np.clip(_MAX_VOXELS / np.prod(2 * radius + 1), 1, _MAX_SOURCES))
    peaks = _brightest(peaks, smooth)[:most]

    positions = np.array([_centre(smooth, peak, core) for peak in peaks])
    cutouts = np.array([_cutout(image, seen, position, radius) for position in positions])
    widths = np.array([fwhm(np.nan_to_num(cutout), tuple(radius))[-2:] for cutout in cutouts])
    # Clumps and galaxies are wider than a point, and nothing is narrower.
    usual = np.quantile(widths[:15], 0.3, axis=0, method="lower")
    kept = without(
        "of another width", (abs(np.log(widths / usual)) > np.log(_WIDTH_TOLERANCE)).any(1)
    )
    kernel = _combined(cutouts[kept], core)
    # Faint neighbours raise each source's own background, but not that of the average.
    kernel = absorb_negatives(kernel - min(find_pedestal(kernel, assume_present=True), 0))
    return AveragedPsf(kernel / kernel.sum(), positions[kept], rejected)


def fwhm(values: Array, peak: tuple[int, ...] | None = None) -> Array:
    """The full width at half maximum along each axis, in pixels."""
    peak = peak or peak_index(values)
    widths = np.zeros(values.ndim)
    for axis, centre in enumerate(peak):
        line = np.moveaxis(values, axis, -1)[peak[:axis] + peak[axis + 1 :]] - values[peak] / 2
        for flank in (line[centre:], line[centre::-1]):
            end = int(np.argmax(flank < 0))
            widths[axis] += end - flank[end] / (flank[end] - flank[end - 1]) if end else flank.size
    return widths


def _around(values: NDArray, peak: NDArray[np.intp], radius: NDArray[np.intp] | int) -> NDArray:
    starts, stops = np.maximum(peak - radius, 0), peak + radius + 1
    return values[tuple(map(slice, starts, stops))]


def _peaks(smooth: Array) -> NDArray[np.intp]:
    """Local maxima that stand clear of the noise, brightest first."""
    spread = MAD_TO_SD * np.median(abs(smooth - np.median(smooth)))
    threshold = max(np.median(smooth) + _DETECTION * spread, 1e-4 * smooth.max())
    tops, count = ndimage.label(
        (smooth == ndimage.maximum_filter(smooth, 5)) & (smooth > threshold)
    )
    first = np.unique(tops[tops > 0], return_index=True)[1]  # one pixel of each flat top
    peaks = np.argwhere(tops)[first].reshape(count, smooth.ndim)
    return peaks[np.argsort(-smooth[tuple(peaks.T)], kind="stable")[:_MAX_PEAKS]]


def _brightest(peaks: NDArray[np.intp], smooth: Array) -> NDArray[np.intp]:
    heights = smooth[tuple(peaks.T)]
    return peaks[heights > 0.02 * heights.max()]


def _is_spike(neighbourhood: Array) -> bool:
    return bool(np.partition(neighbourhood, -3, None)[-3] < 0.1 * neighbourhood.max())


def _crowded(
    peaks: NDArray[np.intp],
    others: NDArray[np.intp],
    smooth: Array,
    width: Array,
    radius: NDArray[np.intp],
) -> list[bool]:
    """Whether each peak has a neighbour that matters. A bump on its own flank is none."""
    tree, heights = spatial.KDTree(others / radius), smooth[tuple(others.T)]
    crowded = []
    for peak, near in zip(peaks, tree.query_ball_point(peaks / radius, 1), strict=True):
        height = smooth[tuple(peak)]
        rivals = [i for i in near if heights[i] > _NEIGHBOUR * height]
        dips = smooth[tuple(((others[rivals] + peak) // 2).T)] < 0.9 * heights[rivals]
        apart = np.linalg.norm((others[rivals] - peak) / width, axis=1) > 0.7
        crowded.append(bool((heights[rivals] > height).any() or (dips & apart).any()))
    return crowded


def _centre(smooth: Array, peak: NDArray[np.intp], core: NDArray[np.intp]) -> Array:
    """The centroid under a Gaussian window that follows it, which has no bias toward pixels."""
    start = np.maximum(peak - 2 * core, 0)
    patch = _around(smooth, peak, 2 * core)
    patch = np.maximum(patch - np.quantile(patch, 0.1), 0)
    grids, centre = np.indices(patch.shape, sparse=True), (peak - start).astype(float)
    for _ in range(12):
        distance = sum(((g - c) / w) ** 2 for g, c, w in zip(grids, centre, core, strict=True))
        centre = centroid(patch * np.exp(-2 * distance))
    return start + centre


def _cutout(
    image: Array, seen: NDArray[np.bool_], centre: Array, radius: NDArray[np.intp]
) -> Array:
    """The source, centred to a fraction of a pixel, less its own background. NaN where unseen."""
    nearest = np.rint(centre).astype(int)
    start = np.maximum(nearest - radius - 4, 0)
    places = np.indices((2 * radius + 1).tolist(), float)
    places += (centre - start - radius).reshape(-1, *[1] * image.ndim)
    patch, known = (_around(a, nearest, radius + 4).astype(float) for a in (image, seen))
    cutout = ndimage.map_coordinates(patch, places, order=5, mode="nearest")
    cutout[ndimage.map_coordinates(known, places, order=1) < 0.99] = np.nan
    focal = cutout[tuple(radius[:-2])]
    rim = focal[squared_distances(focal.shape, radius[-2:].tolist()) >= radius[-2:].min() ** 2]
    rim = rim[np.isfinite(rim)]
    return cutout - (without_outliers(rim).mean() if rim.size else 0)


def _combined(cutouts: Array, core: NDArray[np.intp]) -> Array:
    """A mean weighted by brightness, without the pixels at which one source has a neighbour."""
    middle = np.array(cutouts.shape[1:]) // 2
    flux = np.array([np.nansum(_around(c, middle, core)) for c in cutouts])
    flux = flux.reshape(-1, *[1] * middle.size)
    shapes = np.ma.masked_invalid(cutouts / flux)
    if len(cutouts) >= 4:
        typical = np.ma.median(shapes, 0)
        misfit = abs(shapes - typical)
        noise = MAD_TO_SD * np.ma.median(misfit.reshape(len(flux), -1), 1).reshape(flux.shape)
        shapes[np.ma.filled(misfit > 4 * noise + 0.3 * abs(typical), False)] = np.ma.masked
    weights = np.broadcast_to(np.maximum(flux, 0), shapes.shape)
    return np.ma.filled(np.ma.average(shapes, 0, weights), 0)
