"""NumPy's .npy files. Pickled content is never loaded."""

from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from bayesrestore.errors import InputError
from bayesrestore.files.formats.pixels import MAP_FROM_BYTES, Source, open_source, require_size


def read_npy(source: Source, name: str) -> NDArray[Any]:
    with open_source(source) as stream:
        if np.lib.format.read_magic(stream) == (1, 0):
            shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
        else:
            shape, _, dtype = np.lib.format.read_array_header_2_0(stream)
        require_size(shape, name)
        if dtype.kind not in "biufc":
            raise InputError(
                f"{name}: it holds {dtype}, not numbers. Save it as integers or floats."
            )
        if not isinstance(source, bytes) and source.stat().st_size >= MAP_FROM_BYTES:
            return np.load(source, mmap_mode="r", allow_pickle=False)
        stream.seek(0)
        return np.load(stream, allow_pickle=False)


def write_npy(stream: BinaryIO, values: NDArray[Any]) -> None:
    np.save(stream, values, allow_pickle=False)
