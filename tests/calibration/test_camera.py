import numpy as np
import pytest
from scipy import ndimage
from skimage import data

from bayesrestore.calibration.camera import estimate_camera
from bayesrestore.calibration.saturation import find_saturation
from bayesrestore.optics.families import named_psf

PSF = named_psf("gaussian:1")
SHARP = data.camera()[::2, ::2] / 255
BLURRED = ndimage.convolve(SHARP, PSF)


def exposure(light, gain=1, offset=0, read_noise=0):
    rng = np.random.default_rng(0)
    return np.rint(gain * rng.poisson(light) + offset + read_noise * rng.normal(size=light.shape))


@pytest.mark.parametrize("peak", [0.5, 30, 1e4])
@pytest.mark.parametrize("scene", [SHARP, BLURRED, data.grass()[:256, :256] / 255])
def test_counts_stay_counts(scene, peak):
    assert estimate_camera(exposure(scene * peak), None) == (1, 0, 0, [], [])


@pytest.mark.parametrize(
    ("peak", "gain", "offset", "read_noise"),
    [(100, 2, 100, 3), (200, 0.5, 100, 1), (30, 45.3, 131, 0), (50, 1, 100, 2), (900, 1.4, 0, 0)],
)
def test_a_camera_is_found(peak, gain, offset, read_noise):
    found = estimate_camera(exposure(BLURRED * peak, gain, offset, read_noise), PSF)
    assert found.gain == pytest.approx(gain, rel=0.06)
    zero = found.offset - found.read_noise**2 / found.gain
    assert zero == pytest.approx(offset - read_noise**2 / gain, abs=0.02 * peak * gain)
    assert "not photon counts" in found.notes[0]
    assert found.warnings == []


def test_small_dim_frames_stay_counts():
    rng = np.random.default_rng(0)
    for side, peak in [(24, 0.3), (24, 1), (32, 5), (24, 30)] * 25:
        counts = rng.poisson(BLURRED[:side, :side] * peak) * 1.0
        assert estimate_camera(counts, None) == (1, 0, 0, [], [])


def test_a_stack_with_holes_and_saturation():
    light = 300 * ndimage.gaussian_filter(np.random.default_rng(1).random((24, 64, 64)) ** 400, 3)
    values = np.minimum(exposure(light * 100, 3.3, 100, 2), 1023)
    values[:, 5, 5] = np.nan
    assert estimate_camera(values, named_psf("gaussian:3,3,3")).gain == pytest.approx(3.3, rel=0.06)


def test_normalised_counts_are_recovered_exactly():
    found = estimate_camera(exposure(BLURRED * 20) / 37, PSF)
    assert found[:3] == pytest.approx((1 / 37, 0, 0), abs=1e-9)


def test_scaling_offset_and_transposition():
    values = exposure(BLURRED[:180] * 60, 2.7, 100, 4)
    gain, offset, read_noise, *_ = estimate_camera(values, PSF)
    moved = estimate_camera(values.T * 1e-3 - 5, PSF)
    assert moved[:3] == pytest.approx((gain * 1e-3, offset * 1e-3 - 5, read_noise * 1e-3), rel=1e-4)


@pytest.mark.parametrize("read_noise", [0, 10])
def test_read_noise_appears_only_when_the_data_ask_for_it(read_noise):
    found = estimate_camera(exposure(BLURRED * 20, 4, 100, read_noise), PSF, gain=4, offset=100)
    assert found[:3] == pytest.approx((4, 100, read_noise), rel=0.1)
    assert found.warnings == []


def test_the_gain_follows_from_a_given_offset():
    found = estimate_camera(exposure(BLURRED * 40, 2.5, 100, 6), PSF, offset=100)
    assert found[:3] == pytest.approx((2.5, 100, 6), rel=0.1)


def test_wrong_calibrations_are_kept_but_called_out():
    values = exposure(BLURRED * 200, 4, 100, 2)
    inverted = estimate_camera(values, PSF, gain=0.25, offset=100, read_noise=2)
    assert inverted[:3] == (0.25, 100, 2)
    assert "inverted" in inverted.warnings[0]
    assert "--gain 4." in inverted.warnings[0]
    wrong = estimate_camera(values, PSF, gain=10, offset=100, read_noise=2)
    assert "The data suggest" in wrong.warnings[0]


def test_constant_noise_is_called_out_and_still_described():
    values = BLURRED * 255 + 5 * np.random.default_rng(0).normal(size=BLURRED.shape)
    found = estimate_camera(values, PSF)
    assert found.gain * (128 - found.offset) + found.read_noise**2 == pytest.approx(25, rel=0.1)
    assert "does not clearly grow" in found.warnings[0]


@pytest.mark.parametrize("shape", [(1, 1), (3,), (5, 5), (40, 40), (2, 2, 2)])
@pytest.mark.parametrize("value", [0, 7, -2.5, np.nan])
def test_tiny_and_constant_images_get_a_usable_camera(shape, value):
    found = estimate_camera(np.full(shape, value, float), None)
    assert found.gain > 0
    assert not value < found.offset


def test_one_level_of_brightness_still_gets_the_right_variance():
    values = 50 + 2 * np.random.default_rng(0).normal(size=400)
    found = estimate_camera(values, None)
    assert found.gain * (50 - found.offset) + found.read_noise**2 == pytest.approx(4, rel=0.4)
    assert "uncertain" in found.warnings[0]


def test_saturation_is_a_pile_up_at_full_scale():
    values = exposure(BLURRED * 5000)
    u2 = np.dtype("u2")
    assert find_saturation(np.minimum(values, 4095), u2, None) == 4095
    assert find_saturation(np.minimum(values * 8, 32767), np.dtype("i2"), None) == 32767
    assert find_saturation(values, u2, 4000) == 4000
    assert find_saturation(values, u2, 60_000) is None
    assert find_saturation(values, u2, None) is None
    values[0, 0], values[0, 1] = 65535, np.nan
    assert find_saturation(values, u2, None) is None
    assert find_saturation((SHARP > 0.5) * 255.0, np.dtype("u1"), None) is None


def test_values_that_are_never_negative_get_no_negative_offset():
    rng = np.random.default_rng(0)
    light = np.linspace(60, 900, 128) * np.ones((128, 1))
    found = estimate_camera(np.rint(rng.normal(4 * rng.poisson(light), 40)).clip(0), None)
    assert found.offset == 0
    assert found.read_noise == pytest.approx(40, rel=0.2)
