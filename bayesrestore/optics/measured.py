"""Turn a PSF as it was saved into a kernel: sum 1, no negative light, origin at size // 2."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesrestore.arrays import Array
from bayesrestore.errors import InputError
from bayesrestore.optics.background import (
    absorb_negatives,
    find_pedestal,
    is_source_field,
    transfer_noise,
)
from bayesrestore.optics.geometry import centroid, core_centre, is_star_like, peak_index, trim

_ROUND_OFF = 1e-12  # of the peak
_CENTRED = 0.55  # pixels: an even-sized symmetric kernel is half a pixel off, and stays
_MAX_RESAMPLING = 16
_MAX_RESAMPLED_SIZE = 2**25


class PreparedPsf(NamedTuple):
    kernel: Array
    notes: list[str]
    noise: float | None = None  # of each frequency's transfer; None unless it is a star or bead


def prepare_psf(
    values: NDArray[Any],
    name: str,
    *,
    psf_spacing: tuple[float, ...] | None = None,
    image_spacing: tuple[float, ...] | None = None,
    remove_pedestal: bool | None = None,
) -> PreparedPsf:
    """Clean a measured or computed PSF, and say what was done. A clean one passes unchanged.

    The spacings are pixel sizes in one unit, matched to the last axes. `remove_pedestal` forces
    the decision that is otherwise taken from the PSF's wings.
    """
    kernel = _checked(values, name)
    notes = []
    if abs(kernel.sum() - 1) > 1e-3:
        notes.append(f"summed to {kernel.sum():.6g} and was scaled to 1")
    if _is_wrapped(kernel):
        kernel = np.fft.fftshift(kernel)
        notes.append("had its peak in the corner, as for an FFT, and was unwrapped")
    kernel = trim(kernel)
    if is_source_field(kernel):
        raise InputError(
            f"{name}: this shows several sources, and a PSF is the image of one. Average them "
            "with `bayesrestore psf beads` or `bayesrestore psf stars`, or cut one out."
        )
    noise = transfer_noise(kernel) * kernel.sum()
    kernel = _without_background(kernel, name, remove_pedestal, notes)
    noise /= kernel.sum()
    kernel = _recentred(kernel, notes)
    if psf_spacing and image_spacing:
        kernel = _resampled(kernel, name, psf_spacing, image_spacing, notes)
    if abs(kernel.sum() - 1) > _ROUND_OFF:
        kernel = kernel / kernel.sum()
    sentences = [f"The PSF {name} {note}." for note in notes]
    return PreparedPsf(kernel, sentences, noise if is_star_like(kernel) else None)


def _checked(values: NDArray[Any], name: str) -> Array:
    if not 1 <= values.ndim <= 3 or values.size == 0 or np.iscomplexobj(values):
        raise InputError(
            f"{name}: a PSF is a real array with 1 to 3 axes, but this is {values.dtype} with "
            f"shape {values.shape}. Save one channel of it."
        )
    kernel = np.array(values, float, order="C")
    if bad := np.count_nonzero(~np.isfinite(kernel)):
        raise InputError(
            f"{name}: {bad} of the PSF's {kernel.size} pixels are NaN, infinite or missing. "
            "Fill them in, or cut out a PSF without them."
        )
    kernel[abs(kernel) < _ROUND_OFF * abs(kernel).max()] = 0
    if kernel.sum() <= 1e-6 * abs(kernel).sum():
        raise InputError(
            f"{name}: the PSF sums to {kernel.sum():.3g}, so it holds no light. Give the image "
            "of a bright point on a dark ground."
        )
    return kernel


def _is_wrapped(kernel: Array) -> bool:
    """Whether the peak is the first pixel and its flanks go on at the far end of each axis."""
    if any(peak_index(kernel)) or min(kernel.shape) < 5:
        return False
    lines = (np.moveaxis(kernel, a, -1)[(0,) * (kernel.ndim - 1)] for a in range(kernel.ndim))
    return all(min(line[1], line[-1]) > 2 * abs(line[line.size // 2]) for line in lines)


def _without_background(
    kernel: Array, name: str, remove_pedestal: bool | None, notes: list[str]
) -> Array:
    negative = np.count_nonzero(kernel < 0)
    if level := find_pedestal(kernel, assume_present=bool(remove_pedestal)):
        share = level * np.count_nonzero(kernel) / kernel.sum()
        found = f"a flat pedestal of {level:.3g} ({share:.0%} of its sum)"
        if remove_pedestal is False:
            notes.append(f"keeps {found}, as asked")
        elif share > 1 - 1e-6:
            raise InputError(f"{name}: nothing is left of the PSF without its pedestal. Keep it.")
        else:
            kernel = np.where(kernel != 0, kernel - level, 0)
            notes.append(f"stood on {found}, which was removed")
    if negative:
        notes.append(
            f"had {negative} negative pixels, which were set to 0 at the expense of pixels "
            "equally far from the peak"
        )
    if kernel.min() < 0:
        kernel = absorb_negatives(kernel)
        kernel[kernel < _ROUND_OFF * kernel.max()] = 0
    return trim(kernel)


def _recentred(kernel: Array, notes: list[str]) -> Array:
    """Move a star by whole pixels only: interpolation would change a barely sampled core."""
    origin = np.array(kernel.shape) // 2
    core, light = core_centre(kernel) - origin, centroid(kernel) - origin
    is_displaced = abs(core).max() > _CENTRED and (peak_index(kernel) != origin).any()
    if is_displaced and is_star_like(kernel):
        shift = np.rint(core * (1 - 1e-6)).astype(int)
        # A shake kernel is centred on its centroid, however far from there the camera rested.
        if np.linalg.norm(light - core) < 2 * np.linalg.norm(light):
            notes.append(
                f"had its core {_listed(core, '+.1f')} pixels from its centre, and was moved by "
                f"{_listed(-shift, '+d')} so that sources stay in place"
            )
            return trim(kernel, (origin + shift).tolist())
    elif is_displaced and abs(light).max() > 1:
        notes.append(
            f"has its centroid {_listed(light, '+.1f')} pixels from its centre. It is no star or "
            "bead, so it was used as it is"
        )
    return kernel


def _resampled(
    kernel: Array,
    name: str,
    psf_spacing: tuple[float, ...],
    image_spacing: tuple[float, ...],
    notes: list[str],
) -> Array:
    """Integrate the light over the image's pixels, along a spline through its running sum."""
    count = min(kernel.ndim, len(psf_spacing), len(image_spacing))
    old, new = np.array(psf_spacing[-count:]), np.array(image_spacing[-count:])
    if not (np.minimum(old, new) > 0).all() or np.allclose(old, new, rtol=0.01, atol=0):
        return kernel
    steps = new / old
    sizes = f"pixels of {_listed(old, '.4g')} and the image of {_listed(new, '.4g')}"
    too_large = kernel.size / steps.prod() > _MAX_RESAMPLED_SIZE
    if max(steps.max(), 1 / steps.min()) > _MAX_RESAMPLING or too_large:
        raise InputError(
            f"{name}: the PSF has {sizes}, too far apart to resample. Correct the pixel size in "
            "the file that is wrong, or save the PSF without one."
        )
    from scipy.interpolate import CubicSpline

    centre = core_centre(kernel) if is_star_like(kernel) else np.array(kernel.shape) // 2
    for axis, step in enumerate(steps, kernel.ndim - count):
        size = kernel.shape[axis]
        if abs(step - 1) <= 0.01 or size == 1:
            continue
        edges = np.arange(size + 1) - 0.5 - centre[axis]
        radius = math.ceil(abs(edges).max() / step - 0.5)
        new_edges = np.clip((np.arange(-radius, radius + 2) - 0.5) * step, edges[0], edges[-1])
        running = np.insert(np.cumsum(kernel, axis), 0, 0, axis)
        kernel = np.diff(CubicSpline(edges, running, axis)(new_edges), axis=axis)
    notes.append(f"has {sizes}, and was resampled to the image's")
    kernel = absorb_negatives(kernel)
    return trim(np.where(kernel < _ROUND_OFF * kernel.max(), 0, kernel))


def _listed(numbers: NDArray[Any], style: str) -> str:
    return f"({', '.join(format(number, style) for number in numbers)})"
