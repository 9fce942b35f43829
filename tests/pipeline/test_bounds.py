import numpy as np
import pytest
from skimage import data

import bayesrestore
from bayesrestore.errors import RecipeError
from bayesrestore.files.read import image_from_array
from bayesrestore.pipeline.restore import restore_image

SHORT = {"iterations": 200, "burn_in": 40, "jobs": 1}


@pytest.fixture(scope="module")
def noisy():
    scene = data.stereo_motorcycle()[0][200:240, 300:348].mean(2)
    scene[:, :24] = 100
    return np.float32(scene + np.random.default_rng(0).normal(0, 20, scene.shape))


def test_only_the_bounds_change_and_flat_regions_narrow(noisy):
    fixed = bayesrestore.restore(noisy, sigma=20, **SHORT)
    weight = fixed.recipe.prior.weight
    stated = bayesrestore.restore(noisy, sigma=20, prior="experts", weight=weight, **SHORT)
    assert np.array_equal(fixed.restored, stated.restored)
    assert np.array_equal(fixed.std, stated.std)
    assert "bounds_correction" in fixed.report.keys() - stated.report.keys()
    factors = (fixed.upper - fixed.lower) / (stated.upper - stated.lower)
    assert factors[:, :20].mean() < 0.9 < factors[:, 28:].mean() < 1.1
    replay = restore_image(image_from_array(noisy), fixed.recipe)
    assert np.array_equal(replay.lower, fixed.lower)


def test_pixels_that_the_data_settle_keep_their_bounds(noisy):
    fixed = bayesrestore.restore(noisy, sigma=1, **SHORT)
    plain = bayesrestore.restore(noisy, sigma=1, **SHORT, **{"prior.calibrated": False})
    assert np.allclose(fixed.upper, plain.upper, atol=0.1)


def test_counts_keep_their_support():
    counts = np.random.default_rng(0).poisson(0.05, (32, 32))
    counts[16, 16] = 50
    assert bayesrestore.restore(counts, "poisson", level=0.99, **SHORT).lower.min() >= 0


def test_other_priors_refuse_the_correction(noisy):
    with pytest.raises(RecipeError, match="for the prior experts"):
        bayesrestore.restore(noisy, prior="tv", **{"prior.calibrated": True})
