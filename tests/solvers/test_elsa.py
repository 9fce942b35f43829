import numpy as np
import pytest
from scipy.special import log_ndtr, softmax
from scipy.stats import kstest, laplace_asymmetric, qmc

from bayesrestore.kernels.elsa_light import COLUMNS, FLUX
from bayesrestore.model.blur import Blur
from bayesrestore.model.noise import Censoring, GaussianNoise, PoissonNoise
from bayesrestore.model.posterior import Posterior
from bayesrestore.model.priors.spikes import NEARLY_NONNEGATIVE, AmplitudeLaw, Spikes
from bayesrestore.solvers.elsa.sampler import Elsa
from bayesrestore.solvers.elsa.stamps import make_stamps, psf_widths
from bayesrestore.solvers.elsa.state import light_of, pixels_of

KERNEL = np.array([[0.15, 0.55, 0.3]], np.float32)
BATCHES = 40


def row(values):
    return np.array([values], np.float32)


def blur_matrix(blur):
    size = blur.shape[1]
    return blur.apply(np.eye(size, dtype=np.float32)).T.astype(float)


def run(sampler, steps, observe):
    """The mean of `observe(state)`, and its standard error from batch means."""
    rng, state = np.random.default_rng(1), sampler.init()
    for _ in range(300):
        sampler.step(state, rng)
    sampler.adapt([state], 1.0)
    seen = np.array([observe(sampler.step(state, rng)) for _ in range(steps)], float)
    batches = seen.reshape(BATCHES, -1, seen.shape[1]).mean(axis=1)
    return batches.mean(axis=0), batches.std(axis=0, ddof=1) / np.sqrt(BATCHES)


def held(state, stamps):
    return np.bincount(pixels_of(state.sources, stamps), minlength=state.x.size)


def enumerate_supports(matrix, observed, precision, prior, seed):
    """Each pixel's probability, summed over every support. The mixing variables go by quadrature.

    Pixels are eliminated one at a time from the quadratic form of the residual, doubling the
    number of supports each time.
    """
    size, law = len(observed), prior.law
    mixing = -np.log1p(-qmc.Sobol(size, seed=seed).random(1024))
    weight = np.diag(precision) - np.outer(precision, precision) / precision.sum()  # the sky
    columns = np.c_[matrix, observed]
    form = np.broadcast_to(columns.T @ weight @ columns, (1, len(mixing), size + 1, size + 1))
    log_mass = np.zeros(form.shape[:2])
    for w in mixing.T:
        mean, variance = law.location * prior.flux * w, law.spread * prior.flux**2 * w
        pivot, line = form[..., 0, 0] + 1 / variance, form[..., 0, 1:].copy()
        line[..., -1] += mean / variance
        kept = form[..., 1:, 1:]
        added = kept - line[..., None] * (line / pivot[..., None])[..., None, :]
        odds = prior.density / (1 - prior.density)
        gain = np.log(odds) - (np.log(pivot * variance) + mean**2 / variance) / 2
        form, log_mass = np.concatenate([kept, added]), np.concatenate([log_mass, log_mass + gain])
    mass = softmax(log_mass - form[..., 0, 0] / 2).sum(axis=1)
    return mass @ (np.arange(2**size)[:, None] >> np.arange(size) & 1)


@pytest.mark.parametrize("negative", [1.0, NEARLY_NONNEGATIVE])
def test_support_probabilities_match_enumeration(negative):
    rng, blur = np.random.default_rng(3), Blur(KERNEL, (1, 12))
    matrix, truth = blur_matrix(blur), np.zeros(12)
    truth[[2, 3, 8]] = 3, 2, 4
    precision = np.full(12, 2.0)
    precision[[5, 9]] = 0, 0.5
    observed = matrix @ truth + 1 + rng.standard_normal(12) / np.sqrt(2)
    prior = Spikes(1.0, AmplitudeLaw(negative), density=0.2, flux=2.5, subpixel=False)
    noise = GaussianNoise(row(observed), row(precision))
    sampler = Elsa(Posterior(noise, blur, prior, row(observed)))

    found, error = run(sampler, 10_000, lambda state: held(state, sampler.stamps))
    exact = enumerate_supports(matrix, observed, precision, prior, seed=0)
    quadrature = 0.004  # the largest difference between two Sobol seeds
    assert error.max() < 0.012
    assert np.all(np.abs(found - exact) < 4.5 * error + quadrature)
    # The comparison has the power to tell noise that is off by 10%.
    wrong = enumerate_supports(matrix, observed, precision / 1.1**2, prior, seed=0)
    assert np.any(np.abs(found - wrong) > 4.5 * error + quadrature)


