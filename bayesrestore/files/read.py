"""Turns a file, a stream's bytes or an array into an `Image`, without loss."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayesrestore.errors import InputError
from bayesrestore.files.formats import pixels
from bayesrestore.files.formats.npy import read_npy
from bayesrestore.files.image import Image

FITS_SUFFIXES = (".fits", ".fit", ".fts")
COMPRESSION_SUFFIXES = (".gz", ".bz2", ".fz")
# Whole endings in lower case, for `path.name.lower().endswith(IMAGE_SUFFIXES)`.
IMAGE_SUFFIXES = (
    *(".tif", ".tiff", ".btf", ".tf8", ".png", ".jpg", ".jpeg", ".bmp", ".gif", ".webp", ".npy"),
    *FITS_SUFFIXES,
    *(fits + packing for fits in FITS_SUFFIXES for packing in COMPRESSION_SUFFIXES),
    ".fz",
)
TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
SIGNATURES = {
    "tiff": rb"II[*+]\x00|MM\x00[*+]",
    "png": rb"\x89PNG\r\n\x1a\n",
    "fits": rb"SIMPLE *=|\x1f\x8b\x08|BZh[1-9]",
    "npy": rb"\x93NUMPY",
    "jpeg": rb"\xff\xd8\xff",
    "bmp": rb"BM....\x00\x00\x00\x00",
    "gif": rb"GIF8[79]a",
    "webp": rb"RIFF....WEBP",
}


def read_image(
    source: Path | bytes,
    *,
    name: str | None = None,
    axes: str | None = None,
    hdu: int | str | None = None,
) -> Image:
    """The content decides the format, whatever the suffix says. Bytes are standard input.

    `axes` overrides the file's own. `hdu` picks a FITS extension, or one of a TIFF's series.
    The values of a large uncompressed file are mapped, and so are read-only.
    """
    name = name or ("standard input" if isinstance(source, bytes) else str(source))
    source, kind = _identify(source, name)
    try:
        image = _decode(source, kind, name, axes, hdu)
    except InputError:
        raise
    except MemoryError as error:
        raise InputError(
            f"{name}: there is not enough memory to read it. Cut it into smaller files."
        ) from error
    except Exception as error:  # decoders raise all kinds of exception on damaged bytes
        cause = " ".join(str(error).split())[:100] or type(error).__name__
        raise InputError(
            f"{name}: the file is truncated or damaged, and cannot be read as {kind.upper()} "
            f"({cause}). Copy or export it again."
        ) from error
    return _finished(image, axes)


def image_from_array(values: ArrayLike, axes: str | None = None, name: str = "array") -> Image:
    """Without `axes`, the last two are Y and X, unless the very last one looks like colour."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name}: its rows differ in length. Give a regular array.") from error
    pixels.require_size(array.shape, name)
    numbers = pixels.as_numbers(array, name)
    if isinstance(values, np.ma.MaskedArray):
        numbers = pixels.with_missing(numbers, np.ma.getmaskarray(values))
    image = Image(numbers, "", name, stored_type=array.dtype.newbyteorder("="))
    return _with_axes(image, axes or _guess_axes(array))


def result_name(path: Path | str) -> str:
    """The file's name without its format and compression suffixes: `a_0.5.ome.tif` is `a_0.5`."""
    name = Path(path).name
    for suffixes in (COMPRESSION_SUFFIXES, IMAGE_SUFFIXES + TABLE_SUFFIXES, (".ome",)):
        stem, dot, suffix = name.rpartition(".")
        if stem.strip(".") and (dot + suffix).lower() in suffixes:
            name = stem
    return name


def _identify(source: pixels.Source, name: str) -> tuple[pixels.Source, str]:
    try:
        if isinstance(source, Path) and not source.is_file():
            source = source.read_bytes() if source.is_fifo() else _refuse_path(source, name)
        with pixels.open_source(source) as stream:
            start = stream.read(16)
    except OSError as error:
        raise InputError(
            f"{name}: it cannot be opened ({error.strerror}). Check its path and permissions."
        ) from error
    if not start:
        raise InputError(f"{name}: it is empty. Check the step that should have written it.")
    for kind, signature in SIGNATURES.items():
        if re.match(signature, start, re.DOTALL):
            return source, kind
    raise InputError(
        f"{name}: it is not an image in a known format. Save it as TIFF, FITS, PNG, JPEG or .npy."
    )


def _refuse_path(path: Path, name: str) -> bytes:
    if path.exists():
        what = "a folder" if path.is_dir() else "a device"
        raise InputError(f"{name}: it is {what}, not an image. Give an image file.")
    raise InputError(f"{name}: there is no such file. Check its name and folder.")


def _decode(
    source: pixels.Source, kind: str, name: str, axes: str | None, hdu: int | str | None
) -> Image:
    if kind == "tiff":
        from bayesrestore.files.formats.tiff import read_tiff

        return read_tiff(source, name, axes, hdu)
    if kind == "fits":
        from bayesrestore.files.formats.fits import read_fits

        return read_fits(source, name, hdu)
    if kind == "png":
        from bayesrestore.files.formats.png import read_png

        return read_png(source, name)
    if kind == "npy":
        values = read_npy(source, name)
        return Image(values, "", name, "npy", values.dtype.newbyteorder("="))
    from bayesrestore.files.formats.picture import PictureFormat, read_picture

    return read_picture(source, name, cast(PictureFormat, kind))


def _finished(image: Image, axes: str | None) -> Image:
    image = replace(image, values=pixels.as_numbers(image.values, image.name))
    degenerate = image.metadata.get("fits_degenerate_axes", ())
    if axes and len(axes) == image.values.ndim + len(degenerate):
        axes = "".join(letter for place, letter in enumerate(axes) if place not in degenerate)
    return _with_axes(image, axes or image.axes or _guess_axes(image.values))


def _with_axes(image: Image, axes: str) -> Image:
    values, axes = image.values, pixels.checked_axes(axes, image.values.shape, image.name)
    if "S" in axes:
        values, axes = pixels.samples_last(values, axes)
        if values.shape[-1] == 4:
            values, axes = pixels.without_alpha(values, axes)
    return replace(image, values=values, axes=axes)


def _guess_axes(values: NDArray[Any]) -> str:
    if values.ndim < 3 or values.shape[-1] not in (3, 4):
        return pixels.plain_axes(values.ndim)
    planes = pixels.plain_axes(values.ndim - 1)
    if values.shape[-1] == 3:
        return planes + "S"
    # Alpha is opaque over much of a picture. A fourth band of data must not be dropped as alpha.
    opaque = np.iinfo(values.dtype).max if values.dtype.kind in "iu" else 1
    last = values[..., 3]
    in_range = not (values[..., :3] > opaque).any()
    if in_range and (last == opaque).any() and np.mean((last == opaque) | (last == 0)) > 0.5:
        return planes + "S"
    if values.shape[-3] <= 4:
        return pixels.plain_axes(values.ndim)
    return planes + "C"
