"""Where the solvers start."""

import numpy as np

from bayesrestore.arrays import Array, Mask
from bayesrestore.model.priors.base import Prior
from bayesrestore.pipeline.grid import fill_gaps, smoothed

OCTAVES = 3
SIGNIFICANT = 2.5  # detail is kept where its local energy is this many times the noise's
NEGLIGIBLE_NOISE = 0.05  # of the data's spread


def first_guess(light: Array, sd: Array, seen: Mask, prior: Prior) -> Array:
    """The data with their gaps filled and their noise shrunk away, octave by octave.

    A long-tailed prior takes noise in the start for texture, and forgets it only slowly.
    """
    coarse = fill_gaps(light.astype(np.float32), seen)
    variance = np.broadcast_to(sd, seen.shape).astype(np.float32) ** 2
    if prior.cost < 4 and np.max(variance, where=seen, initial=0) < NEGLIGIBLE_NOISE**2:
        return coarse
    variance = fill_gaps(variance, seen)
    axes = sum(size > 1 for size in seen.shape[1:])
    details = np.zeros_like(coarse)
    for octave in range(OCTAVES):
        stride = 2**octave
        fine, coarse = coarse, smoothed(coarse, stride=stride)
        variance = smoothed(variance, stride=stride)
        # The shares of white noise that fall in this octave, and that pass on to the next.
        held, passed = (0.65, (3 / 8) ** axes) if octave == 0 else (0.25, 0.47**axes)
        energy = smoothed((fine - coarse) ** 2, stride=stride) + np.float32(1e-30)
        details += (fine - coarse) * np.maximum(1 - SIGNIFICANT * held * variance / energy, 0)
        variance *= passed
    return coarse + details
