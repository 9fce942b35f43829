"""Rules about sizes, axes and missing pixels that hold for every format."""

import io
import math
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from bayesrestore.arrays import Mask, Shape
from bayesrestore.errors import InputError
from bayesrestore.paging import bands

Source = Path | bytes

MAX_VALUES = 2**31
MAX_AXES = 6
MAP_FROM_BYTES = 2**26  # smaller files are read, so that they hold no file handle


def open_source(source: Source) -> BinaryIO:
    return io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")


def write_bands(stream: BinaryIO, values: NDArray[Any], stored: np.dtype[Any]) -> None:
    """The raw values in C order, with only a band of them in memory."""
    for band in bands(values):
        stream.write(np.ascontiguousarray(values[band], stored).data)


def describe_shape(shape: Shape) -> str:
    return "×".join(map(str, shape))


def require_size(shape: Shape, name: str) -> None:
    """Called on a header's claim, before anything is decoded."""
    count = math.prod(map(int, shape))
    if not shape or count <= 0:
        raise InputError(f"{name}: it holds no pixels. Give an image with at least one.")
    if len(shape) > MAX_AXES:
        raise InputError(
            f"{name}: it has {len(shape)} axes, over the limit of {MAX_AXES}. Split it up."
        )
    if count > MAX_VALUES:
        raise InputError(
            f"{name}: its size is {describe_shape(shape)}, over the limit of {MAX_VALUES:,} "
            "values. Cut it into smaller files or, if that size is wrong, export it again."
        )


def plain_axes(ndim: int) -> str:
    return ("Q" * ndim + "YX")[-ndim:] if ndim > 1 else "X"


def checked_axes(axes: str, shape: Shape, name: str) -> str:
    """The user's own axes, in capitals."""
    axes = axes.strip().upper()
    needed = "YX"[-len(shape) :]
    if set(axes) - set("XYZTCSQ") or any(axes.count(letter) > 1 for letter in "XYZTCS"):
        raise InputError(
            f"{name}: {axes!r} is not a list of axes. Use each of X, Y, Z, T (time), "
            "C (channels) and S (red, green, blue) at most once, and Q for any other."
        )
    if len(axes) != len(shape) or not set(needed) <= set(axes):
        raise InputError(
            f"{name}: the axes {axes} do not fit its shape {describe_shape(shape)}. Give one "
            f"letter for each axis, {' and '.join(needed)} among them."
        )
    if "S" in axes and shape[axes.index("S")] not in (3, 4):
        raise InputError(
            f"{name}: the axis S holds red, green and blue, but its length is "
            f"{shape[axes.index('S')]}. Use C for other channels."
        )
    return axes


def samples_last(values: NDArray[Any], axes: str) -> tuple[NDArray[Any], str]:
    return np.moveaxis(values, axes.index("S"), -1), axes.replace("S", "") + "S"


def with_missing(values: NDArray[Any], missing: Mask) -> NDArray[Any]:
    """A float copy with NaN where `missing` is set, or `values` itself if it is set nowhere."""
    if not missing.any():
        return values
    holed = values.astype(np.promote_types(values.dtype, np.float32))
    np.copyto(holed, np.nan, where=missing)
    return holed


def without_alpha(values: NDArray[Any], axes: str) -> tuple[NDArray[Any], str]:
    """Drops the last sample of the last axis. Fully transparent pixels become NaN."""
    colour = with_missing(values[..., :-1], values[..., -1:] == 0)
    return (colour[..., 0], axes[:-1]) if colour.shape[-1] == 1 else (colour, axes)


def as_numbers(values: NDArray[Any], name: str) -> NDArray[Any]:
    """Integers, float32 or float64 in native byte order, with NaN in place of infinities."""
    if values.dtype.kind == "c":
        raise InputError(f"{name}: its values are complex. Save their magnitude or real part.")
    if values.dtype.kind not in "biuf":
        raise InputError(
            f"{name}: it holds {values.dtype}, not numbers. Save it as integers or floats."
        )
    if values.dtype.kind == "b":
        return values.astype(np.uint8)
    if values.dtype.kind != "f":
        return values.astype(values.dtype.newbyteorder("="), copy=False)
    values = values.astype(np.float32 if values.itemsize <= 4 else np.float64, copy=False)
    has_infinity = values.size and any(np.isinf(values[band]).any() for band in bands(values))
    return with_missing(values, np.isinf(values)) if has_infinity else values
