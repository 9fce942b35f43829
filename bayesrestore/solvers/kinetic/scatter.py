"""What a link does to the data's curvature under a blur, measured at one draw.

A bright object is far brighter than its blurred image, so the data hold it more tightly than the
image suggests. And where the link's slope varies, it moves a part of every frequency into those
that the blur passes, so the data also hold frequencies that they do not see.
"""

import math

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.model import fourier
from bayesrestore.model.posterior import Posterior
from bayesrestore.solvers.kinetic.mobility import Mobility

SCATTER_SAFETY = 4.0  # the stiffest place, over the average of all places
ITERATIONS = 6


class Scatter:
    def __init__(self, posterior: Posterior, x: Array) -> None:
        assert posterior.link is not None
        self.posterior = posterior
        image, self.slope = posterior.link.apply_with_slope(x)
        self.information = posterior.noise.information(posterior.blurred(image))

    def widened(self, power: Array) -> Array:
        """The blur's `power`, raised wherever more is scattered than passed."""
        shape = self.slope.shape
        spectrum = np.mean(np.abs(fourier.forward(self.slope)) ** 2, axis=0, keepdims=True)
        level, spectrum.flat[0] = spectrum.flat[0], 0
        plane = (1, *shape[1:])
        ripple, echo = (fourier.inverse(s.astype(np.complex64), plane) for s in (spectrum, power))
        total = level + ripple.flat[0] * math.sqrt(ripple.size)
        scattered = fourier.forward(ripple * echo).real * (math.sqrt(ripple.size) / total)
        return np.maximum(power, np.minimum(SCATTER_SAFETY * scattered, power.max()))

    def stiffest(self, mobility: Mobility, mode: Array) -> tuple[float, Array]:
        """The largest squared frequency that the data give under `mobility`, and its mode.

        By power iteration from `mode`, so a little low.
        """
        blur = self.posterior.blur
        assert blur is not None
        for _ in range(ITERATIONS):
            mode = mode / (np.abs(mode).max() + np.float32(1e-30))
            force = self.slope * blur.adjoint(self.information * blur.apply(self.slope * mode))
            before, mode = float(np.vdot(mode, force)), mobility.apply(force)
        return float(np.vdot(mode, force)) / max(before, 1e-30), mode
