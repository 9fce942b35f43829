"""What a denoiser offers to the solvers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.errors import InputError

Pullback = Callable[[Array], Array]


class Denoiser(ABC):
    """Estimates an image, (colour, *space) in float32, from itself plus white noise of sd `level`.

    Chains on several threads share one denoiser. It must leave its argument as it is.
    """

    # Where a reverse diffusion from pure noise starts, for images that span 0 to 1.
    top_level: float = 2.0
    # What weakens the prior for a point estimate under a wide blur, since a natural prior's mode
    # is smoother than its mean.
    mode_weight: float = 1.0
    # What weakens the prior in a chain, for a denoiser that shrinks more than a posterior mean.
    chain_weight: float = 1.0

    @abstractmethod
    def __call__(self, x: Array, level: float) -> Array: ...

    def varied(self, rng: np.random.Generator) -> "Denoiser":
        """One of several denoisers for the same prior, whose own errors cancel along a chain."""
        return self

    def linearised(self, x: Array, level: float) -> tuple[Array, Pullback]:
        """D(x), and the product with its transposed Jacobian there.

        A posterior mean or a prox has a symmetric Jacobian, so a finite difference will do.
        """
        denoised = self(x, level)

        def pullback(direction: Array) -> Array:
            step = 0.05 * level / max(float(np.sqrt(np.mean(direction**2))), 1e-30)
            return (self(x + step * direction, level) - denoised) / step

        return denoised, pullback


@dataclass
class Rescaled(Denoiser):
    """`inner`, for images in which its 0 and 1 lie at `black` and `black + span`.

    A `weight` raises a Gaussian prior to that power, and acts much the same on any other.
    """

    inner: Denoiser
    black: float
    span: float
    weight: float = 1.0

    def __post_init__(self) -> None:
        self.top_level = self.inner.top_level * self.span / self.weight**0.5

    def __call__(self, x: Array, level: float) -> Array:
        return self.black + self.span * self.inner(*self._inward(x, level))

    def linearised(self, x: Array, level: float) -> tuple[Array, Pullback]:
        denoised, pullback = self.inner.linearised(*self._inward(x, level))
        return self.black + self.span * denoised, pullback

    def varied(self, rng: np.random.Generator) -> Denoiser:
        return replace(self, inner=self.inner.varied(rng))

    def _inward(self, x: Array, level: float) -> tuple[Array, float]:
        return (x - self.black) / self.span, level * self.weight**0.5 / self.span


class Turned(Denoiser):
    """`inner` on the image shifted, mirrored, transposed and negated at random.

    A chain would otherwise add up a network's small preferences (Terris et al., 2024).
    """

    def __init__(self, inner: Denoiser, rng: np.random.Generator) -> None:
        self.inner, self.shifts = inner, rng.integers(-4, 4, 2)
        self.down, self.across, self.sign, self.order = rng.choice([1, -1], 4).tolist()

    def __call__(self, x: Array, level: float) -> Array:
        planes = x if x.ndim > 2 else x[:, None]
        other = -2 if self.order < 0 else -1
        turned = np.roll(planes, self.shifts, (-2, -1))[..., :: self.down, :: self.across]
        turned = np.multiply(turned.swapaxes(-1, other), self.sign, order="C")
        back = self.inner(turned, level).swapaxes(-1, other)[..., :: self.down, :: self.across]
        return np.multiply(np.roll(back, -self.shifts, (-2, -1)), self.sign, order="C").reshape(
            x.shape
        )


@dataclass
class Function(Denoiser):
    """A researcher's `function(image, level)`. It sees (*space), or (*space, 3) for colour."""

    function: Callable[[Array, float], Any]
    name: str

    def __call__(self, x: Array, level: float) -> Array:
        image = np.array(x[0] if len(x) == 1 else np.moveaxis(x, 0, -1), order="C")
        try:
            denoised = np.asarray(self.function(image, level), np.float32)
        except Exception as error:
            raise InputError(
                f"the denoiser {self.name} failed ({type(error).__name__}: {error}). It must take "
                "an array and a noise sd, and return an array."
            ) from error
        if denoised.shape != image.shape:
            raise InputError(
                f"the denoiser {self.name} returned the shape {denoised.shape} for an image of "
                f"{image.shape}. It must return the same shape."
            )
        if not np.isfinite(denoised).all():
            raise InputError(f"the denoiser {self.name} returned NaN or infinity. Check its code.")
        return np.ascontiguousarray(denoised[None] if len(x) == 1 else np.moveaxis(denoised, -1, 0))
