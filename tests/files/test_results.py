import csv
import io
import json
from dataclasses import replace

import imagecodecs
import numpy as np
import pytest
from astropy.io import fits
from numpy.testing import assert_array_equal
from PIL import Image as Pillow
from PIL import ImageCms

from bayesrestore.errors import InputError, RecipeError
from bayesrestore.files.image import Image
from bayesrestore.files.read import image_from_array, read_image
from bayesrestore.files.results import write_results
from bayesrestore.files.tables import write_csv
from bayesrestore.files.write import write_image

VALUES = np.arange(30, dtype="f4").reshape(5, 6)


def names(folder):
    return {path.name for path in folder.iterdir()}


def test_sampler_result(tmp_path, restoration_of):
    restoration = replace(
        restoration_of(Image(VALUES, "YX", format="fits")),
        psf=Image(np.full((3, 3), 1 / 9), "YX", format="tiff"),
        samples=np.stack([VALUES] * 4),
        regions=[{"name": "core", "flux": 2.5}],
        report={"ess": np.float32("nan"), "sigma": np.array([1.5, np.inf]), "converged": np.True_},
    )
    write_results(tmp_path, restoration, figure=None)
    maps = {f"{name}.fits" for name in ("restored", "lower", "upper", "std", "psf", "samples")}
    assert names(tmp_path) == maps | {"report.json", "regions.csv"}
    assert_array_equal(fits.getdata(tmp_path / "lower.fits"), VALUES - 1)
    assert read_image(tmp_path / "samples.fits").axes == "QYX"
    report = json.loads((tmp_path / "report.json").read_text())
    assert report == {"ess": None, "sigma": [1.5, None], "converged": True}


def test_picture_keeps_its_depth_and_is_the_only_clipped_map(tmp_path, restoration_of):
    stored = np.random.default_rng(0).integers(0, 2**16, (5, 6, 3), dtype="u2")
    restoration = restoration_of(read_image(bytes(imagecodecs.png_encode(stored))), sampled=False)
    restoration.restored[0, 0] = -5, 70000, 2.6
    write_results(tmp_path, restoration, figure=None)
    assert names(tmp_path) == {"restored.tif", "restored.png", "report.json"}
    assert_array_equal(read_image(tmp_path / "restored.tif").values, restoration.restored)
    stored[0, 0] = 0, 65535, 3
    assert_array_equal(imagecodecs.imread(tmp_path / "restored.png"), stored)


@pytest.mark.parametrize("kind", ["jpeg", "png"])
def test_colour_profile_is_kept(tmp_path, restoration_of, kind):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Pillow.new("RGB", (6, 5), "teal").save(stream := io.BytesIO(), kind, icc_profile=profile)
    write_results(tmp_path, restoration_of(read_image(stream.getvalue())), figure=None)
    with Pillow.open(tmp_path / "restored.png") as picture:
        assert picture.info["icc_profile"] == profile


@pytest.mark.parametrize("suffix", [".tif", ".FITS", ".npy", ".png"])
def test_write_image_round_trip(tmp_path, suffix):
    holed = np.where(VALUES == 7, np.nan, VALUES)
    for values in (holed, VALUES.astype("u2") * 1000):
        write_image(tmp_path / f"a{suffix}", image_from_array(values))
        assert_array_equal(read_image(tmp_path / f"a{suffix}").values, values)
    assert names(tmp_path) == {f"a{suffix}"}


def test_write_image_refuses_what_would_lose_data(tmp_path):
    with pytest.raises(RecipeError, match=r"a\.jpg"):
        write_image(tmp_path / "a.jpg", image_from_array(VALUES))
    with pytest.raises(InputError, match="QYX"):
        write_image(tmp_path / "a.png", image_from_array(np.ones((2, 5, 6))))
    assert not names(tmp_path)


def test_csv_text_stays_text_and_numbers_stay_numbers(tmp_path):
    rows = [{"name": "=SUM(A1)", "flux": -2.5}, {"name": 'é, "b"\n', "flux": np.nan, "@n": 1}]
    write_csv(tmp_path / "a.csv", rows)
    with (tmp_path / "a.csv").open(newline="", encoding="utf-8") as stream:
        found = list(csv.reader(stream))
    assert found == [["name", "flux", "'@n"], ["'=SUM(A1)", "-2.5", ""], ['é, "b"\n', "", "1"]]
