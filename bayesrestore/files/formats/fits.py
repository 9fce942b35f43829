"""FITS images, plain, gzipped or tile-compressed, through astropy."""

import bz2
import gzip
import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np
from astropy.io import fits
from astropy.utils.exceptions import AstropyWarning
from numpy.typing import NDArray

from bayesrestore.errors import InputError
from bayesrestore.files.formats import fits_header
from bayesrestore.files.formats.pixels import (
    Source,
    open_source,
    require_size,
    with_missing,
    write_bands,
)
from bayesrestore.files.image import Image
from bayesrestore.paging import is_mapped

BLOCK_BYTES = 2880
# Types that FITS lacks are stored with the opposite signedness, shifted by BZERO.
SHIFTED_TYPES = {
    ("u1", -(2**7)): np.int8,
    ("i2", 2**15): np.uint16,
    ("i4", 2**31): np.uint32,
    ("i8", 2**63): np.uint64,
}
_warning_filters = threading.Lock()


def read_fits(source: Source, name: str, chosen: int | str | None) -> Image:
    """Axes of length 1 beyond the first two are dropped here, and put back by `write_fits`."""
    with (
        _quietly(),
        open_source(source) as stream,
        fits.open(_unpacked(stream), do_not_scale_image_data=True) as hdus,
    ):
        index = _select(hdus, name, chosen)
        hdu = hdus[index]
        require_size(hdu.shape, name)
        header = fits_header.inherited(hdu.header, hdus[0].header if index else fits.Header())
        values, missing = _physical(hdu.data, hdu.header)
        spacing, spacing_unit = fits_header.spacing(header)
        degenerate = tuple(axis for axis, length in enumerate(values.shape[:-2]) if length == 1)
        return Image(
            with_missing(values, missing).squeeze(degenerate),
            fits_header.axes(header, values.ndim, degenerate),
            name,
            "fits",
            values.dtype,
            unit=fits_header.text(header, "BUNIT"),
            spacing=spacing,
            spacing_unit=spacing_unit,
            saturation=fits_header.saturation(header),
            metadata={
                "fits_header": header,
                "fits_degenerate_axes": degenerate,
                "fits_distortion": [
                    table.copy() for table in hdus if table.name in ("WCSDVARR", "D2IMARR")
                ]
                if fits_header.has_distortion_tables(header)
                else [],
            },
            hdu=index,
        )


def write_fits(stream: BinaryIO, values: NDArray[Any], axes: str, like: Image) -> None:
    added = values.ndim - like.values.ndim
    degenerate = [added + axis for axis in like.metadata.get("fits_degenerate_axes", ())]
    with _quietly():
        primary = fits.PrimaryHDU(np.expand_dims(values, degenerate))
        primary.header.extend(fits_header.cards_for_result(like, axes), strip=False, end=True)
        tables = [table.copy() for table in like.metadata.get("fits_distortion", ())]
        hdus = fits.HDUList([primary, *tables])
        if not (is_mapped(values) and values.dtype.kind == "f"):
            hdus.writeto(stream, output_verify="silentfix+ignore")
            return
        # astropy would swap the bytes of the whole map in memory.
        hdus.verify("silentfix+ignore")
        hdus.update_extend()
        stream.write(primary.header.tostring().encode("ascii"))
        write_bands(stream, values, values.dtype.newbyteorder(">"))
        stream.write(bytes(-values.nbytes % BLOCK_BYTES))
        rest = io.BytesIO()
        fits.HDUList([fits.PrimaryHDU(), *tables]).writeto(rest, output_verify="silentfix+ignore")
        stream.write(rest.getvalue()[BLOCK_BYTES:])


@contextmanager
def _quietly() -> Iterator[None]:
    """astropy warns of every oddity in a header. Warning filters are shared between threads."""
    with _warning_filters, warnings.catch_warnings(action="ignore", category=AstropyWarning):
        yield


def _unpacked(stream: BinaryIO) -> Any:
    """astropy recognises compression in a file, but not in memory."""
    start = stream.read(2)
    stream.seek(0)
    if start == b"\x1f\x8b":
        return gzip.GzipFile(fileobj=stream, mode="rb")
    return bz2.BZ2File(stream) if start == b"BZ" else stream


def _holds_image(hdu: Any) -> bool:
    return hdu.is_image and len(hdu.shape) > 0 and 0 not in hdu.shape


def _select(hdus: fits.HDUList, name: str, chosen: int | str | None) -> int:
    """By number, by name, or by name and version as in `SCI,2`."""
    wanted = None if chosen is None else str(chosen).upper().replace(" ", "")
    images = []
    for index, hdu in enumerate(hdus):
        if _holds_image(hdu):
            label = hdu.name.upper().replace(" ", "")
            if wanted in (None, str(index), label, f"{label},{hdu.ver}"):
                return index
            images.append(f"{index} ({hdu.name})" if hdu.name else str(index))
    if not images:
        raise InputError(
            f"{name}: the FITS file holds no image; it is truncated, or has only tables. "
            "Copy it again, or bin its events into an image."
        )
    raise InputError(
        f"{name}: HDU {chosen} is not an image in this file. "
        f"Give --hdu one of {', '.join(images[:12])}."
    )


def _physical(stored: NDArray[Any], header: fits.Header) -> tuple[NDArray[Any], Any]:
    """Scaled values, and where they are BLANK.

    astropy's own scaling ignores BLANK in unsigned data, and makes floats of integers that only
    declare it.
    """
    values = stored.astype(stored.dtype.newbyteorder("="))
    blank = fits_header.number(header, "BLANK") if values.dtype.kind in "iu" else None
    missing = np.False_ if blank is None else values == blank
    scale, zero = header.get("BSCALE", 1), header.get("BZERO", 0)
    if scale == 1 and (shifted := SHIFTED_TYPES.get((values.dtype.str[1:], zero))):
        values = values.view(shifted)
        values += shifted(zero)
    elif (scale, zero) != (1, 0):
        exact_enough = np.promote_types(values.dtype, np.float32)
        values = (values * np.float64(scale) + zero).astype(exact_enough, copy=False)
    return values, missing
