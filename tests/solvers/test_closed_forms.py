"""Each sampler against its own stationary law on a Gaussian posterior.

The model is diagonal in frequency, so one late draw holds as many independent values as pixels.
"""

import numpy as np
import pytest
from scipy.special import eval_chebyt, eval_chebyu

from bayesrestore.errors import RecipeError
from bayesrestore.model import fourier
from bayesrestore.model.blur import Blur
from bayesrestore.model.noise import GaussianNoise
from bayesrestore.model.posterior import Posterior
from bayesrestore.model.priors.tikhonov import SquaredLaplacian, Tikhonov
from bayesrestore.recipe.build import build_recipe
from bayesrestore.solvers.base import white_noise
from bayesrestore.solvers.catalogue import find_solver

SHAPE = (1, 128, 128)
SCALE = 3.0  # input units in one of x, so that a setting read in the wrong units fails
Z = 4.5  # standard errors
RNG = np.random.default_rng(0)
BLUR = Blur(np.array([[[0, 0.1, 0], [0.2, 0.5, 0.1], [0, 0.1, 0]]], np.float32), SHAPE)
OBSERVED = 2 * white_noise(RNG, SHAPE)
POSTERIOR = Posterior(
    GaussianNoise(OBSERVED, np.full(SHAPE, 4, np.float32)),
    BLUR,
    SquaredLaplacian(0.02, ridge=6.0),
    np.zeros(SHAPE, np.float32),
)
DATA = 4 * BLUR.power
PULL = 4 * BLUR.adjoint_transfer * fourier.forward(OBSERVED)
PRIOR = 0.02 * (6 + fourier.laplacian_spectrum(SHAPE)) ** 2


def build(name, posterior=POSTERIOR, **settings):
    """`settings` are in units of x."""
    powers = {"rho": 1, "alpha": 1, "step": 2, "smoothing": 2, "stages": 0}
    solver = {key: value * SCALE ** powers[key] for key, value in settings.items()}
    recipe = build_recipe({"task": "denoise", "solver": solver | {"name": name}})
    return find_solver(name).build(posterior, recipe, SCALE)


def last_draw(sampler, steps):
    state, rng = sampler.init(), np.random.default_rng(1)
    for _ in range(steps):
        state = sampler.step(state, rng)
    return state.x


def errors(x, mean, variance):
    """Of the mean's amplitude and of the variance, in standard errors."""
    white = fourier.inverse((fourier.forward(x) - mean) / np.sqrt(variance), SHAPE)
    signal = fourier.inverse(mean / np.sqrt(variance), SHAPE)
    amplitude = np.sum(white * signal) / np.linalg.norm(signal)
    return abs(amplitude), abs(np.mean(white**2) - 1) / np.sqrt(2 / x.size)


def smoothed(variance):
    return PRIOR / (1 + variance * PRIOR)


def langevin_variance(precision, step, stages=1):
    z = -step * precision.astype(float)
    if stages == 1:
        return 2 * step / (1 - (1 + z) ** 2)
    origin = 1 + 0.05 / stages**2
    pace = eval_chebyt(stages, origin) / (stages * eval_chebyu(stages - 1, origin))
    kept = eval_chebyt(stages, origin + pace * z) / eval_chebyt(stages, origin)
    heard = eval_chebyu(stages - 1, origin + pace * z) / eval_chebyu(stages - 1, origin)
    return 2 * step * (heard * (1 + pace * z / 2)) ** 2 / (1 - kept**2)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("ula", {"step": 0.3}),
        ("pmyula", {"step": 0.2, "smoothing": 0.5}),
        ("skrock", {"step": 2, "stages": 4}),
        ("skrock", {"step": 1, "stages": 3, "smoothing": 0.5}),
    ],
)
def test_langevin_has_its_known_bias(name, settings):
    precision = DATA + smoothed(settings.get("smoothing", 0))
    x = last_draw(build(name, **settings), 400 if "stages" in settings else 100)
    variance = langevin_variance(precision, settings["step"], settings.get("stages", 1))
    assert max(errors(x, PULL / precision, variance)) < Z
    assert errors(x, PULL / precision, 1 / precision)[1] > 2 * Z


@pytest.mark.parametrize(
    ("name", "settings"), [("sgs", {"rho": 1.0}), ("spa", {"rho": 0.6, "alpha": 0.8})]
)
def test_spa_and_sgs_share_a_marginal(name, settings):
    precision = DATA + smoothed(1.0)
    assert max(errors(last_draw(build(name, **settings), 60), PULL / precision, 1 / precision)) < Z


