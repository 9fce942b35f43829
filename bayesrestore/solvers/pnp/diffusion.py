"""Samplers that steer one whole reverse diffusion by the data. None draws from the posterior."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.denoisers.base import Denoiser
from bayesrestore.errors import InputError
from bayesrestore.model import fourier
from bayesrestore.model.noise import GaussianNoise
from bayesrestore.model.posterior import Posterior
from bayesrestore.solvers.base import Sampler, white_noise
from bayesrestore.solvers.pnp.reverse import ancestral, descend

Generator = np.random.Generator


@dataclass
class Draw:
    x: Array


@dataclass
class Steered(Sampler[Draw]):
    """One step is a whole run down `levels`, from noise."""

    posterior: Posterior
    denoiser: Denoiser
    levels: list[float]

    is_independent: ClassVar[bool] = True
    patience: ClassVar[int] = 4

    @cached_property
    def noise(self) -> GaussianNoise:
        assert isinstance(self.posterior.noise, GaussianNoise)
        return self.posterior.noise

    def init(self) -> Draw:
        return Draw(self.posterior.start.copy())

    def step(self, state: Draw, rng: Generator) -> Draw:
        start = self.posterior.start
        noisy = start + self.levels[0] * white_noise(rng, start.shape)
        return Draw(descend(noisy, self.levels, partial(self.move, rng=rng)))

    def report(self, states: Any) -> dict[str, Any]:
        return {"levels": len(self.levels) - 1, "approximate": True}

    @abstractmethod
    def move(self, x: Array, level: float, lower: float, rng: Generator) -> Array: ...

    def _overwritten(self, x: Array, level: float, rng: Generator) -> Array:
        """With the observed pixels replaced by the data, diffused to this level."""
        diffused = self.noise.observed + level * white_noise(rng, x.shape)
        return np.where(self.noise.seen, diffused, x)


class ScoreSde(Steered):
    """Song et al. (2021): a Langevin corrector and a predictor, each followed by the data."""

    SIGNAL_TO_NOISE = 0.16

    def move(self, x: Array, level: float, lower: float, rng: Generator) -> Array:
        pull = self.denoiser(x, level) - x
        # The authors' step, from the norm of the score, but never past the denoised image.
        share = min(2 * (self.SIGNAL_TO_NOISE * level) ** 2 / (float(np.mean(pull**2)) + 1e-30), 1)
        x = x + share * pull + math.sqrt(2 * share) * level * white_noise(rng, x.shape)
        x = self._overwritten(x, level, rng)
        return self._overwritten(
            ancestral(x, self.denoiser(x, level), level, lower, rng), lower, rng
        )


@dataclass
class Mcg(Steered):
    """Chung et al. (2022): a step down the gradient of ‖y − A D(x)‖, then the data.

    Under a blur there is no projection on the data, which makes it DPS (Chung et al., 2023).
    """

    half_range: float  # the unit of the authors' images, which span −1 to 1
    strength: float = 1.0

    def move(self, x: Array, level: float, lower: float, rng: Generator) -> Array:
        clean, pullback = self.denoiser.linearised(x, level)
        blur = self.posterior.blur
        misfit = (self.posterior.blurred(clean) - self.noise.observed) * self.noise.seen
        misfit /= np.linalg.norm(misfit) + 1e-30
        # Their gradient is with respect to a DDPM's x_t, which is x / √(1 + s²).
        reach = self.strength * self.half_range * (1 + (level / self.half_range) ** 2)
        x = ancestral(x, clean, level, lower, rng)
        x -= reach * pullback(misfit if blur is None else blur.adjoint(misfit))
        return self._overwritten(x, lower, rng) if blur is None else x


@dataclass
class Ddrm(Steered):
    """Kawar et al. (2022), in the basis where the model is diagonal: pixels, or frequencies."""

    ETA = 0.85

    def __post_init__(self) -> None:
        noise, blur = self.noise, self.posterior.blur
        self.data: Any  # in pixels or in frequencies
        if blur is None:
            precision, self.data = noise.precision, noise.observed
        elif noise.uniform_precision is None:
            raise InputError(
                "ddrm needs the singular vectors of the model, so under a blur it takes no "
                "missing or saturated pixels and only uniform white noise. Use --solver pnp-sgs."
            )
        else:
            precision = noise.uniform_precision * blur.power
            inverse = blur.adjoint_transfer / np.maximum(blur.power, 1e-12)
            self.data = fourier.forward(noise.observed) * inverse
        self.data_sd = np.maximum(precision, 1e-30) ** -0.5
        self.is_blind = self.data_sd > 1e3 * self.levels[0]

    def move(self, x: Array, level: float, lower: float, rng: Generator) -> Array:
        images = x, self.denoiser(x, level), white_noise(rng, x.shape)
        in_pixels = self.posterior.blur is None
        noisy, clean, shake = images if in_pixels else map(fourier.forward, images)
        heading = np.where(
            self.is_blind, (noisy - clean) / level, (self.data - clean) / self.data_sd
        )
        from_prior = clean + lower * (math.sqrt(1 - self.ETA**2) * heading + self.ETA * shake)
        from_data = self.data + np.sqrt(np.maximum(lower**2 - self.data_sd**2, 0)) * shake
        moved = np.where(lower < self.data_sd, from_prior, from_data)
        return moved if in_pixels else fourier.inverse(moved, x.shape)
