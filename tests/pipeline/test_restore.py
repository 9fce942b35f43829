"""The whole path from an array to maps, on models whose answer is known."""

import numpy as np
import pytest
from scipy import ndimage

from bayesrestore import restore
from bayesrestore.errors import InputError, RecipeError

TV = {"prior": "tv", "weight": 0.1, "sigma": 2.0}


def scene(shape=(40, 48), seed=0):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 3)
    return 100 + 40 * np.sign(field) + 200 * field


def noisy(values, sigma=2.0, seed=1):
    return values + np.random.default_rng(seed).normal(0, sigma, values.shape)


def test_tikhonov_denoising_has_its_closed_form_in_the_users_units():
    y, sigma, weight, ess = noisy(scene() * 1e4), 3e5, 2e-11, 400
    result = restore(y, prior="tikhonov", weight=weight, sigma=sigma, ess=ess)
    std = (sigma**-2 + weight) ** -0.5
    mean, error = y * std**2 / sigma**2, 4.5 / np.sqrt(ess * y.size)
    assert abs(np.mean(result.restored - mean)) < std * error
    assert abs(result.std.mean() / std - 1) < error + 1 / ess
    assert np.mean(result.upper - result.lower) == pytest.approx(2 * 1.645 * std, rel=0.02)


def test_region_fluxes_have_their_closed_form():
    y, labels = noisy(scene()), np.zeros((40, 48), int)
    labels[:10, :10], labels[20:, 20:] = 3, 7
    stated = {"prior": "tikhonov", "weight": 1e-9, "sigma": 2.0}
    result = restore(y, regions=labels, aperture=(30, 12, 3, 5, 8), **stated)
    distance = np.hypot(*(np.indices(y.shape) - np.array([12, 30])[:, None, None]))
    source, sky = distance <= 3, (distance >= 5) & (distance <= 8)
    weights = [labels == 3, labels == 7, source - sky * source.sum() / sky.sum()]
    assert [row["region"] for row in result.regions] == [3, 7, "aperture 30,12,3,5,8"]
    for row, weight in zip(result.regions, weights, strict=True):
        std = 2 * np.sqrt(np.sum(weight**2.0))
        assert abs(row["flux"] - np.sum(weight * y)) < 4.5 * std / np.sqrt(200)
        assert row["std"] == pytest.approx(std, rel=4.5 / np.sqrt(400))
        assert row["lower"] < row["flux"] < row["upper"]


def test_fluxes_add_up_across_tiles_and_leave_out_the_camera_offset():
    counts = np.random.default_rng(0).poisson(50, (40, 48))
    camera = {"gain": 2, "offset": 500, "read_noise": 0}
    everything = np.ones(counts.shape, int)
    result = restore(2 * counts + 500, prior="tv", regions=everything, tile=24, **camera)
    (row,) = result.regions
    assert row["flux"] == pytest.approx((result.restored - 500).sum(dtype=float), rel=1e-3)
    assert row["flux"] == pytest.approx(2 * counts.sum(), rel=0.01)


def test_the_evidence_finds_the_weight_that_made_the_image():
    truth = np.random.default_rng(0).normal(0, 5, (64, 64))
    result = restore(noisy(truth, 4.0), prior="tikhonov", sigma=4.0, iterations=2000)
    assert result.report["weight"] == pytest.approx(1 / 25, rel=0.2)


@pytest.mark.parametrize(("scale", "offset"), [(1e-7, 0), (257, 0), (1, -3e4)])
def test_units_change_nothing(scale, offset):
    y = noisy(ndimage.gaussian_filter(scene(), 1))
    base, other = (restore(v, psf="gaussian:1", prior="tv") for v in (y, y * scale + offset))
    difference = ((other.restored.astype(float) - offset) / scale - base.restored) / base.std
    assert np.sqrt(np.mean(difference**2)) < 0.3
    assert other.report["weight"] * scale == pytest.approx(base.report["weight"], rel=0.05)


def test_an_open_frame_does_not_wrap_and_is_less_sure_at_its_border():
    truth = np.repeat(np.linspace(0, 200, 64)[None], 48, axis=0)
    y = noisy(ndimage.uniform_filter(truth, 5)[:, 8:-8], 0.5)
    result = restore(y, psf="box:5", prior="tv", weight=0.1, sigma=0.5)
    assert np.abs((result.restored - truth[:, 8:-8]).mean(axis=0)).max() < 2
    edge, middle = (result.std[:, columns].mean() for columns in ([0, -1], slice(20, 28)))
    assert edge > 1.03 * middle


def test_holes_get_wider_intervals_however_they_are_marked():
    y, hole = noisy(scene()), np.zeros((40, 48), bool)
    hole[10:16, 20:26] = True
    by_nan = restore(np.where(hole, np.nan, y), **TV)
    assert by_nan.std[hole].mean() > 2 * by_nan.std[~hole].mean()
    for marking in ({"mask": hole}, {"keep": ~hole}):
        assert np.array_equal(restore(np.where(hole, 1e6, y), **marking, **TV).upper, by_nan.upper)


def test_channels_never_leak_into_each_other():
    first, second = noisy(scene()), noisy(scene(seed=3))
    alone = restore(np.stack([first, second]), axes="CYX", **TV)
    other = restore(np.stack([first, 5 * second[::-1]]), axes="CYX", **TV)
    assert np.array_equal(alone.restored[0], other.restored[0])


