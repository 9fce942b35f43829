"""One kick and drift, in whichever coordinates need the fewest Fourier transforms."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from bayesrestore.arrays import Array, Spectrum, copied, namespace
from bayesrestore.kernels.motion import kick_and_drift, kick_and_drift_on_springs, reflect
from bayesrestore.model import fourier
from bayesrestore.model.noise import GaussianNoise
from bayesrestore.model.posterior import Posterior
from bayesrestore.solvers.kinetic.mobility import Mobility


@dataclass
class Particle:
    x: Array  # where the force was last evaluated
    position: Array  # in the dynamics' own coordinates
    velocity: Array
    pull: Array | None = None  # the prior's part of that force, where the dynamics keep it
    work: float = 0.0  # kinetic energy gained since the launch, where the dynamics count it


@dataclass
class Dynamics(ABC):
    """Coordinates are flat float32 arrays."""

    posterior: Posterior
    mobility: Mobility

    @abstractmethod
    def coordinates(self, x: Array) -> Array: ...

    @abstractmethod
    def pixels(self, position: Array) -> Array: ...

    @abstractmethod
    def launch(self, particle: Particle, drift: float, rng: np.random.Generator) -> None:
        """Draw a new velocity and move along it."""

    @abstractmethod
    def advance(self, particle: Particle, kick: float, drift: float) -> None: ...

    def drift(self, particle: Particle, time: float) -> None:
        particle.position += time * particle.velocity
        self._bounce(particle)

    def _bounce(self, particle: Particle) -> None:
        if self.posterior.nonnegative:  # then the coordinates are pixels
            reflect(particle.position, particle.velocity)

    @abstractmethod
    def kinetic_energy(self, particle: Particle) -> float:
        """Up to a constant that is fixed between launches."""


class PixelDynamics(Dynamics):
    """Takes any posterior and any mobility."""

    def coordinates(self, x: Array) -> Array:
        return copied(x).reshape(-1)

    def pixels(self, position: Array) -> Array:
        return copied(position).reshape(self.posterior.shape)

    def launch(self, particle: Particle, drift: float, rng: np.random.Generator) -> None:
        particle.velocity, particle.work = self.mobility.draw(rng).reshape(-1), 0.0
        self.drift(particle, drift)

    def advance(self, particle: Particle, kick: float, drift: float) -> None:
        particle.x.reshape(-1)[:] = particle.position
        particle.pull = namespace(particle.x).empty_like(particle.x)
        self.posterior.prior.gradient(particle.x, particle.pull)
        gradient = particle.pull + self.posterior.data_gradient(particle.x)
        response = self.mobility.apply(gradient)
        particle.work += kick_and_drift(
            particle.position,
            particle.velocity,
            gradient.reshape(-1),
            response.reshape(-1),
            np.float32(kick),
            np.float32(drift),
        )
        self._bounce(particle)

    def kinetic_energy(self, particle: Particle) -> float:
        return particle.work


class FourierDynamics(Dynamics):
    """For a mass that is diagonal in frequency: the state stays a spectrum.

    A step costs two transforms where the likelihood is diagonal too, and four otherwise.
    """

    def __init__(self, posterior: Posterior, mobility: Mobility) -> None:
        super().__init__(posterior, mobility)
        noise, blur = posterior.noise, posterior.blur
        self._spectrum_shape = (*posterior.shape[:-1], posterior.shape[-1] // 2 + 1)
        self._mobility = self._paired(mobility.spectrum)
        precision = noise.uniform_precision if isinstance(noise, GaussianNoise) else None
        self._is_diagonal = precision is not None
        self._spring = self._pull = np.zeros_like(self._mobility)
        if isinstance(noise, GaussianNoise) and precision is not None:
            power, adjoint = (1, 1) if blur is None else (blur.power, blur.adjoint_transfer)
            self._spring = self._paired(precision * power)
            self._pull = _flat(precision * adjoint * fourier.forward(noise.observed))

    def coordinates(self, x: Array) -> Array:
        return _flat(fourier.forward(x))

    def pixels(self, position: Array) -> Array:
        return fourier.inverse(self._spectrum(position), self.posterior.shape)

    def launch(self, particle: Particle, drift: float, rng: np.random.Generator) -> None:
        particle.velocity = _flat(self.mobility.draw_spectrum(rng))
        self.drift(particle, drift)

    def advance(self, particle: Particle, kick: float, drift: float) -> None:
        spectrum, x = self._spectrum(particle.position), particle.x
        fourier.inverse(spectrum, x.shape, out=x)
        gradient = namespace(x).empty_like(x)
        self.posterior.prior.gradient(x, gradient)
        kick_and_drift_on_springs(
            particle.position,
            particle.velocity,
            _flat(self._transform_with_data(gradient, x, spectrum)),
            self._mobility,
            self._spring,
            self._pull,
            np.float32(kick),
            np.float32(drift),
        )

    def kinetic_energy(self, particle: Particle) -> float:
        squares = (particle.velocity**2 / self._mobility).reshape(*self._spectrum_shape, 2)
        return fourier.spectral_sum(squares[..., 0] + squares[..., 1], self.posterior.shape) / 2

    def _transform_with_data(self, gradient: Array, x: Array, spectrum: Spectrum) -> Spectrum:
        """The prior's gradient plus whatever of the likelihood's is not in the springs."""
        posterior, blur = self.posterior, self.posterior.blur
        if self._is_diagonal:
            return fourier.forward(gradient)
        if blur is None:
            gradient += posterior.misfit_gradient(x)
            return fourier.forward(gradient)
        total = fourier.forward(gradient)
        scratch = spectrum * blur.transfer
        blurred = fourier.inverse(scratch, x.shape, out=gradient)
        fourier.forward(posterior.misfit_gradient(blurred), out=scratch)
        scratch *= blur.adjoint_transfer
        total += scratch
        return total

    def _spectrum(self, flat: Array) -> Spectrum:
        return flat.view(namespace(flat).complex64).reshape(self._spectrum_shape)

    def _paired(self, factors: Array | float | None) -> Array:
        """One copy for the real part and one for the imaginary."""
        return np.repeat(np.broadcast_to(np.asarray(factors, np.float32), self._spectrum_shape), 2)


def choose_dynamics(posterior: Posterior, mobility: Mobility) -> Dynamics:
    spectral = mobility.diagonal is None and not mobility.layers and not mobility.opponent
    if spectral and posterior.link is None:
        return FourierDynamics(posterior, mobility)
    return PixelDynamics(posterior, mobility)


def _flat(spectrum: Spectrum) -> Array:
    return spectrum.reshape(-1).view(namespace(spectrum).float32)
