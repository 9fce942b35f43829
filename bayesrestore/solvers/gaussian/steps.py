"""The Gaussian with precision Q = HᵀWH + C and mean Q⁻¹(HᵀWy + pull).

H is the blur, W the noise's precision and y the observation. The coupling C is a convolution,
given as a half spectrum or as one number. To tie x to z with variance ρ², take C = 1/ρ² and
pull = z/ρ². The methods are reviewed by Vono, Dobigeon and Chainais (2022).
"""

import math
from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from bayesrestore.arrays import Array, Shape, Spectrum
from bayesrestore.model import fourier
from bayesrestore.model.blur import Blur
from bayesrestore.model.noise import GaussianNoise
from bayesrestore.solvers.base import white_noise

# Aux-V1 needs about `stiffness` steps to cross a gap in the data, and conjugate gradients about
# its square root. Past this value the gaps would hold the whole chain back.
STIFFEST_FOR_AUXILIARY = 200.0
SOLVE_ERROR = 0.03  # a bound on the root-mean-square error, in the conditional's own sd
FINEST = 1e-4  # of that bound's square
MOST_ITERATIONS = 500


class GaussianStep(ABC):
    """Holds no state. `x` is the current point: a warm start, or where a Markov step begins."""

    name: ClassVar[str]

    @abstractmethod
    def mode(self, pull: Array, x: Array) -> Array: ...

    @abstractmethod
    def draw(self, pull: Array, x: Array, rng: np.random.Generator) -> Array:
        """A new array, from a kernel that leaves the Gaussian invariant."""

    def reflect(self, pull: Array, x: Array, share: float, rng: np.random.Generator) -> Array:
        """An over-relaxed draw. This form needs a `draw` that does not depend on x."""
        return reflected(x, self.mode(pull, x), self.draw(pull, x, rng), share)


def reflected(x: Array, mean: Array, fresh: Array, share: float) -> Array:
    """Adler's (1981) over-relaxation: x mirrored about the mean, and renewed by a fresh draw.

    It keeps the mean and covariance of any law. At a share of 0 it is the fresh draw.
    """
    return mean + share * (mean - x) + math.sqrt(1 - share**2) * (fresh - mean)


def gaussian_step(
    shape: Shape,
    noise: GaussianNoise | None,
    blur: Blur | None,
    coupling: Array | float,
    *,
    independent: bool = False,
) -> GaussianStep:
    """The cheapest step that the structure allows. `independent` draws do not depend on x."""
    if blur is None and np.ndim(coupling) == 0 and (noise is None or noise.whitening is None):
        return Diagonal(noise, float(coupling))
    if noise is None or noise.precision.min() == noise.precision.max():
        return Fourier(shape, noise, blur, coupling)
    stiff = _stiffness(noise, coupling) > STIFFEST_FOR_AUXILIARY
    if independent or stiff or noise.whitening is not None:
        return PerturbAndOptimise(noise, blur, coupling)
    return AuxiliaryVariable(noise, blur, coupling)


class Diagonal(GaussianStep):
    """E-PO without a blur, where the system to solve is diagonal."""

    name = "E-PO (diagonal)"

    def __init__(self, noise: GaussianNoise | None, coupling: float) -> None:
        precision = np.float32(0) if noise is None else noise.precision
        self.variance = 1 / (precision + coupling)
        self.sd = np.sqrt(self.variance)
        self.offset = 0.0 if noise is None else self.variance * precision * noise.observed

    def mode(self, pull: Array, x: Array) -> Array:
        mean = self.variance * pull
        mean += self.offset
        return mean

    def draw(self, pull: Array, x: Array, rng: np.random.Generator) -> Array:
        draw = white_noise(rng, x.shape)
        draw *= self.sd
        draw += self.mode(pull, x)
        return draw


