import json

import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from scipy import ndimage

from bayesrestore.cli import cli
from bayesrestore.files.read import image_from_array
from bayesrestore.pipeline.simulate import simulate
from bayesrestore.recipe.build import build_recipe

TRUTH = image_from_array(np.random.default_rng(0).uniform(0, 100, (90, 80)))
ERROR = 4.5 / np.sqrt(2 * TRUTH.values.size)  # of an sd


def test_gaussian_noise_has_the_asked_ratio():
    made = simulate(TRUTH, build_recipe({"task": "deblur", "psf": "box:3"}), bsnr=20)
    clean = ndimage.uniform_filter(TRUTH.values, 3)
    assert made.recipe.noise.sigma == pytest.approx(clean.std() / 10, rel=1e-4)
    assert np.std(made.observed.values - clean) == pytest.approx(clean.std() / 10, rel=ERROR)


def test_a_camera_adds_photon_and_read_noise():
    camera = {"noise.gain": 3.0, "noise.offset": 100.0, "noise.read_noise": 6.0}
    made = simulate(TRUTH, build_recipe({"task": "poisson", **camera}), peak=20, missing=0.25)
    light = made.truth.values - 100
    residual = (made.observed.values - made.truth.values) / np.sqrt(3 * light + 36)
    assert light.max() == pytest.approx(60)
    assert np.nanstd(residual) == pytest.approx(1, rel=1.3 * ERROR)
    assert np.isnan(residual).mean() == pytest.approx(0.25, abs=ERROR)


def test_calibrate_finds_that_a_true_model_is_honest(tmp_path):
    truth = np.random.default_rng(0).normal(0, 10, (64, 64)).astype(np.float32)
    tifffile.imwrite(tmp_path / "truth.tif", truth)
    model = ["--sigma", "8", "--prior", "tikhonov", "--weight", "0.01", "--ess", "300"]
    arguments = ["calibrate", str(tmp_path / "truth.tif"), *model, "-o", str(tmp_path / "out")]
    assert CliRunner().invoke(cli, arguments).exit_code == 0
    report = json.loads((tmp_path / "out/calibration/report.json").read_text())
    for row in report["coverage"]:
        chance = np.sqrt(row["level"] * (1 - row["level"]) / truth.size)
        assert row["all"] == pytest.approx(row["level"], abs=4.5 * chance + 2 / 300)
    assert (tmp_path / "out/calibration/coverage.png").stat().st_size > 0
