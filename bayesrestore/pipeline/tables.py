"""A sampler's tables, from the grids of the tiles to one table for the image."""

from collections.abc import Iterable

import numpy as np

from bayesrestore.arrays import Table
from bayesrestore.pipeline.layout import Layout
from bayesrestore.pipeline.tiles import Tile

PLANE_COLUMNS = {"C": "channel", "T": "frame", "Z": "slice"}


def rows_in_core(table: Table, frame: tuple[slice, ...], tile: Tile) -> Table:
    """The rows that this tile answers for, with their places counted in the whole plane."""
    table, inside = dict(table), []
    axes = zip("xyz", frame[::-1], tile.window[::-1], tile.core[::-1], strict=False)
    for name, framed, window, core in axes:
        table[name] = table[name] - framed.start + window.start
        inside.append((table[name] >= core.start - 0.5) & (table[name] < core.stop - 0.5))
    return {name: column[np.all(inside, axis=0)] for name, column in table.items()}


def join_tables(parts: Iterable[tuple[int, dict[str, Table]]], layout: Layout) -> dict[str, Table]:
    """Each part comes with the number of its plane, which becomes the leading columns."""
    letters = [layout.image.axes[axis] for axis in layout.outer]
    names = [PLANE_COLUMNS.get(letter, f"axis_{i}") for i, letter in enumerate(letters)]
    planes, gathered = layout.planes, dict[str, list[Table]]()
    for number, tables in parts:
        for name, table in tables.items():
            places = (np.full(len(table["x"]), index) for index in planes[number])
            gathered.setdefault(name, []).append(dict(zip(names, places, strict=True)) | table)
    return {
        name: {column: np.concatenate([each[column] for each in tables]) for column in tables[0]}
        for name, tables in gathered.items()
    }
