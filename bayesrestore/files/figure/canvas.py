"""Drawing in pixels, from the top left, on matplotlib's Agg renderer.

Going round Figure and Axes saves most of the time of both the import and the drawing.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import imagecodecs
import numpy as np
from matplotlib import colormaps
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.colors import to_rgba
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.transforms import Affine2D
from numpy.typing import ArrayLike, NDArray
from PIL import Image as Pillow

from bayesrestore.arrays import Array
from bayesrestore.files.formats.png import with_chunks

DPI = 225  # the figure is then as wide as two columns of a journal
INK = "#1a1a1a"
MISSING = "#22b8a0"


class Box(NamedTuple):
    left: int
    top: int
    width: int
    height: int

    @property
    def right(self) -> int:
        return self.left + self.width

    @property
    def bottom(self) -> int:
        return self.top + self.height


class Canvas:
    def __init__(self, width: int, height: int) -> None:
        self.renderer = RendererAgg(width, height, 72)  # so that a point is a pixel
        self.pixels = np.asarray(self.renderer.buffer_rgba())
        self.pixels.fill(255)
        self.downward = Affine2D().scale(1, -1).translate(0, height)

    def text_width(self, text: str, size: int) -> float:
        return self.renderer.get_text_width_height_descent(text, _font(size), ismath=False)[0]

    def fitted(self, text: str, size: int, room: float) -> str:
        """One line of printable text, shortened in the middle if need be."""
        text = "".join(letter if letter.isprintable() else " " for letter in text)
        shown, keep = text, len(text) // 2
        while keep > 1 and (width := self.text_width(shown, size)) > room:
            keep = max(min(keep - 1, int(keep * room / width)), 1)
            shown = f"{text[:keep]}…{text[-keep:]}"
        return shown

    def text(
        self,
        x: float,
        baseline: float,
        text: str,
        size: int,
        anchor: float = 0.0,
        colour: str = INK,
        upward: bool = False,
    ) -> None:
        """`anchor` is 0 for the text's start, 0.5 for its middle and 1 for its end."""
        if not text.strip():
            return
        shift = anchor * self.text_width(text, size) if anchor else 0
        x, baseline = (x, baseline + shift) if upward else (x - shift, baseline)
        self.renderer.draw_text(
            self._pen(colour), round(x), round(baseline), text, _font(size), 90 * upward
        )

    def line(self, x: ArrayLike, y: ArrayLike, colour: str = INK, width: float = 1.0) -> None:
        """NaN lifts the pen."""
        path = Path(np.column_stack([x, y]))
        self.renderer.draw_path(self._pen(colour, width), path, self.downward)

    def dots(self, x: Array, y: Array, colour: str, radius: float) -> None:
        self.renderer.draw_markers(
            self._pen(colour, 0),
            Path.unit_circle(),
            Affine2D().scale(radius),
            Path(np.column_stack([x, y])),
            self.downward,
            to_rgba(colour),
        )

    def polygon(self, x: ArrayLike, y: ArrayLike, colour: str) -> None:
        path = Path(np.column_stack([x, y]))
        self.renderer.draw_path(self._pen(colour, 0), path, self.downward, to_rgba(colour))

    def fill(self, box: Box, colour: str) -> None:
        self.polygon(*_outline(box), colour)

    def frame(self, box: Box) -> None:
        self.line(*_outline(Box(box.left - 1, box.top, box.width + 1, box.height)), "#555555")

    def image(self, box: Box, fractions: Array, colormap: str) -> None:
        """`fractions` run from 0 to 1, with one sample for a colour map or three for RGB."""
        picture = Pillow.fromarray(_colours(fractions, colormap)).convert("RGB")
        # Pixels stay square-edged, yet of even size when the scale is not a whole number.
        whole = [n * math.ceil(size / n) for n, size in zip(picture.size, box[2:], strict=True)]
        picture = picture.resize((whole[0], whole[1]), Pillow.Resampling.NEAREST)
        picture = picture.resize((box.width, box.height), Pillow.Resampling.HAMMING)
        self.pixels[box.top : box.bottom, box.left : box.right] = picture.convert("RGBA")
        self.frame(box)

    def png(self) -> bytes:
        content = imagecodecs.png_encode(
            np.asarray(Pillow.fromarray(self.pixels).convert("RGB")),
            level=1,
            strategy=imagecodecs.PNG.STRATEGY.RLE,
            filter=imagecodecs.PNG.FILTER.UP,
        )
        per_metre = round(DPI / 0.0254).to_bytes(4)
        return with_chunks(bytes(content), {b"pHYs": per_metre * 2 + b"\x01"})

    def _pen(self, colour: str, width: float = 1.0) -> Any:
        pen = self.renderer.new_gc()
        pen.set_foreground(colour)
        pen.set_linewidth(width)
        return pen


def _outline(box: Box) -> tuple[list[int], list[int]]:
    return (
        [box.left, box.right, box.right, box.left, box.left],
        [box.top, box.top, box.bottom, box.bottom, box.top],
    )


def _colours(fractions: Array, colormap: str) -> NDArray[np.uint8]:
    levels = (np.fmax(np.minimum(fractions, 1), 0) * 255 + 0.5).astype(np.uint8)
    if levels.shape[2] == 1:
        colours = np.take(_table(colormap), levels[..., 0], axis=0)
    else:
        colours = np.dstack([levels, np.full(levels.shape[:2], 255, np.uint8)])
    colours[np.isnan(fractions).any(axis=2)] = np.multiply(to_rgba(MISSING), 255).round()
    return colours


@cache
def _table(colormap: str) -> NDArray[np.uint8]:
    return colormaps[colormap](np.arange(256), bytes=True)


@cache
def _font(size: int) -> FontProperties:
    return FontProperties(family=["DejaVu Sans"], size=size)
