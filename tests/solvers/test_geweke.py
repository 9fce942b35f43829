"""Joint-distribution tests (Geweke, 2004) of the conditionals that are not Gaussian.

Sweeps alternate with fresh data from the model. That keeps the joint law of variables and data
only if every conditional is right, and that law can be drawn directly.
"""

import numpy as np
import pytest
from scipy.stats import norm

from bayesrestore.model.noise import Censoring, GaussianNoise, PoissonNoise
from bayesrestore.model.posterior import Posterior
from bayesrestore.model.priors.tikhonov import Tikhonov
from bayesrestore.model.priors.tv import TotalVariation
from bayesrestore.model.terms.base import Identity
from bayesrestore.model.terms.likelihood import Photons, Wall
from bayesrestore.model.terms.penalties import GroupNorm
from bayesrestore.recipe.build import build_recipe
from bayesrestore.solvers.catalogue import find_solver
from bayesrestore.solvers.gaussian.conditional import DataConditional
from bayesrestore.solvers.gaussian.steps import Diagonal
from bayesrestore.solvers.splitting.draws import draw_split
from bayesrestore.solvers.splitting.gibbs import Split, SplitState, Splitting

COUNT = 20_000
Z = 4.5


def assert_same_means(found, expected):
    for number, (a, b) in enumerate(zip(found, expected, strict=True)):
        error = np.sqrt(a.var() / a.size + b.var() / b.size)
        assert abs(a.mean() - b.mean()) < Z * error, number


@pytest.mark.parametrize(("alpha", "exposure", "background"), [(0, 1.5, 0), (0.5, 8, 0.7)])
def test_likelihood_prior_and_wall_all_split(alpha, exposure, background):
    rho, rng = 0.7, np.random.default_rng(0)

    def direct():
        offsets, gaps = rng.normal(size=(2, 3, 6 * COUNT)) * np.reshape([alpha, rho], (2, 1, 1))
        sparse = rng.laplace(0, 2, 6 * COUNT)
        x = sparse - offsets[0] - gaps[0]
        z = x + offsets + gaps
        inside = (exposure * z[1] + background >= 0) & (z[2] >= 0)
        rows = np.vstack([x, z, offsets])[:, None, inside][..., :COUNT]
        x, *rest = np.ascontiguousarray(rows, np.float32)
        return SplitState(x, x, rest[:3], rest[3:])

    def statistics(state):
        gaps = [z - state.x for z in state.z]
        return [state.x, state.x**2, *gaps, *np.square(gaps), np.abs(state.z[0]) < 0.5]

    state, ones = direct(), np.ones((1, COUNT), np.float32)
    for _ in range(30):
        counts = rng.poisson(np.maximum(exposure * state.z[1] + background, 0)).astype(np.float32)
        photons = Photons(PoissonNoise(counts, exposure * ones, background * ones))
        splits = [Split(Identity(), g, rho, alpha) for g in (GroupNorm(0.5), photons, Wall())]
        Splitting(splits, Diagonal(None, 3 / rho**2)).sweep(state, rng)
    assert_same_means(statistics(state), statistics(direct()))


def test_groups_of_two():
    rng = np.random.default_rng(1)

    def direct():
        directions = rng.normal(size=(2, COUNT))
        lengths = rng.gamma(2, 1 / 1.5, COUNT)
        return (lengths * directions / np.hypot(*directions)).astype(np.float32)

    z = direct()
    for _ in range(20):
        centre = rng.normal(z, 0.8).astype(np.float32)
        z = draw_split(GroupNorm(1.5), z, centre, 0.8, rng)
    assert_same_means(*([np.hypot(*each), each[0] ** 2] for each in (z, direct())))


@pytest.mark.parametrize(("split", "rho"), [("coefficients", 0.8), ("image", 0.15)])
def test_total_variation(split, rho):
    """On a long line, TV makes the steps of z independent Laplace variables."""
    rng, shape = np.random.default_rng(2), (1, COUNT)
    recipe = build_recipe({"task": "denoise", "solver": {"rho": rho, "split": split}})

    def direct():
        steps = rng.laplace(size=COUNT) + rng.normal(0, rho * (split == "coefficients"), COUNT)
        x = np.cumsum(steps - steps.mean()) + rng.normal(0, rho * (split == "image"), COUNT)
        return x.astype(np.float32).reshape(shape)

    x, state = direct(), None
    for _ in range(20 if split == "coefficients" else 300):
        noise = GaussianNoise(rng.normal(x, 2).astype(np.float32), np.full(shape, 0.25, np.float32))
        sampler = find_solver("sgs").build(
            Posterior(noise, None, TotalVariation(1.0), x), recipe, 1
        )
        state = sampler.step(state or sampler.init(), rng)
        x = state.x
    assert_same_means(*([np.abs(np.diff(each)), np.diff(each) ** 2] for each in (x, direct())))


def test_saturated_pixels_are_drawn_exactly():
    shape, rng = (1, COUNT), np.random.default_rng(3)
    zeros = np.zeros(shape, np.float32)
    censoring = Censoring(np.arange(COUNT), zeros[0] + 1, zeros[0] + 0.5)
    posterior = Posterior(
        GaussianNoise(zeros, zeros), None, Tikhonov(1.0), zeros, censoring=censoring
    )
    conditional = DataConditional(posterior)
    state, other = conditional.init(), conditional.init()
    for _ in range(6):
        x, mode = conditional.draw(state, zeros, 1.0, rng), conditional.mode(other, zeros, 1.0)
    prior = rng.normal(size=10 * COUNT)
    kept = prior[rng.normal(prior, 0.5) >= 1]
    assert_same_means([x, (x - 1.3) ** 2], [kept, (kept - 1.3) ** 2])
    grid = np.linspace(0, 3, 3001)
    assert abs(mode[0, 0] - grid[np.argmax(norm.logcdf(grid, 1, 0.5) - grid**2 / 2)]) < 2e-3
