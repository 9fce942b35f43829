"""Forward maps: from points of the unit box to the logarithms of the lines."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from bayesrestore.arrays import Array
from bayesrestore.errors import InputError
from bayesrestore.kernels.jit import kernel

MOST_PARAMETERS = 10  # a cell of the grid has 2 ** this many corners
_FAINTEST = 1e-30  # of a line's brightest value: what stands in for 0


@dataclass(frozen=True)
class Box:
    """Where the model is valid, in the units that results are given in."""

    names: list[str]
    lower: Array
    upper: Array

    def values(self, points: Array) -> Array:
        return self.lower + points * (self.upper - self.lower)


class Forward(Protocol):
    box: Box

    def log_lines(self, points: Array) -> Array:
        """(point, parameter) to (point, line)."""

    def pull_back(self, points: Array, slopes: Array) -> Array:
        """The gradient of Σ slopes · log_lines, at each point."""


class Function:
    """Any vectorised function. Without `jacobian` its slopes are finite differences."""

    STEP = 1e-5

    def __init__(
        self,
        function: Callable[[Array], Array],
        box: Box,
        jacobian: Callable[[Array], Array] | None,
    ) -> None:
        self.function, self.box, self.jacobian = function, box, jacobian

    def log_lines(self, points: Array) -> Array:
        # The box has soft walls, but the function is never asked for what lies beyond them.
        lines = np.asarray(self.function(self.box.values(np.clip(points, 0, 1))), float)
        if lines.ndim != 2 or len(lines) != len(points):
            raise InputError("forward must map an array (points, parameters) to (points, lines).")
        return np.log(np.maximum(lines, 1e-300))

    def pull_back(self, points: Array, slopes: Array) -> Array:
        here = self.log_lines(points)
        if self.jacobian is not None:
            jacobian = self.jacobian(self.box.values(np.clip(points, 0, 1)))
            gradient = np.einsum("nl,nld->nd", slopes * np.exp(-here), jacobian)
            return gradient * (self.box.upper - self.box.lower) * (np.abs(points - 0.5) < 0.5)
        moved = (self.log_lines(points + step) for step in self.STEP * np.eye(points.shape[1]))
        return np.stack([((each - here) * slopes).sum(axis=1) for each in moved], 1) / self.STEP


class Grid:
    """Multilinear in the logarithm of each line, and extended linearly beyond the last nodes."""

    def __init__(
        self, parameters: Array, lines: Array, names: Sequence[str], logarithmic: Sequence[bool]
    ) -> None:
        """One row a simulation, in any order. Raises ValueError unless they fill a grid."""
        if len(names) > MOST_PARAMETERS:
            raise ValueError(f"it has over {MOST_PARAMETERS} parameters")
        nodes, places = zip(*map(grid_nodes, parameters.T), strict=True)
        shape = tuple(map(len, nodes))
        for name, values, takes_log in zip(names, nodes, logarithmic, strict=True):
            if len(values) < 2:
                raise ValueError(f"the parameter {name!r} never varies")
            if takes_log and values[0] <= 0:
                raise ValueError(f"the parameter {name!r} reaches 0, so it has no logarithm")
        if np.prod(shape, dtype=float) != len(lines) or len(set(zip(*places, strict=True))) < len(
            lines
        ):
            sizes = " × ".join(
                f"{size} of {name!r}" for size, name in zip(shape, names, strict=True)
            )
            raise ValueError(f"its {len(lines)} rows are not each combination of {sizes} once")
        axes = [
            np.log10(axis) if log else axis for axis, log in zip(nodes, logarithmic, strict=True)
        ]
        self.box = Box(
            [
                f"log10({name})" if log else name
                for name, log in zip(names, logarithmic, strict=True)
            ],
            np.array([axis[0] for axis in axes]),
            np.array([axis[-1] for axis in axes]),
        )
        self.nodes = np.full((len(axes), max(shape)), np.inf)
        for row, axis in zip(self.nodes, axes, strict=True):
            row[: len(axis)] = (axis - axis[0]) / np.ptp(axis)
        self.shape = np.array(shape)
        self.table = np.empty(lines.shape)
        floor = np.maximum(_FAINTEST * lines.max(axis=0), 1e-300)
        self.table[np.ravel_multi_index(places, shape)] = np.log(np.maximum(lines, floor))
        corners = np.indices((2,) * len(shape)).reshape(len(shape), -1)[::-1]
        self.corners = np.ravel_multi_index(tuple(corners), shape)  # bit d is a step along d

    def log_lines(self, points: Array) -> Array:
        return _interpolate(points, self.nodes, self.shape, self.corners, self.table)

    def pull_back(self, points: Array, slopes: Array) -> Array:
        return _pull_back(points, slopes, self.nodes, self.shape, self.corners, self.table)


def grid_nodes(values: Array) -> tuple[Array, NDArray[np.intp]]:
    """The distinct values, to the six digits that any export keeps, and each value's place."""
    distinct, places = np.unique(values, return_inverse=True)
    is_new = np.r_[True, np.diff(distinct) > 2e-6 * np.abs(distinct[1:])]
    return distinct[is_new], (np.cumsum(is_new) - 1)[places]


