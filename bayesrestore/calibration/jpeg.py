"""The error that JPEG compression leaves."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

_COARSE = np.add.outer(range(8), range(8)).ravel() <= 3


def quantisation_noise(tables: Mapping[int, Sequence[int]]) -> float:
    """The sd of white noise that matches the rounding of the ten coarsest luminance patterns.

    Those are the ones that a blur passes, and the transform is orthonormal. The decoded values
    are rounded once more. `tables` are in row order, luminance first.
    """
    steps = np.array(tables[min(tables)], float)[_COARSE]
    return math.sqrt((np.mean(steps**2) + 1) / 12)
