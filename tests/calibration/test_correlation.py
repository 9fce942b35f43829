import numpy as np
import pytest
from scipy import ndimage
from skimage import data

from bayesrestore.calibration.correlation import estimate_correlation

TENT = np.outer([1, 2, 1], [1, 2, 1]) / 6


def sky(mixing, shape=(200, 240)):
    """Stars on noise of sd 1."""
    rng = np.random.default_rng(0)
    stars = np.zeros(shape)
    stars[tuple(rng.integers(0, shape, (20, len(shape))).T)] = rng.uniform(100, 3000, 20)
    return ndimage.gaussian_filter(stars, 1.5) + ndimage.convolve(rng.normal(size=shape), mixing)


@pytest.mark.parametrize("mixing", [TENT, np.full((2, 2), 0.5), np.full((1, 2), 0.5**0.5)])
def test_kernel_sd_and_aperture_errors(mixing):
    found = estimate_correlation(sky(mixing), 2.0)
    assert found.sd_ratio == pytest.approx(0.5, rel=0.03)
    assert found.aperture_factor == pytest.approx(mixing.sum(), rel=0.05)
    spectrum = found.spectrum((30, 31))
    assert spectrum.min() > 0
    assert np.fft.irfft2(spectrum, (30, 31))[0, 0] == pytest.approx(1)
    truth = abs(np.fft.rfft2(mixing, (30, 31))) ** 2
    np.testing.assert_allclose(spectrum, truth, atol=0.08, rtol=0.12)


def test_a_stack():
    found = estimate_correlation(sky(TENT[None], (24, 60, 60)), 1.0)
    assert found.aperture_factor == pytest.approx(TENT.sum(), rel=0.1)


def test_maps_holes_units_and_transposition():
    sigma = np.tile(np.linspace(1, 1.3, 240), (200, 1))
    values = sky(TENT) * sigma
    values[50:60, 70] = np.nan
    found = estimate_correlation(values, sigma)
    moved = estimate_correlation(values.T * 1e-7 + 1, sigma.T * 1e-7)
    assert found.sd_ratio == pytest.approx(1, rel=0.03)
    np.testing.assert_allclose(moved.kernel.T, found.kernel, atol=1e-6)


@pytest.mark.parametrize("name", ["camera", "grass", "gravel", "moon", "brick"])
@pytest.mark.parametrize(("blur", "sigma"), [(0, 0.5), (0, 25), (1.6, 2)])
def test_photographs_with_white_noise_raise_no_alarm(name, blur, sigma):
    clean = ndimage.gaussian_filter(getattr(data, name)()[::2, ::2] * 1.0, blur)
    values = clean + sigma * np.random.default_rng(0).normal(size=clean.shape)
    assert estimate_correlation(values, sigma) is None


@pytest.mark.parametrize(
    "values", [sky(np.ones((1, 1))), np.ones((1, 1)), np.ones((99, 99)), np.full((99, 99), np.nan)]
)
def test_white_tiny_and_empty_images_have_no_correlation(values):
    assert estimate_correlation(values, 1.0) is None
