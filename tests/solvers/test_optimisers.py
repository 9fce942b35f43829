import numpy as np
import pytest
from scipy import ndimage, optimize
from skimage.restoration import richardson_lucy

from bayesrestore import restore
from bayesrestore.errors import RecipeError

RNG = np.random.default_rng(0)
TRUTH = np.kron(RNG.uniform(0, 60, (4, 4)), np.ones((5, 6)))
PSF = np.array([[0.0, 0.1, 0.05], [0.15, 0.4, 0.1], [0.0, 0.2, 0.0]])
BLURRED = ndimage.convolve(TRUTH, PSF, mode="wrap")
NOISY, COUNTS = RNG.normal(BLURRED, 2), RNG.poisson(BLURRED)
MASK = RNG.random(TRUTH.shape) < 0.3
GAUSSIAN = {"psf": PSF, "sigma": 2, "jobs": 1}
PHOTONS = {"psf": PSF, "gain": 1, "offset": 0, "read_noise": 0, "jobs": 1}


def objective(x, misfit, floor=0.0):
    """The value and gradient under TV at weight 0.2, written apart from the product's."""
    x = x.reshape(TRUTH.shape).astype(float)
    value, slope = misfit(ndimage.convolve(x, PSF, mode="wrap"))
    down, across = np.roll(x, -1, 0) - x, np.roll(x, -1, 1) - x
    size = np.sqrt(down**2 + across**2 + floor**2 + 1e-30)
    pull = np.roll(down / size, 1, 0) + np.roll(across / size, 1, 1) - (down + across) / size
    gradient = ndimage.correlate(slope, PSF, mode="wrap") + 0.2 * pull
    return value.sum() + 0.2 * size.sum(), gradient.ravel()


def squares(blurred):
    return (blurred - NOISY) ** 2 / 8, (blurred - NOISY) / 4


def photons(blurred):
    blurred = np.maximum(blurred, 1e-9)
    return blurred - COUNTS + COUNTS * np.log(np.maximum(COUNTS, 1) / blurred), 1 - COUNTS / blurred


@pytest.mark.parametrize("solver", ["admm", "salsa", "fista", "pidal"])
def test_reaches_the_minimum_of_smoothed_tv(solver):
    misfit, data, model = (
        (photons, COUNTS, PHOTONS) if solver == "pidal" else (squares, NOISY, GAUSSIAN)
    )
    bounds = [(1e-6 if solver == "pidal" else None, None)] * TRUTH.size
    best = optimize.minimize(objective, BLURRED.ravel(), (misfit, 0.5), jac=True, bounds=bounds)
    prior = {"weight": 0.2, "prior.smoothing": 0.5}
    found = restore(data, solver=solver, boundary="periodic", **prior, **model)
    assert objective(found.restored, misfit, 0.5)[0] == pytest.approx(best.fun, rel=1e-4)
    assert found.report["converged"] and found.report["estimate"] == "map"
    assert found.lower is found.upper is found.std is None


def test_agree_on_the_objective_of_plain_tv():
    model = GAUSSIAN | {"weight": 0.2, "boundary": "periodic"}
    found = [restore(NOISY, solver=name, **model) for name in ("admm", "salsa", "fista")]
    values = [objective(each.restored, squares)[0] for each in found]
    assert np.ptp(values) < 1e-4 * min(values)


@pytest.mark.parametrize(
    "model",
    [
        {"mask": MASK, "weight": 0.2},
        {"weight": 0.1, "saturation": 45, "nonnegative": True},
        {"prior": "wavelet", "weight": 0.2, "boundary": "periodic"},
        {"prior": "undecimated", "weight": 0.2, "boundary": "periodic"},
        {"weight": 0.1, "prior.plus": {"laplacian": 0.002, "box": 1}, "bounds": [10, 40]},
    ],
)
def test_agree_on_harder_models(model):
    first, *others = (
        restore(NOISY - 8, solver=name, **GAUSSIAN, **model) for name in ("admm", "salsa", "fista")
    )
    for other in others:
        assert other.report["converged"]
        assert np.sqrt(np.mean((other.restored - first.restored) ** 2)) < 0.2
    assert first.restored.min() >= 0 or "nonnegative" not in model


@pytest.mark.parametrize("missing", [0 * MASK, MASK])
def test_wiener_solves_the_normal_equations(missing):
    model = GAUSSIAN | {"mask": missing > 0, "boundary": "periodic", "weight": 0.03}
    x = restore(NOISY, solver="wiener", **model).restored.astype(float)
    slope = np.where(missing, 0, squares(ndimage.convolve(x, PSF, mode="wrap"))[1])
    gradient = ndimage.correlate(slope, PSF, mode="wrap") - 0.03 * ndimage.laplace(x, mode="wrap")
    assert np.abs(gradient).max() < 1e-3


def test_richardson_lucy_matches_scikit_image_and_stops_by_itself():
    found = restore(COUNTS, solver="richardson-lucy", iterations=5, boundary="periodic", **PHOTONS)
    wrapped = richardson_lucy(np.pad(COUNTS, 12, "wrap").astype(float), PSF, 5, clip=False)
    np.testing.assert_allclose(found.restored, wrapped[12:-12, 12:-12], atol=2e-3)
    stopped = restore(COUNTS, solver="richardson-lucy", **PHOTONS)
    long = restore(COUNTS, solver="richardson-lucy", iterations=500, **PHOTONS)
    assert stopped.report["converged"]
    assert np.std(stopped.restored - TRUTH) < 0.6 * np.std(long.restored - TRUTH)


@pytest.mark.parametrize(
    ("solver", "model", "named"),
    [
        ("salsa", PHOTONS, "pidal"),
        ("fista", PHOTONS, "pidal"),
        ("ls-skrock", PHOTONS, "sgs"),
        ("pidal", GAUSSIAN, "salsa"),
        ("wiener", GAUSSIAN | {"prior": "tv"}, "fista"),
        ("richardson-lucy", GAUSSIAN | {"prior": "tv"}, "admm"),
        ("ls-myula", GAUSSIAN | {"nonnegative": True}, "sgs"),
        ("ls-myula", GAUSSIAN | {"saturation": 40, "weight": 0.1}, "sgs"),
    ],
)
def test_a_refusal_names_solvers_that_work(solver, model, named):
    with pytest.raises(RecipeError, match=named):
        restore(COUNTS, solver=solver, **model)
    assert restore(COUNTS, solver=named, iterations=8, **model).report["solver"] == named


@pytest.mark.parametrize("solver", ["sgs", "spa", "sgs-skrock", "ls-myula", "ls-skrock"])
def test_a_split_sampler_reports_rho(solver):
    report = restore(NOISY, solver=solver, rho=3, weight=0.1, iterations=40, **GAUSSIAN).report
    assert report["solver_details"]["rho"] == pytest.approx(3)
    assert report["solver_details"]["approximate"]
