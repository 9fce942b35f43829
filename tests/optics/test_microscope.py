import numpy as np
import pytest
from scipy import special

from bayesrestore.errors import RecipeError
from bayesrestore.optics.geometry import peak_index, squared_distances
from bayesrestore.optics.microscope import Microscope, microscope_psf
from bayesrestore.optics.sources import fwhm


def test_the_focal_plane_is_an_airy_pattern():
    kernel = microscope_psf(Microscope(1.2, 500, 1.333), 10, size=101)
    v = 2 * np.pi * 1.2 / 500 * 10 * np.sqrt(squared_distances((101, 101), (50, 50))) + 1e-9
    np.testing.assert_allclose(kernel / kernel.max(), (2 * special.j1(v) / v) ** 2, atol=2e-3)


def test_the_axis_follows_the_paraxial_sinc_at_low_aperture():
    kernel = microscope_psf(Microscope(0.1, 500, 1.0), 100, 10_000, size=3, planes=31)
    expected = np.sinc(0.1**2 * np.arange(-15, 16) * 10_000 / (2 * 500)) ** 2
    np.testing.assert_allclose(kernel[:, 1, 1] / kernel.max(), expected, atol=5e-3)


def test_the_pinhole_runs_from_the_squared_pattern_to_the_excitation_alone():
    wide = microscope_psf(Microscope(1.2, 500, 1.333), 15, size=41)
    closed, opened = (
        microscope_psf(Microscope(1.2, 500, 1.333, excitation=500, pinhole=p), 15, size=41)
        for p in (0, 8)
    )
    np.testing.assert_allclose(closed / closed.max(), (wide / wide.max()) ** 2, atol=5e-3)
    np.testing.assert_allclose(opened / opened.max(), wide / wide.max(), atol=5e-3)


def test_an_index_mismatch_lengthens_the_psf_but_leaves_it_centred():
    matched, deep = (
        microscope_psf(Microscope(1.3, 520, 1.515, index, 15_000), 80, 100, size=16, planes=41)
        for index in (1.515, 1.36)
    )
    assert peak_index(deep) == peak_index(matched) == (20, 8, 8)
    assert fwhm(deep)[0] > 1.5 * fwhm(matched)[0]


def test_impossible_and_huge_requests_are_refused():
    with pytest.raises(RecipeError, match="immersion"):
        Microscope(1.4, 520, 1.333)
    with pytest.raises(RecipeError, match="too large"):
        microscope_psf(Microscope(0.02, 520, 1), 5, 5)
