"""The syntax of `--aperture X,Y,R[,R_IN,R_OUT]`."""

import math
from typing import NamedTuple

from bayesrestore.errors import RecipeError
from bayesrestore.recipe.schema import Recipe
from bayesrestore.recipe.section import listed


class Aperture(NamedTuple):
    x: float
    y: float
    radius: float
    sky_inner: float = 0.0
    sky_outer: float = 0.0

    def __str__(self) -> str:
        return ",".join(f"{number:g}" for number in self[: 5 if self.sky_outer else 3])


def apertures_of(recipe: Recipe) -> list[Aperture]:
    return [_parse(text) for text in listed(recipe.aperture)]


def _parse(text: str) -> Aperture:
    try:
        numbers = [float(word) for word in text.split(",")]
    except ValueError:
        numbers = []
    if len(numbers) in (3, 5) and all(map(math.isfinite, numbers)):
        found = Aperture(*numbers)
        has_room = len(numbers) == 3 or found.radius <= found.sky_inner < found.sky_outer
        if found.radius > 0 and has_room:
            return found
    raise RecipeError(
        f"aperture {text!r}: write X,Y,R, or X,Y,R,R_IN,R_OUT to subtract a sky annulus, in pixels "
        "and with 0 < R <= R_IN < R_OUT."
    )
