"""The posterior as a function of a generator's code."""

from abc import ABC, abstractmethod

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.errors import InputError
from bayesrestore.model import fourier
from bayesrestore.model.link import Link
from bayesrestore.model.noise import GaussianNoise
from bayesrestore.model.posterior import Posterior
from bayesrestore.model.priors.generative import Generative
from bayesrestore.solvers.latent.langevin import Point

NUDGE = 1e-2  # of a code, for finite differences in float32
GUESSES = 256
UNITS_APART = 20.0  # an image this much brighter or dimmer than any in training is in other units
POSITIVE = Link(knee=0.02, power=1)


class Decoder:
    """A generator in the units of x, on the grid: its edge pixels fill the margin."""

    def __init__(self, posterior: Posterior) -> None:
        assert isinstance(posterior.prior, Generative) and posterior.prior.generator
        self.posterior, self.generator = posterior, posterior.prior.generator
        self.scale, self.size = posterior.prior.scale, self.generator.code_size
        self.rho = self.generator.spread / self.scale
        self.frame = posterior.frame or (slice(None),)
        spans = zip(posterior.shape, posterior.frame or [slice(None)] * 4, strict=False)
        padding = [(range(n)[span].start, n - range(n)[span].stop) for n, span in spans]
        shape = self.generator.shape
        self.origins = np.pad(np.arange(np.prod(shape)).reshape(shape), padding, mode="edge")
        self._check_units()

    def images(self, codes: Array) -> Array:
        flat = self.generator.generate(codes).reshape(len(codes), -1)
        return flat.take(self.origins, axis=1) / np.float32(self.scale)

    def image(self, code: Array) -> Array:
        return self.images(code[None])[0]

    def encode(self, x: Array) -> Array:
        return self.generator.encode(x[self.frame] * self.scale)

    def guesses(self, count: int) -> list[Array]:
        """The code of the first guess, then the draws from the prior that fit the data best."""
        codes = np.random.default_rng(0).standard_normal((GUESSES, self.size))
        posterior = self.posterior
        misfits = [posterior.misfit(posterior.blurred(image)) for image in self.images(codes)]
        return [self.encode(posterior.start), *codes[np.argsort(misfits)[: count - 1]]]

    def _check_units(self) -> None:
        peak = self.scale * float(np.abs(self.posterior.start).max())
        least, greatest = self.generator.peak_range
        if not least / UNITS_APART <= peak <= greatest * UNITS_APART:
            raise InputError(
                f"its values reach {peak:.3g}, but those of the images that the prior was trained "
                f"on reach {least:.3g} to {greatest:.3g}. Bring them to the same units."
            )


class CodePotential(ABC):
    """|code|² / 2, plus a function of the decoded image."""

    def __init__(self, decoder: Decoder) -> None:
        self.decoder, self.posterior = decoder, decoder.posterior

    @abstractmethod
    def x(self, decoded: Array) -> Array: ...

    @abstractmethod
    def cost(self, decoded: Array) -> tuple[float, Array]:
        """That function and its gradient."""

    @abstractmethod
    def responses(self, decoded: Array, changes: Array) -> Array:
        """A row for each change of the image. Their products are the Gauss-Newton curvature."""

    def __call__(self, code: Array) -> Point:
        return self.with_image(code)[0]

    def with_image(self, code: Array) -> tuple[Point, Array]:
        """Also the decoded image."""
        decoder = self.decoder
        image, pull_back = decoder.generator.linearise(code)
        decoded = image.take(decoder.origins) / np.float32(decoder.scale)
        value, gradient = self.cost(decoded)
        gathered = np.bincount(decoder.origins.ravel(), gradient.ravel()) / decoder.scale
        return Point(code, value + code @ code / 2, pull_back(gathered) + code), decoded

    def curvature(self, code: Array) -> Array:
        identity, decoded = np.eye(len(code)), self.decoder.image(code)
        changes = (self.decoder.images(code + NUDGE * identity) - decoded) / np.float32(NUDGE)
        rows = self.responses(decoded, changes).astype(float)
        return identity + rows @ rows.T

    def descend(self, point: Point) -> Point:
        """One Gauss-Newton step, shortened until it lowers the potential."""
        step = np.linalg.solve(self.curvature(point.code), point.gradient)
        for halvings in range(12):
            if (moved := self(point.code - step / 2**halvings)).value < point.value:
                return moved
        return point

    def _misfit(self, x: Array) -> tuple[float, Array]:
        posterior = self.posterior
        blurred = posterior.blurred(x)
        gradient = posterior.misfit_gradient(blurred)
        adjoint = gradient if posterior.blur is None else posterior.blur.adjoint(gradient)
        return posterior.misfit(blurred), adjoint

    def _data_responses(self, x: Array, changes: Array) -> Array:
        posterior = self.posterior
        root = np.sqrt(posterior.noise.information(posterior.blurred(x)))
        return np.array([(root * posterior.blurred(each))[root > 0] for each in changes])


