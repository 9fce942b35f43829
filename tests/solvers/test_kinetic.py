"""The default sampler against posteriors that are known exactly."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from bayesrestore.errors import DivergenceError
from bayesrestore.inference.chains import Subject
from bayesrestore.inference.driver import Plan, sample, stream
from bayesrestore.model import fourier
from bayesrestore.model.blur import Blur
from bayesrestore.model.link import Link
from bayesrestore.model.noise import GaussianNoise, PoissonNoise
from bayesrestore.model.posterior import Posterior
from bayesrestore.model.priors.base import Prior
from bayesrestore.model.priors.tikhonov import Tikhonov
from bayesrestore.model.priors.tv import TotalVariation
from bayesrestore.solvers.base import white_noise
from bayesrestore.solvers.kinetic.dynamics import FourierDynamics, PixelDynamics
from bayesrestore.solvers.kinetic.mobility import Layer, Mobility
from bayesrestore.solvers.kinetic.sampler import CONVEX, ExactKinetic, Kinetic

Z = 4.5  # standard errors


@dataclass(frozen=True)
class Membrane(Prior):
    """weight / 2 · Σ |∇x|²: Gaussian, and badly conditioned wherever data are missing."""

    def value(self, x):
        out = np.empty_like(x)
        self.gradient(x, out)
        return float(np.sum(x * out, dtype=float)) / 2

    def gradient(self, x, out):
        out[:] = fourier.filtered(x, self.weight * fourier.laplacian_spectrum(x.shape))

    def stiffness(self, shape):
        return 2 * self.weight * fourier.laplacian_spectrum(shape)


def run(sampler, ess, floor=None):
    posterior = sampler.posterior
    probes = [np.arange(posterior.start.size)[:: max(posterior.start.size // 128, 1)]]
    found = sample(sampler, Subject(posterior.image, probes, floor=floor), Plan(ess=ess))
    assert found.converged
    return found


def dense_moments(posterior):
    zero = np.zeros(posterior.shape, np.float32)
    pull = posterior.gradient(zero).ravel()
    basis = np.eye(zero.size, dtype=np.float32).reshape(-1, *zero.shape)
    covariance = np.linalg.inv([posterior.gradient(e).ravel().astype(float) - pull for e in basis])
    return (-covariance @ pull).reshape(zero.shape), np.diag(covariance).reshape(zero.shape) ** 0.5


def gaussian_problem(blurred, holed):
    shape, rng = (1, 24, 21), np.random.default_rng(0)
    precision = np.full(shape, 100, np.float32)
    if holed:
        precision[:, 4:20, 3:18] = 0
    blur = Blur(np.array([[[1, 3, 0], [2, 4, 1], [0, 1, 0.0]]]) / 12, shape) if blurred else None
    observed = (rng.normal(size=shape) * (precision > 0)).astype(np.float32)
    return Posterior(GaussianNoise(observed, precision), blur, Membrane(0.8), observed)


@pytest.mark.parametrize("kind", [Kinetic, ExactKinetic])
@pytest.mark.parametrize(
    ("blurred", "holed", "dynamics"),
    [(True, False, FourierDynamics), (True, True, PixelDynamics), (False, True, PixelDynamics)],
)
def test_matches_a_gaussian_posterior(kind, blurred, holed, dynamics):
    posterior, ess = gaussian_problem(blurred, holed), 300
    sampler = kind(posterior)
    assert isinstance(sampler.dynamics, dynamics)
    found, (mean, std) = run(sampler, ess), dense_moments(posterior)
    independent = mean.size / 25  # a cautious count, as neighbours are correlated
    assert np.mean(((found.mean - mean) / std) ** 2) < (1 + Z * (2 / independent) ** 0.5) / ess
    assert abs(np.mean(found.std / std) - 1) < Z / np.sqrt(2 * ess * independent)


def test_fourier_dynamics_take_a_thin_unobserved_margin():
    posterior = gaussian_problem(blurred=True, holed=False)
    precision = posterior.noise.precision.copy()
    precision[:, :2] = 0
    noise = GaussianNoise(posterior.noise.observed, precision)
    posterior = replace(posterior, noise=noise, frame=(slice(None), slice(2, None)))
    sampler = Kinetic(posterior)
    assert isinstance(sampler.dynamics, FourierDynamics)
    found, (_, std) = run(sampler, 300), dense_moments(posterior)
    assert abs(np.mean(found.std / std) - 1) < Z / np.sqrt(2 * 300 * std.size / 25)


def quadrature(grid, potential):
    weights = np.exp(potential.min() - potential)
    weights /= weights.sum()
    mean = weights @ grid
    bounds = np.interp([0.05, 0.95], np.cumsum(weights) - weights / 2, grid)
    return mean, np.sqrt(weights @ (grid - mean) ** 2), bounds


def assert_matches(found, exact, ess, bias):
    """Every pixel is an independent copy of one scalar posterior."""
    mean, std, bounds = exact
    error = 1 / np.sqrt(ess * found.mean.size)
    assert abs(found.mean.mean() - mean) < std * (Z * error + bias)
    pooled = np.sqrt(np.mean(found.std**2) + found.mean.var())
    assert abs(pooled / std - 1) < 1.5 * Z * error + bias
    # Quantiles from a finite sample lie inward by about 1 / ess; the bins add 0.02 sd.
    shifts = np.abs([found.lower.mean(), found.upper.mean()] - bounds) / std
    assert shifts.max() < 4 * Z * error + 4 / ess + 0.02 + 2 * bias


@pytest.mark.parametrize(("kind", "bias"), [(Kinetic, 2 * CONVEX.heat), (ExactKinetic, 0)])
@pytest.mark.parametrize("count", [0, 1, 12])
def test_matches_a_photon_posterior_with_its_wall(kind, bias, count):
    ones = np.ones((1, 12, 12), np.float32)
    noise = PoissonNoise(count * ones, ones, 0.2 * ones)
    posterior = Posterior(noise, None, Tikhonov(0.1), (count + 0.5) * ones, nonnegative=True)
    x = np.linspace(0, 40, 40001)
    exact = quadrature(x, x - count * np.log(x + 0.2) + 0.05 * x**2)
    found = run(kind(posterior), 300, floor=0.0)
    assert found.lower.min() >= 0
    assert_matches(found, exact, 300, bias)


def test_matches_a_photon_posterior_behind_a_link():
    ones, link = np.ones((1, 12, 12), np.float32), Link(0.3, 2)
    posterior = Posterior(
        PoissonNoise(3 * ones, ones, 0 * ones), None, Tikhonov(1.0), ones, link=link
    )
    u = np.linspace(-6, 8, 40001)
    x = link.apply(u)
    exact = quadrature(x, x - 3 * np.log(x) + u**2 / 2)
    assert_matches(run(Kinetic(posterior), 300, floor=0.0), exact, 300, 2 * CONVEX.heat)


def test_matches_a_blurred_photon_posterior_behind_a_link():
    """Each row is a copy of one posterior of three pixels, whose mass burn-in has to follow."""
    ones, link, counts = np.ones((1, 96, 3), np.float32), Link(0.3, 2), np.float32([4, 30, 9])
    blur = Blur(np.float32([[[0.2, 0.6, 0.2]]]), ones.shape)
    noise = PoissonNoise(counts * ones, ones, 0 * ones)
    found = run(Kinetic(Posterior(noise, blur, Tikhonov(0.2), ones, link=link)), 300, floor=0.0)
    u = np.stack(np.meshgrid(*[np.linspace(-10, 10, 101)] * 3)).reshape(3, -1)
    x = link.apply(u)
    rates = 0.4 * x + 0.2 * x.sum(0)
    potential = np.sum(rates - counts[:, None] * np.log(rates) + 0.1 * u**2, axis=0)
    mean, std, _ = quadrature(x[1], potential)
    error = Z / np.sqrt(300 * 96) + 2 * CONVEX.heat
    assert abs(found.mean[..., 1].mean() - mean) < std * error
    assert abs(np.sqrt(np.mean(found.std[..., 1] ** 2)) / std - 1) < error


def test_unadjusted_total_variation_is_within_3_percent_of_the_exact_sampler():
    posterior = replace(gaussian_problem(blurred=True, holed=False), prior=TotalVariation(2.0))
    fast, exact = run(Kinetic(posterior), 500), run(ExactKinetic(posterior), 500)
    assert 0.4 < exact.details["acceptance"] < 0.95
    assert abs(np.mean(fast.std / exact.std) - 1) < 0.03


@pytest.mark.parametrize("colours", [1, 3])
def test_velocities_have_the_mobility_as_their_covariance(colours):
    shape, rng = (colours, 4, 5), stream(0)
    rough = fourier.laplacian_spectrum(shape)
    spectrum = np.concatenate([1 / (1 + rough), 1 / (4 + rough)])[[0, 1, 1][:colours]]
    diagonal = rng.random(shape, np.float32)
    mobility = Mobility(
        shape, spectrum, diagonal, (Layer(np.exp(-rough), 3 * diagonal),), colours == 3
    )
    basis = np.eye(diagonal.size, dtype=np.float32).reshape(-1, *shape)
    matrix = np.array([mobility.apply(e).ravel() for e in basis])
    draws = np.array([mobility.draw(rng).ravel() for _ in range(4000)])
    white = draws @ np.linalg.inv(np.linalg.cholesky(matrix)).T
    assert np.allclose(matrix, matrix.T, atol=1e-6)
    assert np.abs(white.T @ white / 4000 - np.eye(diagonal.size)).max() < 5 * np.sqrt(2 / 4000)
    assert abs(white.var() - 1) < Z * np.sqrt(2 / white.size)


def test_white_noise_is_standard_normal():
    x = white_noise(stream(1), (501, 999)).astype(float).ravel()
    assert abs(x.mean()) < Z / np.sqrt(x.size)
    assert abs(x.var() - 1) < Z * np.sqrt(2 / x.size)
    assert abs(np.mean(x**4) - 3) < Z * np.sqrt(96 / x.size)


def test_an_unstable_step_is_a_failure_not_a_result():
    with pytest.raises(DivergenceError, match="step"):
        sampler = Kinetic(gaussian_problem(blurred=True, holed=False), step=5.0)
        sample(sampler, Subject(probes=[np.arange(9)]), Plan(iterations=800))
