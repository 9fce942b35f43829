"""Kernels of the named PSF families: sum 1, origin at size // 2."""

import math
from collections.abc import Callable
from functools import reduce

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.errors import RecipeError
from bayesrestore.optics.geometry import trim
from bayesrestore.optics.names import parse_psf

_SUBSAMPLES = 64
_NARROWEST = 1e-3  # anything narrower is one pixel, and would only underflow
_AIRY_FWHM = 3.232680  # of (2 J1(v) / v)², in v
_AIRY_FIFTH_DARK_RING = 16.470630


def named_psf(text: str) -> Array:
    """The kernel that a name such as `gaussian:1.6` stands for."""
    name = parse_psf(text)
    if name.is_auto:
        raise RecipeError(f"PSF {text!r} is estimated from an image. Give a size in pixels here.")
    return family_kernel(name.family, *name.parameters)


def family_kernel(family: str, width: float, *others: float) -> Array:
    kernel = _FAMILIES[family](max(width, _NARROWEST), *others)
    return trim(kernel / kernel.sum())


def _offsets(radius: int) -> Array:
    return np.arange(-radius, radius + 1.0)


def _radii(radius: int) -> Array:
    return np.hypot.outer(_offsets(radius), _offsets(radius))


def _overlap(offsets: Array, half_length: Array | float) -> Array:
    """How much of the pixels at `offsets` a centred interval covers."""
    inside = np.minimum(offsets + 0.5, half_length) - np.maximum(offsets - 0.5, -half_length)
    return np.maximum(inside, 0)


def _gaussian(*sds: float) -> Array:
    """Sampled at pixel centres and cut at four sds, as scipy.ndimage.gaussian_filter is."""
    sds = sds * 2 if len(sds) == 1 else sds
    lines = [np.exp(-0.5 * (_offsets(int(4 * sd + 0.5)) / sd) ** 2) for sd in sds]
    return reduce(np.multiply.outer, lines)


def _box(side: float) -> Array:
    if side == int(side):
        return np.ones((int(side),) * 2)
    line = _overlap(_offsets(math.ceil(side / 2)), side / 2)
    return np.outer(line, line)


def _disk(radius: float) -> Array:
    """The area of each pixel that the disk covers: exact along one axis, summed along the other."""
    if radius <= 0.5:
        return np.ones((1, 1))
    offsets = _offsets(math.ceil(radius))
    area = np.zeros((offsets.size,) * 2)
    for shift in (np.arange(_SUBSAMPLES) + 0.5) / _SUBSAMPLES - 0.5:
        half_chord = np.sqrt(np.maximum(radius**2 - (offsets + shift) ** 2, 0))
        area += _overlap(offsets[:, None], half_chord)
    return area + area.T


def _motion(length: float, degrees: float) -> Array:
    """The area under a stroke one pixel wide, turned anticlockwise as seen with row 0 on top."""
    length = max(length, 1.0)
    steps = math.ceil(length * _SUBSAMPLES / 2) * 2
    along = ((np.arange(steps) + 0.5) / steps - 0.5)[:, None] * length
    across = (np.arange(_SUBSAMPLES // 2) + 0.5) / (_SUBSAMPLES // 2) - 0.5
    sine, cosine = math.sin(math.radians(degrees)), math.cos(math.radians(degrees))
    radius = math.ceil(length / 2) + 1
    rows = np.rint(across * cosine - along * sine).astype(int) + radius
    columns = np.rint(across * sine + along * cosine).astype(int) + radius
    side = 2 * radius + 1
    area = np.bincount((rows * side + columns).ravel(), minlength=side**2)
    return area.reshape(side, side).astype(float)


def _airy(fwhm: float) -> Array:
    """Sampled at pixel centres out to the fifth dark ring, which holds 96% of the light."""
    from scipy.special import j1

    scale = _AIRY_FWHM / fwhm
    v = np.maximum(_radii(int(_AIRY_FIFTH_DARK_RING / scale)) * scale, 1e-9)
    return np.where(v < _AIRY_FIFTH_DARK_RING, (2 * j1(v) / v) ** 2, 0)


def _moffat(fwhm: float, beta: float) -> Array:
    """Sampled at pixel centres out to 99.5% of the light, or to six FWHM if that is nearer."""
    core = fwhm / (2 * math.sqrt(2 ** (1 / beta) - 1))
    reach = core * math.sqrt(math.expm1(min(math.log(200) / (beta - 1), 50)))
    return (1 + (_radii(math.ceil(min(reach, 6 * fwhm))) / core) ** 2) ** -beta


_FAMILIES: dict[str, Callable[..., Array]] = {
    "gaussian": _gaussian,
    "box": _box,
    "disk": _disk,
    "motion": _motion,
    "airy": _airy,
    "moffat": _moffat,
}
