"""`--psf FAMILY:auto`: estimate each such PSF from the channel that it blurs."""

from typing import Any

import numpy as np

from bayesrestore.arrays import Array, Mask
from bayesrestore.errors import InputError
from bayesrestore.optics.names import is_named_psf, parse_psf
from bayesrestore.pipeline.layout import Layout
from bayesrestore.pipeline.observation import Observation, Remarks
from bayesrestore.pipeline.psfs import psf_errors
from bayesrestore.pipeline.transfer import Curve
from bayesrestore.recipe.schema import Recipe
from bayesrestore.recipe.section import listed

MOST_PLANES = 16
LONGEST_SIDE = 1024
VAGUE = 0.5  # an error above this share of the size


def estimate_psfs(
    layout: Layout, recipe: Recipe, masked: Mask, curve: Curve | None, remarks: Remarks
) -> dict[str, Any]:
    """The recipe keys `psf` and `psf_error`, if any PSF is `auto`."""
    names, errors = list(listed(recipe.psf)), psf_errors(recipe)
    unknown = [i for i, name in enumerate(names) if is_named_psf(name) and parse_psf(name).is_auto]
    for index in unknown:
        from bayesrestore.optics.blind import estimate_width

        values = _blurred_by(index, len(names), layout, masked, curve)
        try:
            found = estimate_width(values, parse_psf(names[index]).family, None)
        except InputError as failure:
            raise InputError(f"{layout.image.name}: {failure}") from None
        names[index], errors[index] = found.text, float(f"{found.standard_error:.2g}")
        remarks.note(f"The blur was estimated from the image as {found.text}.")
        if found.standard_error > VAGUE * found.width:
            remarks.warn(
                f"The image says little of its blur: the size {found.width:g} is uncertain by "
                f"{errors[index]:g} pixels. Give the size, or a measured PSF, if you can."
            )
    for name, error in zip(names, errors, strict=True):
        if error:
            remarks.note(f"Intervals include an error of {error:g} pixels in the size of {name}.")
    if not unknown:
        return {}
    several = len(names) > 1
    return {"psf": names if several else names[0], "psf_error": errors if several else errors[0]}


def _blurred_by(index: int, count: int, layout: Layout, masked: Mask, curve: Curve | None) -> Array:
    """Some of the planes under PSF `index` of `count`, as a stack. Their colours are averaged."""
    choices = (layout.pick(list(range(count)), n, "--psf") for n in range(len(layout.planes)))
    own = [(n, np.equal(each, index)) for n, each in enumerate(choices) if index in each]
    middle = [
        slice(max(n - LONGEST_SIDE, 0) // 2, min((n + LONGEST_SIDE) // 2, n))
        for n in layout.space_shape
    ]
    stack = []
    for number, colours in own[:: -(-len(own) // MOST_PLANES)]:
        values, gaps = (
            layout.plane(each, layout.planes[number])[:, *middle][colours]
            for each in (layout.image.values, masked)
        )
        values = Observation(values, gaps, np.zeros(1)).with_gaps()
        stack.append((curve.light(values) if curve else values).mean(axis=0))
    return np.array(stack)
