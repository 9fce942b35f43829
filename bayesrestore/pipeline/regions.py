"""Fluxes of labelled regions and apertures, from joint draws.

Neighbouring pixels' errors largely cancel, so a sum of per-pixel bounds would be far too wide.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesrestore.arrays import Array, to_host
from bayesrestore.errors import InputError
from bayesrestore.files.image import COLOURS, Image
from bayesrestore.inference.driver import stream
from bayesrestore.pipeline.apertures import Aperture, apertures_of
from bayesrestore.pipeline.layout import Layout
from bayesrestore.pipeline.observation import Loader, Window
from bayesrestore.recipe.schema import Recipe

MOST_REGIONS = 20_000
POOLED_DRAWS = 2000

Index = NDArray[np.intp]


class Fluxes(NamedTuple):
    """One tile's share of some regions."""

    numbers: Index  # colour × regions + region
    draws: Array  # (draw, number), in the input's units


@dataclass(frozen=True)
class Regions:
    """Weighted sums over one plane. A sky annulus has negative weights."""

    names: list[int | str]
    areas: Index
    owner: Index  # these three have one entry for each term of the sums
    places: Index  # (spatial axis, term)
    weights: Array

    def sums_over(
        self, core: Window, grid_index: Index
    ) -> tuple[Index, Callable[[Array], Array], Array]:
        """For one tile: the fluxes that it touches, their sums over a draw, and over ones.

        `grid_index` gives each pixel of the core its flat index in a draw.
        """
        corner, end = (np.array([[getattr(s, at)] for s in core]) for at in ("start", "stop"))
        inside = ((self.places >= corner) & (self.places < end)).all(axis=0)
        index = grid_index[:, *(self.places[:, inside] - corner)]
        by_colour = np.arange(len(index))[:, None] * len(self.names) + self.owner[inside]
        numbers, slots = np.unique(by_colour.ravel(), return_inverse=True)
        weights = np.tile(self.weights[inside], len(index))

        def total(terms: Array) -> Array:
            return np.bincount(slots, terms, numbers.size).astype(float, copy=False)

        def sums(draw: Array) -> Array:
            return total(weights * to_host(draw.reshape(-1)[index.ravel()]))

        return numbers, sums, total(weights)


def load_regions(layout: Layout, recipe: Recipe, load: Loader) -> list[Regions | None]:
    """For each plane."""
    if not recipe.regions and not recipe.aperture:
        return [None] * len(layout.planes)
    circles = [_circle(each, layout) for each in apertures_of(recipe)]
    labels = _labels(layout, load(recipe.regions)) if recipe.regions else None
    found: list[Regions | None] = []
    for index in layout.planes:
        parts = [] if labels is None else [_labelled(layout.plane(labels, index)[0])]
        found.append(_joined(parts + circles))
    return found


def flux_rows(
    layout: Layout, number: int, regions: Regions, tiles: Sequence[Fluxes], level: float | None
) -> list[dict[str, Any]]:
    """The rows of regions.csv for one plane. Without a `level` they have no bounds."""
    count = POOLED_DRAWS if level else 1
    total = np.zeros((count, layout.colours * len(regions.names)))
    means = np.zeros(total.shape[1])
    for place, tile in enumerate(tiles):
        # Tiles are sampled independently, so any pairing of their draws is as good as another.
        picks = stream(place).permutation(np.arange(count) * len(tile.draws) // count)
        total[:, tile.numbers] += tile.draws[picks]
        means[tile.numbers] += tile.draws.mean(axis=0)
    where = {
        layout.image.axes[axis].replace("Q", f"axis {axis}").lower(): position
        for axis, position in zip(layout.outer, layout.planes[number], strict=True)
    }
    rows = []
    for column, draws in enumerate(total.T):
        colour, region = divmod(column, len(regions.names))
        row: dict[str, Any] = {"region": regions.names[region], **where}
        if layout.colours > 1:
            row["colour"] = COLOURS[colour]
        row |= {"pixels": int(regions.areas[region]), "flux": float(means[column])}
        if level:
            lower, upper = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2]).tolist()
            row |= {"lower": lower, "upper": upper, "std": float(draws.std())}
        rows.append(row)
    return rows


def _labels(layout: Layout, image: Image) -> NDArray[Any]:
    values = np.nan_to_num(image.values)
    if "S" in image.axes or (values != np.rint(values)).any() or not values.any():
        raise InputError(
            f"{image.name}: regions are whole numbers in one channel, with 0 for no region, but "
            "this holds colours, fractions or only zeros. Save the labels as a grey image."
        )
    if (count := np.unique(values).size) > MOST_REGIONS:
        raise InputError(
            f"{image.name}: it has {count} labels, and the limit is {MOST_REGIONS}. Check that it "
            "is a label image, or split it."
        )
    return np.nan_to_num(layout.align(image, "label image"))


def _labelled(labels: NDArray[Any]) -> Regions:
    places = np.array(np.nonzero(labels))
    names, owner, areas = np.unique(labels[*places], return_inverse=True, return_counts=True)
    return Regions([int(name) for name in names], areas, owner, places, np.ones(owner.size))


def _circle(aperture: Aperture, layout: Layout) -> Regions:
    """The pixels whose centres lie within the radius. In a volume it goes through every plane."""
    shape, reach = layout.space_shape, max(aperture.radius, aperture.sky_outer)
    top, left = (0, *layout.corner)[-2:]
    centre = (aperture.y - top, aperture.x - left)[-len(shape) :]
    spans = [np.arange(n) for n in shape]
    for axis, at in enumerate(centre, len(shape) - len(centre)):
        spans[axis] = spans[axis][np.abs(spans[axis] - at) <= reach]
    places = np.array([line.ravel() for line in np.meshgrid(*spans, indexing="ij")])
    distance = np.linalg.norm(places[-len(centre) :] - np.array(centre)[:, None], axis=0)
    source = distance <= aperture.radius
    sky = ~source & (distance >= aperture.sky_inner) & (distance <= aperture.sky_outer)
    if not source.any() or (aperture.sky_outer and not sky.any()):
        raise InputError(
            f"{layout.image.name}: the aperture {aperture} or its annulus holds no pixel of this "
            f"{'×'.join(map(str, shape[:-3:-1]))} image. X is the column and Y the row, from 0."
        )
    used = source | sky
    weights = np.where(source, 1, -source.sum() / max(sky.sum(), 1))[used]
    owner = np.zeros(weights.size, np.intp)
    return Regions(
        [f"aperture {aperture}"], np.array([source.sum()]), owner, places[:, used], weights
    )


def _joined(parts: list[Regions]) -> Regions:
    firsts = np.cumsum([0, *(len(part.names) for part in parts[:-1])])
    return Regions(
        [name for part in parts for name in part.names],
        np.concatenate([part.areas for part in parts]),
        np.concatenate([part.owner + first for part, first in zip(parts, firsts, strict=True)]),
        np.concatenate([part.places for part in parts], axis=1),
        np.concatenate([part.weights for part in parts]),
    )
