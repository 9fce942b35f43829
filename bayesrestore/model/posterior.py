"""The posterior of one image: y = noise(mask(blur(x))), times a prior."""

from dataclasses import dataclass

import numpy as np

from bayesrestore.arrays import Array, Shape, namespace
from bayesrestore.model.blur import Blur
from bayesrestore.model.link import Link
from bayesrestore.model.noise import Censoring, Noise
from bayesrestore.model.priors.base import Prior


@dataclass(frozen=True)
class Posterior:
    """The density exp(-value(x)) on a periodic grid, in units that make the data of order 1.

    An open boundary is a margin of unobserved pixels. With a link, solvers and the prior work on
    the unconstrained field, and `image` turns it into light.
    """

    noise: Noise
    blur: Blur | None
    prior: Prior
    start: Array  # a smooth, feasible first guess
    frame: tuple[slice, ...] = ()  # the part of the grid that is the user's image
    nonnegative: bool = False
    link: Link | None = None
    censoring: Censoring | None = None

    @property
    def shape(self) -> Shape:
        return self.start.shape

    def image(self, x: Array) -> Array:
        return x if self.link is None else self.link.apply(x)

    def blurred(self, image: Array) -> Array:
        return image if self.blur is None else self.blur.apply(image)

    def value(self, x: Array) -> float:
        """For x that respects `nonnegative`."""
        return self.misfit(self.blurred(self.image(x))) + self.prior.value(x)

    def gradient(self, x: Array) -> Array:
        total = namespace(x).empty_like(x)
        self.prior.gradient(x, total)
        total += self.data_gradient(x)
        return total

    def data_gradient(self, x: Array) -> Array:
        image, slope = (x, None) if self.link is None else self.link.apply_with_slope(x)
        gradient = self.misfit_gradient(self.blurred(image))
        if self.blur is not None:
            gradient = self.blur.adjoint(gradient)
        return gradient if slope is None else gradient * slope

    def residual(self, blurred: Array) -> Array:
        """In noise sd, and NaN where nothing was seen. A saturated pixel can only fall short."""
        residual = np.where(self.noise.seen, self.noise.residual(blurred), np.nan)
        if self.censoring is not None:
            residual.flat[self.censoring.index] = np.maximum(-self.censoring.excess(blurred), 0)
        return residual

    def misfit(self, blurred: Array) -> float:
        censored = 0.0 if self.censoring is None else self.censoring.value(blurred)
        return self.noise.value(blurred) + censored

    def misfit_gradient(self, blurred: Array) -> Array:
        gradient = self.noise.gradient(blurred)
        if self.censoring is not None:
            gradient.reshape(-1)[self.censoring.index] = self.censoring.gradient(blurred)
        return gradient
