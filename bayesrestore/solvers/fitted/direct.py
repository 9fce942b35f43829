"""A supervised network, trained on photographs that are degraded as the data were."""

import math
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from bayesrestore.arrays import Array, Shape
from bayesrestore.model import fourier
from bayesrestore.model.noise import GaussianNoise, Noise, PoissonNoise
from bayesrestore.model.posterior import Posterior
from bayesrestore.neural.supervised import Student
from bayesrestore.solvers.base import Optimiser, white_noise
from bayesrestore.solvers.gaussian.steps import gaussian_step

ITERATIONS = 400
TRAINING_PIXELS = 2**21
PHOTOGRAPHS = ("astronaut", "coffee", "chelsea", "rocket", "brick", "grass", "gravel", "coins")
# The sd of neighbours' differences in the linear estimate, where the data's spread is 1. It is
# generous, because the network removes noise more easily than it restores lost detail.
ROUGHNESS = 1.0


@dataclass
class Training:
    x: Array
    student: Student
    steps: int = 0
    error: float = math.nan


class Direct(Optimiser[Training]):
    """A linear estimate, and a network that has learned its faults (Jin et al., 2017)."""

    def __init__(self, posterior: Posterior, length: int | None, seed: int, device: str) -> None:
        self.posterior, self.seed, self.device = posterior, seed, device
        self.length: int = length or ITERATIONS
        self.rough = self._linear_estimate(posterior.noise)

    def init(self) -> Training:
        rng, start = np.random.default_rng(self.seed), self.posterior.start
        pairs = []
        for number in range(min(math.ceil(TRAINING_PIXELS / start[0].size), 200)):
            scene = _scene(PHOTOGRAPHS[number % len(PHOTOGRAPHS)], start.shape, rng)
            scene = start.mean() + start.std() * scene
            scene = np.maximum(scene, 0) if self.posterior.nonnegative else scene
            rough = self._linear_estimate(self._observe(scene, rng))
            pairs.append((rough, scene))
        return Training(self.rough.copy(), Student(pairs, self.device, rng))

    def step(self, state: Training) -> Training:
        state.error = state.student.learn(state.steps / self.length)
        state.steps += 1
        if state.steps == self.length:
            x = state.student.restore(self.rough)
            state.x = np.maximum(x, 0) if self.posterior.nonnegative else x
        return state

    def report(self, state: Training) -> dict[str, Any]:
        return {"training_steps": state.steps, "trained_on": list(PHOTOGRAPHS)}

    def _observe(self, scene: Array, rng: np.random.Generator) -> Noise:
        noise, blurred = self.posterior.noise, self.posterior.blurred(scene)
        if isinstance(noise, PoissonNoise):
            counts = rng.poisson(np.maximum(noise.rate(blurred), 0))
            return replace(noise, counts=counts.astype(np.float32))
        assert isinstance(noise, GaussianNoise)
        shake = white_noise(rng, scene.shape)
        if noise.whitening is not None:
            shake = fourier.filtered(shake, noise.whitening**-0.5)
        sd = np.where(noise.seen, noise.precision, 1) ** -0.5
        return replace(noise, observed=noise.seen * (blurred + sd * shake))

    def _linear_estimate(self, noise: Noise) -> Array:
        """The mode under a Gaussian prior on differences, with Gaussian noise for photons."""
        start = self.posterior.start
        flat = np.full_like(start, start.mean())
        if isinstance(noise, PoissonNoise):
            light = (noise.counts - noise.background) / np.where(noise.seen, noise.exposure, 1)
            noise = GaussianNoise(light, noise.information(flat))
        assert isinstance(noise, GaussianNoise)
        coupling = fourier.laplacian_spectrum(start.shape) / ROUGHNESS**2
        step = gaussian_step(start.shape, noise, self.posterior.blur, coupling)
        return step.mode(np.zeros_like(flat), flat)


def _scene(name: str, shape: Shape, rng: np.random.Generator) -> Array:
    """A crop of a photograph, at half size with mean 0 and sd 1, repeated through a volume."""
    photograph = np.rot90(_photograph(name, shape[0]), int(rng.integers(4)), (1, 2))
    sides = shape[-2] if len(shape) > 2 else 1, shape[-1]
    for axis, side in enumerate(sides, 1):
        size = photograph.shape[axis]
        mirrored = np.pad(np.arange(size), (0, max(side - size, 0)), "symmetric")
        corner = rng.integers(len(mirrored) - side + 1)
        photograph = photograph.take(mirrored[corner : corner + side], axis)
    planes = photograph.reshape(shape[0], *[1] * (len(shape) - 3), *shape[1:][-2:])
    return np.ascontiguousarray(np.broadcast_to(planes, shape))


@cache
def _photograph(name: str, colours: int) -> Array:
    from skimage import data, transform

    image = np.moveaxis(np.atleast_3d(getattr(data, name)()), -1, 0)
    image = transform.rescale(image, 0.5, anti_aliasing=False, channel_axis=0)
    image = image.mean(0, keepdims=True) if colours == 1 else image * np.ones((3, 1, 1))
    return ((image - image.mean()) / image.std()).astype(np.float32)
