"""One plane as one block for each rank. Unlike tiles, blocks share a single posterior."""

from dataclasses import dataclass
from itertools import pairwise, product
from typing import ClassVar

from bayesrestore import cluster
from bayesrestore.errors import InputError
from bayesrestore.model.posterior import Posterior
from bayesrestore.pipeline.grid import Grid
from bayesrestore.pipeline.model import Model
from bayesrestore.pipeline.observation import Observation
from bayesrestore.pipeline.placed import PlacedModel
from bayesrestore.pipeline.tiles import Tile
from bayesrestore.solvers.blocks.entries import as_block, require_flat
from bayesrestore.solvers.blocks.halos import Neighbours, halo_widths


@dataclass(frozen=True)
class BlockModel(PlacedModel):
    """A block at the frame's edge also holds its stretch of the unobserved margin."""

    neighbours: Neighbours
    is_shared: ClassVar[bool] = True

    def posterior(self, part: Observation, periodic: bool) -> Posterior:
        return as_block(super().posterior(part, periodic), self.neighbours)


def cut_blocks(
    plane: Observation, model: Model, periodic: bool, ranks: int
) -> list[tuple[Model, Tile]]:
    """In the order of the ranks."""
    require_flat(plane.values.shape)
    colours, *shape = plane.values.shape
    table = block_table(shape, halo_widths(plane.kernel), ranks)
    if any(count > size for count, size in zip(table, shape, strict=True)):
        raise InputError(f"it is too small to cut into {ranks} blocks. Use fewer ranks.")
    padding = Grid.around(plane.values.shape, plane.kernel, model.prior, periodic).padding[1:]
    neighbours, blocks = Neighbours(cluster.world(), table), list[tuple[Model, Tile]]()
    for (rows, above), (columns, beside) in product(*map(_spans, shape, padding, table)):
        frame = (
            slice(sides[0], sides[0] + span.stop - span.start)
            for span, sides in ((rows, above), (columns, beside))
        )
        grid = Grid(((0, 0), above, beside), (slice(0, colours), *frame))
        own = BlockModel(**vars(model), own_grid=grid, neighbours=neighbours)
        blocks.append((own, Tile((rows, columns), (rows, columns))))
    return blocks


def block_table(shape: list[int], halo: tuple[int, int], ranks: int) -> tuple[int, int]:
    """The rows and columns of blocks that exchange the fewest pixels."""

    def exchanged(table: tuple[int, int]) -> float:
        rows, columns = table
        return halo[0] * shape[1] / columns * (rows > 1) + halo[1] * shape[0] / rows * (columns > 1)

    tables = [(ranks // n, n) for n in range(1, ranks + 1) if ranks % n == 0]
    return min(tables, key=exchanged)


def _spans(size: int, margins: tuple[int, int], count: int) -> list[tuple[slice, tuple[int, int]]]:
    """Equal shares of the grid, as far as each still gets some of the frame."""
    total = size + sum(margins)
    inner = (
        min(max(total * i // count - margins[0], i), size - count + i) for i in range(1, count)
    )
    return [
        (slice(a, b), (margins[0] * (a == 0), margins[1] * (b == size)))
        for a, b in pairwise([0, *inner, size])
    ]
