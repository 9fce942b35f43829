"""Lays a sheet out: a row of panels for each view, then colour bars, then the profile."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bayesrestore.files.figure.canvas import INK, MISSING, Box, Canvas
from bayesrestore.files.figure.profile import PROFILE_HEIGHT, TEXT, draw_profile
from bayesrestore.files.figure.sheet import Channel, Sheet, View
from bayesrestore.files.figure.stretch import Stretch, fit_stretch, linear, tick_labels

PANEL = 384
TALLEST_PANEL = 576
THINNEST_PANEL = 24
GAP = 24
MARGIN = 24
HEADING = 23
TITLE_HEIGHT = 56
HEADING_HEIGHT = 36
LABEL_HEIGHT = 30
ROW_GAP = 12
BAR_HEIGHT = 84
RESIDUAL_RANGE = 4.0
ROW_MARK = "#ffb000"


class Column(NamedTuple):
    key: Any
    heading: str
    colormap: str
    stretch: Stretch
    unit: str


def draw_png(sheet: Sheet) -> bytes:
    channels = [(channel, _columns(sheet, channel)) for channel in sheet["channels"]]
    width = len(channels[0][1]) * (PANEL + GAP) - GAP
    height = TITLE_HEIGHT + sum(_channel_height(channel) for channel, _ in channels)
    canvas = Canvas(width + 2 * MARGIN, height)
    _draw_title(canvas, sheet, width)
    top = TITLE_HEIGHT
    for channel, columns in channels:
        _draw_maps(canvas, top, sheet, channel, columns)
        top += _channel_height(channel)
        box = Box(MARGIN, top - PROFILE_HEIGHT, width, PROFILE_HEIGHT)
        draw_profile(canvas, box, sheet, channel["profile"], columns[1].stretch)
    return canvas.png()


def _columns(sheet: Sheet, channel: Channel) -> list[Column]:
    views, unit = channel["views"], sheet["unit"]
    shared = fit_stretch([v["restored"] for v in views], [v["observed"] for v in views])
    columns = [
        Column("observed", "Input", "gray", shared, unit),
        Column("restored", sheet["estimate"], "gray", shared, unit),
    ]
    if "width" in views[0]:
        stretch = fit_stretch([view["width"] for view in views])
        columns.append(Column("width", f"Width of the {sheet['interval']}", "magma", stretch, unit))
    stretch = linear(-RESIDUAL_RANGE, RESIDUAL_RANGE)
    return [*columns, Column("residual", "Residual", "RdBu_r", stretch, "(input − fit) / noise sd")]


def _panel_size(view: View, channel: Channel) -> tuple[int, int, bool]:
    """Width, height, and whether they are to scale. Slices of a volume share one scale."""
    rows, columns = view["extent"]
    extents = [v["extent"] for v in channel["views"] if v["length_unit"] == view["length_unit"]]
    scale = min(min(PANEL / across, TALLEST_PANEL / down) for down, across in extents)
    width, height = round(columns * scale), round(rows * scale)
    to_scale = min(width, height) >= THINNEST_PANEL
    return max(width, THINNEST_PANEL), max(height, THINNEST_PANEL), to_scale


def _view_label(view: View, channel: Channel) -> str:
    stretched = not _panel_size(view, channel)[2]
    return ", ".join(filter(None, [view["label"], "not to scale" * stretched]))


def _view_height(view: View, channel: Channel) -> int:
    return LABEL_HEIGHT * bool(_view_label(view, channel)) + _panel_size(view, channel)[1] + ROW_GAP


def _channel_height(channel: Channel) -> int:
    views = sum(_view_height(view, channel) for view in channel["views"])
    return HEADING_HEIGHT + views + BAR_HEIGHT + PROFILE_HEIGHT


def _draw_title(canvas: Canvas, sheet: Sheet, width: int) -> None:
    right: float = MARGIN + width
    for text, colour in ((sheet["warning"], "#c02020"), (sheet["summary"], "#555555")):
        if text := canvas.fitted(text, TEXT, right - MARGIN - PANEL / 2):
            canvas.text(right, 36, text, TEXT, 1, colour)
            right -= canvas.text_width(text, TEXT) + GAP
    canvas.text(MARGIN, 36, canvas.fitted(sheet["title"], HEADING, right - MARGIN), HEADING)


def _draw_maps(
    canvas: Canvas, top: int, sheet: Sheet, channel: Channel, columns: Sequence[Column]
) -> None:
    lefts = [MARGIN + place * (PANEL + GAP) for place in range(len(columns))]
    for left, column in zip(lefts, columns, strict=True):
        heading = canvas.fitted(column.heading, HEADING, PANEL)
        canvas.text(left + PANEL / 2, top + 24, heading, HEADING, 0.5)
    top += HEADING_HEIGHT
    flipped = sheet["first_row_at_bottom"]
    for view in channel["views"]:
        canvas.text(MARGIN, top + 20, _view_label(view, channel), TEXT, colour="#555555")
        top += _view_height(view, channel)
        width, height, to_scale = _panel_size(view, channel)
        boxes = [
            Box(x + (PANEL - width) // 2, top - ROW_GAP - height, width, height) for x in lefts
        ]
        for box, column in zip(boxes, columns, strict=True):
            values = view[column.key]  # type: ignore[literal-required]
            canvas.image(box, column.stretch(values[::-1] if flipped else values), column.colormap)
        if view is channel["views"][0]:
            _mark_profile(canvas, boxes[1], channel["profile"]["line"], flipped)
        if view["length_unit"] and to_scale and min(width, 2 * height) >= PANEL / 3:
            _draw_scale_bar(canvas, boxes[0], view)
    for left, column in zip(lefts, columns, strict=True):
        _draw_colour_bar(canvas, Box(left, top, PANEL, 14), column)
    if any(np.isnan(view["observed"]).any() for view in channel["views"]):
        canvas.fill(Box(MARGIN, top + 49, 16, 16), MISSING)
        canvas.text(MARGIN + 21, top + 64, "missing", TEXT)


def _mark_profile(canvas: Canvas, box: Box, line: Sequence[float], flipped: bool) -> None:
    """Arrowheads at the line's ends, since the line itself would hide the pixels it is about."""
    row, start, end = line
    y = box.top + box.height * (1 - row if flipped else row)
    for fraction, back in ((start, -11), (end, 11)):
        x = box.left + box.width * fraction
        canvas.polygon([x, x + back, x + back], [y, y - 7, y + 7], ROW_MARK)


