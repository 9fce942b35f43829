"""Likelihoods, as functions of the blurred image. Unobserved pixels have zero weight."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesrestore.arrays import Array, Mask, at_least, is_tensor, namespace, wide_sum
from bayesrestore.model import fourier


class Noise(ABC):
    """Minus the log-likelihood. All arrays are float32 and have the grid's shape."""

    @property
    @abstractmethod
    def seen(self) -> Mask: ...

    @abstractmethod
    def value(self, blurred: Array) -> float: ...

    @abstractmethod
    def gradient(self, blurred: Array) -> Array: ...

    @abstractmethod
    def information(self, blurred: Array) -> Array:
        """Each pixel's Fisher information: the expected curvature, or 1 / noise variance."""

    @abstractmethod
    def residual(self, blurred: Array) -> Array:
        """Observed less predicted, in noise standard deviations."""


@dataclass(frozen=True)
class GaussianNoise(Noise):
    observed: Array
    precision: Array
    # The reciprocal of the noise's power spectrum, where neighbouring pixels are correlated.
    whitening: Array | None = None

    @cached_property
    def seen(self) -> Mask:
        return self.precision > 0

    @cached_property
    def uniform_precision(self) -> float | None:
        """The one precision of white noise on a fully observed grid, if that is the case."""
        top = float(self.precision.max())
        return top if self.whitening is None and self.precision.min() == top else None

    @cached_property
    def _root_precision(self) -> Array:
        return np.sqrt(self.precision)

    def value(self, blurred: Array) -> float:
        misfit = blurred - self.observed
        misfit *= self.gradient(blurred)
        return wide_sum(misfit) / 2

    def gradient(self, blurred: Array) -> Array:
        misfit = blurred - self.observed
        if self.whitening is None:
            misfit *= self.precision
            return misfit
        root = self._root_precision
        return root * fourier.filtered(root * misfit, self.whitening)

    def information(self, blurred: Array) -> Array:
        return self.precision

    def residual(self, blurred: Array) -> Array:
        return (self.observed - blurred) * self._root_precision


@dataclass(frozen=True)
class PoissonNoise(Noise):
    """counts ~ Poisson(exposure * blurred + background). All three are zero where unobserved.

    Read noise of variance v enters as v more counts and v more background, which matches the mean
    and variance of Poisson plus Gaussian noise.
    """

    counts: Array
    exposure: Array
    background: Array

    @cached_property
    def seen(self) -> Mask:
        return self.exposure > 0

    @cached_property
    def least_rate(self) -> float:
        """The gradient stops growing below this rate, which a lit pixel almost never reaches."""
        lit = np.minimum(self.counts[self.seen], 1).sum(dtype=np.float64)
        return float(0.05 * (lit + 1) / (np.count_nonzero(self.seen) + 1))

    def rate(self, blurred: Array) -> Array:
        rate = self.exposure * blurred
        rate += self.background
        return rate

    def value(self, blurred: Array) -> float:
        # Zero at rate = counts, so that bright pixels keep their precision in float32.
        xp, rate = namespace(blurred), at_least(self.rate(blurred), 1e-6 * self.least_rate)
        ratio = xp.where(self.counts > 0, self.counts, rate) / rate
        return wide_sum(rate - self.counts + self.counts * xp.log(ratio))

    def gradient(self, blurred: Array) -> Array:
        rate = at_least(self.rate(blurred), self.least_rate)
        return self.exposure * (1 - self.counts / rate)

    def information(self, blurred: Array) -> Array:
        return self.exposure**2 / np.maximum(self.rate(blurred), self.least_rate)

    def residual(self, blurred: Array) -> Array:
        rate = self.rate(blurred)
        return (self.counts - rate) / np.sqrt(np.maximum(rate, self.least_rate))


@dataclass(frozen=True)
class Censoring:
    """Saturated pixels, of which we know only that blurred + N(0, sd²) reached `level`."""

    index: NDArray[np.intp]  # into the flattened grid
    level: Array
    sd: Array

    def value(self, blurred: Array) -> float:
        return -wide_sum(_special(blurred).log_ndtr(self.excess(blurred)))

    def gradient(self, blurred: Array) -> Array:
        """At the pixels in `index`."""
        hazard = np.sqrt(2 / np.pi) / _special(blurred).erfcx(-self.excess(blurred) / np.sqrt(2))
        return -hazard / self.sd

    def excess(self, blurred: Array) -> Array:
        return (blurred.reshape(-1)[self.index] - self.level) / self.sd


def _special(x: Array) -> Any:
    """The special functions for x, which the array API lacks."""
    if is_tensor(x):
        from bayesrestore.neural.device import special
    else:
        from scipy import special  # type: ignore[no-redef]
    return special
