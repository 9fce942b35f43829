"""Crops, transfer curves, JPEG noise and blurs of unknown size."""

import io

import numpy as np
import pytest
import tifffile
from astropy.io import fits
from astropy.wcs import WCS
from PIL import Image as Pillow
from scipy import ndimage

from bayesrestore import restore
from bayesrestore.calibration.jpeg import quantisation_noise
from bayesrestore.errors import InputError, RecipeError
from bayesrestore.files.read import read_image
from bayesrestore.files.results import write_results
from bayesrestore.pipeline.restore import restore_image
from bayesrestore.pipeline.transfer import Curve
from bayesrestore.recipe.build import build_recipe
from bayesrestore.resources import SAMPLE_IMAGES

SRGB = Curve(2.4, 0.055, 0.04045, 255.0)
QUICK = {"prior": "tv", "weight": 0.1, "sigma": 2.0, "iterations": 40}
KEYS = {"prior": "tv", "prior.weight": 0.1, "noise.sigma": 2.0, "solver.iterations": 40}


def blobs(shape=(48, 56), seed=0):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 3)
    return 130 + 90 * np.sign(field)


def noisy(values, sigma=2.0):
    return values + np.random.default_rng(1).normal(0, sigma, values.shape)


def jpeg(values, quality=75, **options):
    stream = io.BytesIO()
    picture = Pillow.fromarray(np.rint(values).clip(0, 255).astype(np.uint8))
    picture.save(stream, "JPEG", quality=quality, **options)
    return read_image(stream.getvalue(), name="photo.jpg")


def run(image, task="denoise", **keys):
    return restore_image(image, build_recipe({"task": task} | keys))


def test_a_crop_is_the_same_as_cutting_every_file_by_hand():
    truth, rng = blobs(), np.random.default_rng(2)
    maps = {"mask": rng.random(truth.shape) < 0.1, "sigma": rng.uniform(1, 3, truth.shape)}
    maps |= {"truth": truth, "regions": (truth > 130).astype(int)}
    y, part = noisy(truth), np.s_[5:35, 12:52]
    crop = restore(y, crop="12,5,40,30", aperture=(30, 20, 4), **QUICK | maps)
    cut = restore(y[part], aperture=(18, 15, 4), **QUICK | {k: v[part] for k, v in maps.items()})
    assert np.array_equal(crop.restored, cut.restored)
    assert crop.report["metrics"] == cut.report["metrics"]
    assert [row["flux"] for row in crop.regions] == [row["flux"] for row in cut.regions]


@pytest.mark.parametrize(
    ("crop", "part"),
    [
        (10, np.s_[:, 19:29, 23:33]),
        ((50, 40, 99, 99), np.s_[:, 40:, 50:]),
        ("0, 1, 2, 8, 9, 1", np.s_[2:3, 1:10, :8]),
    ],
)
def test_the_forms_of_a_crop(crop, part):
    y = noisy(blobs((4, 48, 56)))
    assert np.array_equal(restore(y, crop=crop, **QUICK).source.values, y[part])


@pytest.mark.parametrize("crop", ["1,2", "0,0,0,5", "-1,0,5,5", "a", "56,0,5,5", "0,0,1,5,5,5"])
def test_a_bad_crop_is_named(crop):
    with pytest.raises((RecipeError, InputError), match="crop"):
        restore(blobs(), crop=crop, **QUICK)


def test_a_crop_keeps_its_place_on_the_sky(tmp_path):
    header = fits.Header({"CTYPE1": "RA---TAN-SIP", "CTYPE2": "DEC--TAN-SIP", "CTYPE3": "FREQ"})
    header.update(CRVAL1=10, CRVAL2=40, CRPIX1=20.5, CRPIX2=9, CDELT1=-1e-3, CDELT2=1e-3)
    header.update(A_ORDER=2, B_ORDER=2, A_2_0=1e-3, B_0_2=2e-3)
    fits.writeto(tmp_path / "sky.fits", noisy(blobs())[None], header)
    result = run(read_image(tmp_path / "sky.fits"), crop="12,5,20,16", **KEYS)
    write_results(tmp_path, result, figure=None)
    whole, part = (WCS(fits.getheader(tmp_path / f"{n}.fits"), naxis=2) for n in ("sky", "std"))
    assert np.allclose(part.all_pix2world(3, 4, 0), whole.all_pix2world(15, 9, 0), 0, 1e-10)


def test_a_crop_moves_imagejs_origin(tmp_path):
    stated = {"unit": "um", "xorigin": 2.5}
    tifffile.imwrite(tmp_path / "a.tif", blobs().astype("f4"), imagej=True, metadata=stated)
    result = run(read_image(tmp_path / "a.tif"), crop="12,5,20,16", **KEYS)
    write_results(tmp_path, result, figure=None)
    with tifffile.TiffFile(tmp_path / "restored.tif") as tiff:
        assert (tiff.imagej_metadata["xorigin"], tiff.imagej_metadata["yorigin"]) == (-9.5, -5)


