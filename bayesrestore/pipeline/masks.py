"""Which pixels the user marked as missing."""

from dataclasses import replace

import numpy as np

from bayesrestore.arrays import Mask
from bayesrestore.files.image import PICTURE_FORMATS, Image
from bayesrestore.pipeline.layout import Layout
from bayesrestore.pipeline.observation import Loader, Remarks
from bayesrestore.recipe.schema import Recipe


def missing_pixels(layout: Layout, recipe: Recipe, load: Loader, remarks: Remarks) -> Mask:
    """With the image's shape."""
    missing = np.broadcast_to(False, layout.image.values.shape)
    for path, marks_missing in ((recipe.mask, True), (recipe.keep, False)):
        if path is not None:
            mask = load(path)
            is_data = mask.format not in PICTURE_FORMATS
            by_colour = is_data and mask.values.shape in (layout.whole_shape, missing.shape)
            marked = layout.align(_marked(mask, by_colour), "mask")
            missing = missing | (marked if marks_missing else ~marked)
    if recipe.mask or recipe.keep:
        remarks.note(f"The mask marks {missing.mean():.1%} of the pixels as missing.")
    return missing


def _marked(mask: Image, by_colour: bool) -> Image:
    """Nonzero, except that soft brushes and JPEG ripples are cut at half the range.

    Data formats may hold bit flags or labels, every one of which counts.
    """
    values, axes = mask.values, mask.axes
    opaque = np.isfinite(values)
    if mask.format in PICTURE_FORMATS and not opaque.all() and not values[opaque].any():
        values = opaque  # black strokes on a transparent layer
    values = np.nan_to_num(values, nan=0 if mask.format in PICTURE_FORMATS else 1)
    if "S" in axes and not by_colour:
        values, axes = values.max(axis=-1), axes[:-1]
    low, high = float(values.min()), float(values.max())
    is_painted = mask.format in PICTURE_FORMATS and high >= 64
    is_soft = values.dtype.kind == "f" and low >= 0 and high <= 1
    cut = (min(low, high / 4) + high) / 2 if is_painted or is_soft else 0
    return replace(mask, values=values > cut if cut else values != 0, axes=axes)
