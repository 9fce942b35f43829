"""The inverse mass: an approximation to the posterior's covariance that is cheap to apply.

    mobility = C + D + Σ B D_B B

C is diagonal in frequency and suits the best-observed part of the image. The pixel-diagonal D and
the layers, each a diagonal between two filters B, add speed where the data hold the image less
tightly. Dynamics need only products with the mobility and Gaussian draws that have it as their
covariance, never its inverse, so a sum costs no more than its parts.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayesrestore.arrays import Array, Shape, Spectrum
from bayesrestore.model import fourier
from bayesrestore.model.noise import GaussianNoise
from bayesrestore.model.posterior import Posterior
from bayesrestore.solvers.base import white_noise

LAYER_SHARE = 0.5  # overlapping parts add up, so each gets less than it could stand alone
USEFUL_GAIN = 4.0  # a part must double some pixels' speed to pay for its transforms
LAYER_WIDTHS = (2.0, 8.0, 32.0)  # sd of the Gaussian filters, in pixels


class Layer(NamedTuple):
    transfer: Array
    diagonal: Array


@dataclass(frozen=True)
class Mobility:
    shape: Shape
    spectrum: Array | None  # two entries on axis 0: for the colours' mean and their differences
    diagonal: Array | None
    layers: tuple[Layer, ...] = ()

    def apply(self, gradient: Array) -> Array:
        if self.spectrum is None and not self.layers:
            return self.diagonal * gradient
        transformed = fourier.forward(gradient)
        parts = [] if self.spectrum is None else [_by_colour(self.spectrum, transformed)]
        for transfer, diagonal in self.layers:
            inner = diagonal * fourier.inverse(transfer * transformed, self.shape)
            parts.append(transfer * fourier.forward(inner))
        response = fourier.inverse(sum(parts[1:], parts[0]), self.shape)
        if self.diagonal is not None:
            response += self.diagonal * gradient
        return response

    def draw(self, rng: np.random.Generator) -> Array:
        """A velocity from N(0, mobility)."""
        parts = [] if self.spectrum is None else [self.draw_spectrum(rng)]
        for transfer, diagonal in self.layers:
            parts.append(transfer * fourier.forward(self._draw_pixels(diagonal, rng)))
        if not parts:
            return self._draw_pixels(self.diagonal, rng)
        velocity = fourier.inverse(sum(parts[1:], parts[0]), self.shape)
        if self.diagonal is not None:
            velocity += self._draw_pixels(self.diagonal, rng)
        return velocity

    def draw_spectrum(self, rng: np.random.Generator) -> Spectrum:
        """The transform of a velocity from N(0, C)."""
        return _by_colour(self._root_spectrum, fourier.forward(white_noise(rng, self.shape)))

    @cached_property
    def _root_spectrum(self) -> Array:
        assert self.spectrum is not None
        return np.sqrt(self.spectrum)

    def _draw_pixels(self, variance: Array | None, rng: np.random.Generator) -> Array:
        assert variance is not None
        return np.sqrt(variance) * white_noise(rng, self.shape)


def choose_mobility(posterior: Posterior) -> Mobility:
    """The cheapest sum under which no part of the image is left far slower than it need be."""
    shape, prior = posterior.shape, posterior.prior
    stiffness = prior.stiffness(shape).astype(np.float32)
    strength, power = _data_curvature(posterior)
    strongest = float(strength.max())
    # The mean suits a prior whose force is bounded; a quadratic one is unstable past its maximum.
    pixel_stiffness = max(float(stiffness[-1].mean()), float(stiffness.max()) / 2)
    diagonal = 1 / (strength * float(power.max()) + pixel_stiffness + 1e-9 * strongest)
    if posterior.nonnegative:  # a bounce is exact only under a pixel-diagonal mass
        return Mobility(shape, None, diagonal)

    spectrum: Array | None = 1 / (strongest * power + stiffness + 1e-9 * strongest)
    assert spectrum is not None
    slowest = float(diagonal.min())
    # Without C, the modes that hold the variance take this many times longer to cross.
    delay = np.sqrt(np.mean(spectrum**2) / np.mean(spectrum) / slowest)
    step_cost = prior.cost + 0.3
    if posterior.blur is None and delay < 1 + 1 / step_cost:
        spectrum, extra, speed = None, diagonal, diagonal
    else:
        extra = (1.0 if posterior.blur is None else LAYER_SHARE) * (diagonal - slowest)
        speed = np.full_like(diagonal, spectrum[0].flat[0])
        # Beside a costly prior the transforms are nearly free, and a quick margin is worth having.
        judged = () if prior.cost > 1 else posterior.frame
        if _is_useful(extra, speed, judged):
            speed = speed + extra
        else:
            return Mobility(shape, spectrum, None)

    layers = []
    squared_frequency = sum(line**2 for line in fourier.frequencies(shape))
    for width in LAYER_WIDTHS:
        if 8 * width > max(shape[1:]):
            break
        transfer = np.exp(-2 * (np.pi * width) ** 2 * squared_frequency).astype(np.float32)
        held = float((transfer**2 * stiffness).max())
        seen = float((transfer**2 * power).max())
        # Rounding in the transform must not pass for an absence of data.
        nearby = np.maximum(fourier.filtered(strength, transfer), 0) + 1e-7 * strongest
        gain = LAYER_SHARE * np.maximum(
            1 / (nearby * seen + held) - 1 / (strongest * seen + held), 0
        )
        if _is_useful(gain, speed, posterior.frame):
            layers.append(Layer(transfer, gain))
            speed = speed + gain
    return Mobility(shape, spectrum, extra, tuple(layers))


def loose_share(posterior: Posterior, mobility: Mobility) -> float:
    """The share of the degrees of freedom whose energy is not Gaussian, and so can heat up."""
    if not isinstance(posterior.noise, GaussianNoise) or posterior.nonnegative:
        return 1.0
    stiffness = posterior.prior.stiffness(posterior.shape)
    share = 0.0 if mobility.spectrum is None else np.mean(mobility.spectrum * stiffness)
    if mobility.diagonal is not None:
        share += mobility.diagonal.mean() * stiffness.mean()
    return float(np.clip(share, 0.02, 1))


def _data_curvature(posterior: Posterior) -> tuple[Array, Array]:
    """A bound on the likelihood's mass near each pixel, and its shape in frequency."""
    noise, blur, link = posterior.noise, posterior.blur, posterior.link
    expected = posterior.blurred(posterior.image(posterior.start))
    if link is None:
        strength = noise.information(expected / 2)
    else:
        levels = [np.maximum(expected * factor, 1e-12) for factor in (0.25, 1, 4)]
        slopes = [link.apply_with_slope(link.invert(level))[1] for level in levels]
        pairs = zip(levels, slopes, strict=True)
        strength = np.max([noise.information(level) * slope**2 for level, slope in pairs], axis=0)
    if posterior.censoring is not None:
        strength = strength.copy()
        strength.reshape(-1)[posterior.censoring.index] = posterior.censoring.sd**-2

    power: Array = np.ones((1,) * len(posterior.shape), np.float32)
    if isinstance(noise, GaussianNoise) and noise.whitening is not None:
        power = power * noise.whitening
    if blur is None:
        # Modes held by the data turn half a radian a step: they are quick enough, and quiet.
        return 4 * strength, power
    # Under a blur a whole radian pays, since it also speeds the modes that the bound overrates.
    spread = np.maximum(blur.adjoint(strength), 0) + 1e-7 * strength.max()
    return spread, power * blur.power.max(axis=0, keepdims=True)


def _is_useful(gain: Array, speed: Array, judged: tuple[slice, ...]) -> bool:
    helped = (gain > USEFUL_GAIN * speed)[judged]
    return np.count_nonzero(helped) > 2e-4 * helped.size


def _by_colour(factors: Array, spectrum: Spectrum) -> Spectrum:
    scaled = factors[-1] * spectrum
    if len(factors) == 2:
        scaled += (factors[0] - factors[1]) * spectrum.mean(axis=0)
    return scaled
