"""Writes maps and images so that they keep their source's axes, scale and coordinates."""

import io
import os
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from bayesrestore.errors import InputError, RecipeError
from bayesrestore.files.formats.npy import write_npy
from bayesrestore.files.image import Image
from bayesrestore.files.read import FITS_SUFFIXES
from bayesrestore.paging import bands


def map_suffix(like: Image) -> str:
    return ".fits" if like.format == "fits" else ".tif"


def write_map(target: Path | BinaryIO, values: NDArray[Any], like: Image) -> None:
    """Writes float32 in the format of `map_suffix(like)`. Extra leading axes hold draws."""
    values = np.asarray(values, np.float32)
    if isinstance(target, Path):
        with target.open("wb") as stream:
            _write(stream, map_suffix(like), values, like)
    else:  # TIFF needs to seek, which a pipe cannot
        buffer = io.BytesIO()
        _write(buffer, map_suffix(like), values, like)
        target.write(buffer.getbuffer())


def write_image(path: Path, image: Image) -> None:
    """The suffix chooses the format. The file appears whole or not at all.

    Values keep their type, except in PNG: see `write_picture`.
    """
    suffix = path.suffix.lower()
    if suffix not in (".tif", ".tiff", ".png", ".npy", *FITS_SUFFIXES):
        raise RecipeError(
            f"{path}: its suffix names no format that can be written without loss. "
            "End the name in .tif, .fits, .png or .npy."
        )
    if suffix == ".png" and image.axes not in ("YX", "YXS"):
        raise InputError(f"{path}: PNG cannot hold the axes {image.axes}. End the name in .tif.")
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as stream:
            _write(stream, suffix, image.values, image)
        partial.replace(path)
    except OSError as error:
        if error.filename:
            error.filename, error.filename2 = str(path), None  # the name that the user knows
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_picture(stream: BinaryIO, values: NDArray[Any], like: Image) -> None:
    """A PNG at the depth of `like`, rounded and clipped to it. NaN becomes transparent."""
    from bayesrestore.files.formats.png import write_png

    stored = like.stored_type or like.values.dtype
    if stored.kind in "iu":
        deep = stored.itemsize > 1
    else:
        deep = any((values[band] > 255.5).any() for band in bands(values))
    depth = np.iinfo(np.uint16 if deep else np.uint8)
    levels, missing = np.empty(values.shape, depth.dtype), np.zeros(values.shape[:2], bool)
    for band in bands(values):
        part = values[band].astype(np.float32, copy=False)
        if np.isnan(part).any():
            missing[band[:2]] = np.atleast_3d(np.isnan(part)).any(axis=2)
            part = np.nan_to_num(part)
        levels[band] = np.rint(np.clip(part, 0, depth.max))
    if missing.any():
        levels = np.dstack([levels, ~missing * depth.dtype.type(depth.max)])
    write_png(stream, levels, like)


def _write(stream: BinaryIO, suffix: str, values: NDArray[Any], like: Image) -> None:
    axes = "Q" * (values.ndim - len(like.axes)) + like.axes
    if suffix == ".npy":
        write_npy(stream, values)
    elif suffix == ".png":
        write_picture(stream, values, like)
    elif suffix in FITS_SUFFIXES:
        from bayesrestore.files.formats.fits import write_fits

        write_fits(stream, values, axes, like)
    else:
        from bayesrestore.files.formats.tiff import write_tiff

        write_tiff(stream, values, axes, like)
