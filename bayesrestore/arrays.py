"""Names for the array types that cross module boundaries."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating[Any]]
Spectrum = NDArray[np.complexfloating[Any, Any]]
Mask = NDArray[np.bool_]
Shape = tuple[int, ...]
Table = dict[str, NDArray[Any]]  # columns of one length, by name
