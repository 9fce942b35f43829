import numpy as np
import pytest
from scipy import ndimage

from bayesrestore.errors import RecipeError
from bayesrestore.optics.families import named_psf
from bayesrestore.optics.geometry import centroid
from bayesrestore.optics.measured import prepare_psf
from bayesrestore.optics.names import is_named_psf, parse_psf
from bayesrestore.optics.sources import fwhm


@pytest.mark.parametrize(
    "text", ["gaussian:2", "gausian:2", "Box: 3", "disk", "airy(3)", "box:auto"]
)
def test_names_are_recognised_even_when_mistyped(text):
    assert is_named_psf(text)


@pytest.mark.parametrize(
    "text",
    ["psf.tif", "C:\\psf.tif", "c:psf", "gaussian.tif", "run:2/psf", "gaussian:2.fits", "box9"],
)
def test_paths_are_not_names(text):
    assert not is_named_psf(text)


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("gausian:2", "gaussian:SD"),
        ("lorentz:2", "moffat"),
        ("motion:9", "LENGTH,DEGREES"),
        ("disk:nan", "disk:RADIUS"),
        ("box:0", "above 0"),
        ("gaussian:1e9", "too large"),
        ("gaussian:200,200,200", "too large"),
        ("moffat:3,1", "BETA"),
    ],
)
def test_a_wrong_name_gets_a_remedy(text, hint):
    with pytest.raises(RecipeError, match=hint):
        parse_psf(text)


def test_auto_is_parsed_but_has_no_kernel():
    assert parse_psf("disk:auto").is_auto
    with pytest.raises(RecipeError, match="estimated"):
        named_psf("disk:auto")


@pytest.mark.parametrize(
    "text",
    [
        *("gaussian:1.6", "gaussian:1e-300,1e-300", "gaussian:2,1,0.7", "box:2.5", "box:9"),
        *("disk:3.3", "disk:0.2", "motion:40,33", "motion:8,90", "airy:3", "moffat:3,1.01"),
    ],
)
def test_kernels_are_centred_normalised_and_need_no_preparation(text):
    kernel = named_psf(text)
    assert kernel.sum() == pytest.approx(1)
    np.testing.assert_allclose(centroid(kernel), np.array(kernel.shape) // 2, atol=2e-3)
    prepared = prepare_psf(kernel, text)
    np.testing.assert_array_equal(prepared.kernel, kernel)
    assert prepared.notes == []


def test_gaussian_blurs_as_scipy_does():
    x = np.random.default_rng(0).random((12, 20, 30))
    blurred = ndimage.convolve(x, named_psf("gaussian:0.6,1.3,2"), mode="wrap")
    np.testing.assert_allclose(blurred, ndimage.gaussian_filter(x, (0.6, 1.3, 2), mode="wrap"))


@pytest.mark.parametrize("text", ["airy:7", "moffat:7,2.5"])
def test_fwhm_is_as_named(text):
    np.testing.assert_allclose(fwhm(named_psf(text)), 7, rtol=0.01)


def test_disk_has_the_area_of_its_circle():
    assert 1 / named_psf("disk:4.3").max() == pytest.approx(np.pi * 4.3**2, rel=1e-3)


def test_motion_turns_anticlockwise_from_the_horizontal():
    np.testing.assert_allclose(named_psf("motion:9,0"), np.full((1, 9), 1 / 9))
    rising = named_psf("motion:9,45")
    assert rising[1, -2] > 0 == rising[1, 1]
