import csv

import numpy as np
import pytest

from bayesrestore import restore
from bayesrestore.errors import InputError, RecipeError
from bayesrestore.files.read import read_image
from bayesrestore.files.results import write_results

PLACES = np.array([[10.3, 12.8], [30.5, 40.1], [33.0, 44.0], [0.2, 50.6], [47.0, 23.4]])  # y, x
FLUXES = np.array([900.0, 700, 500, 400, 300])
SHAPE = (56, 64)
SPIKES = {"prior": "spikes", "psf": "gaussian:1.5", "jobs": 1}


def stars(places=PLACES, fluxes=FLUXES, shape=SHAPE):
    offsets = np.moveaxis(np.indices(shape), 0, -1)[..., None, :] - places
    return np.exp(-np.sum(offsets**2, axis=-1) / 4.5) @ fluxes / (4.5 * np.pi) ** (len(shape) / 2)


def noisy(image):
    return image + np.random.default_rng(0).standard_normal(image.shape)


def assert_lists(table, places=PLACES, fluxes=FLUXES):
    sure = np.flatnonzero(table["probability"] > 0.95)
    assert len(sure) == len(fluxes)
    found = np.transpose([table[axis][sure] for axis in "zyx"[-places.shape[1] :]])
    nearest = sure[np.linalg.norm(found - places[:, None], axis=2).argmin(axis=1)]
    for axis, truth in zip("xyz", places.T[::-1], strict=False):
        assert np.all(np.abs(table[axis][nearest] - truth) < 4.5 * table[f"{axis}_std"][nearest])
    assert np.all(np.abs(table["flux"][nearest] - fluxes) < 4.5 * table["flux_std"][nearest])


def test_stars_on_an_unknown_sky(tmp_path):
    result = restore(noisy(stars() + 1000), **SPIKES)
    assert_lists(result.tables["sources"])
    report = result.report
    assert report["converged"] and not report["warnings"] and report["weight"] is None
    details = report["solver_details"]
    assert abs(details["sky"] - 1000) < 4.5 * details["sky_std"] and details["sky_range"] == 0
    assert result.maps["probability"][10, 13] > 0.95
    assert np.median(result.maps["probability"]) < 0.01
    assert result.lower[10, 13] - 1000 == pytest.approx(900, abs=30)
    assert np.all((result.lower <= result.restored) & (result.restored <= result.upper))

    write_results(tmp_path, result, figure=None)
    assert read_image(tmp_path / "probability.tif").values.shape == SHAPE
    with (tmp_path / "sources.csv").open() as file:
        brightest = next(csv.DictReader(file))
    assert (
        float(brightest["flux_lower"]) < float(brightest["flux"]) < float(brightest["flux_upper"])
    )
    assert float(brightest["x"]) == pytest.approx(12.8, abs=0.1)


@pytest.mark.parametrize("sky", [0.0, 0.2, 30.0])
def test_photon_counts(sky):
    counts = np.random.default_rng(0).poisson(stars() + sky)
    result = restore(2 * counts + 100, gain=2, offset=100, read_noise=0, **SPIKES)
    assert_lists(result.tables["sources"], fluxes=2 * FLUXES)
    details = result.report["solver_details"]
    assert result.report["converged"] and abs(details["sky"] - 2 * sky) < 4.5 * details["sky_std"]
    assert result.lower.min() >= 100


def test_holes_saturation_and_a_sloping_sky():
    image = np.minimum(noisy(stars() + np.linspace(0, 8, SHAPE[1])), 45)
    image[15:25, 20:40] = image[:, 24] = np.nan
    result = restore(image, saturation=45, sigma=1, **SPIKES)
    assert_lists(result.tables["sources"])
    assert result.report["solver_details"]["sky_range"] == pytest.approx(8, abs=0.5)


def test_tiles_and_planes_share_one_catalogue():
    result = restore(
        noisy(np.array([stars(), 0 * stars()])),
        axes="TYX",
        tile=32,
        sigma=1,
        iterations=200,
        **SPIKES,
    )
    table = result.tables["sources"]
    assert_lists(table)
    assert not table["frame"][table["probability"] > 0.95].any()


def test_beads_in_a_volume():
    places, fluxes = np.array([[4.3, 6.0, 13.6], [9.8, 14.4, 5.1]]), np.array([900.0, 600])
    psf = stars(np.full((1, 3), 6), np.ones(1), (13, 13, 13))
    options = SPIKES | {"psf": psf, "axes": "ZYX", "sigma": 1, "iterations": 120}
    result = restore(noisy(stars(places, fluxes, (14, 20, 20))), **options)
    assert_lists(result.tables["sources"], places, fluxes)


def test_a_difference_image_has_negative_sources():
    fluxes = FLUXES * [1, -1, 1, -1, 1]
    result = restore(noisy(stars(fluxes=fluxes)), signed=True, iterations=400, **SPIKES)
    assert_lists(result.tables["sources"], fluxes=fluxes)


def test_blank_sky_gives_a_table_with_only_its_header(tmp_path):
    write_results(tmp_path, restore(noisy(np.zeros(SHAPE)), **SPIKES), figure=None)
    (header,) = (tmp_path / "sources.csv").read_text().splitlines()
    assert header.startswith("x,y,flux,")


def test_the_cores_do_not_change_the_result():
    image = noisy(np.tile(stars(), (2, 1)))
    one, two = (restore(image, **SPIKES | {"jobs": jobs, "iterations": 80}) for jobs in (1, 2))
    np.testing.assert_array_equal(one.maps["probability"], two.maps["probability"])
    np.testing.assert_array_equal(one.tables["sources"]["flux"], two.tables["sources"]["flux"])


def test_refusals():
    rng = np.random.default_rng(0)
    texture = stars(rng.uniform(0, 64, (900, 2)), rng.exponential(2000, 900))
    with pytest.raises(InputError, match="not points on a flat sky"):
        restore(noisy(texture), sigma=1, **SPIKES)
    with pytest.raises(InputError, match="--axes YXC"):
        restore(noisy(np.zeros((*SHAPE, 3))), axes="YXS", **SPIKES)
    for options, message in [
        ({"weight": 1}, "no weight"),
        ({"solver": "kinetic"}, "--solver elsa"),
        ({"solver": "elsa", "prior": "tv"}, "only --prior spikes"),
        ({"signed": True, "gain": 1}, "negative light"),
    ]:
        with pytest.raises(RecipeError, match=message):
            restore(np.ones(SHAPE), **SPIKES | options)
