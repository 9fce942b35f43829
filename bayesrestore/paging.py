"""Arrays that lie in files, and passes over them that keep only a band in memory."""

import math
import mmap
import os
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from bayesrestore.arrays import Shape

BAND_VALUES = 2**21


class ScratchArray:
    """Zeros in a file without a name, which lasts as long as this object or a mapping of it."""

    def __init__(self, shape: Shape, precision: DTypeLike, folder: Path) -> None:
        self._shape, self._type = shape, np.dtype(precision)
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        if hasattr(os, "posix_fallocate"):  # or a full disk would be a bus error, and much later
            os.posix_fallocate(self._file.fileno(), 0, math.prod(shape) * self._type.itemsize)

    def mapped(self) -> NDArray[Any]:
        return np.memmap(self._file, self._type, "r+", shape=self._shape)


def is_mapped(array: Any) -> bool:
    return _mapping(array) is not None


def release(*arrays: Any) -> None:
    """Give back the memory that mapped arrays hold. Their values stay in their files."""
    for mapping in map(_mapping, arrays):
        if mapping is not None and hasattr(mmap, "MADV_DONTNEED"):
            mapping.madvise(mmap.MADV_DONTNEED)


def bands(*arrays: NDArray[Any]) -> Iterator[tuple[slice, ...]]:
    """Indices that cover arrays of one shape in C order. Each band is released after its turn."""
    shape = arrays[0].shape
    axis = next(a for a in range(len(shape)) if math.prod(shape[a + 1 :]) <= BAND_VALUES)
    step = BAND_VALUES // math.prod(shape[axis + 1 :])
    for outer in np.ndindex(*shape[:axis]):
        for start in range(0, shape[axis], step):
            yield (*(slice(i, i + 1) for i in outer), slice(start, start + step))
            release(*arrays)


def _mapping(array: Any) -> mmap.mmap | None:
    while isinstance(array, np.ndarray):
        if isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap):
            return None if array.mode == "c" else array.base  # "c" keeps its changes in memory
        array = array.base
    return None
