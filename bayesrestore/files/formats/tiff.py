"""TIFF, with ImageJ's and OME's metadata, through tifffile."""

import logging
import math
import re
import struct
from typing import Any, BinaryIO

import numpy as np
import tifffile
from numpy.typing import NDArray

from bayesrestore.errors import InputError
from bayesrestore.files.formats import tiff_scale
from bayesrestore.files.formats.pixels import (
    MAP_FROM_BYTES,
    Source,
    describe_shape,
    open_source,
    plain_axes,
    require_size,
    samples_last,
    with_missing,
    without_alpha,
    write_bands,
)
from bayesrestore.files.image import Image
from bayesrestore.paging import is_mapped

# tifffile logs a damaged file and reads what it can. `_require_whole` refuses such a file instead.
logging.getLogger("tifffile").addHandler(logging.NullHandler())

ALPHAS = (tifffile.EXTRASAMPLE.ASSOCALPHA, tifffile.EXTRASAMPLE.UNASSALPHA)
JPEG_COMPRESSIONS = (tifffile.COMPRESSION.JPEG, tifffile.COMPRESSION.OJPEG)
CLASSIC_TIFF_BYTES = 2**32 - 2**25


def read_tiff(source: Source, name: str, axes: str | None, chosen: int | str | None) -> Image:
    """With `axes`, which the caller applies, samples that they call planes stay as stored."""
    with open_source(source) as stream:
        with tifffile.TiffFile(stream) as tiff:
            _require_whole(tiff, name)
            if not (tiff.is_ome and _refers_to_other_files(tiff)):
                return _read(tiff, source, name, axes, chosen)
        # One file of a set is an input of its own; the set's axes do not describe it.
        stream.seek(0)
        with tifffile.TiffFile(stream, is_ome=False, is_mmstack=False) as tiff:
            return _read(tiff, source, name, axes, chosen)


def write_tiff(stream: BinaryIO, values: NDArray[Any], axes: str, like: Image) -> None:
    """ImageJ's layout where it can hold the axes, else OME's, else plain pages."""
    resolution, keys = tiff_scale.imagej_scale(like)
    if like.unit:
        keys["vunit"] = tiff_scale.escaped(like.unit)
    # Both layouts lose axes of length 1, and ImageJ's holds few types.
    named = bool(re.fullmatch("[TZC]*YX", axes)) and (axes == "YX" or 1 not in values.shape)
    in_imagej_order = bool(re.fullmatch("T?Z?C?YX", axes)) and values.dtype.char in "BHhf"
    imagej = named and in_imagej_order and values.nbytes < CLASSIC_TIFF_BYTES
    ome = named and not imagej and len(axes) > 2 and like.spacing_unit in ("", "µm")
    if ome:
        note = {"Description": f"vunit={keys['vunit']}"} if like.unit else {}
        keys = tiff_scale.ome_scale(like) | note
    if not imagej and like.spacing_unit == "µm" and {"X", "Y"} <= like.spacing.keys():
        # Without its own description, ImageJ takes the scale from the tags alone.
        per_cm = (1e4 / like.spacing["X"], 1e4 / like.spacing["Y"])
        resolution = {"resolution": per_cm, "resolutionunit": "CENTIMETER"}
        if not ome:
            keys |= {"unit": "cm", "spacing": like.spacing.get("Z", 0) / 1e4}
    in_bands = is_mapped(values)  # tifffile then lays out the file, and leaves room for them
    room = tifffile.imwrite(
        stream,
        None if in_bands else values,
        shape=values.shape,
        dtype=values.dtype,
        returnoffset=in_bands,
        imagej=imagej,
        ome=ome,
        bigtiff=values.nbytes >= CLASSIC_TIFF_BYTES,
        photometric=None if axes == "X" else "rgb" if axes.endswith("S") else "minisblack",
        metadata={"axes": axes, **keys},
        iccprofile=like.metadata.get("icc_profile"),
        **resolution,
    )
    if in_bands:
        assert room is not None
        stream.seek(room[0])
        write_bands(stream, values, values.dtype)


def _read(
    tiff: tifffile.TiffFile, source: Source, name: str, axes: str | None, chosen: int | str | None
) -> Image:
    index, parts = _select(tiff, name, chosen)
    series, page = parts[0], parts[0].keyframe
    require_size(series.shape if len(parts) == 1 else (len(parts), *series.shape), name)
    for part in parts:
        _require_planes(part, tiff, name)
    stored_axes = re.sub("[^XYZTCS]", "Q", series.axes)
    if len(parts) > 1:
        values, stored_axes = np.stack([part.asarray() for part in parts]), "Q" + stored_axes
    elif _can_map(series, tiff) and not isinstance(source, bytes):
        values = np.memmap(source, series.dtype, "r", series.dataoffset, series.shape)
    else:
        values = series.asarray()
    if not {"X", "Y"} <= set(stored_axes):
        stored_axes = plain_axes(values.ndim)

    stored_type = values.dtype
    if page.photometric == tifffile.PHOTOMETRIC.PALETTE and not (tiff.is_imagej or tiff.is_ome):
        values, stored_axes = _colours(values, page.colormap), stored_axes + "S"
        stored_type = np.dtype(np.uint8)
    elif "S" in stored_axes and not _overrides_samples(axes, stored_axes):
        values, stored_axes = _interpret_samples(values, stored_axes, page, tiff)
    if "GDAL_NODATA" in page.tags:
        values = with_missing(values, values == float(page.tags["GDAL_NODATA"].value))

    scale = tiff_scale.read_scale(tiff, page, index or 0)
    metadata: dict[str, Any] = {"written_unit": scale.written_unit}
    metadata["imagej_origin"] = tiff_scale.read_origin(tiff)
    if "XResolution" in page.tags and all(0 < r < 2**32 for r in page.resolution):
        tags = {"resolution": page.resolution, "resolutionunit": page.resolutionunit}
        metadata["tiff_resolution"] = tags
    if page.iccprofile:
        metadata["icc_profile"] = page.iccprofile
    packed = stored_type.kind == "u" and page.bitspersample in (10, 12, 14)
    return Image(
        values,
        stored_axes,
        name,
        "tiff",
        stored_type,
        unit=_value_unit(tiff),
        spacing=scale.spacing,
        spacing_unit=scale.unit,
        saturation=2.0**page.bitspersample - 1 if packed else None,
        metadata=metadata,
        hdu=index,
        time_step=scale.time_step,
    )