@pytest.mark.parametrize("counts", [[3, 1, 9, 14, 4, 2, 3], [0, 0, 2, 14, 1, 0, 0]])
def test_photons_with_saturation_match_importance_sampling(counts):
    """Places within the pixels, the ladder of scales, the density and the sky are all sampled."""
    counts, size = np.array(counts, float), len(counts)
    seen = np.arange(size) != 3  # that pixel only says that it reached its level
    noise = PoissonNoise(row(counts * seen), row(seen), row(0.05 * seen))
    censoring = Censoring(np.array([3]), np.array([6.0]), np.array([2.5]))
    law, blur = AmplitudeLaw(NEARLY_NONNEGATIVE), Blur(KERNEL, (1, size))
    sampler = Elsa(Posterior(noise, blur, Spikes(1.0, law), row(counts), (), True, None, censoring))
    sampler.scales = np.array([4.0, 16.0])
    sampler.start.shares = np.array([0.5, 0.5])
    stamps, phases = sampler.stamps, sampler.stamps.phases[2]
    assert phases > 1

    def statistics(support, flux, sky, density, share):
        return [*support, flux, flux**2, sky, sky**2, density, share]

    found, error = run(
        sampler,
        8000,
        lambda s: statistics(
            held(s, stamps), s.sources[:, FLUX].sum(), s.sky, s.density, s.shares[0]
        ),
    )

    rng, draws = np.random.default_rng(0), 600_000
    units = np.zeros((size * phases, 1, COLUMNS))
    units[:, 0, 2], units[:, 0, FLUX] = np.arange(size * phases), 1
    lights = np.array([light_of(unit, stamps) for unit in units])
    density, share, sky = rng.random(draws), rng.beta(0.5, 0.5, draws), rng.exponential(2, draws)
    support = rng.random((size, draws)) < density
    fluxes = rng.exponential(size=support.shape) - law.negative * rng.exponential(
        size=support.shape
    )
    fluxes *= support * np.where(rng.random(support.shape) < share, 4.0, 16.0)
    image = sky[:, None] + sum(
        flux[:, None] * lights[pixel * phases + rng.integers(phases, size=draws)]
        for pixel, flux in enumerate(fluxes)
    )
    rate = np.maximum(image[:, seen] + 0.05, 1e-9)
    log_weight = np.log(rate) @ counts[seen] - rate.sum(axis=1) + log_ndtr((image[:, 3] - 6) / 2.5)
    weight = softmax(log_weight + sky / 2)
    values = np.array(statistics(support, fluxes.sum(axis=0), sky, density, share), float)
    exact = values @ weight
    exact_error = np.sqrt((values - exact[:, None]) ** 2 @ weight**2)
    assert np.all(np.abs(found - exact) < 4.5 * np.hypot(error, exact_error))


def test_a_plain_source_has_the_least_squares_flux_and_variance():
    blur, steps = Blur(KERNEL, (1, 12)), 4000
    design = np.c_[blur_matrix(blur)[:, 4], np.ones(12)]
    observed = design @ [200, 3] + np.random.default_rng(0).standard_normal(12)
    prior = Spikes(1.0, AmplitudeLaw(NEARLY_NONNEGATIVE), 1e-7, 100.0, subpixel=False)
    sampler = Elsa(
        Posterior(GaussianNoise(row(observed), row([1] * 12)), blur, prior, row(observed))
    )
    covariance = np.linalg.inv(design.T @ design)
    mean = covariance @ (design.T @ observed - [1 / prior.flux, 0])

    def standardised(state):
        z = ([state.sources[:, FLUX].sum(), state.sky] - mean) / np.sqrt(np.diag(covariance))
        return [*z, *z**2]

    found, error = run(sampler, steps, standardised)
    assert error.max() < 0.04
    assert np.all(np.abs(found - [0, 0, 1, 1]) < 4.5 * error)


@pytest.mark.parametrize("negative", [1.0, NEARLY_NONNEGATIVE])
def test_amplitudes_are_a_location_scale_mixture(negative):
    law, rng = AmplitudeLaw(negative), np.random.default_rng(0)
    mixing = rng.exponential(size=20_000)
    amplitudes = rng.normal(law.location * mixing, np.sqrt(law.spread * mixing))
    reference = laplace_asymmetric(np.sqrt(negative), scale=np.sqrt(negative))
    assert kstest(amplitudes, reference.cdf).pvalue > 1e-4
    np.testing.assert_allclose(law.log_density(amplitudes), reference.logpdf(amplitudes))
    assert kstest(law.draw_mixing(amplitudes, rng), "expon").pvalue > 1e-4


def gaussian(sds, sizes, centre=(0, 0, 0)):
    axes = np.meshgrid(*(np.arange(n) - n // 2 for n in sizes), indexing="ij")
    psf = np.exp(
        -sum((a - c) ** 2 / (2 * sd**2) for a, c, sd in zip(axes, centre, sds, strict=True))
    )
    return psf / psf.sum()


def test_stamps_are_the_psf_at_places_within_a_pixel():
    sds, grid = (2.0, 1.2, 1.5), (24, 20, 21)
    psf = gaussian(sds, (19, 14, 15))
    np.testing.assert_allclose(psf_widths(psf), sds, rtol=0.01)
    stamps = make_stamps(psf, grid, 1000, subpixel=True)
    phases, source = np.array(stamps.phases), np.zeros((1, COLUMNS))
    source[0, :3], source[0, FLUX] = np.array(grid) // 2 * phases + [0, 1, phases[2] - 1], 1
    offsets = (source[0, :3] % phases - phases // 2) / phases
    light = light_of(source, stamps).reshape(grid)
    np.testing.assert_allclose(light, gaussian(sds, grid, offsets), atol=2e-3 * psf.max())


@pytest.mark.parametrize("grid", [(1, 9, 8), (1, 2, 3)])
def test_a_centred_stamp_is_the_periodic_blur(grid):
    psf = np.random.default_rng(0).random((1, 4, 5))
    point, source = np.zeros(grid, np.float32), np.zeros((1, COLUMNS))
    point[0, -1, 0], source[0, 1], source[0, FLUX] = 1, grid[1] - 1, 1
    light = light_of(source, make_stamps(psf, grid, 1000, subpixel=False))
    np.testing.assert_allclose(light, Blur(psf, grid).apply(point).ravel(), atol=1e-5)
