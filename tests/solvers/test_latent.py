"""With a linear generator, the posterior is Gaussian and known."""

from dataclasses import dataclass

import numpy as np
import pytest

from bayesrestore.inference.chains import Subject
from bayesrestore.inference.driver import Plan, sample
from bayesrestore.inference.optimise import optimise
from bayesrestore.model.blur import Blur
from bayesrestore.model.noise import GaussianNoise, PoissonNoise
from bayesrestore.model.posterior import Posterior
from bayesrestore.model.priors.generative import FlowPrior, VaePrior
from bayesrestore.solvers.latent.langevin import Langevin, Point
from bayesrestore.solvers.latent.malaflow import MalaFlow, Walkers
from bayesrestore.solvers.latent.potential import Decoder, FlowPotential, Grip, JointPotential
from bayesrestore.solvers.latent.vae import Jpmap, VaeGibbs

SHAPE, GRID, FRAME = (1, 3, 4), (1, 4, 6), (slice(0, 1), slice(0, 3), slice(1, 5))
KERNEL = np.array([[[0.1, 0.2, 0.0], [0.05, 0.4, 0.15], [0.0, 0.1, 0.0]]], np.float32)
SCALE = 4.0
PAD = np.eye(12)[np.pad(np.arange(12).reshape(SHAPE), ((0, 0), (0, 1), (1, 1)), "edge").ravel()]


@dataclass(frozen=True)
class Linear:
    matrix: np.ndarray
    spread: float
    mean = 8.0
    shape = SHAPE
    peak_range = (1.0, 20.0)

    @property
    def code_size(self):
        return self.matrix.shape[1]

    def generate(self, codes):
        return (self.mean + codes @ self.matrix.T).astype(np.float32).reshape(-1, *SHAPE)

    def encode(self, image):
        return np.linalg.lstsq(self.matrix, image.ravel() - self.mean)[0]

    def linearise(self, code):
        return self.generate(code)[0], lambda gradient: gradient @ self.matrix


def problem(kind, blurred):
    """A posterior with a hole and a margin, and its mean and variance."""
    rng = np.random.default_rng(0)
    generator = Linear(2 * rng.normal(size=(12, 3)), 1.2)
    if kind is FlowPrior:
        generator = Linear(rng.normal(size=(12, 12)), 0.0)
    precision = np.zeros(GRID, np.float32)
    precision[FRAME] = rng.choice([0, 10, 30], SHAPE)
    observed = rng.normal(2, 0.5, GRID).astype(np.float32)
    blur = Blur(KERNEL, GRID) if blurred else None
    prior = kind(1.0, generator).rescaled(SCALE)
    posterior = Posterior(GaussianNoise(observed, precision), blur, prior, observed, FRAME)

    basis = np.eye(24, dtype=np.float32).reshape(24, *GRID[1:])
    seen = (blur.apply(basis) if blur else basis).reshape(24, 24).T * precision.reshape(
        -1, 1
    ) ** 0.5
    lift = PAD @ generator.matrix / SCALE
    covariance = lift @ lift.T + (generator.spread / SCALE) ** 2 * np.eye(24)
    gain = covariance @ seen.T @ np.linalg.inv(seen @ covariance @ seen.T + np.eye(24))
    centre = np.full(24, generator.mean / SCALE)
    mean = centre + gain @ ((observed * precision**0.5).ravel() - seen @ centre)
    return posterior, mean, np.diag(covariance - gain @ seen @ covariance)


@pytest.mark.parametrize("blurred", [False, True])
@pytest.mark.parametrize(("solver", "kind"), [(VaeGibbs, VaePrior), (MalaFlow, FlowPrior)])
def test_samplers_match_the_gaussian_posterior(solver, kind, blurred):
    posterior, mean, variance = problem(kind, blurred)
    found = sample(solver(posterior), Subject(probes=[np.arange(24)]), Plan(ess=1500))
    ess = found.diagnostics.ess
    assert found.converged
    # The pooled ESS is that of a typical pixel; 5 standard errors leave room for the slowest.
    assert np.abs((found.mean.ravel() - mean) / np.sqrt(variance / ess)).max() < 5
    ratios = found.std.ravel() ** 2 / variance
    assert np.abs(ratios - 1).max() < 5 * np.sqrt(2 / ess) < 0.19
    assert abs(ratios.mean() - 1) < 2.5 * np.sqrt(2 / ess)


@pytest.mark.parametrize("blurred", [False, True])
def test_jpmap_finds_the_mode(blurred):
    posterior, mean, _ = problem(VaePrior, blurred)
    best = optimise(Jpmap(posterior), Plan())
    assert best.converged
    np.testing.assert_allclose(best.x.ravel(), mean, atol=2e-3)


@pytest.mark.parametrize("photons", [False, True])
@pytest.mark.parametrize("kind", [VaePrior, FlowPrior])
def test_gradients_match_finite_differences(kind, photons):
    posterior, rng = problem(kind, True)[0], np.random.default_rng(1)
    if photons:
        seen = posterior.noise.seen.astype(np.float32)
        noise = PoissonNoise(7 * seen, 3 * seen, seen)
        posterior = Posterior(noise, posterior.blur, posterior.prior, posterior.start, FRAME, True)
    decoder = Decoder(posterior)
    code, direction = rng.normal(size=(2, decoder.size))
    potential = FlowPotential(decoder)
    if kind is VaePrior:
        potential = JointPotential(decoder, Grip(decoder), posterior.start, decoder.image(code))
    rise = potential(code + 0.01 * direction).value - potential(code - 0.01 * direction).value
    assert rise / 0.02 == pytest.approx(potential(code).gradient @ direction, rel=5e-3)


def test_langevin_is_exact_under_a_wrong_preconditioner():
    count, rng = 20_000, np.random.default_rng(0)
    langevin = Langevin(np.array([[0.9, 0.4], [-0.3, 0.6]]), step=1.0)

    def evaluate(z):  # exp(-z⁴/4) along each axis, for which E z⁴ = 1 and var z⁴ = 4
        return Point(z, np.sum(z**4, axis=1) / 4, z**3)

    point = evaluate(0.8 * rng.standard_normal((count, 2)))
    for _ in range(60):
        point = langevin.move(point, evaluate, rng)[0]
    assert np.abs(np.mean(point.code**4, axis=0) - 1).max() < 4.5 * np.sqrt(4 / count)


def test_walkers_follow_the_gaussian_over_the_jacobian():
    count, rng = 10_000, np.random.default_rng(0)
    walkers = Walkers(lambda z: (np.sum(z**2, axis=1), 2 * z), rng.standard_normal((count, 2)))
    state = walkers.init()
    for _ in range(30):
        state = walkers.step(state, rng)
    assert np.abs(3 * state.x.var(axis=0) - 1).max() < 4.5 * np.sqrt(2 / count)