def _draw_scale_bar(canvas: Canvas, box: Box, view: View) -> None:
    longest = 0.25 * view["extent"][1]
    decade = 10 ** np.floor(np.log10(longest))
    length = max(step * decade for step in (1, 2, 5) if step * decade <= longest * (1 + 1e-9))
    label = canvas.fitted(f"{length:g} {view['length_unit']}", TEXT, box.width - 24)
    pixels = round(box.width * length / view["extent"][1])
    room = max(pixels, round(canvas.text_width(label, TEXT))) + 12
    canvas.fill(Box(box.left + 6, box.bottom - 46, room, 40), "#00000099")
    canvas.fill(Box(box.left + 6 + (room - pixels) // 2, box.bottom - 15, pixels, 4), "white")
    canvas.text(box.left + 6 + room / 2, box.bottom - 24, label, TEXT, 0.5, "white")


def _draw_colour_bar(canvas: Canvas, box: Box, column: Column) -> None:
    canvas.image(box, np.linspace(0, 1, box.width)[None, :, None], column.colormap)
    ticks = column.stretch.ticks(6)
    free_from = -np.inf
    for tick, label in zip(ticks, tick_labels(ticks), strict=True):
        x = box.left + box.width * float(column.stretch(tick))
        width = canvas.text_width(label, TEXT)
        start = min(max(x - width / 2, box.left - 6), box.right + 6 - width)
        if start >= free_from:
            canvas.line([x, x], [box.bottom, box.bottom + 5], INK)
            canvas.text(start, box.bottom + 24, label, TEXT)
            free_from = start + width + 12
    caption = column.unit + " (asinh)" * (column.stretch.softening is not None)
    room = PANEL - 110 if column.key == "observed" else PANEL  # leaves room for "missing"
    caption = canvas.fitted(caption, TEXT, room)
    slack = (PANEL - canvas.text_width(caption, TEXT)) / 2
    canvas.text(box.left + max(slack, PANEL - room), box.bottom + 50, caption, TEXT)
