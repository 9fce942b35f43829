"""The likelihoods and the wall at zero, as terms."""

from dataclasses import dataclass

import numpy as np

from bayesrestore.arrays import Array, Shape
from bayesrestore.kernels.photons import photon_prox
from bayesrestore.model.blur import Blur
from bayesrestore.model.noise import Censoring, GaussianNoise, PoissonNoise
from bayesrestore.model.terms.base import Operator, Potential, Stationary


@dataclass(frozen=True)
class Blurring(Stationary):
    blur: Blur

    def apply(self, x: Array) -> Array:
        return self.blur.apply(x)

    def adjoint(self, z: Array) -> Array:
        return self.blur.adjoint(z)

    @property
    def gram(self) -> Array:
        return self.blur.power


@dataclass(frozen=True)
class CensoredPixels(Operator):
    """The blurred image at the saturated pixels, in noise standard deviations."""

    censoring: Censoring
    blurring: Operator
    shape: Shape

    def apply(self, x: Array) -> Array:
        return self.blurring.apply(x).reshape(-1)[self.censoring.index] / self.censoring.sd

    def adjoint(self, z: Array) -> Array:
        image = np.zeros(self.shape, np.float32)
        image.reshape(-1)[self.censoring.index] = z / self.censoring.sd
        return self.blurring.adjoint(image)


@dataclass(frozen=True)
class Wall(Potential):
    """Zero from `level` up, and infinite below."""

    level: Array | float = 0.0

    def prox(self, v: Array, t: float) -> Array:
        return np.maximum(v, self.level)


@dataclass(frozen=True)
class SoftWall(Potential):
    """−log Φ(z − level): a wall seen through unit Gaussian noise."""

    level: Array

    def prox(self, v: Array, t: Array | float) -> Array:
        from scipy.special import erfcx

        target = (v - self.level).astype(float)
        z = target.copy()
        for _ in range(16):  # Newton's method on a concave, rising function never overshoots
            hazard = np.sqrt(2 / np.pi) / erfcx(-z / np.sqrt(2))
            z -= (z - target - t * hazard) / (1 + t * np.clip(hazard * (hazard + z), 0, 1))
        return (z + self.level).astype(v.dtype)


@dataclass(frozen=True)
class Squares(Potential):
    """The misfit under white Gaussian noise."""

    noise: GaussianNoise

    def prox(self, v: Array, t: float) -> Array:
        observed = self.noise.observed
        return observed + (v - observed) / (1 + t * self.noise.precision)


@dataclass(frozen=True)
class Photons(Potential):
    """The misfit under Poisson noise."""

    noise: PoissonNoise

    @property
    def flat_arrays(self) -> tuple[Array, Array, Array]:
        noise = self.noise
        return noise.counts.ravel(), noise.exposure.ravel(), noise.background.ravel()

    def prox(self, v: Array, t: float) -> Array:
        out = np.empty(v.shape, np.float32)
        photon_prox(v.ravel(), float(t), *self.flat_arrays, out.reshape(-1))
        return out


@dataclass(frozen=True)
class Censored(Potential):
    """A misfit that leaves out the saturated pixels, plus theirs."""

    misfit: Potential
    censoring: Censoring

    def prox(self, v: Array, t: float) -> Array:
        index, sd = self.censoring.index, self.censoring.sd
        z, wall = self.misfit.prox(v, t), SoftWall(self.censoring.level / sd)
        z.flat[index] = sd * wall.prox(v.flat[index] / sd, t / sd**2)
        return z
