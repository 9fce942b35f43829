"""The curvatures and variances that default steps and couplings are measured against."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.model.blur import Blur
from bayesrestore.model.noise import GaussianNoise
from bayesrestore.model.posterior import Posterior

MOST_PROX_ITERATIONS = 20


@dataclass(frozen=True)
class Scales:
    """Of a stationary Gaussian that is as tight as the posterior's best-observed part."""

    posterior: Posterior

    @cached_property
    def information(self) -> Array:
        """The likelihood's curvature in each blurred pixel: a bound, except for photon counts."""
        posterior, link = self.posterior, self.posterior.link
        dim = posterior.blurred(posterior.image(posterior.start)) / 2
        information = posterior.noise.information(dim).copy()
        if posterior.censoring is not None:
            information.flat[posterior.censoring.index] = posterior.censoring.sd**-2
        if link is not None:
            information *= 2 * link.apply_with_slope(link.invert(np.maximum(dim, 1e-12)))[1] ** 2
        return information

    @cached_property
    def power(self) -> Array:
        """What the blur and the noise's correlation make of it at each frequency."""
        noise, blur, power = self.posterior.noise, self.posterior.blur, np.ones_like(self.prior)
        if isinstance(noise, GaussianNoise) and noise.whitening is not None:
            power = power * noise.whitening
        return power if blur is None else power * blur.power.max(axis=0)

    @cached_property
    def data(self) -> Array:
        return float(self.information.max()) * self.power

    @cached_property
    def local_information(self) -> Array:
        """For each pixel of x. Times the largest power, this diagonal bounds the curvature."""
        blur = self.posterior.blur
        if blur is None:
            return self.information
        reach = np.abs(blur.kernel) * np.abs(blur.kernel).sum() / len(blur.kernel)
        return np.maximum(Blur(reach, blur.shape).adjoint(self.information), 0)

    @cached_property
    def local_variance(self) -> Array:
        """Of each pixel, if all were observed as it is."""
        top, roots = float(self.local_information.max()) or 1.0, np.linspace(0, 1, 17)
        precisions = [1 / self._variance(top * root**4) for root in roots]
        found = np.interp(self.local_information / top, roots**4, precisions)
        return (1 / found).astype(np.float32)

    @cached_property
    def prior(self) -> Array:
        return self.posterior.prior.precision(self.posterior.shape)

    @cached_property
    def variance(self) -> float:
        """Of one well-observed pixel."""
        return self._variance(float(self.information.max()))

    @cached_property
    def prior_variance(self) -> float:
        """Of one pixel given all others, under the prior. Blurring the prior by a share of this
        widens the posterior by about the same share."""
        return 1 / max(float(self.prior.mean()), 1e-6 * float(self.data.max()))

    def prox_iterations(self, t: float) -> int:
        """Enough for a prox at `t` from a cold start: the further it moves, the more it takes."""
        return min(2 * max(round(30 * t / self.prior_variance), 1), MOST_PROX_ITERATIONS)

    def _variance(self, information: float) -> float:
        # The floor leaves out the few modes, such as the mean, that the prior does not hold.
        total = information * self.power + self.prior
        return float(np.mean(1 / np.maximum(total, 1e-2 / self.prior_variance)))
