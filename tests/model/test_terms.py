import numpy as np
import pytest
import pywt

from bayesrestore.errors import RecipeError
from bayesrestore.model import fourier
from bayesrestore.model.priors.catalogue import build_prior
from bayesrestore.model.terms.penalties import summed
from bayesrestore.model.terms.wavelets import Orthogonal
from bayesrestore.recipe.build import build_recipe

PRIORS = [
    {"name": "tv"},
    {"name": "tv", "smoothing": 0.3},
    {"name": "tikhonov"},
    {"name": "gradient"},
    {"name": "laplacian", "ridge": 0.1},
    {"name": "wavelet"},
    {"name": "wavelet", "wavelet": "haar", "levels": 5},
    {"name": "undecimated", "wavelet": "db2", "levels": 2},
    {"name": "wavelet-l2"},
    {"name": "box", "bounds": [-0.5, 0.5], "softness": 0.7},
    {"name": "tv", "plus": {"gradient": 0.2, "box": 2}, "bounds": [-1, 1], "softness": 1},
]
SHAPES = [(1, 8, 12), (3, 7, 5), (1, 3, 4, 5), (1, 1, 9)]


def prior_of(settings):
    return build_prior(build_recipe({"task": "denoise", "prior": settings}))


def noise(shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("settings", PRIORS, ids=str)
class TestPrior:
    def test_operators_have_their_adjoint_and_gram(self, settings, shape):
        x = noise(shape)
        for operator, _ in prior_of(settings).terms(shape):
            z = operator.apply(x) - operator.apply(0 * x)
            other = noise(z.shape, 1)
            assert np.vdot(z, other) == pytest.approx(np.vdot(x, operator.adjoint(other)), abs=1e-3)
            twice = fourier.filtered(x, operator.gram)
            np.testing.assert_allclose(operator.adjoint(z), twice, atol=1e-4)

    def test_gradient_matches_the_value(self, settings, shape):
        prior, x, gradient = prior_of(settings), noise(shape), noise(shape)
        prior.gradient(x, gradient)
        move = 2e-3 * gradient / np.abs(gradient).max()
        slope = (prior.value(x + move) - prior.value(x - move)) / 2
        assert slope == pytest.approx(np.vdot(gradient, move), rel=0.02)

    def test_prox_minimises(self, settings, shape):
        prior, v = prior_of(settings), noise(shape)
        best = summed(prior.terms(shape), 200).prox(v, 0.3)

        def cost(x):
            return 0.3 * prior.value(x) + np.sum((x - v) ** 2, dtype=float) / 2

        # The cost is 1-strongly convex, so it rises at least this fast from its minimum.
        for move in (0.1 * (v - best), 0.1 * (best - v), 0.02 * noise(shape, 2)):
            assert cost(best + move) - cost(best) > np.sum(move**2) / 2 - 1e-3

    def test_rescaling_and_offsets(self, settings, shape):
        prior, x = prior_of(settings), noise(shape)
        assert prior.rescaled(4.0).value(x / 4) == pytest.approx(prior.value(x), rel=1e-4)
        assert (
            prior.value(x + 2) == pytest.approx(prior.value(x), rel=1e-4)
        ) == prior.ignores_offset


def test_orthogonal_transform_is_that_of_pywavelets():
    x = noise((1, 32, 64))
    bands = pywt.wavedec2(x[0] - x.mean(), "db2", "periodization", 2)
    found = Orthogonal(x.shape, "db2", 2).apply(x).reshape(32, 64)
    np.testing.assert_allclose(found, pywt.coeffs_to_array(bands)[0], atol=1e-5)


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({"name": "box"}, "prior.bounds"),
        ({"name": "wavelet", "wavelet": "bior2.2"}, "haar"),
        ({"name": "tv+box"}, "prior.plus"),
        ({"name": "tv", "plus": {"laplace": 1}}, "laplacian"),
    ],
)
def test_mistakes_name_their_remedy(settings, remedy):
    with pytest.raises(RecipeError, match=remedy):
        prior_of(settings)
