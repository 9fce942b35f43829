"""The gradient of a posterior's potential, with the prior smoothed or as it is."""

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.model import fourier
from bayesrestore.model.noise import GaussianNoise
from bayesrestore.model.posterior import Posterior
from bayesrestore.model.terms.base import Potential
from bayesrestore.solvers.langevin.schemes import Gradient


def data_gradient(posterior: Posterior) -> Gradient:
    """Blur and adjoint merge into one filter where the noise is the same everywhere."""
    noise, blur = posterior.noise, posterior.blur
    plain = posterior.link is None and posterior.censoring is None
    if not (plain and blur and isinstance(noise, GaussianNoise) and noise.uniform_precision):
        return posterior.data_gradient
    # NumPy multiplies two complex arrays faster than a complex and a real one.
    curvature = (noise.uniform_precision * blur.power).astype(np.complex64)
    pull = fourier.forward(noise.uniform_precision * noise.observed) * blur.adjoint_transfer

    def gradient(x: Array) -> Array:
        spectrum = fourier.forward(x)
        spectrum *= curvature
        spectrum -= pull
        return fourier.inverse(spectrum, x.shape)

    return gradient


def posterior_gradient(
    posterior: Posterior, envelope: Potential | None = None, smoothing: float = 0.0
) -> Gradient:
    """The Moreau envelope of `envelope` stands in for the prior, if there is one."""
    of_data = data_gradient(posterior)

    def gradient(x: Array) -> Array:
        if envelope is None:
            total = np.empty_like(x)
            posterior.prior.gradient(x, total)
        else:
            total = envelope.envelope_gradient(x, smoothing)
        total += of_data(x)
        return total

    return gradient


def mirrored(gradient: Gradient) -> Gradient:
    """Of U(|x|). The absolute value of a chain on that has the law exp(−U) on x ≥ 0."""
    return lambda x: gradient(np.abs(x)) * np.sign(x)