def test_sgs_tends_to_the_posterior():
    precision = DATA + PRIOR
    draws = [last_draw(build("sgs", rho=rho), 800 if rho < 0.1 else 100) for rho in (1, 0.3, 0.06)]
    far, near, nearest = (max(errors(x, PULL / precision, 1 / precision)) for x in draws)
    assert far > 3 * near > 3 * Z > 3 * nearest


@pytest.mark.parametrize(
    ("name", "settings"), [("ls-myula", {"step": 0.4}), ("ls-skrock", {"step": 2, "stages": 3})]
)
def test_latent_chains_have_their_known_bias(name, settings):
    x = last_draw(build(name, rho=0.5, smoothing=0.5, **settings), 100)
    conditional = 1 / (DATA + 4)
    precision = 4 - 16 * conditional + smoothed(0.5)
    latent_mean = 4 * conditional * PULL / precision
    latent_variance = langevin_variance(precision, settings["step"], settings.get("stages", 1))
    variance = conditional + (4 * conditional) ** 2 * latent_variance
    assert max(errors(x, conditional * (PULL + 4 * latent_mean), variance)) < Z


@pytest.mark.parametrize(("name", "settings"), [("sgs", {}), ("sgs-skrock", {"stages": 3})])
def test_a_langevin_step_inside_the_sweep_has_its_known_bias(name, settings):
    step, stages = 0.2, settings.get("stages", 1)
    x = last_draw(build(name, rho=0.5, smoothing=0.5, step=step, **settings), 150)
    conditional, precision = 1 / (DATA + 4), 4 + smoothed(0.5)
    origin = 1 + 0.05 / stages**2
    pace = eval_chebyt(stages, origin) / (stages * eval_chebyu(stages - 1, origin))
    kept = eval_chebyt(stages, origin - pace * step * precision) / eval_chebyt(stages, origin)
    gain = (1 - kept) * 4 / precision  # of z on x
    memory = kept + gain * 4 * conditional
    noise = (1 - kept**2) * langevin_variance(precision, step, stages) + gain**2 * conditional
    variance = conditional + (4 * conditional) ** 2 * noise / (1 - memory**2)
    assert max(errors(x, PULL / (DATA + smoothed(0.75)), variance)) < Z


def test_ula_with_a_step_for_each_pixel_has_its_known_bias():
    data = RNG.choice(np.array([0, 500], np.float32), SHAPE)
    posterior = Posterior(GaussianNoise(OBSERVED, data), None, Tikhonov(1.0), POSTERIOR.start)
    sampler, precision = build("ula", posterior), data + 1
    variance = langevin_variance(precision, sampler.scheme.step)
    assert (variance * precision).max() < 1.07
    white = (last_draw(sampler, 100) - data * OBSERVED / precision) / np.sqrt(variance)
    for part in (white[data == 0], white[data > 0]):
        assert abs(part.mean()) < Z / np.sqrt(part.size)
        assert abs(part.var() - 1) < Z * np.sqrt(2 / part.size)


@pytest.mark.parametrize("nonnegative", [False, True])
def test_mala_is_exact_at_a_step_that_biases_ula(nonnegative):
    ones = np.ones((1, 1, 4), np.float32)
    noise = GaussianNoise(0 * ones, 3 * ones)
    sampler = build("mala", Posterior(noise, None, Tikhonov(1.0), ones, (), nonnegative), step=0.2)
    sampler.freeze(sampler.tuning)
    state, rng, squares = sampler.init(), np.random.default_rng(2), []
    for _ in range(8100):
        state = sampler.step(state, rng)
        squares.append(4 * np.mean(state.x**2))
    batches = np.reshape(squares[100:], (80, 100)).mean(axis=1)
    error = batches.std() / np.sqrt(80)
    assert abs(batches.mean() - 1) < Z * error < 0.1
    assert (state.x >= 0).all() or not nonnegative


@pytest.mark.parametrize("name", ["ula", "mala", "pmyula", "skrock", "ls-myula", "sgs", "fista"])
def test_an_unstable_step_is_refused(name):
    with pytest.raises(RecipeError, match="unstable"):
        build(name, step=500)


def test_the_limit_of_ula_is_sharp():
    limit = 2 / float((DATA + PRIOR).max())
    assert np.abs(last_draw(build("ula", step=0.99 * limit), 300)).max() < 50
    with pytest.raises(RecipeError, match=f"{limit * SCALE**2:.3g}"):
        build("ula", step=1.01 * limit)
