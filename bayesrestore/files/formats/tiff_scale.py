"""Pixel size and time step, as ImageJ, OME and plain TIFF tags state them."""

import math
import re
from typing import Any, NamedTuple
from xml.etree import ElementTree

import tifffile

from bayesrestore.files.image import Image

MICRONS_IN = {
    **dict.fromkeys(("µm", "μm", "um", "micron", "microns", "micrometer", "micrometre"), 1.0),
    **dict.fromkeys(("å", "angstrom"), 1e-4),
    **dict.fromkeys(("inch", "in"), 25400.0),
    **{"pm": 1e-6, "nm": 1e-3, "mm": 1e3, "cm": 1e4, "m": 1e6, "meter": 1e6},
}
SECONDS_IN = {
    **dict.fromkeys(("s", "sec", "second", "seconds"), 1.0),
    **dict.fromkeys(("µs", "μs", "us"), 1e-6),
    **dict.fromkeys(("ms", "msec"), 1e-3),
    **dict.fromkeys(("min", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hour", "hours"), 3600.0),
    "ns": 1e-9,
}
TAG_UNITS = {tifffile.RESUNIT.INCH: "inch", tifffile.RESUNIT.CENTIMETER: "cm"}
# Coarser resolution tags, such as 72 or 300 dpi, describe a print and not the specimen.
LARGEST_TAGGED_PIXEL_MICRONS = 20.0


class Scale(NamedTuple):
    spacing: dict[str, float]
    unit: str
    time_step: float | None
    written_unit: str = ""  # the file's own unit of length, in which results are written


def read_scale(tiff: tifffile.TiffFile, page: Any, series: int) -> Scale:
    first = tiff.pages.first
    if first.is_ome and (scale := _ome_scale(first.description, series)):
        return scale
    stated = description(tiff)
    time_step = _times(stated.get("finterval"), SECONDS_IN.get(str(stated.get("tunit", "s"))))
    sizes = {a: 1 / r for a, r in zip("XY", page.resolution, strict=True) if _times(r, 1)}
    unit = unescaped(stated.get("unit", ""))
    if unit.lower() in ("", "pixel", "pixels"):
        microns = MICRONS_IN.get(TAG_UNITS.get(page.resolutionunit, ""), math.inf)
        if sizes and max(sizes.values()) * microns < LARGEST_TAGGED_PIXEL_MICRONS:
            return Scale({a: size * microns for a, size in sizes.items()}, "µm", time_step)
        return Scale({}, "", time_step)
    # ImageJ leaves out a plane spacing of 1.
    if depth := _times(stated.get("spacing", stated.get("slices", 1) != 1), 1):
        sizes["Z"] = depth
    if unit.lower() not in MICRONS_IN:
        return Scale(sizes, unit, time_step)
    for axis in sizes:
        own_unit = unescaped(stated.get(f"{axis.lower()}unit", unit)).lower()
        sizes[axis] *= MICRONS_IN.get(own_unit, MICRONS_IN[unit.lower()])
    return Scale(sizes, "µm", time_step, unit)


def read_origin(tiff: tifffile.TiffFile) -> dict[str, float]:
    """The pixel at which ImageJ's coordinates are zero, along the axes that state one."""
    stated = {axis: description(tiff).get(f"{axis.lower()}origin") for axis in "XYZ"}
    return {a: at for a, at in stated.items() if isinstance(at, int | float) and math.isfinite(at)}


def description(tiff: tifffile.TiffFile) -> dict[str, Any]:
    """ImageJ's keys. Files that ImageJ's layout cannot hold carry the same keys as JSON."""
    return tiff.imagej_metadata or (tiff.shaped_metadata or ({},))[0]


def imagej_scale(like: Image) -> tuple[dict[str, Any], dict[str, Any]]:
    """The resolution arguments of `tifffile.imwrite`, and the keys of the description."""
    keys: dict[str, Any] = {"finterval": like.time_step} if like.time_step else {}
    keys |= {f"{a.lower()}origin": at for a, at in like.metadata.get("imagej_origin", {}).items()}
    if not like.spacing:
        return dict(like.metadata.get("tiff_resolution", {})), keys
    unit, factor = like.spacing_unit, 1.0
    if unit == "µm":
        unit = like.metadata.get("written_unit") or "micron"
        factor = MICRONS_IN[unit.lower()]
    keys["unit"] = escaped(unit or "unit")
    if "Z" in like.spacing:
        keys["spacing"] = like.spacing["Z"] / factor
    width = like.spacing.get("X", factor)
    resolution = (factor / width, factor / like.spacing.get("Y", width))
    return {"resolution": resolution, "resolutionunit": "NONE"}, keys


def ome_scale(like: Image) -> dict[str, Any]:
    keys = {f"PhysicalSize{axis}": size for axis, size in like.spacing.items()}
    return keys | ({"TimeIncrement": like.time_step} if like.time_step else {})


def escaped(text: str) -> str:
    """One line of ASCII, by ImageJ's own escapes."""
    return re.sub(r"[^ -~]|[\\=<>&]", lambda match: f"\\u{min(ord(match[0]), 0xFFFD):04X}", text)


def unescaped(text: object) -> str:
    return re.sub(r"\\u([0-9A-Fa-f]{4})", lambda match: chr(int(match[1], 16)), str(text))


def _ome_scale(xml: str, series: int) -> Scale | None:
    try:
        pixels = ElementTree.fromstring(xml).findall(".//{*}Pixels")[series]
    except (ElementTree.ParseError, IndexError):
        return None
    spacing = {}
    for axis in "XYZ":
        unit = pixels.get(f"PhysicalSize{axis}Unit", "µm").lower()
        if size := _times(pixels.get(f"PhysicalSize{axis}"), MICRONS_IN.get(unit)):
            spacing[axis] = size
    seconds = SECONDS_IN.get(pixels.get("TimeIncrementUnit", "s"))
    time_step = _times(pixels.get("TimeIncrement"), seconds)
    return Scale(spacing, "µm" if spacing else "", time_step) if spacing or time_step else None


def _times(stated: Any, factor: float | None) -> float | None:
    """The product, if the file states a positive number in a known unit."""
    try:
        product = float(stated) * (factor or 0)
    except (TypeError, ValueError):
        return None
    return product if 0 < product < math.inf else None
