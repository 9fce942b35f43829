"""The level at which a detector or a file format cut the values off."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesrestore.calibration.patches import subsample
from bayesrestore.paging import bands

_FEWEST_LEVELS = 16
# Full scale as a float, of 8 to 32 bits, and of 10 to 14 bits shifted to the top of 16.
_FULL_SCALES = {1.0, *(2.0**k - 1 for k in range(8, 33)), 65472.0, 65520.0, 65532.0}


def find_saturation(
    values: NDArray[Any], stored_type: np.dtype[Any] | None, header_level: float | None
) -> float | None:
    """The level from which `values` are censored, or None if no pixel is.

    That is the header's level, or else a full-scale maximum at which pixels pile up. A lone
    maximum and the white of a drawing with few levels are plain values.
    """
    parts = (values[band][np.isfinite(values[band])] for band in bands(values))
    ends = [float(end) for part in parts if part.size for end in (part.min(), part.max())]
    if not ends:
        return None
    top = max(ends)
    if header_level is not None and min(ends) < header_level <= top:
        return float(header_level)
    stored_type = values.dtype if stored_type is None else np.dtype(stored_type)
    if not (top in _FULL_SCALES or (stored_type.kind in "iu" and top == np.iinfo(stored_type).max)):
        return None
    if np.unique(subsample(values)).size < _FEWEST_LEVELS:
        return None
    bright = np.concatenate([values[band][values[band] >= 0.97 * top] for band in bands(values)])
    pile = np.count_nonzero(bright == top)
    below = np.unique(bright[bright < top], return_counts=True)[1]
    usual = below[-4:].sum() / 4
    return top if pile >= 2 and pile > usual + 3 * np.sqrt(usual) else None
