import numpy as np
import pytest
from scipy import signal
from skimage import data

from bayesrestore.calibration.sigma import estimate_sigma
from bayesrestore.optics.families import named_psf

SCENE = data.camera()[::2, ::2] * 1.0


def noisy(clean, sigma):
    return clean + sigma * np.random.default_rng(0).normal(size=clean.shape)


@pytest.mark.parametrize(("text", "sigma"), [("box:9", 0.7), ("gaussian:1.6", 2), ("disk:3", 2.5)])
def test_blurred_photograph(text, sigma):
    psf = named_psf(text)
    values = noisy(signal.fftconvolve(SCENE, psf, "valid"), sigma)
    assert estimate_sigma(values, psf) == pytest.approx(sigma, rel=0.02)


@pytest.mark.parametrize("sigma", [5, 25])
def test_sharp_photograph(sigma):
    assert estimate_sigma(noisy(SCENE, sigma), None) == pytest.approx(sigma, rel=0.04)


@pytest.mark.parametrize("shape", [(20_000,), (1, 150, 150), (2, 100, 100), (20, 30, 40)])
def test_any_number_of_axes(shape):
    ramp = np.indices(shape).sum(0)
    assert estimate_sigma(noisy(ramp, 3), named_psf("box:3")) == pytest.approx(3, rel=0.04)


@pytest.mark.parametrize("missing", [0, 0.6])
def test_scaling_offset_and_transposition(missing):
    values = noisy(SCENE[:150], 4)
    values[np.random.default_rng(1).random(values.shape) < missing] = np.nan
    psf = named_psf("gaussian:1,2")
    moved = estimate_sigma((values.T - 30_000) * 1e-7, psf.T)
    assert moved == pytest.approx(1e-7 * estimate_sigma(values, psf), rel=1e-6)


@pytest.mark.parametrize(("sigma", "low", "high"), [(0.6, 0.1, 1.5), (15, 0.9, 1.15)])
def test_scattered_holes_do_not_turn_texture_into_noise(sigma, low, high):
    values = noisy(SCENE, sigma)
    values[np.random.default_rng(1).random(values.shape) < 0.8] = np.nan
    assert low < estimate_sigma(values, None) / sigma < high


def test_clipped_and_constant_regions_are_ignored():
    values = np.minimum(noisy(SCENE, 8), 200)
    values[:, :90] = 77
    assert estimate_sigma(values, None) == pytest.approx(8, rel=0.1)


@pytest.mark.parametrize("step", [1, 257, 1 / 255])
def test_rounding_noise_is_the_floor(step):
    staircase = np.tile(np.arange(200) // 20, (60, 1)) * step
    assert estimate_sigma(staircase, None) == pytest.approx(step / np.sqrt(12))


@pytest.mark.parametrize("values", [np.ones((1, 1)), np.full((9, 9), 3.5), np.full(4, np.nan)])
def test_constant_data_have_no_noise(values):
    assert estimate_sigma(values, None) == 0


@pytest.mark.parametrize("shape", [(2,), (1, 3), (2, 2), (3, 5), (7, 7), (2, 2, 2), (2, 300)])
@pytest.mark.parametrize("hole", [False, True])
def test_tiny_images_get_a_positive_sigma(shape, hole):
    values = noisy(np.zeros(shape), 1)
    if hole and values.size > 2:
        values.flat[1] = np.nan
    assert 0 < estimate_sigma(values, None) < 3


def test_noise_among_a_few_levels_is_not_read_from_the_lucky_patches():
    rng = np.random.default_rng(0)
    clean = 2 + 2 * np.sin(np.arange(128) / 9) ** 4 * np.ones((128, 1))
    stored = np.rint(rng.normal(clean, 0.35))
    found = estimate_sigma(stored, named_psf("gaussian:3"))
    assert found == pytest.approx(np.std(stored - clean), rel=0.05)