@pytest.mark.parametrize("curve", [SRGB, Curve(2.2, 0.0, 0.02, 255.0)])
def test_a_curve_has_its_inverse_and_its_slope(curve):
    stored = np.linspace(-20, 300, 641)
    assert np.allclose(curve.stored(curve.light(stored)), stored)
    slope = np.gradient(curve.light(stored), stored)
    assert np.allclose(curve.slope(stored)[100:-1], slope[100:-1], rtol=1e-3)
    assert SRGB.light(np.array(127.5)) == pytest.approx(0.2140 * 255, rel=1e-3)


def test_intervals_under_a_curve_come_back_in_stored_units():
    y = noisy(np.broadcast_to(np.linspace(50, 230, 56), (48, 56)))
    result = restore(y, transfer="srgb", prior="tikhonov", weight=1e-9, sigma=2.0, ess=200)
    for part in (np.s_[:, :20], np.s_[:, 36:]):
        assert abs(np.mean(result.restored[part] - y[part])) < 4.5 * 2 / np.sqrt(200 * 960)
        assert result.std[part].mean() == pytest.approx(2, rel=0.03)
        assert np.mean((result.upper - result.lower)[part]) == pytest.approx(6.58, rel=0.03)


def test_a_jpeg_is_deblurred_in_linear_light_and_keeps_its_profile(tmp_path):
    truth = np.maximum(blobs(), 90)
    blurred = SRGB.stored(ndimage.gaussian_filter(SRGB.light(truth), 1.5))
    photo = jpeg(noisy(blurred, 0.3), icc_profile=b"a profile")
    keys = {"psf": "gaussian:1.5", "prior": "tv", "prior.weight": 0.15, "solver.ess": 10}
    auto, stored = (run(photo, "deblur", transfer=way, **keys) for way in ("auto", "linear"))
    assert auto.recipe.transfer == "srgb"
    assert auto.report["sigma"] == quantisation_noise(photo.metadata["jpeg_quantisation"])
    assert np.std(auto.restored - truth) < 0.8 * np.std(stored.restored - truth)
    assert auto.report["misfit"]["consistent"]
    write_results(tmp_path, auto, figure=None)
    assert Pillow.open(tmp_path / "restored.png").info["icc_profile"] == b"a profile"
    assert run(photo, **KEYS).recipe.transfer == "linear"


def test_quantisation_noise_is_the_error_in_the_coarse_patterns():
    from scipy.fft import dctn

    values = np.rint(noisy(np.full((128, 128), 128.0), 25))
    photo = jpeg(values, quality=60)
    errors = dctn((photo.values - values).reshape(16, 8, 16, 8), axes=(1, 3), norm="ortho")
    measured = errors.transpose(1, 3, 0, 2)[np.add.outer(range(8), range(8)) <= 3].std()
    found = quantisation_noise(photo.metadata["jpeg_quantisation"])
    assert found == pytest.approx(measured, rel=0.05)


def test_an_estimated_blur_is_recorded_and_replays():
    portrait = read_image(SAMPLE_IMAGES / "portrait.png").values[40:136, 80:176]
    y = noisy(ndimage.gaussian_filter(portrait * 1.0, 2))
    first = restore(y, psf="gaussian:auto", **QUICK)
    width, error = float(first.recipe.psf.partition(":")[2]), first.recipe.psf_error
    assert abs(width - 2) < 3 * error < 1.5
    assert (first.report["psf"], first.report["psf_error"]) == (first.recipe.psf, error)
    again = restore_image(first.source, first.recipe)
    assert np.array_equal(again.lower, first.lower)


def test_the_error_of_a_psf_widens_the_intervals_where_the_width_matters():
    truth = np.where(np.arange(48) < 24, 40.0, 200.0) * np.ones((32, 1))
    y = noisy(ndimage.gaussian_filter(truth, 1.5))
    stated = {"psf": "gaussian:1.2", "prior": "tv", "weight": 0.3, "sigma": 2.0, "truth": truth}
    stated["iterations"] = 1600
    sure, unsure = (restore(y, psf_error=e, aperture=(21, 16, 2), **stated) for e in (None, 0.3))
    assert np.array_equal(sure.restored, unsure.restored)
    ratio = (unsure.upper - unsure.lower) / (sure.upper - sure.lower)
    assert ratio.min() >= 1 - 1e-4 and ratio[:, 4:12].mean() < 1.1 and ratio[:, 23:25].mean() > 2
    assert unsure.report["metrics"]["coverage"] > sure.report["metrics"]["coverage"]
    assert unsure.regions[0]["std"] > 2 * sure.regions[0]["std"]