class Fourier(GaussianStep):
    """For one noise level on the whole grid. Given several, it puts the lowest in Q."""

    name = "Fourier"

    def __init__(
        self, shape: Shape, noise: GaussianNoise | None, blur: Blur | None, coupling: Array | float
    ) -> None:
        self.shape = shape
        precision = coupling + np.zeros((*shape[:-1], shape[-1] // 2 + 1))
        self.data_pull: Spectrum | float = 0.0
        if noise is not None:
            power = 1.0 if blur is None else blur.power
            whitening = 1.0 if noise.whitening is None else noise.whitening
            precision += float(noise.precision.max()) * power * whitening
            self.data_pull = fourier.forward(-noise.gradient(np.zeros(shape, np.float32)))
            self.data_pull *= 1 if blur is None else blur.adjoint_transfer
        self.variance = (1 / np.maximum(precision, 1e-14 * precision.max())).astype(np.float32)
        # Noise is drawn in frequency, to save a transform. The inverse keeps only the Hermitian
        # half of the columns that are their own mirror image, so those get twice the variance.
        share = np.full(precision.shape[-1], 0.5, np.float32)
        share[[0, 0 if shape[-1] % 2 else -1]] = 1
        self._part_sd = np.repeat(np.sqrt(share * self.variance), 2, axis=-1)

    def mode(self, pull: Array, x: Array) -> Array:
        return fourier.inverse(self._mean(fourier.forward(pull)), self.shape)

    def draw(self, pull: Array, x: Array, rng: np.random.Generator) -> Array:
        return self.draw_from_spectrum(fourier.forward(pull), rng)

    def draw_from_spectrum(self, pull: Spectrum, rng: np.random.Generator) -> Array:
        parts = white_noise(rng, self._part_sd.shape)
        parts *= self._part_sd
        spectrum = self._mean(pull)
        spectrum += parts.view(np.complex64)
        return fourier.inverse(spectrum, self.shape)

    def _mean(self, pull: Spectrum) -> Spectrum:
        pull += self.data_pull
        pull *= self.variance
        return pull


class PerturbAndOptimise(GaussianStep):
    """E-PO (Papandreou and Yuille, 2010): the mode under perturbed data, by conjugate gradients."""

    name = "E-PO (conjugate gradients)"

    def __init__(self, noise: GaussianNoise, blur: Blur | None, coupling: Array | float) -> None:
        self.noise, self.blur, self.coupling = noise, blur, coupling
        self.shape = noise.observed.shape
        self.bound = Fourier(self.shape, noise, blur, coupling)  # also the preconditioner
        self.root_precision = np.sqrt(noise.precision)
        self.tolerance = SOLVE_ERROR**2 * noise.observed.size / _stiffness(noise, coupling)
        # Inner products run over the half spectrum, in which most columns stand for two.
        self.multiplicity = np.ones(self.shape[-1] // 2 + 1, np.float32)
        self.multiplicity[1 : (self.shape[-1] + 1) // 2] = 2

    def mode(self, pull: Array, x: Array) -> Array:
        return self._solve(fourier.forward(pull), x)

    def draw(self, pull: Array, x: Array, rng: np.random.Generator) -> Array:
        return self._solve(self._perturbed(pull, 1.0, rng), x)

    def reflect(self, pull: Array, x: Array, share: float, rng: np.random.Generator) -> Array:
        # The mirror point and the fresh noise are both linear in the pull, so one solve gives both.
        mirror = self._solve(self._perturbed(pull, math.sqrt((1 - share) / (1 + share)), rng), x)
        return mirror + share * (mirror - x)

    def _perturbed(self, pull: Array, size: float, rng: np.random.Generator) -> Spectrum:
        shake = size * white_noise(rng, self.shape)
        if self.noise.whitening is not None:
            shake = fourier.filtered(shake, np.sqrt(self.noise.whitening))
        spectrum = fourier.forward(pull) + self._back(self.root_precision * shake)
        spectrum += size * self.coupling**0.5 * fourier.forward(white_noise(rng, self.shape))
        return spectrum

    def _solve(self, pull: Spectrum, start: Array) -> Array:
        # Solving for the change keeps float32's rounding of well-observed pixels out of the gaps.
        spectrum = fourier.forward(start)
        misfit = self.noise.gradient(self._blurred(spectrum))
        residual = pull - self.coupling * spectrum - self._back(misfit)
        change = np.zeros_like(spectrum)
        direction = self.bound.variance * residual
        size = self._dot(residual, direction)
        # An optimiser's warm start is soon within the tolerance, and must still improve, but not
        # into float32's rounding.
        enough = min(self.tolerance, max(1e-3 * size, FINEST * self.tolerance))
        for _ in range(MOST_ITERATIONS):
            if not size > enough:
                break
            response = self._times_precision(direction)
            length = size / max(self._dot(direction, response), 1e-30)
            change += length * direction
            residual -= length * response
            scaled = self.bound.variance * residual
            size, before = self._dot(residual, scaled), size
            direction = scaled + size / before * direction
        return start + fourier.inverse(change, self.shape)

    def _times_precision(self, spectrum: Spectrum) -> Spectrum:
        weighted = self.root_precision * self._blurred(spectrum)
        if self.noise.whitening is not None:
            weighted = fourier.filtered(weighted, self.noise.whitening)
        weighted *= self.root_precision
        return self._back(weighted) + self.coupling * spectrum

    def _blurred(self, spectrum: Spectrum) -> Array:
        through = spectrum if self.blur is None else self.blur.transfer * spectrum
        return fourier.inverse(through, self.shape)

    def _back(self, image: Array) -> Spectrum:
        spectrum = fourier.forward(image)
        return spectrum if self.blur is None else self.blur.adjoint_transfer * spectrum

    def _dot(self, a: Spectrum, b: Spectrum) -> float:
        return float(np.vdot(a, self.multiplicity * b).real)


class AuxiliaryVariable(PerturbAndOptimise):
    """Aux-V1 (Marnissi et al., 2018): a variable that tops every pixel up to the same precision.

    A draw is one exact Gibbs sweep over that variable and x.
    """

    name = "Aux-V1"

    def __init__(self, noise: GaussianNoise, blur: Blur | None, coupling: Array | float) -> None:
        super().__init__(noise, blur, coupling)
        self.shortfall = noise.precision.max() - noise.precision
        self.root_shortfall = np.sqrt(self.shortfall)

    def draw(self, pull: Array, x: Array, rng: np.random.Generator) -> Array:
        auxiliary = white_noise(rng, self.shape)
        auxiliary *= self.root_shortfall
        auxiliary += self.shortfall * (x if self.blur is None else self.blur.apply(x))
        return self.bound.draw_from_spectrum(fourier.forward(pull) + self._back(auxiliary), rng)


def _stiffness(noise: GaussianNoise, coupling: Array | float) -> float:
    """How much more tightly the best-observed pixel is held than the worst."""
    held = float(np.mean(coupling))
    return (float(noise.precision.max()) + held) / (float(noise.precision.min()) + held)
