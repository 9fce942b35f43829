import csv
import json
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS
from scipy.interpolate import RegularGridInterpolator
from scipy.stats import norm

from bayesrestore.applications.nonlinear import invert_cube, synthetic
from bayesrestore.applications.nonlinear.forward import Box, Function, Grid
from bayesrestore.applications.nonlinear.kernels import prior_energy, propose_tries
from bayesrestore.applications.nonlinear.noise import CensoredLines
from bayesrestore.applications.nonlinear.sampler import MalaWithJumps
from bayesrestore.applications.nonlinear.spatial import spatial_prior
from bayesrestore.files.read import read_image
from bayesrestore.inference.chains import Subject
from bayesrestore.inference.driver import Plan, sample
from bayesrestore.resources import RECIPES


def lattice_laplacian(rows, columns):
    down, across = (np.diff(np.eye(n), axis=0) for n in (rows, columns))
    return np.kron(down.T @ down, np.eye(columns)) + np.kron(np.eye(rows), across.T @ across)


class Quadratic:
    """A correlated Gaussian likelihood, far from the walls."""

    precision = np.array([[500.0, 300], [300, 400]])

    def __init__(self, centres):
        self.centres = centres

    def energy(self, points, pixels):
        return self.energy_and_gradient(points, pixels)[0]

    def energy_and_gradient(self, points, pixels):
        offsets = points - self.centres[pixels]
        gradient = offsets @ self.precision
        return (offsets * gradient).sum(axis=1) / 2, gradient


@pytest.mark.parametrize(
    ("prior", "jump_share"), [("gradient", 0), ("gradient", 1), ("laplacian", 0.3)]
)
def test_each_move_matches_a_gaussian_posterior(prior, jump_share):
    shape, scales = (9, 10), np.array([6.0, 4.0])
    centres = np.random.default_rng(0).uniform(0.4, 0.6, (90, 2))
    smooth = np.linalg.matrix_power(lattice_laplacian(*shape), 2 if prior == "laplacian" else 1)
    covariance = np.linalg.inv(
        np.kron(np.eye(90), Quadratic.precision) + np.kron(smooth, np.diag(scales**2))
    )
    mean, std = covariance @ (centres @ Quadratic.precision).ravel(), np.sqrt(np.diag(covariance))
    pairs, colours = spatial_prior(prior, shape)
    sampler = MalaWithJumps(Quadratic(centres), pairs, colours, scales, centres, jump_share, 4)
    found = sample(sampler, Subject(probes=[np.arange(180)]), Plan(ess=200))
    # The 180 unknowns are correlated, and count here as 45 independent ones.
    ess = found.diagnostics.ess
    assert np.sqrt(np.mean(((found.mean.ravel() - mean) / std) ** 2)) < 1.5 / np.sqrt(ess)
    assert np.mean(found.std.ravel() / std) == pytest.approx(1, abs=4.5 / np.sqrt(2 * 45 * ess))


def test_candidates_follow_their_stated_density():
    """Weighted by one over that density, they must integrate any other density to 1."""
    pairs, tries = spatial_prior("gradient", (3, 3))[0], 40_000
    maps, scales, rng = np.full((9, 2), 0.5), np.array([6.0, 4.0]), np.random.default_rng(0)
    points, logs = propose_tries(np.array([4]), maps, pairs, scales, tries, rng)
    weights = np.exp(norm.logpdf(points[0], 0.5, 0.05).sum(axis=1) - logs[0])
    assert abs(weights.mean() - 1) < 4.5 * weights.std() / np.sqrt(tries) < 0.05


@pytest.mark.parametrize("prior", ["gradient", "laplacian", "tv", "none"])
def test_no_two_pixels_of_a_colour_are_partners(prior):
    pairs, colours = spatial_prior(prior, (7, 6))
    assert sorted(np.concatenate(colours)) == list(range(42))
    for colour in colours:
        assert not np.isin(pairs.partners[colour][pairs.weights[colour] != 0], colour).any()


def assert_gradient(function, points):
    for d, step in enumerate(1e-7 * np.eye(points.shape[1])):
        slope = (function(points + step)[0] - function(points - step)[0]) / 2e-7
        np.testing.assert_allclose(function(points)[1][:, d], slope, rtol=1e-3, atol=1e-2)


