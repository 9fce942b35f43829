"""Models whose grid is set by their place in the plane."""

from dataclasses import dataclass

from bayesrestore.pipeline.grid import Grid
from bayesrestore.pipeline.model import Model
from bayesrestore.pipeline.observation import Observation
from bayesrestore.pipeline.tiles import Tile


@dataclass(frozen=True)
class PlacedModel(Model):
    own_grid: Grid

    def grid(self, part: Observation, periodic: bool) -> Grid:
        return self.own_grid


def in_phase(plane: Observation, model: Model, tile: Tile, periodic: bool) -> Model:
    """The model for a tile, on a grid that lines up with the whole plane's.

    A prior with coarse levels repeats only every `grid_multiple` pixels. On a grid that is shifted
    against those, a tile would have a slightly different prior from its neighbours.
    """
    period = model.prior.grid_multiple
    if period == 1 or tile.core == tile.window:
        return model
    shape = (len(plane.values), *(span.stop - span.start for span in tile.window))
    whole = Grid.around(plane.values.shape, plane.kernel, model.prior, periodic).padding
    usual = Grid.around(shape, plane.kernel, model.prior, periodic=False).padding
    padding = [usual[0]]
    for span, (origin, _), sides in zip(tile.window, whole[1:], usual[1:], strict=True):
        gap = sum(sides)
        fitting = range((span.start + origin) % period, gap + 1, period)
        before = min((abs(2 * each - gap), each) for each in fitting or sides[:1])[1]
        padding.append((before, gap - before))
    frame = tuple(slice(a, a + size) for (a, _), size in zip(padding, shape, strict=True))
    return PlacedModel(**vars(model), own_grid=Grid(tuple(padding), frame))