def looks_logarithmic(values: Array) -> bool:
    """Whether the nodes span over a decade, and lie more evenly on a logarithmic axis."""
    nodes = grid_nodes(values)[0]
    if len(nodes) < 3 or not 0 < 10 * nodes[0] < nodes[-1]:
        return False
    linear, logarithmic = (gaps.std() / gaps.mean() for gaps in np.diff([nodes, np.log(nodes)]))
    return bool(logarithmic < linear)


@kernel
def _locate(
    points: Array, nodes: Array, shape: NDArray[np.intp]
) -> tuple[Array, Array, NDArray[np.intp]]:
    """Each point's place within its cell, the cell's sides, and the row of its first corner."""
    shares, sides = np.empty(points.shape), np.empty(points.shape)
    rows = np.zeros(len(points), np.intp)
    for n in range(len(points)):
        for d in range(len(shape)):
            cell = 0
            for node in range(1, shape[d] - 1):
                cell += nodes[d, node] <= points[n, d]
            sides[n, d] = nodes[d, cell + 1] - nodes[d, cell]
            shares[n, d] = (points[n, d] - nodes[d, cell]) / sides[n, d]
            rows[n] = rows[n] * shape[d] + cell
    return shares, sides, rows


@kernel
def _interpolate(
    points: Array, nodes: Array, shape: NDArray[np.intp], corners: NDArray[np.intp], table: Array
) -> Array:
    shares, _, rows = _locate(points, nodes, shape)
    lines, weights = np.empty((len(points), table.shape[1])), np.empty(len(corners))
    for n in range(len(points)):
        weights[0] = 1
        for d in range(len(shape)):
            for corner in range(1 << d):
                weights[corner + (1 << d)] = weights[corner] * shares[n, d]
                weights[corner] *= 1 - shares[n, d]
        for line in range(table.shape[1]):
            total = 0.0
            for corner in range(len(corners)):
                total += weights[corner] * table[np.uintp(rows[n] + corners[corner]), line]
            lines[n, line] = total
    return lines


@kernel
def _pull_back(
    points: Array,
    slopes: Array,
    nodes: Array,
    shape: NDArray[np.intp],
    corners: NDArray[np.intp],
    table: Array,
) -> Array:
    shares, sides, rows = _locate(points, nodes, shape)
    size = len(shape)
    gradient, work = np.empty(points.shape), np.empty((size + 1, len(corners)))
    for n in range(len(points)):
        for corner in range(len(corners)):
            total, row = 0.0, np.uintp(rows[n] + corners[corner])
            for line in range(table.shape[1]):
                total += slopes[n, line] * table[row, line]
            work[size, corner] = total
        # Collapse one axis at a time: the values, and the differences along earlier axes.
        for d in range(size - 1, -1, -1):
            half = 1 << d
            for corner in range(half):
                work[d, corner] = work[size, corner + half] - work[size, corner]
                for e in range(d + 1, size + 1):
                    work[e, corner] += shares[n, d] * (work[e, corner + half] - work[e, corner])
        for d in range(size):
            gradient[n, d] = work[d, 0] / sides[n, d]
    return gradient
