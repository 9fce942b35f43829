"""An image in memory, with what its file said about it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

COLOURS = ("red", "green", "blue")
PICTURE_FORMATS = ("png", "jpeg", "bmp", "gif", "webp")  # made for display, not for data


@dataclass(frozen=True)
class Image:
    """Values as stored, in native byte order. NaN marks missing pixels.

    `axes` has one letter for each axis: X, Y, Z, T (time), C (stains or bands), S (the red, green
    and blue of a photograph, always last) or Q (planes of unknown meaning).
    """

    values: NDArray[Any]
    axes: str
    name: str = "array"  # how messages refer to it
    format: Literal["tiff", "fits", "png", "jpeg", "bmp", "gif", "webp", "npy"] = "npy"
    stored_type: np.dtype[Any] | None = None  # before missing pixels forced a float type
    unit: str = ""  # of the values
    spacing: Mapping[str, float] = field(default_factory=dict)  # pixel size along X, Y and Z
    spacing_unit: str = ""  # "µm" for every length and "arcsec" for every angle
    saturation: float | None = None  # as the header states it
    metadata: Mapping[str, Any] = field(default_factory=dict)  # what the writers carry over
    hdu: int | None = None  # the FITS extension, or the series of a TIFF that has several
    time_step: float | None = None  # along T, in seconds
