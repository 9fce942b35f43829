"""Each solver of the base install, through the real command and its figure."""

import json
import subprocess
import sys

import numpy as np
import pytest
import tifffile
from scipy import ndimage

SAMPLERS = ["kinetic", "ula", "mala", "pmyula", "skrock", "sgs", "spa", "ls-skrock", "block-spa"]
OPTIMISERS = ["salsa", "fista", "admm", "wiener", "richardson-lucy", "pnp-admm", "dpir"]


@pytest.mark.parametrize("solver", SAMPLERS + OPTIMISERS)
def test_writes_a_whole_result(solver, tmp_path):
    rng = np.random.default_rng(0)
    scene = 100 + 50 * np.sign(ndimage.gaussian_filter(rng.normal(size=(32, 32)), 3))
    blurred = rng.normal(ndimage.gaussian_filter(scene, 1), 2)
    tifffile.imwrite(tmp_path / "y.tif", blurred.astype(np.float32))
    line = ["deblur", "y.tif", "--psf", "gaussian:1", "--solver", solver, "--iterations", "40"]
    line += ["--denoiser", "experts"] * (solver in ("pnp-admm", "dpir"))
    subprocess.run([sys.executable, "-m", "bayesrestore", *line], cwd=tmp_path, check=True)

    folder = tmp_path / "restored" / "y"
    report = json.loads((folder / "report.json").read_text())
    assert report["estimate"] == ("mmse" if solver in SAMPLERS else "map")
    assert (folder / "lower.tif").exists() == (solver in SAMPLERS)
    assert (folder / "figure.png").stat().st_size > 0
    assert np.std(tifffile.imread(folder / "restored.tif") - scene) < scene.std() / 2
