"""How often intervals hold a known truth, at each nominal level."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.files.restoration import Restoration
from bayesrestore.pipeline.grid import smoothed
from bayesrestore.pipeline.layout import Layout

LEVELS = (0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99)


def coverage_rows(restoration: Restoration, truth: Array) -> list[dict[str, Any]]:
    """Over all pixels, then the flattest and busiest fifths. Where there are holes, only those."""
    judged = ~np.isfinite(restoration.source.values)
    if not judged.any():
        judged = ~judged
    order = np.argsort(_activity(restoration)[judged])
    fifth = max(order.size // 5, 1)
    rows = []
    for level, (lower, upper) in sorted(restoration.bands.items()):
        inside = ((lower <= truth) & (truth <= upper))[judged][order]
        shares = {"all": inside, "flat": inside[:fifth], "edges": inside[-fifth:]}
        rows.append({"level": level} | {name: float(each.mean()) for name, each in shares.items()})
    return rows


def average_rows(tables: Sequence[list[dict[str, Any]]]) -> list[dict[str, float]]:
    """Each image counts once."""
    return [
        {"level": rows[0]["level"]}
        | {key: float(np.mean([row[key] for row in rows])) for key in ("all", "flat", "edges")}
        for rows in zip(*tables, strict=True)
    ]


def _activity(restoration: Restoration) -> Array:
    layout, activity = Layout.of(restoration.source), np.empty_like(restoration.restored)
    for index in layout.planes:
        plane = layout.plane(restoration.restored, index)
        axes = [axis for axis in range(1, plane.ndim) if plane.shape[axis] > 1]
        squares = sum((np.gradient(plane, axis=axis) ** 2 for axis in axes), np.zeros_like(plane))
        layout.plane(activity, index)[:] = smoothed(np.sqrt(squares), 2)
    return activity
