"""Names for the array types that cross module boundaries, and their way to a device and back.

Code that also runs on a device takes its functions from `namespace`. Its arrays are then tensors,
whatever their annotations say.
"""

import copy
import dataclasses
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating[Any]]
Spectrum = NDArray[np.complexfloating[Any, Any]]
Mask = NDArray[np.bool_]
Shape = tuple[int, ...]
Table = dict[str, NDArray[Any]]  # columns of one length, by name

Mover = Callable[[Any], Any]  # puts one array somewhere, and leaves it alone if it is there
Tree = TypeVar("Tree")


def is_tensor(x: object) -> bool:
    return not isinstance(x, np.ndarray) and hasattr(x, "__dlpack__")


def namespace(x: object) -> Any:
    """The array API's functions for x."""
    if not is_tensor(x):
        return np
    from array_api_compat import array_namespace

    return array_namespace(x)


def to_host(x: Any) -> Any:
    """As NumPy. For a tensor, this waits for the device."""
    return x.cpu().numpy() if is_tensor(x) else x


def copied(x: Array) -> Array:
    """C-contiguous, and in the same place."""
    return namespace(x).asarray(x.reshape(-1), copy=True).reshape(x.shape)


def at_least(x: Array, floor: float) -> Array:
    # The array API's `maximum` would send the number to the device, and wait for that.
    return x.clip(min=floor) if is_tensor(x) else np.maximum(x, floor)


def wide_sum(x: Array) -> float:
    """Added up in float64."""
    return float(x.sum(dtype=namespace(x).float64))


def mixed(matrix: Array, x: Array) -> Array:
    """A small, constant NumPy matrix applied to the first axis."""
    if not is_tensor(x):
        return np.einsum("ij,j...->i...", matrix, x)
    rows = tuple(map(tuple, matrix.tolist()))
    return (_constant(rows, namespace(x), x.device) @ x.reshape(len(x), -1)).reshape(x.shape)


@lru_cache(maxsize=32)
def _constant(rows: tuple[tuple[float, ...], ...], xp: Any, device: Any) -> Array:
    return xp.asarray(rows, dtype=xp.float32, device=device)


def moved(tree: Tree, move: Mover | None) -> Tree:
    """Nested dataclasses and tuples, with each array moved. None leaves the tree as it is.

    Cached properties are worked out first and go along, so set-up code needs only NumPy.
    """
    node: Any = tree
    if move is None:
        return tree
    if isinstance(node, np.ndarray) or is_tensor(node):
        return move(node)
    if isinstance(node, tuple):
        node = getattr(node, "_make", tuple)([moved(item, move) for item in node])
    elif dataclasses.is_dataclass(node):
        kind = type(node)
        cached = [n for n in dir(kind) if isinstance(getattr(kind, n, None), cached_property)]
        members = vars(node) | {name: getattr(node, name) for name in cached}
        node = copy.copy(node)
        vars(node).update({name: moved(value, move) for name, value in members.items()})
    return node
