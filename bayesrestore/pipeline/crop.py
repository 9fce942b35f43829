"""`--crop`: a part of an image that still knows its place in the whole."""

import re
from dataclasses import replace
from typing import Any

from bayesrestore.errors import InputError, RecipeError
from bayesrestore.files.image import Image
from bayesrestore.pipeline.layout import depth_axis
from bayesrestore.recipe.schema import Recipe

_LETTERS = {1: "XY", 4: "XY", 6: "XYZ"}


def crop_numbers(recipe: Recipe) -> list[int]:
    """A side, or the corner and then the sizes. Empty without a crop."""
    if recipe.crop is None:
        return []
    text = recipe.crop if isinstance(recipe.crop, str) else ",".join(map(str, recipe.crop))
    words = re.split(r" *, *| +", text.strip())
    numbers = list(map(int, words)) if all(re.fullmatch("[0-9]{1,9}", w) for w in words) else []
    if len(numbers) not in _LETTERS or 0 in numbers[len(numbers) // 2 :]:
        raise RecipeError(
            f"crop {text[:60]!r}: write X,Y,WIDTH,HEIGHT or X,Y,Z,WIDTH,HEIGHT,DEPTH in pixels "
            "from 0, or one number for a square in the middle."
        )
    return numbers


def cropped(image: Image, recipe: Recipe) -> Image:
    """A crop that passes the far edge is cut there."""
    numbers = crop_numbers(recipe)
    if not numbers:
        return image
    shape = image.values.shape
    window = [slice(0, size) for size in shape]
    for place, letter in enumerate(_LETTERS[len(numbers)]):
        axis = depth_axis(image.axes) if letter == "Z" else image.axes.find(letter)
        size = shape[axis] if axis >= 0 else 1
        length = numbers[len(numbers) // 2 + place] if len(numbers) > 1 else numbers[0]
        start = numbers[place] if len(numbers) > 1 else max(size - length, 0) // 2
        if start >= size:
            raise InputError(
                f"{image.name}: the crop starts at {letter} = {start}, but the image ends at "
                f"{size - 1}. X is the column and Y the row, from 0."
            )
        if axis >= 0:
            window[axis] = slice(start, min(start + length, size))
    metadata = {**image.metadata, "crop": (shape, tuple(window))}
    corner = {axis: span.start for axis, span in enumerate(window) if span.start}
    origin = dict(metadata.get("imagej_origin", {}))
    for axis, start in corner.items():
        letter = image.axes[axis].replace("Q", "Z")
        origin[letter] = origin.get(letter, 0.0) - start
    metadata["imagej_origin"] = origin
    if "fits_header" in metadata:
        metadata |= _shifted_fits(image, corner)
    return replace(image, values=image.values[tuple(window)], metadata=metadata)


def _shifted_fits(image: Image, corner: dict[int, int]) -> dict[str, Any]:
    """Every card that counts in pixels moves, so that each pixel keeps its coordinates."""
    from bayesrestore.files.formats.fits_header import number

    header = image.metadata["fits_header"].copy()
    tables = [table.copy() for table in image.metadata["fits_distortion"]]
    degenerate = image.metadata["fits_degenerate_axes"]
    count = image.values.ndim + len(degenerate)
    fits_axes = [count - axis for axis in range(count) if axis not in degenerate]
    for axis, start in corner.items():
        n = fits_axes[axis]
        described = (re.fullmatch(rf"C(?:RPIX|RVAL|DELT|TYPE){n}([A-Z]?)", key) for key in header)
        for key in (f"LTV{n}", *sorted({f"CRPIX{n}{found[1]}" for found in described if found})):
            header[key] = (number(header, key) or 0.0) - start
        if (plate_corner := number(header, f"CNPIX{n}")) is not None:
            header[f"CNPIX{n}"] = plate_corner + start
        for table in tables:
            if n <= table.header["NAXIS"]:
                table.header[f"CRVAL{n}"] = table.header.get(f"CRVAL{n}", 0.0) - start
    return {"fits_header": header, "fits_distortion": tables}
