"""The line profile: the data, the estimate and its band along one row."""

from dataclasses import replace

import numpy as np

from bayesrestore.files.figure.canvas import MISSING, Box, Canvas
from bayesrestore.files.figure.sheet import Profile, Sheet
from bayesrestore.files.figure.stretch import Stretch, linear, tick_labels

PROFILE_HEIGHT = 340
TEXT = 19
ESTIMATE, BAND, DATA, GRID = "#0b4f8a", "#a9cbe8", "#4d4d4dc0", "#e6e6e6"
MISSING_TINT = MISSING + "30"


def draw_profile(canvas: Canvas, area: Box, sheet: Sheet, profile: Profile, maps: Stretch) -> None:
    """The vertical axis is stretched as the `maps` are."""
    observed, restored = profile["observed"], profile["restored"]
    vertical = _vertical_axis(profile, maps)
    box = _draw_axes(canvas, area, sheet["unit"], profile, vertical)
    pitch = box.width / len(restored)
    x = box.left + pitch * (np.arange(len(restored)) + 0.5)
    # The curves run on to the frame, which also makes a single pixel visible.
    wide = np.concatenate([[box.left], x, [box.right]])

    def heights(values: np.ndarray) -> np.ndarray:
        return box.bottom - box.height * vertical(np.pad(values.astype(float), 1, "edge"))

    legend = [("Input", DATA), (sheet["estimate"], ESTIMATE)]
    if "lower" in profile:
        outline = np.concatenate([heights(profile["lower"]), heights(profile["upper"])[::-1]])
        canvas.polygon(np.concatenate([wide, wide[::-1]]), outline, BAND)
        legend.append((sheet["interval"], BAND))
    gaps = np.flatnonzero(np.diff(np.isnan(observed), prepend=False, append=False))
    for start, end in (box.left + pitch * gaps).round().astype(int).reshape(-1, 2):
        canvas.fill(Box(start, box.top, end - start, box.height), MISSING_TINT)
    legend += [("Missing", MISSING_TINT)] * bool(gaps.size)
    canvas.dots(x, heights(observed)[1:-1], DATA, float(np.clip(pitch / 2.6, 1.7, 3.5)))
    canvas.line(wide, heights(restored), ESTIMATE, 2)
    canvas.frame(box)
    room = _draw_legend(canvas, box, legend) - box.left
    canvas.text(box.left, box.top - 12, canvas.fitted(profile["label"], TEXT, room), TEXT)


def _vertical_axis(profile: Profile, maps: Stretch) -> Stretch:
    curves = np.concatenate([v for v in profile.values() if isinstance(v, np.ndarray)])
    span = linear(float(np.nanmin(curves)), float(np.nanmax(curves)))
    return replace(maps, low=span.low, high=span.high).padded(0.04)


def _draw_axes(canvas: Canvas, area: Box, unit: str, profile: Profile, vertical: Stretch) -> Box:
    ticks = vertical.ticks(5)
    labels = tick_labels(ticks)
    indent = 42 + round(max((canvas.text_width(label, TEXT) for label in labels), default=0))
    box = Box(area.left + indent, area.top + 36, area.width - indent, area.height - 102)
    free_below = np.inf
    for tick, label in zip(ticks, labels, strict=True):
        y = box.bottom - box.height * float(vertical(tick))
        if y < free_below:
            canvas.line([box.left, box.right], [y, y], GRID)
            canvas.text(box.left - 8, y + 7, label, TEXT, 1)
            free_below = y - TEXT
    caption = unit + " (asinh)" * (vertical.softening is not None)
    caption = canvas.fitted(caption, TEXT, box.height + 40)
    canvas.text(area.left + 16, box.top + box.height / 2, caption, TEXT, 0.5, upward=True)

    first = profile["start"] - 0.5
    horizontal = Stretch(first, first + len(profile["restored"]))
    for tick in horizontal.ticks(12):
        if abs(tick - round(tick)) < 1e-6:
            x = box.left + box.width * horizontal(tick)
            canvas.line([x, x], [box.bottom, box.bottom + 5])
            canvas.text(x, box.bottom + 25, str(round(tick)), TEXT, 0.5)
    canvas.text(box.left + box.width / 2, box.bottom + 51, "x (pixels)", TEXT, 0.5)
    return box


def _draw_legend(canvas: Canvas, box: Box, entries: list[tuple[str, str]]) -> int:
    """Above the plot, where it hides nothing. Returns its left edge."""
    right, middle = box.right, box.top - 19
    for label, colour in reversed(entries):
        start = right - round(canvas.text_width(label, TEXT))
        canvas.text(start, middle + 7, label, TEXT)
        if colour == DATA:
            canvas.dots(np.array([start - 14]), np.array([middle]), DATA, 3)
        else:
            thickness = 2 if colour == ESTIMATE else 14
            canvas.fill(Box(start - 34, middle - thickness // 2, 26, thickness), colour)
        right = start - 56
    return right
