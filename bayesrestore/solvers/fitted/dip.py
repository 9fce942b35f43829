"""The deep image prior (Ulyanov, Vedaldi and Lempitsky, 2018)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.model.posterior import Posterior
from bayesrestore.neural.image_prior import ImageGenerator
from bayesrestore.solvers.base import Optimiser

ITERATIONS = 1500
MEMORY = 0.97  # of the running mean of the network's outputs


@dataclass
class Fit:
    x: Array
    generator: ImageGenerator
    steps: int = 0
    fits_the_data: bool = False


class DeepImagePrior(Optimiser[Fit]):
    """Fits an untrained network to the data, which learns the scene before it learns the noise.

    Unless its length is given, it stops once the residuals are as small as the noise.
    """

    def __init__(self, posterior: Posterior, length: int | None, seed: int, device: str) -> None:
        self.posterior, self.seed, self.device = posterior, seed, device
        self.length, self.stops_early = length or ITERATIONS, length is None
        self.middle, self.spread = float(posterior.start.mean()), float(posterior.start.std())

    def init(self) -> Fit:
        start = self.posterior.start
        return Fit(start.copy(), ImageGenerator(start.shape, self.seed, self.device))

    def step(self, state: Fit) -> Fit:
        if state.fits_the_data:
            return state
        output = state.generator.step(self._gradient)
        state.steps += 1
        share = max(1 - MEMORY, 2 / (state.steps + 1))
        state.x += share * (self._image(output) - state.x)
        noise = self.posterior.noise
        residual = noise.residual(self.posterior.blurred(state.x))[noise.seen]
        state.fits_the_data = self.stops_early and bool(np.mean(residual**2) <= 1)
        return state

    def report(self, state: Fit) -> dict[str, Any]:
        return {"fitting_steps": state.steps}

    def _image(self, output: Array) -> Array:
        image = self.middle + self.spread * output
        return np.abs(image) if self.posterior.nonnegative else image

    def _gradient(self, output: Array) -> Array:
        """Up to a factor, which Adam ignores."""
        gradient = self.posterior.data_gradient(self._image(output))
        if self.posterior.nonnegative:
            gradient *= np.sign(self.middle + self.spread * output)
        return gradient
