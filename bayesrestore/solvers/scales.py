"""The curvatures and variances that default steps and couplings are measured against."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.model.noise import GaussianNoise
from bayesrestore.model.posterior import Posterior

MOST_PROX_ITERATIONS = 20


@dataclass(frozen=True)
class Scales:
    """Of a stationary Gaussian that is as tight as the posterior's best-observed part."""

    posterior: Posterior

    @cached_property
    def data(self) -> Array:
        """The likelihood's curvature at each frequency: a bound, except for photon counts."""
        posterior = self.posterior
        noise, blur, link = posterior.noise, posterior.blur, posterior.link
        dim = posterior.blurred(posterior.image(posterior.start)) / 2
        information = noise.information(dim)
        if link is not None:
            slope = link.apply_with_slope(link.invert(np.maximum(dim, 1e-12)))[1]
            information = 2 * information * slope**2
        top = float(information.max())
        if posterior.censoring is not None:
            top = max(top, float(posterior.censoring.sd.min()) ** -2)
        spectrum = np.full_like(self.prior, top)
        if isinstance(noise, GaussianNoise) and noise.whitening is not None:
            spectrum = spectrum * noise.whitening
        return spectrum if blur is None else spectrum * blur.power.max(axis=0)

    @cached_property
    def prior(self) -> Array:
        return self.posterior.prior.precision(self.posterior.shape)

    @cached_property
    def variance(self) -> float:
        """Of one well-observed pixel."""
        total = self.data + self.prior
        return float(np.mean(1 / np.maximum(total, 1e-9 * total.max())))

    @cached_property
    def prior_variance(self) -> float:
        """Of one pixel given all others, under the prior. Blurring the prior by a share of this
        widens the posterior by about the same share."""
        return 1 / max(float(self.prior.mean()), 1e-6 * float(self.data.max()))

    def prox_iterations(self, t: float) -> int:
        """Enough for a prox at `t` from a cold start: the further it moves, the more it takes."""
        return min(2 * max(round(30 * t / self.prior_variance), 1), MOST_PROX_ITERATIONS)