@pytest.mark.parametrize("prior", ["laplacian", "tv"])
def test_prior_gradient(prior):
    maps, points = np.random.default_rng(0).uniform(-0.05, 1.05, (2, 20, 2))
    pairs, scales = spatial_prior(prior, (4, 5))[0], np.array([3.0, 8.0])
    assert_gradient(lambda at: prior_energy(at, np.arange(20), maps, pairs, scales), points)


@pytest.mark.parametrize("kind", ["grid", "differences", "jacobian"])
def test_likelihood_gradient_in_every_regime(kind):
    rng, powers = np.random.default_rng(0), np.random.default_rng(1).normal(size=(4, 10))
    forward = synthetic.synthetic_grid()
    if kind != "grid":
        box = Box(list("abcd"), np.full(4, -1.0), np.full(4, 1.5))
        slopes = (
            (lambda x: np.exp(x @ powers)[..., None] * powers.T) if kind == "jacobian" else None
        )
        forward = Function(lambda x: np.exp(x @ powers), box, slopes)
        forward.STEP = 1e-8
    points = rng.uniform(0.01, 0.99, (200, 4))
    observed = np.exp(forward.log_lines(points) + rng.normal(0, 0.5, (200, 10)))
    observed[0, 0] = np.nan
    sigma = np.full(observed.shape, 0.1)
    likelihood = CensoredLines(forward, observed, sigma, 3 * sigma, 0.1)
    assert_gradient(lambda at: likelihood.energy_and_gradient(at, np.arange(200)), points)


@pytest.mark.parametrize("observed", [3.0, 4.0, 10.0, 25.0, 300.0])
def test_likelihood_is_near_the_exact_one(observed):
    """In units of σ_a. The exact one integrates over the multiplicative noise."""
    lines = observed + np.hypot(1, 0.1 * observed) * np.linspace(-2, 2, 21)
    normals = np.linspace(-6, 6, 2001)
    gaps = observed - lines[:, None] * np.exp(0.1 * normals)
    exact = -np.log((norm.cdf if observed == 3 else norm.pdf)(gaps) @ norm.pdf(normals))
    forward = Function(lambda x: x, Box(["f"], np.zeros(1), np.full(1, 1000.0)), None)
    one = np.ones((1, 1))
    likelihood = CensoredLines(forward, observed * one, one, 3 * one, 0.1)
    assert np.ptp(likelihood.energy(lines[:, None] / 1000, np.zeros(21, np.intp)) - exact) < 0.25


def test_grid_is_multilinear_in_the_logarithm_whatever_the_order_of_its_rows():
    rng = np.random.default_rng(0)
    axes = [np.array([1.0, 10, 1000]), np.array([0, 0.5, 2, 3]), np.array([-1.0, 1])]
    logs, order = rng.normal(size=(3, 4, 2, 5)), rng.permutation(24)
    nodes = np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(24, 3)
    grid = Grid(nodes[order], np.exp(logs).reshape(24, 5)[order], "abc", [True, False, False])
    points = rng.uniform(-0.1, 1.1, (50, 3))
    peer = RegularGridInterpolator(
        [np.log10(axes[0]), *axes[1:]], logs, bounds_error=False, fill_value=None
    )
    np.testing.assert_allclose(grid.log_lines(points), peer(grid.box.values(points)), atol=1e-12)
    with pytest.raises(ValueError, match="23 rows are not each combination"):
        Grid(nodes[1:], np.ones((23, 5)), "abc", [False] * 3)


def test_a_callable_with_two_modes_in_every_pixel():
    """F = 50 (θ − 0.1)² cannot tell θ = 1.1 from θ = −0.9."""
    result = invert_cube(
        np.full((1, 4, 5), 50.0), lambda x: 50 * (x - 0.1) ** 2, {"a": (-2, 2)}, 1, prior="none"
    )
    assert result.report["converged"]
    assert result.mean.mean() == pytest.approx(0.1, abs=4.5 / np.sqrt(20 * result.report["ess"]))
    np.testing.assert_allclose(result.std, 1, atol=0.1)


