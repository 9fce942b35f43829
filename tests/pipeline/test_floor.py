import numpy as np
import pytest
from skimage import data

import bayesrestore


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
