"""What a FITS header says about an image, and which of its cards still hold for a result."""

import copy
import math
import re

from astropy.io import fits

from bayesrestore.files.formats.pixels import plain_axes
from bayesrestore.files.image import Image

AXES_KEY = "AXISLIST"
SATURATION_KEYS = ("SATURATE", "SATLEVEL", "SATURATN", "SAT_LEV", "SATLEV")
AXIS_KINDS = {
    "C": re.compile("FREQ|ENER|WAVN|VRAD|WAVE|VOPT|ZOPT|AWAV|VELO|FELO|BETA|STOKES|LAMBDA"),
    "T": re.compile("TIME|UTC|TAI|TT$|TDB|MJD"),
    "Z": re.compile("Z$"),
}
CELESTIAL = re.compile("RA--|DEC-|.LON|.LAT|..LN|..LT")
ARCSECONDS_IN = {"deg": 3600.0, "degree": 3600.0, "degrees": 3600.0, "arcmin": 60.0, "arcsec": 1.0}
ARCSECONDS_IN |= {"mas": 1e-3, "rad": math.degrees(3600)}
MICRONS_IN = {"nm": 1e-3, "um": 1.0, "mm": 1e3, "m": 1e6}
# These describe the stored bytes or the place in the file, neither of which a result shares.
STALE = re.compile(
    r"SIMPLE|XTENSION|BITPIX|NAXIS\d*|EXTEND|NEXTEND|PCOUNT|GCOUNT|GROUPS|EXT(NAME|VER|LEVEL)"
    r"|INHERIT|BSCALE|BZERO|Z?BLANK|CHECKSUM|DATASUM|ZHECKSUM|ZDATASUM|(DATA|GOOD|IRAF-)(MIN|MAX)"
    r"|GOODMEAN|" + "|".join((AXES_KEY, *SATURATION_KEYS))
)
WCS_KEY = re.compile(
    r"(WCSAXES|(CTYPE|CUNIT|CRVAL|CRPIX|CDELT|CROTA)\d+|(CD|PC|PV|PS)\d+_\d+)[A-Z]?"
    r"|[AB]P?_(ORDER|\d+_\d+)"
)


def inherited(header: fits.Header, primary: fits.Header) -> fits.Header:
    """An extension's header, with what the primary header says of the whole observation."""
    merged = header.copy()
    if header.get("INHERIT", True):
        for card in primary.cards:
            key = card.keyword
            if key not in header and not STALE.fullmatch(key) and not WCS_KEY.fullmatch(key):
                merged.append(copy.copy(card), end=True)
        merged.update({k: primary[k] for k in SATURATION_KEYS if k in primary and k not in header})
    return merged


def number(header: fits.Header, key: str) -> float | None:
    value = _value(header, key)
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None


def text(header: fits.Header, key: str) -> str:
    value = _value(header, key)
    return value.strip() if isinstance(value, str) else ""


def saturation(header: fits.Header) -> float | None:
    levels = (number(header, key) for key in SATURATION_KEYS)
    return next((float(level) for level in levels if level is not None and level > 0), None)


def has_distortion_tables(header: fits.Header) -> bool:
    return any(key in header for key in ("CPDIS1", "CPDIS2", "D2IMDIS1", "D2IMDIS2"))


def axes(header: fits.Header, ndim: int, degenerate: tuple[int, ...]) -> str:
    kept = [axis for axis in range(ndim) if axis not in degenerate]
    stated = text(header, AXES_KEY)
    if len(stated) == len(kept) and "X" in stated and set(stated) <= set("XYZTCSQ"):
        return stated
    letters = list(plain_axes(len(kept)))
    for place, axis in enumerate(kept[:-2]):
        kind = text(header, f"CTYPE{ndim - axis}").upper()
        for letter, pattern in AXIS_KINDS.items():
            if pattern.match(kind) and letter not in letters:
                letters[place] = letter
    return "".join(letters)


def spacing(header: fits.Header) -> tuple[dict[str, float], str]:
    """The pixel size, from the linear part of the WCS. astropy.wcs is slow to import."""
    celestial = CELESTIAL.match(text(header, "CTYPE1"))
    unit = text(header, "CUNIT1").lower() or ("deg" if celestial else "")
    if unit not in ARCSECONDS_IN | MICRONS_IN:
        return {}, ""
    factor = (ARCSECONDS_IN | MICRONS_IN)[unit]
    sizes = {
        letter: factor * math.hypot(_linear(header, 1, pixel), _linear(header, 2, pixel))
        for pixel, letter in enumerate("XY", 1)
    }
    if text(header, "CTYPE3") == "Z" and text(header, "CUNIT3").lower() == unit:
        sizes["Z"] = factor * abs(_linear(header, 3, 3))
    sizes = {letter: size for letter, size in sizes.items() if size > 0}
    return sizes, ("arcsec" if unit in ARCSECONDS_IN else "µm") if sizes else ""


def cards_for_result(like: Image, result_axes: str) -> list[fits.Card]:
    """Cards are copied as text, so that no digit of the WCS changes."""
    header = fits.Header()
    for card in like.metadata.get("fits_header", header).cards:
        if not STALE.fullmatch(card.keyword) and _can_be_written(card := copy.copy(card)):
            header.append(card, end=True)
    if "fits_header" not in like.metadata and like.spacing_unit in ("µm", "arcsec"):
        for pixel, letter in enumerate(reversed(result_axes), 1):
            if letter in like.spacing:
                header[f"CTYPE{pixel}"] = letter
                header[f"CUNIT{pixel}"] = like.spacing_unit.replace("µ", "u")
                header[f"CDELT{pixel}"] = like.spacing[letter]
    if like.unit != text(header, "BUNIT"):
        header["BUNIT"] = like.unit.replace("µ", "u").encode("unicode_escape").decode()
    if result_axes != "YX":
        header[AXES_KEY] = (result_axes, "axes longer than 1, slowest first")
    return list(header.cards)


def _value(header: fits.Header, key: str) -> object:
    try:
        return header.get(key)
    except fits.VerifyError:
        return None


def _can_be_written(card: fits.Card) -> bool:
    try:
        card.verify("silentfix")
    except (fits.VerifyError, ValueError):
        return False
    return True


def _linear(header: fits.Header, world: int, pixel: int) -> float:
    if any(f"CD{i}_{j}" in header for i in (1, 2) for j in (1, 2)):
        return number(header, f"CD{world}_{pixel}") or 0.0
    rotation, step = number(header, f"PC{world}_{pixel}"), number(header, f"CDELT{world}")
    if step is None:
        return rotation or 0.0
    return step * (float(world == pixel) if rotation is None else rotation)