def read_rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_jumps_recover_every_weight_of_the_mixture(run):
    assert run("mixture", figure=True).exit_code == 0
    rows = read_rows("restored/mixture/weights.csv")
    assert len(rows) == 15
    for row in rows:
        assert abs(float(row["found"]) - 1 / 15) < 4 * float(row["error"]) < 0.03


def test_mala_alone_stays_in_one_mode(run):
    result = run("mixture", "--set", "nonlinear.jump_share=0", "--iterations", 4000)
    assert "visited 1 of the 15 modes" in result.stderr
    assert float(read_rows("restored/mixture/weights.csv")[0]["found"]) > 0.999


def test_bundled_cloud_converges_with_honest_intervals(run):
    report = json.loads(run("nonlinear", "--json", figure=True).stdout)
    assert report["converged"] and not report["warnings"]
    for region in ("coverage_bright", "coverage_censored"):
        assert 0.85 < report["metrics"][region] < 0.95


def test_fits_grid_and_cube_keep_their_coordinates_and_replay(run):
    parameters, lines = synthetic.simulations()
    names = [*synthetic.NAMES, *(f"line{i}" for i in range(10))]
    Table(np.hstack([parameters, lines]), names=names).write("grid.fits")
    cube, truth = synthetic.simulate_cloud(np.random.default_rng(0), 6)
    cube[:, 0, 0] = np.nan
    cards = {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CTYPE3": "FREQ", "BUNIT": "K"}
    fits.writeto("cube.fits", cube, fits.Header(cards | {"CRVAL1": 85.4, "CRVAL2": -2.4}))
    Path("r.yaml").write_text("task: nonlinear\nnonlinear: {grid: grid.fits}\nnoise: {sigma: 0.1}")
    result = run("r.yaml", "cube.fits", "--iterations", 800)
    assert result.exit_code == 0, result.stderr
    maps, header = fits.getdata("restored/cube/restored.fits", header=True)
    assert np.median(np.abs(maps - truth)[0]) < 0.1 and np.isfinite(maps).all()
    assert list(WCS(header).celestial.wcs.crval) == [85.4, -2.4]
    assert "CTYPE3" not in header and not header.get("BUNIT")
    found = [row["parameter"] for row in read_rows("restored/cube/parameters.csv")]
    assert found == ["log10(pressure)", "log10(radiation)", "depth", "log10(cosmic_rays)"]
    assert run("restored/cube", "-o", "again").exit_code == 0
    np.testing.assert_array_equal(fits.getdata("again/cube/restored.fits"), maps)

    swapped = f"nonlinear.lines=[{', '.join(names[:3:-1])}]"
    fixed = ("--weight", 1, "--iterations", 400, "-o", "swapped")
    assert "misses the lines" in run("r.yaml", "cube.fits", "--set", swapped, *fixed).stderr


def test_a_cube_cut_above_three_sigma_is_taken_as_censored_there():
    cube = np.maximum(np.arange(1.0, 21), 10).reshape(1, 4, 5)
    result = invert_cube(cube, lambda x: x, {"f": (0, 30)}, 0.1, prior="none", iterations=400)
    assert result.report["censored_share"] == 0.5
    assert result.lower[0, 0].max() < 3


def test_a_table_of_pixels_gives_the_maps_of_the_same_cube(run):
    cube = synthetic.simulate_cloud(np.random.default_rng(0), 4)[0]
    cube[:, :, 1] = np.nan  # the table leaves these pixels out
    np.save("cube.npy", cube)
    header = read_rows(RECIPES / "data/cloud_grid.csv")[0]
    rows = [[0.5 * x, y + 10, *cube[:, y, x]] for x in (3, 0, 2) for y in range(4)]
    np.savetxt(
        "rows.csv", rows, delimiter=",", header=",".join(["X", "Y", *list(header)[4:]]), comments=""
    )
    options = ("--weight", 5, "--iterations", 64, "--set", "truth=none")
    assert run("nonlinear", "rows.csv", *options).exit_code == 0
    assert run("nonlinear", "cube.npy", "--axes", "CYX", *options).exit_code == 0
    maps = [read_image(Path(f"restored/{it}/restored.tif")).values for it in ("rows", "cube")]
    np.testing.assert_array_equal(*maps)
