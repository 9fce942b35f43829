"""How an image is cut into pieces. The machine plays a part only where it is short of memory."""

import math
from collections.abc import Sequence
from typing import Any

from bayesrestore.pipeline.holes import across_holes, cores_over_holes
from bayesrestore.pipeline.memory import PROGRAM_BYTES, address_space, piece_bytes
from bayesrestore.pipeline.model import Model
from bayesrestore.pipeline.observation import Observation
from bayesrestore.pipeline.observe import Observed
from bayesrestore.pipeline.overlap import overlap
from bayesrestore.pipeline.placed import in_phase
from bayesrestore.pipeline.regions import Regions
from bayesrestore.pipeline.resources import Resources
from bayesrestore.pipeline.solve import Piece
from bayesrestore.pipeline.tiles import TILED_AXES, Tile, around, cut_tiles
from bayesrestore.recipe.schema import Recipe
from bayesrestore.solvers.device import uses_tensors

WHOLE_UP_TO = 768**2  # pixels in Y and X; beyond that the arrays fall out of the cache
# A periodic blur is diagonal in frequency, and no tile's is: that halves a cheap prior's step.
PERIODIC_WHOLE_UP_TO = 1536**2
USUAL_SIDES = (448, 640)
DEVICE_SIDE = 2048  # a GPU idles between the calls of a smaller tile's step
SMALLEST_SIDE = 32
LARGEST_PIECE_BYTES = 4 * 10**9  # unless --memory says otherwise
PIECE_OVERHEAD = 4000  # the fixed cost of a piece, in pixels

HOLES_ONLY_NOTE = (
    "Only the missing pixels were sampled. The others keep their values, with the noise as their "
    "interval. To denoise them too, add --set holes_only=false."
)


def runs_in_blocks(recipe: Recipe, ranks: int) -> bool:
    return ranks > 1 and recipe.solver.name.lower() == "block-spa"


def geometry(
    observed: Observed, models: Sequence[Model], recipe: Recipe, resources: Resources
) -> dict[str, Any]:
    """The recipe keys that fix the pieces, where the recipe leaves them open."""
    plane, model = observed.planes[0], models[0]
    if runs_in_blocks(recipe, resources.ranks):
        return {"tile": 0, "holes_only": None}
    shape = observed.layout.space_shape
    limit = resources.memory or min(LARGEST_PIECE_BYTES, resources.usable_memory)
    room = min(max(limit - PROGRAM_BYTES, 0) * 0.8, address_space() / 2)
    is_diagonal = recipe.boundary == "periodic" and recipe.task == "deblur" and model.prior.cost < 4
    largest = PERIODIC_WHOLE_UP_TO if is_diagonal else WHOLE_UP_TO
    is_large = len(shape) > 1 and math.prod(shape[-TILED_AXES:]) > largest
    fits = piece_bytes(plane, shape, model.prior, recipe) <= room
    if not recipe.holes_only and not recipe.tile and (recipe.tile == 0 or (fits and not is_large)):
        return {} if recipe.crop else {"tile": 0}  # its recipe may go on to the whole image

    margin = recipe.overlap
    if margin is None:
        # Stacks are long, and their planes much alike.
        some = list(zip(observed.planes, models, strict=True))[:: -(-len(models) // 7)]
        margin = max(overlap(*each) for each in some)
    changes: dict[str, Any] = {"overlap": margin}
    if recipe.tile is None:
        # Large enough that the overlap costs little, and small enough for the cache.
        side = min(max(14 * margin, USUAL_SIDES[0]), max(USUAL_SIDES[1], 6 * margin))
        side = max(side, DEVICE_SIDE) if uses_tensors(recipe) else side
        while side > max(margin, SMALLEST_SIDE):
            window = (*shape[:-TILED_AXES], *(min(side + 2 * margin, n) for n in shape[-2:]))
            if piece_bytes(plane, window, model.prior, recipe) <= room:
                break
            side = side * 7 // 8
        changes["tile"] = side
        if recipe.holes_only is None and is_large and _has_few_holes(observed, recipe, margin):
            changes["holes_only"] = True
    return changes


def cut_pieces(
    observed: Observed,
    models: Sequence[Model],
    regions: Sequence[Regions | None],
    recipe: Recipe,
    levels: Sequence[float] = (),
    ranks: int = 1,
) -> list[Piece]:
    """From a resolved recipe."""
    pieces, periodic = [], recipe.boundary == "periodic"
    for number, (plane, model) in enumerate(zip(observed.planes, models, strict=True)):
        parts: Sequence[tuple[Model, Tile]]
        if runs_in_blocks(recipe, ranks):
            from bayesrestore.pipeline.blocks import cut_blocks

            parts = cut_blocks(plane, model, periodic, ranks)
        else:
            tiles = _tiles(plane, recipe, recipe.overlap or 0)
            parts = [(in_phase(plane, model, tile, periodic), tile) for tile in tiles]
        pieces += [
            Piece(plane, own, tile, (number, i), regions[number], tuple(levels))
            for i, (own, tile) in enumerate(parts)
        ]
    return pieces


def _tiles(plane: Observation, recipe: Recipe, margin: int) -> list[Tile]:
    shape, periodic = plane.values.shape[1:], recipe.boundary == "periodic"
    if recipe.holes_only and len(shape) == 2:
        # A plane without holes still needs a piece, to say which maps there are.
        cores = list(cores_over_holes(plane)) or [tuple(slice(0, min(n, 16)) for n in shape)]
        tiles = [around(core, margin, shape, periodic) for core in cores]
    else:
        tiles = cut_tiles(shape, recipe.tile or 0, margin, periodic)
    return [across_holes(plane, tile, margin, periodic) for tile in tiles]


def _has_few_holes(observed: Observed, recipe: Recipe, margin: int) -> bool:
    """Whether windows around the holes cost under a third of the whole image, and will do."""
    wants_all = recipe.samples or recipe.regions or recipe.aperture or recipe.prior.nonnegative
    if recipe.task != "inpaint" or recipe.psf or observed.curve or wants_all:
        return False
    cost = sum(
        PIECE_OVERHEAD + math.prod(span.stop - span.start + 3 * margin for span in core)
        for plane in observed.planes
        for core in cores_over_holes(plane)
    )
    return 0 < cost < len(observed.planes) * math.prod(observed.layout.space_shape) / 3
