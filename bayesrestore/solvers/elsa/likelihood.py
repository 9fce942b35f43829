"""A posterior's likelihood in the form that ELSA's kernels take, and matched filters on it."""

import numpy as np
from numpy.typing import NDArray

from bayesrestore.arrays import Array
from bayesrestore.kernels.elsa_light import Data
from bayesrestore.model import fourier
from bayesrestore.model.blur import Blur
from bayesrestore.model.noise import GaussianNoise, PoissonNoise
from bayesrestore.model.posterior import Posterior
from bayesrestore.solvers.elsa.stamps import as_triple


class Likelihood:
    """Images are flat float64. A residual is `target` less the blurred image."""

    def __init__(self, posterior: Posterior) -> None:
        self.noise, self.shape = posterior.noise, posterior.shape
        point = np.ones((1,) * len(self.shape), np.float32)
        self.blur = posterior.blur or Blur(point, self.shape)
        self.squared_blur = Blur(self.blur.kernel**2, self.shape)
        self.psf = self.blur.kernel[0].reshape(as_triple(self.blur.kernel.shape[1:])).astype(float)
        self.counts, self.exposure, self.censored_sd = np.zeros((3, posterior.start.size))
        self.seen = self.noise.seen.ravel()
        if isinstance(self.noise, PoissonNoise):
            self.counts, self.exposure = _flat(self.noise.counts), _flat(self.noise.exposure)
            light = self.counts - _flat(self.noise.background)
            self.target = light / np.where(self.seen, self.exposure, 1)
        else:
            assert isinstance(self.noise, GaussianNoise)
            self.target = _flat(self.noise.observed)
        if (censoring := posterior.censoring) is not None:
            self.target[censoring.index] = censoring.level
            self.censored_sd[censoring.index] = censoring.sd
        self.is_gaussian = not (self.exposure.any() or self.censored_sd.any())

    def data(self, weight: Array) -> Data:
        return Data(weight, self.counts, self.exposure, self.censored_sd)

    def weight(self, residual: Array) -> Array:
        """The precisions of the Gaussian likelihood that is nearest to this one at `residual`."""
        if isinstance(self.noise, PoissonNoise):
            # Light that the fit has missed would look too significant without the second term.
            missed = self.blur.adjoint(self._image(residual * self.seen))
            rate = self._image(self.target - residual) + np.maximum(missed, 0)
            return _flat(self.noise.information(rate))
        assert isinstance(self.noise, GaussianNoise)
        if self.noise.whitening is None:
            return _flat(self.noise.precision)
        # Correlated noise is not local. White noise of this strength gives a source the same sd.
        power = self.blur.power
        kept = fourier.spectral_sum(power / self.noise.whitening, self.shape)
        return _flat(self.noise.precision) * fourier.spectral_sum(power, self.shape) / kept

    def matched(self, weight: Array, residual: Array) -> tuple[Array, Array]:
        """For a lone new source in each pixel: its signal-to-noise ratio and its flux's sd."""
        score = _flat(self.blur.adjoint(self._image(weight * residual)))
        information = _flat(self.squared_blur.adjoint(self._image(weight)))
        # Far from any data both are rounding errors of the transform.
        sd = np.maximum(information, 1e-4 * np.median(information[self.seen])) ** -0.5
        return score * sd, sd

    def _image(self, flat: Array) -> Array:
        return flat.astype(np.float32).reshape(self.shape)


def _flat(image: Array) -> NDArray[np.float64]:
    return image.astype(float).ravel()
