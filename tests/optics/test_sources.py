import itertools

import numpy as np
import pytest
from click.testing import CliRunner

from bayesrestore.cli.psf import psf
from bayesrestore.errors import InputError, RecipeError
from bayesrestore.files.image import Image
from bayesrestore.files.read import read_image
from bayesrestore.files.write import write_image
from bayesrestore.optics.measured import prepare_psf
from bayesrestore.optics.sources import average_sources


def star(shape, centre, sds):
    grids = np.indices(shape, sparse=True)
    return np.exp(-sum(((g - c) / s) ** 2 for g, c, s in zip(grids, centre, sds, strict=True)) / 2)


def field(sds, rng):
    shape = (25, 130, 130)[-len(sds) :]
    places = [(12, *p)[-len(sds) :] for p in itertools.product((20, 50, 80), repeat=2)]
    shifts = rng.uniform(-0.5, 0.5, (9, len(sds)))
    return sum(rng.uniform(800, 3000) * star(shape, p, sds) for p in places + shifts)


def error_against(kernel, sds):
    truth = star(kernel.shape, np.array(kernel.shape) // 2, sds)
    return abs(kernel - truth / truth.sum()).max() / kernel.max()


@pytest.mark.parametrize("sds", [(1.2, 1.2), (1.5, 2.2), (2, 1.5, 1.5)])
def test_the_average_is_the_true_psf(sds):
    rng = np.random.default_rng(0)
    average = average_sources(rng.poisson(field(sds, rng) + 100).astype("u2"), "a")
    assert len(average.positions) == 9
    assert error_against(average.kernel, sds) < 0.03
    assert prepare_psf(average.kernel, "a").notes == []


def test_spoiled_sources_are_left_out():
    rng, sds = np.random.default_rng(1), (1.5, 1.5)
    scene = field(sds, rng) + 100
    scene += 9000 * star(scene.shape, (110, 20), sds) + 2000 * star(scene.shape, (110, 60), (3, 3))
    scene += sum(2000 * star(scene.shape, p, sds) for p in [(20, 110), (26, 112), (60, 129)])
    values = np.minimum(rng.poisson(scene), 4095.0)
    values[110, 110], values[50, 51] = 3000, np.nan
    average = average_sources(values, "a", saturation=4095)
    assert average.rejected == {
        "hot pixels": 1,
        "saturated": 1,
        "at the edge": 1,
        "on missing pixels": 1,
        "crowded": 2,
        "of another width": 1,
    }
    assert error_against(average.kernel, sds) < 0.03


@pytest.mark.parametrize("sd", [0, 1, np.nan])
def test_an_empty_field_is_refused(sd):
    with pytest.raises(InputError, match=r"sky\.fits: found no usable"):
        average_sources(sd * np.random.default_rng(0).normal(size=(60, 60)), "sky.fits")


def invoke(*arguments):
    return CliRunner().invoke(psf, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize("suffix", [".tif", ".fits"])
def test_optics_stores_its_voxel_size_and_never_overwrites(tmp_path, suffix):
    output = tmp_path / f"psf{suffix}"
    arguments = ["optics", "--na", 1.4, "--wavelength", 520, "-o", output]
    assert invoke(*arguments, "--pixel-size", 100, "--z-step", 250).exit_code == 0
    written = read_image(output)
    assert (written.axes, written.spacing_unit) == ("ZYX", "µm")
    assert written.spacing == pytest.approx({"X": 0.1, "Y": 0.1, "Z": 0.25})
    with pytest.raises(RecipeError, match="--overwrite"):
        invoke(*arguments, "--pixel-size", 50)
    invoke(*arguments[:-1], tmp_path / "like.tif", "--like", output)
    np.testing.assert_allclose(read_image(tmp_path / "like.tif").values, written.values, atol=1e-6)


def test_micrometres_are_caught(tmp_path):
    result = invoke("optics", "--na", 1.4, "--wavelength", 0.52, "-o", tmp_path / "psf.tif")
    assert result.exit_code == 2
    assert "nanometres" in result.output


def test_beads_takes_one_channel_and_keeps_the_pixel_size(tmp_path):
    rng, source, output = np.random.default_rng(0), tmp_path / "beads.tif", tmp_path / "psf.tif"
    values = rng.poisson([field((sd, sd), rng) + 100 for sd in (1.2, 2)]).astype("u2")
    write_image(source, Image(values, "CYX", spacing={"X": 0.1, "Y": 0.1}, spacing_unit="µm"))
    with pytest.raises(InputError, match="--channel"):
        invoke("beads", source, "-o", output)
    with pytest.raises(RecipeError, match="is the input"):
        invoke("beads", source, "-o", source, "--overwrite")
    assert "averaged: 9" in invoke("beads", source, "--channel", 2, "-o", output).output
    assert error_against(read_image(output).values, (2, 2)) < 0.03
    assert read_image(output).spacing["X"] == pytest.approx(0.1)