class FlowPotential(CodePotential):
    """x is the flow's image, bent softly away from negative values where light must be positive."""

    def x(self, decoded: Array) -> Array:
        return self._with_slope(decoded)[0]

    def cost(self, decoded: Array) -> tuple[float, Array]:
        x, slope = self._with_slope(decoded)
        value, gradient = self._misfit(x)
        return value, gradient * slope

    def responses(self, decoded: Array, changes: Array) -> Array:
        x, slope = self._with_slope(decoded)
        return self._data_responses(x, changes * slope)

    def _with_slope(self, decoded: Array) -> tuple[Array, Array | float]:
        return POSITIVE.apply_with_slope(decoded) if self.posterior.nonnegative else (decoded, 1.0)


class Grip:
    """K, the share of a change in the decoded image that the data keep x from following.

    Holding x still while the code moves, as plain split Gibbs does, crosses a hole in steps of ρ.
    Holding x − (I − K)·decoded still is as exact for any linear K, and with this one it is as good
    as integrating x out wherever there is no blur.
    """

    def __init__(self, decoder: Decoder) -> None:
        posterior, noise = decoder.posterior, decoder.posterior.noise
        # The splits that other likelihoods need are tied to x, which must then stay where it is.
        self.is_total = posterior.nonnegative or posterior.censoring is not None
        self.near: Array | float = 1.0
        self.transfer: Array | None = None
        if isinstance(noise, GaussianNoise) and not self.is_total:
            ratio = decoder.rho**2 * noise.precision
            if posterior.blur is None:
                self.near = ratio / (1 + ratio)
            else:
                ratio = np.median(ratio[noise.seen]) * posterior.blur.power
                self.near, self.transfer = noise.seen.astype(np.float32), ratio / (1 + ratio)

    def apply(self, image: Array) -> Array:
        return self._filtered(self.near * image)

    def adjoint(self, image: Array) -> Array:
        return self.near * self._filtered(image)

    def _filtered(self, image: Array) -> Array:
        return image if self.transfer is None else fourier.filtered(image, self.transfer)


class JointPotential(CodePotential):
    """The VAE's f(x) + |x − decoded|² / 2ρ², along x = anchor + (I − K)·decoded."""

    def __init__(self, decoder: Decoder, grip: Grip, x: Array, decoded: Array) -> None:
        super().__init__(decoder)
        self.grip, self.anchor = grip, x - decoded + grip.apply(decoded)

    def x(self, decoded: Array) -> Array:
        return self.anchor + (decoded - self.grip.apply(decoded))

    def cost(self, decoded: Array) -> tuple[float, Array]:
        gap, rho = self.anchor - self.grip.apply(decoded), self.decoder.rho
        value, gradient = self._misfit(decoded + gap)
        value += float(np.square(gap).sum(dtype=np.float64)) / (2 * rho**2)
        return value, gradient - self.grip.adjoint(gradient + gap / rho**2)

    def responses(self, decoded: Array, changes: Array) -> Array:
        held = np.array([self.grip.apply(each) for each in changes])
        followed = self._data_responses(self.x(decoded), changes - held)
        return np.hstack([followed, held.reshape(len(held), -1) / self.decoder.rho])
