"""What a figure shows, reduced to a size that can be drawn, and its form on a pipe."""

import io
import json
from typing import Any, NotRequired, TypedDict

import numpy as np

from bayesrestore.arrays import Array


class View(TypedDict):
    """One slice through every map. Only `observed` and `restored` may have colour samples."""

    label: str
    extent: list[float]  # height and width, in `length_unit`
    length_unit: str
    observed: Array
    restored: Array
    residual: Array
    width: NotRequired[Array]


class Profile(TypedDict):
    label: str
    start: int  # the first column
    line: list[float]  # its row, start and end, as fractions of the first view
    observed: Array
    restored: Array
    lower: NotRequired[Array]
    upper: NotRequired[Array]


class Channel(TypedDict):
    """Views that share colour bars."""

    views: list[View]
    profile: Profile


class Sheet(TypedDict):
    title: str
    summary: str
    warning: str
    estimate: str  # the heading of the restored image
    interval: str  # such as "90% interval"
    unit: str
    first_row_at_bottom: bool
    channels: list[Channel]


def pack(sheet: Sheet) -> bytes:
    """One line of JSON, then its arrays as .npy in the order in which it mentions them."""
    arrays = io.BytesIO()

    def store(array: Array) -> dict[str, Any]:
        np.save(arrays, array, allow_pickle=False)
        return {}

    return json.dumps(sheet, default=store).encode() + b"\n" + arrays.getvalue()


def unpack(message: bytes) -> Sheet:
    stream = io.BytesIO(message)
    return json.loads(
        stream.readline(), object_hook=lambda found: found or np.load(stream, allow_pickle=False)
    )
