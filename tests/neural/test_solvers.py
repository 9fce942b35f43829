"""Each solver against the closed-form posterior of a Gaussian prior, through its exact denoiser."""

from itertools import pairwise

import numpy as np
import pytest

from bayesrestore import restore
from bayesrestore.errors import RecipeError
from bayesrestore.solvers.pnp.reverse import spaced_levels

Z = 4.5  # standard errors
PRIOR_VARIANCE = 9.0
SIDE = 64
PSF = np.array([[0, 0.1, 0], [0.05, 0.5, 0.25], [0, 0.1, 0]])


def exact_denoiser(image, level):
    return image * PRIOR_VARIANCE / (PRIOR_VARIANCE + level**2)


def blurred_problem(sigma, side=SIDE):
    rng = np.random.default_rng(0)
    transfer = np.fft.fft2(np.roll(np.pad(PSF, (0, side - 3)), (-1, -1), (0, 1)))
    truth = rng.normal(0, PRIOR_VARIANCE**0.5, (side, side))
    data = np.fft.ifft2(transfer * np.fft.fft2(truth)).real + rng.normal(0, sigma, truth.shape)
    precision = np.abs(transfer) ** 2 / sigma**2 + 1 / PRIOR_VARIANCE
    mean = np.fft.ifft2(transfer.conj() * np.fft.fft2(data) / sigma**2 / precision).real
    return data, mean, np.mean(1 / precision)


def masked_problem(sigma):
    rng = np.random.default_rng(1)
    missing = rng.random((SIDE, SIDE)) < 0.5
    data = rng.normal(0, np.sqrt(PRIOR_VARIANCE + sigma**2), missing.shape)
    variance = 1 / (~missing / sigma**2 + 1 / PRIOR_VARIANCE)
    return np.where(missing, np.nan, data), variance * ~missing * data / sigma**2, variance


def run(data, solver, sigma, **options):
    options = {"denoiser": exact_denoiser, "boundary": "periodic", "correlated": False} | options
    return restore(data, solver=solver, sigma=sigma, jobs=1, **options)


def assert_matches(result, mean, variance, bias, where=...):
    """`bias` bounds the method's own relative error in variance. Noise 10% off would give 21%."""
    ess = result.report["ess_mean"]
    errors = (result.restored - mean)[where]
    expected = np.mean(np.broadcast_to(variance, mean.shape)[where])
    assert np.mean(errors**2) < expected * (2.5 / ess + bias**2)
    # The spread about the true mean is free of the bias that a short chain's own mean gives.
    found = np.mean(result.std[where] ** 2 + errors**2)
    assert abs(found / expected - 1) < bias + Z * np.sqrt(2 / (ess * errors.size))


@pytest.mark.parametrize("solver", ["pnp-sgs", "pnp-ula"])
def test_samplers_match_the_blurred_posterior(solver):
    data, mean, variance = blurred_problem(sigma=2)
    result = run(data, solver, 2, psf=PSF, rho=0.3, iterations=3000, burn_in=600, chains=1)
    assert_matches(result, mean, variance, bias=0.03)
    assert result.report["solver_details"]["approximate"]
    assert any("approximate" in note for note in result.report["notes"])


@pytest.mark.parametrize("solver", ["pnp-sgs", "pnp-ula"])
def test_samplers_match_the_masked_posterior(solver):
    data, mean, variance = masked_problem(sigma=2)
    result = run(data, solver, 2, task="inpaint", rho=0.4, iterations=4000, burn_in=800, chains=1)
    for where in (np.isnan(data), ~np.isnan(data)):
        assert_matches(result, mean, variance, 0.04, where)


def test_pnp_sgs_keeps_tight_data_tight_at_the_rho_that_it_chooses():
    data, mean, variance = masked_problem(sigma=0.05)
    result = run(data, "pnp-sgs", 0.05, task="inpaint", iterations=600)
    assert result.report["solver_details"]["rho"] > 10 * 0.05
    for where in (np.isnan(data), ~np.isnan(data)):
        assert_matches(result, mean, variance, 0.02, where)


def test_over_relaxation_speeds_pnp_sgs_up_and_keeps_its_law():
    data, mean, variance = masked_problem(sigma=0.05)
    options = {"task": "inpaint", "rho": 1, "iterations": 800, "burn_in": 100, "chains": 1}
    plain, usual = (run(data, "pnp-sgs", 0.05, reflection=r, **options) for r in (0, None))
    for result in (plain, usual):
        assert_matches(result, mean, variance, 0.02, np.isnan(data))
    assert usual.report["ess_mean"] > 4 * plain.report["ess_mean"]


def test_pnp_admm_finds_the_mode():
    data, mean, _ = blurred_problem(sigma=2)
    result = run(data, "pnp-admm", 2, psf=PSF)
    np.testing.assert_allclose(result.restored, mean, atol=1e-3)
    assert (result.report["estimate"], result.lower) == ("map", None)


