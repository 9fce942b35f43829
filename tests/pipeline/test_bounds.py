import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import bayesrestore
from bayesrestore.errors import RecipeError
from bayesrestore.files.read import image_from_array
from bayesrestore.pipeline import bounds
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
    assert factors[:, :20].mean() < 0.9 < factors[:, 28:].mean() < 1.25
    replay = restore_image(image_from_array(noisy), fixed.recipe)
    assert np.array_equal(replay.lower, fixed.lower)


def test_pixels_that_the_data_settle_keep_their_bounds(noisy):
    fixed = bayesrestore.restore(noisy, sigma=0.2, **SHORT)
    plain = bayesrestore.restore(noisy, sigma=0.2, **SHORT, **{"prior.calibrated": False})
    assert np.allclose(fixed.upper, plain.upper, atol=0.02)


def test_counts_keep_their_support():
    counts = np.random.default_rng(0).poisson(0.05, (32, 32))
    counts[16, 16] = 50
    assert bayesrestore.restore(counts, "poisson", level=0.99, **SHORT).lower.min() >= 0


def test_the_seams_between_windows_do_not_show(noisy, monkeypatch):
    wide = np.tile(noisy, (1, 6))
    whole = bayesrestore.restore(wide, sigma=20, iterations=32, jobs=1)
    monkeypatch.setattr(bounds, "WINDOW_SIDE", 100)
    pieced = bayesrestore.restore(wide, sigma=20, iterations=32, jobs=1)
    assert np.allclose(pieced.upper, whole.upper, atol=1e-3)


def test_the_correction_ignores_units_and_keeps_the_order_of_levels(noisy):
    def widths(scale, level):
        result = bayesrestore.restore(scale * noisy, sigma=scale * 20, level=level, **SHORT)
        return (result.upper - result.lower) / scale

    assert np.mean(np.abs(widths(2.0**-20, 0.9) / widths(1, 0.9) - 1)) < 0.02
    assert np.mean((widths(1, 0.5) < widths(1, 0.7)) & (widths(1, 0.7) < widths(1, 0.9))) > 0.999


def test_a_blank_sky_is_not_covered_too_often():
    rng = np.random.default_rng(1)
    truth = np.full((64, 64), 10.0)
    truth.flat[rng.choice(truth.size, 12)] += rng.uniform(100, 3000, 12)
    truth = ndimage.gaussian_filter(truth, 0.8)
    counts = rng.poisson(ndimage.gaussian_filter(truth, 1.2))
    result = bayesrestore.restore(counts, "poisson", psf="gaussian:1.2", truth=truth, jobs=1)
    assert 0.82 < result.report["metrics"]["coverage"] < 0.975


def test_other_priors_refuse_the_correction(noisy):
    with pytest.raises(RecipeError, match="for the prior experts"):
        bayesrestore.restore(noisy, prior="tv", **{"prior.calibrated": True})
