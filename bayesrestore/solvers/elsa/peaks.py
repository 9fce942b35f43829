"""Sources so plain that a chain may start with them."""

import math

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.kernels.elsa_light import COLUMNS, FLUX, Stamps
from bayesrestore.solvers.elsa.state import SpikeState, pixels_of

PLAIN_PEAK = 5.0  # signal-to-noise ratio
RANGE = 12.0  # a peak this much lower than the highest may only be a ring of its PSF


def new_sources(
    height: Array, flux: Array, state: SpikeState, stamps: Stamps, widths: Array
) -> Array:
    """At the highest local maxima of a matched filter, in pixels that are still free."""
    height = height.copy()
    height[pixels_of(state.sources, stamps)] = 0
    around = height.reshape(stamps.grid)
    for axis, width in enumerate(widths):
        for _ in range(math.ceil(3 * width)):
            around = np.max([np.roll(around, step, axis) for step in (-1, 0, 1)], axis=0)
    least = max(PLAIN_PEAK, height.max() / RANGE)
    pixels = np.flatnonzero((height == around.ravel()) & (height > least))
    phases, sources = np.array(stamps.phases), np.zeros((len(pixels), COLUMNS))
    sources[:, :3] = np.transpose(np.unravel_index(pixels, stamps.grid)) * phases + phases // 2
    sources[:, FLUX] = flux[pixels]
    return sources
