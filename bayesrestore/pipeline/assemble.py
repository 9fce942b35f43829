"""Solve every tile of every plane, and put their maps together."""

import threading
from pathlib import Path

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.inference.checkpoint import Checkpoint
from bayesrestore.inference.workers import Workers
from bayesrestore.pipeline.layout import Layout
from bayesrestore.pipeline.progress import Stage
from bayesrestore.pipeline.solve import Piece, Record, solve
from bayesrestore.recipe.schema import Recipe


def solve_all(
    pieces: list[Piece],
    layout: Layout,
    recipe: Recipe,
    workers: Workers,
    stage: Stage,
    folder: Path | None,
) -> tuple[dict[str, Array], list[Record]]:
    maps: dict[str, Array] = {}
    shape, planes, lock = layout.image.values.shape, layout.planes, threading.Lock()
    # A few pieces take turns with all the cores, so that none is left idle at the end.
    outer = workers if len(pieces) >= 2 * workers.count or workers.count > 4 else Workers(1)

    def run(number: int) -> Record:
        piece = pieces[number]
        checkpoint = folder and Checkpoint(folder / "chains-{}-{}.npz".format(*piece.key))
        inner = workers if outer.count == 1 else workers.share(len(pieces))
        found, record = solve(piece, recipe, inner, stage.part(number, len(pieces)), checkpoint)
        for name, values in found.items():
            draws = values.shape[:1] if name == "samples" else ()
            with lock:
                if name not in maps:
                    maps[name] = np.zeros(draws + shape, np.float32)
            pairs = zip(maps[name], values, strict=False) if draws else [(maps[name], values)]
            for whole, part in pairs:
                layout.plane(whole, planes[piece.key[0]])[:, *piece.tile.core] = part
        return record

    return maps, outer.map(run, range(len(pieces)))
