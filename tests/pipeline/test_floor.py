import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import bayesrestore
from bayesrestore.optics.families import named_psf
from bayesrestore.pipeline.grid import is_oversampled


def floor(image, **options):
    result = bayesrestore.restore(image, prior="experts", iterations=8, burn_in=2, **options)
    return 1 / result.recipe.prior.weight


@pytest.fixture(scope="module")
def scene():
    return data.stereo_motorcycle()[0][200:248, 300:364].mean(2)


def test_the_floor_follows_the_units_and_ignores_offset_and_orientation(scene):
    plain = floor(scene, sigma=2)
    assert floor(1e-3 * scene + 5, sigma=2e-3) == pytest.approx(1e-3 * plain, rel=0.01)
    assert floor(scene.T, sigma=2) == pytest.approx(plain, rel=0.01)


def test_blur_and_noise_raise_the_floor(scene):
    plain = floor(scene, sigma=2)
    assert floor(scene, sigma=2, psf="gaussian:1.5") > 1.3 * plain
    assert floor(scene, sigma=100) > 1.3 * plain


def test_a_blank_frame_takes_its_floor_from_the_noise():
    assert 0.1 < floor(np.zeros((16, 16)), sigma=3) < 3


def test_a_bright_star_leaves_the_floor_near_the_noise():
    sky = np.random.default_rng(0).normal(size=(96, 96))
    sky[40, 50] = 1e4
    assert 0.5 < floor(sky, sigma=1) < 2


@pytest.mark.parametrize(("psf", "grained"), [("gaussian:3.5", True), ("disk:9", False)])
def test_only_a_wide_bell_gives_a_plane_a_grain(psf, grained):
    assert is_oversampled(named_psf(psf)[None]) is grained
    assert not is_oversampled(named_psf("gaussian:2")[None])


def test_lines_under_a_wide_psf_come_apart_and_the_chain_converges():
    truth = 30 + 60 * np.isin(np.arange(96) // 4, (6, 11, 14)) * np.ones((48, 1))
    blurred = ndimage.gaussian_filter(truth, 4.0) + np.random.default_rng(0).normal(0, 1, (48, 96))
    result = bayesrestore.restore(blurred, psf="gaussian:4", max_iterations=3000, jobs=1)
    profile = result.restored.mean(0)
    assert result.report["converged"]
    assert profile[52] < 0.6 * min(profile[46], profile[58])


def test_correlated_noise_raises_the_floor_by_its_power_at_the_sources_scale():
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(96, 96)), 0.7)
    stars = np.zeros((96, 96))
    stars[20::30, 20::30] = 2000
    image = ndimage.gaussian_filter(stars, 1.3) + noise / noise.std()
    assert floor(image, sigma=1, correlated=True) > 1.6 * floor(image, sigma=1, correlated=False)
