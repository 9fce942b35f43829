"""Solve every piece, here or on other ranks, and put their maps together."""

import math
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.errors import InputError
from bayesrestore.inference.checkpoint import Checkpoint
from bayesrestore.inference.driver import Progress
from bayesrestore.inference.workers import Workers
from bayesrestore.paging import is_mapped, release
from bayesrestore.pipeline.holes import keep_observed
from bayesrestore.pipeline.layout import Layout
from bayesrestore.pipeline.memory import PROGRAM_BYTES, address_space, describe_bytes, piece_bytes
from bayesrestore.pipeline.mosaic import Mosaic, Shelf, file_of, label_of
from bayesrestore.pipeline.pieces import runs_in_blocks
from bayesrestore.pipeline.progress import Stage
from bayesrestore.pipeline.resources import Resources, Solved
from bayesrestore.pipeline.solve import Piece, Record, solve
from bayesrestore.recipe.schema import Recipe
from bayesrestore.solvers.device import reserved

MAP_BYTES = 16  # for each value: the estimate, its sd and two bounds
THREAD_SPACE = 75 * 10**6  # of addresses, which its stack and its heap reserve
LARGEST_MAPS_IN_MEMORY = 2**28  # bytes
LARGEST_EXTENSIBLE = 2 * 10**6  # values; their chains take about 150 bytes each on disk


def solve_all(
    pieces: list[Piece],
    layout: Layout,
    recipe: Recipe,
    workers: Workers,
    stage: Stage,
    folder: Path | None,
    resources: Resources,
) -> tuple[dict[str, Array], list[Record]]:
    """`folder` takes checkpoints, finished pieces, and maps that are too large for memory."""
    at_once, threads, scratch = _fit(pieces, layout, recipe, folder, resources)
    workers = Workers(min(workers.count, threads))
    mosaic = Mosaic(layout, scratch)
    records: dict[int, Record] = {}
    in_blocks = runs_in_blocks(recipe, resources.ranks)
    # A block is finished only together with its neighbours.
    shelf = Shelf(folder if len(pieces) > 1 and not in_blocks else None, recipe)

    def report(number: int, share: float) -> None:
        stage.part(number, len(pieces))(share)

    def finish(number: int, solved: Solved) -> None:
        shelf.put(pieces[number], solved)
        mosaic.paste(pieces[number], solved[0])
        records[number] = solved[1]
        report(number, 1.0)

    for number, piece in enumerate(pieces):
        if earlier := shelf.get(piece):
            finish(number, earlier)
    left = [number for number in range(len(pieces)) if number not in records]
    if resources.crew and len(pieces) > 1:
        for number, solved in resources.crew.solve(recipe, left, folder, report):
            finish(number, solved)
    else:
        # A few pieces take turns with all the cores, so that none is left idle at the end.
        many = len(left) >= 2 * workers.count or workers.count > 4
        outer = Workers(max(min(workers.count, at_once, len(left)), 1) if many else 1)
        inner = Workers(-(-workers.count // outer.count), outer.cancelled)

        def run(number: int) -> None:
            progress = stage.part(number, len(pieces))
            finish(number, solve_piece(pieces, number, recipe, inner, progress, folder))

        outer.map(run, left)
    maps, planes = mosaic.maps(), layout.planes
    if recipe.holes_only:
        for number, plane in {piece.key[0]: piece.plane for piece in pieces}.items():
            own = {name: layout.plane(whole, planes[number]) for name, whole in maps.items()}
            keep_observed(plane, own, recipe.level)
    return maps, [records[number] for number in range(len(pieces))]


def solve_piece(
    pieces: Sequence[Piece],
    number: int,
    recipe: Recipe,
    workers: Workers,
    progress: Progress,
    folder: Path | None,
) -> Solved:
    """One piece, from its checkpoint if it has one. An interruption saves what it can."""
    piece, checkpoint = pieces[number], None
    if folder is not None:
        size = piece.plane.values.size * (pieces[-1].key[0] + 1)
        checkpoint = Checkpoint(
            file_of(piece, "chains", folder),
            label=label_of(piece, recipe),
            ess=recipe.solver.ess,
            extensible=size <= LARGEST_EXTENSIBLE,
        )
    try:
        with reserved(recipe):
            maps, record = solve(piece, recipe, workers, progress, checkpoint)
    except BaseException as error:
        if checkpoint and not isinstance(error, InputError | OSError | MemoryError):
            checkpoint.rescue()
        raise
    release(piece.plane.values, piece.plane.sigma)
    return {name: values.astype(np.float32) for name, values in maps.items()}, record


def _fit(
    pieces: list[Piece], layout: Layout, recipe: Recipe, folder: Path | None, resources: Resources
) -> tuple[int, int, Path | None]:
    """How many pieces and threads fit in memory at once, and where the maps go if not there.

    Raises InputError if the run cannot fit.
    """
    values, limit = layout.image.values, resources.usable_memory
    largest = max(pieces, key=lambda piece: math.prod(_window_shape(piece)))
    each = piece_bytes(largest.plane, _window_shape(largest), largest.model.prior, recipe)
    maps = values.size * (MAP_BYTES + 4 * recipe.samples + 8 * len(largest.levels))
    held = PROGRAM_BYTES + (0 if is_mapped(values) else values.nbytes)
    held += values.size * (bool(recipe.mask or recipe.keep) + 4 * bool(recipe.truth))
    spills = folder is not None and (
        maps > LARGEST_MAPS_IN_MEMORY or held + 1.25 * maps + each > limit
    )
    maps += values.size * (2 if spills else 4)  # the residual
    held += 0 if spills else maps
    if held + each > limit:
        remedy = "Raise --memory" if resources.memory else "Allow it more"
        if limit > PROGRAM_BYTES:  # or no image is small enough
            remedy += ", or write to a folder" if folder is None else ", or restore a --crop"
        raise InputError(
            f"it needs about {describe_bytes(held + each)} of memory, and may use "
            f"{describe_bytes(limit)}. {remedy}."
        )
    if (space := address_space() - THREAD_SPACE) < maps:
        raise InputError(
            f"its maps need {describe_bytes(maps)} of address space, and ulimit -v leaves "
            f"{describe_bytes(max(space, 0))}. Raise that limit, and cap the run with "
            "--memory instead."
        )
    if folder is not None:
        # The result, the maps that it is written from, and the finished pieces.
        needed = maps * (2 + (len(pieces) > 1 and not recipe.holes_only))
        free = shutil.disk_usage(folder).free + sum(p.stat().st_size for p in folder.iterdir())
        if spills and needed > free:
            raise InputError(
                f"it needs about {describe_bytes(needed)} on the output's disk while it runs, and "
                f"{describe_bytes(free)} are free. Free some space, or choose another -o."
            )
    at_once = min(limit - held, space - (maps // 4 if spills else maps)) // each
    return at_once, max((space - maps) // THREAD_SPACE, 1), folder if spills else None


def _window_shape(piece: Piece) -> tuple[int, ...]:
    return tuple(span.stop - span.start for span in piece.tile.window)