def test_each_channel_takes_its_own_settings():
    y = np.stack([noisy(scene())] * 2, axis=-1)
    result = restore(y, axes="YXC", prior="tv", weight=0.01, sigma=[1, 4], psf=["box:1", "box:1"])
    assert result.std[..., 1].mean() == pytest.approx(4 * result.std[..., 0].mean(), rel=0.1)
    with pytest.raises(InputError, match="3 values"):
        restore(y, axes="YXC", sigma=[1, 2, 3])


def test_a_psf_with_depth_couples_the_planes():
    truth = np.zeros((9, 16, 16))
    truth[4, 6:10, 6:10] = 100
    y = noisy(ndimage.gaussian_filter(truth, (1, 0.5, 0.5)), 0.2)
    stated = {"prior": "tv", "weight": 0.5, "sigma": 0.2}
    deep, flat = (restore(y, psf=psf, **stated) for psf in ("gaussian:1,.5,.5", "gaussian:.5"))
    assert deep.restored[4, 7:9, 7:9].mean() > 85 > 50 > flat.restored[4, 7:9, 7:9].mean()


def test_saturated_pixels_count_as_at_least_their_level():
    rows, columns = np.indices((32, 32)) - 16
    truth = 400 * np.exp(-(rows**2 + columns**2) / 8.0)
    y = np.minimum(noisy(ndimage.gaussian_filter(truth, 1.5), 1), 200)
    stated = {"psf": "gaussian:1.5", "prior": "tv", "weight": 0.2, "sigma": 1}
    censored, naive = (restore(y, saturation=level, **stated) for level in (200, "none"))
    assert np.abs(censored.restored - truth).max() < np.abs(naive.restored - truth).max() / 1.5


def test_photons_keep_their_flux_and_their_sign():
    counts = np.random.default_rng(0).poisson(scene((80, 96)).clip(0) / 300)
    result = restore(counts, "poisson", prior="tv")
    assert result.lower.min() >= 0
    # Against the wall, the sampler's heat of 1.2% lifts each pixel by that share of a photon.
    allowed = 0.012 * counts.size + np.sqrt(counts.sum())
    assert result.restored.sum() == pytest.approx(counts.sum(), abs=allowed)


@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (7, 1), (9,), (2, 2, 3), (2, 1, 5, 6)])
def test_odd_shapes_come_back_whole(shape):
    y = noisy(np.full(shape, 10.0))
    result = restore(y, prior="tv", weight=0.01, sigma=1e-3)
    assert result.restored.shape == result.lower.shape == shape
    assert np.allclose(result.restored, y, atol=5e-3)


def test_a_blank_plane_does_not_fail_its_stack():
    result = restore(np.stack([noisy(scene()), np.zeros((40, 48))]), prior="tv")
    assert np.abs(result.restored[1]).max() < 1


def test_the_misfit_check_tells_a_wrong_noise_level_from_a_right_one():
    y = noisy(scene(), 5.0)
    right, wrong = (restore(y, prior="tv", weight=0.05, sigma=s) for s in (5.0, 100.0))
    assert right.report["misfit"]["consistent"] and not right.report["warnings"]
    assert "noise level is too high" in " ".join(
        restore(y, prior="tv", sigma=100.0).report["warnings"]
    )
    assert wrong.report["misfit"]["chi_square"] < 0.5


@pytest.mark.parametrize(("stated", "is_named"), [(1.0, False), (2.0, True)])
def test_the_misfit_check_names_a_psf_that_is_too_wide(stated, is_named):
    y = noisy(ndimage.gaussian_filter(scene((96, 96)), 1.0), 0.3)
    report = restore(y, psf=f"gaussian:{stated}", iterations=200, burn_in=60, jobs=1).report
    assert ("wider than the true blur" in " ".join(report["warnings"])) == is_named


def test_a_short_run_says_what_to_do():
    report = restore(noisy(scene()), iterations=20, **TV).report
    assert not report["converged"] and not report["capped"]
    assert "--iterations" in report["verdict"] and report["verdict"] in report["warnings"]


def test_saved_draws_scatter_as_the_maps_say():
    result = restore(noisy(scene()), samples=30, **TV)
    assert result.samples.shape == (30, 40, 48)
    assert np.std((result.samples - result.restored) / result.std) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    ("values", "options", "error", "words"),
    [
        (np.ones((8, 8)), {}, InputError, "constant.*--sigma"),
        (np.full((8, 8), np.nan), {}, InputError, "every pixel"),
        (scene(), {"mask": np.ones((3, 3))}, InputError, "3×3.*40×48"),
        (scene(), {"psf": "gaussian:1,1,1"}, InputError, "depth"),
        (-scene(), {"gain": 1, "offset": 0, "read_noise": 0}, InputError, "negative"),
        (scene(), {"aperture": "900,900,3"}, InputError, "no pixel"),
        (scene(), {"aperture": "1,2"}, RecipeError, "X,Y,R"),
        (scene(), {"solver": "kinetik"}, RecipeError, "Did you mean kinetic"),
        (scene(), {"task": "deblur"}, RecipeError, "--psf"),
    ],
)
def test_mistakes_are_named(values, options, error, words):
    with pytest.raises(error, match=words):
        restore(values, **options)


def test_inpainting_does_not_take_a_photographs_grain_for_noise():
    grain = noisy(scene((64, 64)), 8.0, seed=2)
    y = noisy(np.stack([grain] * 3, axis=-1), 2.0)
    y[30:33] = np.nan
    result = restore(y, "inpaint", prior="tv", weight=0.1, iterations=20)
    assert result.report["sigma"] == pytest.approx(1.2 * 2.0, rel=0.15)
