import numpy as np
import pytest
from scipy import signal
from skimage import data

from bayesrestore.errors import InputError
from bayesrestore.optics.blind import estimate_width
from bayesrestore.optics.families import named_psf
from bayesrestore.optics.names import parse_psf


def blurred(text):
    clean = signal.fftconvolve(data.camera()[60:320, 120:400] * 1.0, named_psf(text), "valid")
    return clean + np.random.default_rng(0).normal(size=clean.shape)


@pytest.mark.parametrize(
    "text", ["gaussian:2", "disk:4.4", "airy:4", "moffat:5,2.5", "box:6", "motion:13,120"]
)
def test_the_width_is_found_within_its_error(text):
    family, truth = parse_psf(text)
    estimate = estimate_width(blurred(text), family, None)
    assert abs(estimate.width - truth[0]) < 2.5 * estimate.standard_error
    assert estimate.standard_error < (0.25 if family == "moffat" else 0.12) * truth[0]
    assert parse_psf(estimate.text).parameters == pytest.approx((estimate.width, *truth[1:]), abs=2)


def test_units_transposition_holes_and_a_known_sigma_change_little():
    values = blurred("gaussian:2")
    width = estimate_width(values, "gaussian", None).width
    assert estimate_width(values.T * 1e-7 + 3, "gaussian", None).width == width
    values[100, 100:105] = np.nan
    assert estimate_width(values, "gaussian", 1.0).width == pytest.approx(width, rel=0.02)


@pytest.mark.parametrize("values", [np.ones((64, 64)), np.eye(8), np.full((64, 64), np.nan)])
def test_an_image_that_shows_no_blur_is_refused(values):
    with pytest.raises(InputError, match="gaussian:auto needs"):
        estimate_width(values, "gaussian", None)