def test_weight_is_a_power_of_the_prior():
    data = np.random.default_rng(0).normal(0, 4, (8, 8))
    result = run(data, "pnp-admm", 3, weight=2)
    np.testing.assert_allclose(result.restored, data / 3, atol=1e-3)


def test_pnp_admm_finds_the_mode_for_photon_counts():
    counts = np.random.default_rng(0).poisson(4, (16, 16)).astype(float)
    camera = {"gain": 1, "offset": 0, "read_noise": 0, "saturation": "none"}
    result = restore(counts, solver="pnp-admm", denoiser=exact_denoiser, iterations=80, **camera)
    # The root of x / variance + 1 - counts / x.
    mode = PRIOR_VARIANCE / 2 * (np.sqrt(1 + 4 * counts / PRIOR_VARIANCE) - 1)
    np.testing.assert_allclose(result.restored, mode, atol=5e-3)


def test_pnp_sgs_matches_the_posterior_for_photon_counts():
    counts = np.full((32, 32), 4.0)
    camera = {"gain": 1, "offset": 0, "read_noise": 0, "saturation": "none"}
    length = {"rho": 0.25, "iterations": 500, "burn_in": 200, "chains": 1}
    result = restore(counts, denoiser=exact_denoiser, boundary="periodic", **camera, **length)
    x = np.linspace(0, 20, 2001)
    density = x**4 * np.exp(-x - x**2 / (2 * PRIOR_VARIANCE))
    mean = np.average(x, weights=density)
    variance = np.average((x - mean) ** 2, weights=density)
    # Two splits widen it: ρ, and a third of the noise's sd inside the data step.
    assert_matches(result, np.full_like(counts, mean), variance, bias=0.1)
    assert result.lower.min() >= 0


def test_dpir_follows_its_recursion():
    data = np.random.default_rng(0).normal(0, 40, (16, 16))
    levels = []

    def recording(image, level):
        levels.append(level)
        return exact_denoiser(image, level)

    result = run(data, "dpir", 5, denoiser=recording)
    assert (len(levels), levels[-1]) == (8, pytest.approx(5))
    z = data
    for level in levels:
        coupling = 0.23 * 5**2 / level**2
        z = exact_denoiser((data + coupling * z) / (1 + coupling), level)
    np.testing.assert_allclose(result.restored, z, atol=1e-3)


@pytest.mark.parametrize("solver", ["ddrm", "mcg", "score-sde"])
def test_steered_diffusions_fill_holes_from_the_prior(solver):
    """Pixels are independent here, so each method is a plain reverse diffusion in the holes."""
    data, _, _ = masked_problem(sigma=0.05)
    holes = np.isnan(data)
    result = run(data, solver, 0.05, task="inpaint", iterations=8, **{"denoiser.steps": 300})
    assert np.abs(result.restored - data)[~holes].max() < 0.15
    square = np.mean(7 / 8 * result.std[holes] ** 2 + result.restored[holes] ** 2)
    # DDRM renews its noise at every level, which loses some of a Gaussian prior's variance.
    expected = {"ddrm": ddrm_variance(), "mcg": PRIOR_VARIANCE, "score-sde": PRIOR_VARIANCE}[solver]
    assert square == pytest.approx(expected, rel=0.04 + Z * np.sqrt(2 / (8 * holes.sum())))


def ddrm_variance(eta=0.85):
    levels = spaced_levels(36, 0.09, 300)
    variance = levels[0] ** 2
    for level, lower in pairwise(levels):
        gain = PRIOR_VARIANCE / (PRIOR_VARIANCE + level**2)
        factor = gain + np.sqrt(1 - eta**2) * lower * (1 - gain) / level
        variance = factor**2 * variance + (eta * lower) ** 2
    return variance


@pytest.mark.parametrize("solver", ["ddrm", "mcg"])
def test_steered_diffusions_deblur(solver):
    data, mean, _ = blurred_problem(sigma=0.3, side=16)
    result = run(data, solver, 0.3, psf=PSF, iterations=8)
    assert np.mean((result.restored - mean) ** 2) < 0.5 * np.mean((data - mean) ** 2)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"solver": "pnp-sgs", "prior": "tv"}, "--prior auto"),
        ({"solver": "kinetic", "prior": "denoiser", "denoiser": "tv"}, "pnp-sgs"),
        ({"solver": "kinetic", "denoiser": "tv"}, "uses no denoiser"),
        ({"solver": "score-sde", "denoiser": "tv", "psf": "box:3"}, "missing pixels"),
        ({"solver": "ddrm", "denoiser": "tv", "psf": "box:3"}, "--boundary periodic"),
        ({"solver": "mcg", "denoiser": "tv", "task": "poisson"}, "photon counts"),
        ({"denoiser": "wavelets"}, "Did you mean wavelet"),
        ({"denoiser": "tv", "device": "cuda"}, "CPU only"),
    ],
)
def test_impossible_requests_name_the_remedy(options, words):
    with pytest.raises(RecipeError, match=words):
        restore(np.ones((8, 8)), **options)