def _select(
    tiff: tifffile.TiffFile, name: str, chosen: int | str | None
) -> tuple[int | None, list[Any]]:
    """The chosen series, or else all of them except thumbnails, if they stack."""
    # tifffile takes any page of half the size for a pyramid level, even if nothing marks it as one.
    every = [
        level
        for series in tiff.series
        for level in series.levels
        if level is series or not (level.keyframe.is_reduced or level.keyframe.is_subifd)
    ]
    if chosen is not None and len(every) > 1:
        if not str(chosen).isdecimal() or int(chosen) >= len(every):
            raise InputError(
                f"{name}: it has no image {chosen!r}. Give --hdu from 0 to {len(every) - 1}."
            )
        return int(chosen), [every[int(chosen)]]
    parts = [series for series in every if not series.keyframe.is_reduced] or every
    if len({(series.shape, series.dtype, series.axes) for series in parts}) > 1:
        listing = ", ".join(f"{i}: {describe_shape(s.shape)}" for i, s in enumerate(every[:6]))
        raise InputError(
            f"{name}: it holds {len(every)} images that do not stack ({listing}). "
            "Choose one with --hdu."
        )
    return None, parts


def _refers_to_other_files(tiff: tifffile.TiffFile) -> bool:
    return len(set(re.findall(r'FileName="([^"]*)"', tiff.ome_metadata or ""))) > 1


def _require_whole(tiff: tifffile.TiffFile, name: str) -> None:
    """The chain of pages ends with a null offset unless the file was cut."""
    handle, layout = tiff.filehandle, tiff.tiff
    if len(tiff.pages) == 0:
        raise _truncated(name)
    handle.seek(tiff.pages.next_page_offset or 0)
    if struct.unpack(layout.offsetformat, handle.read(layout.offsetsize))[0] >= handle.size:
        raise _truncated(name)


def _require_planes(series: Any, tiff: tifffile.TiffFile, name: str) -> None:
    size = tiff.filehandle.size
    if series.dataoffset is not None:
        whole = series.dataoffset + series.nbytes <= size
    else:
        whole = all(
            page is not None
            and all(
                a + n <= size for a, n in zip(page.dataoffsets, page.databytecounts, strict=True)
            )
            for page in series
        )
    stated = (tiff.imagej_metadata or {}).get("images", 1) if len(tiff.series) == 1 else 1
    found = math.prod(series.shape) // (series.keyframe.imagelength * series.keyframe.imagewidth)
    if not whole or found < stated:
        raise _truncated(name)


def _truncated(name: str) -> InputError:
    return InputError(
        f"{name}: the TIFF file is truncated: part of its image is missing. "
        "Copy or export it again."
    )


def _can_map(series: Any, tiff: tifffile.TiffFile) -> bool:
    native = np.dtype(tiff.byteorder + series.dtype.char).isnative
    return native and series.dataoffset is not None and series.nbytes >= MAP_FROM_BYTES


def _colours(indices: NDArray[Any], colormap: NDArray[Any]) -> NDArray[Any]:
    # Some writers fill the 16-bit palette with 8-bit values.
    table = colormap.T / (257 if colormap.max() > 255 else 1)
    exact = np.array_equal(table, table.round())
    return np.take(table.astype(np.uint8 if exact else np.float32), indices, axis=0)


def _overrides_samples(axes: str | None, stored_axes: str) -> bool:
    """Whether the user's axes describe the stored order, and call the samples something else."""
    if axes is None or len(axes) != len(stored_axes):
        return False
    return axes.upper()[stored_axes.index("S")] not in "SXY"


def _interpret_samples(
    values: NDArray[Any], axes: str, page: Any, tiff: tifffile.TiffFile
) -> tuple[NDArray[Any], str]:
    # tifffile saves any array of four planes as planar RGBA. The fourth is data, not alpha.
    if tiff.is_shaped and not axes.endswith("S") and page.samplesperpixel == 4:
        return values, axes.replace("S", "Q")
    values, axes = samples_last(values, axes)
    if page.extrasamples and page.extrasamples[-1] in ALPHAS:
        values, axes = without_alpha(values, axes)
    rgb = page.photometric == tifffile.PHOTOMETRIC.RGB or (
        page.photometric == tifffile.PHOTOMETRIC.YCBCR and page.compression in JPEG_COMPRESSIONS
    )
    if rgb and values.shape[-1] == 3:
        return values, axes
    return values, axes.replace("S", "Q" if "C" in axes else "C")


def _value_unit(tiff: tifffile.TiffFile) -> str:
    in_ome = re.search("<Description>vunit=([^<]*)<", tiff.ome_metadata or "")
    stated = tiff_scale.description(tiff).get("vunit", "")
    unit = tiff_scale.unescaped(in_ome[1] if in_ome else stated)
    return "" if unit == "Gray Value" else unit  # ImageJ's word for no unit
