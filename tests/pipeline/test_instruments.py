"""What instruments write: noise maps, cameras, channels, stacks, masks and awkward PSFs."""

import io

import numpy as np
import pytest
import tifffile
from astropy.io import fits
from PIL import Image as Pillow
from scipy import ndimage

from bayesrestore import restore
from bayesrestore.errors import InputError
from bayesrestore.files.read import image_from_array, read_image
from bayesrestore.files.results import write_results
from bayesrestore.optics.families import named_psf
from bayesrestore.pipeline.describe import describe
from bayesrestore.pipeline.observation import Remarks
from bayesrestore.pipeline.observe import observe
from bayesrestore.pipeline.restore import restore_image
from bayesrestore.recipe.build import build_recipe
from bayesrestore.recipe.keys import settings_from_options
from bayesrestore.resources import SAMPLE_IMAGES

QUICK = {"prior": "tv", "weight": 0.1, "iterations": 40}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def scene(shape=(96, 96), peak=200.0):
    field = ndimage.gaussian_filter(np.random.default_rng(5).normal(size=shape), 6)
    return peak * (0.02 + ((field - field.min()) / np.ptp(field)) ** 2)


def stars(rng, shape=(96, 96), count=12):
    points = np.zeros(shape)
    points.flat[rng.choice(points.size, count)] = rng.uniform(300, 3000, count)
    return ndimage.gaussian_filter(points, 1.3)


def drizzled(rng, shape=(96, 96)):
    noise = ndimage.gaussian_filter(rng.normal(size=shape), 0.7)
    return noise / noise.std()


def observed(values, task="denoise", axes=None, **options):
    """What a run would start from, and what it would say. Arrays and images stand for files."""
    files = {
        name: value if hasattr(value, "axes") else image_from_array(value, None, name)
        for name, value in options.items()
        if hasattr(value, "axes") or isinstance(value, np.ndarray)
    }
    recipe = build_recipe(settings_from_options(options | {n: n for n in files} | {"task": task}))
    remarks = Remarks()
    return observe(image_from_array(values, axes), recipe, files.get, remarks), remarks


def picture(values, kind):
    stream = io.BytesIO()
    Pillow.fromarray(values.astype(np.uint8)).save(stream, kind)
    return read_image(stream.getvalue(), name="mask")


@pytest.mark.parametrize("correlated", [False, True])
@pytest.mark.parametrize("as_map", [False, True])
@pytest.mark.parametrize("factor", [0.4, 1, 4])
def test_a_stated_noise_that_the_data_contradict_is_named(rng, correlated, as_map, factor):
    sd = np.linspace(1, 2, 96) * np.ones((96, 1)) if as_map else 1.5
    y = stars(rng) + sd * (drizzled(rng) if correlated else rng.normal(size=(96, 96)))
    found, remarks = observed(y, "deblur", psf="gaussian:1.3", sigma=factor * sd)
    assert (found.planes[0].correlation is not None) == correlated
    assert len(remarks.warnings) == (factor != 1)
    assert all(("noise map" if as_map else "stated sigma") in each for each in remarks.warnings)


def test_a_blurred_texture_over_the_stated_noise_is_not_correlated_noise(rng):
    y = rng.normal(3 * drizzled(rng), 1)
    found, remarks = observed(y, "deblur", psf="gaussian:0.7", sigma=1)
    assert found.planes[0].correlation is None and not remarks.warnings
    insisted = observed(y, "deblur", psf="gaussian:0.7", sigma=1, correlated=True)[0]
    assert insisted.planes[0].correlation is not None


def test_a_sharp_photographs_grain_does_not_contradict_a_small_sigma(rng):
    photo = read_image(SAMPLE_IMAGES / "portrait.png").values
    assert not observed(rng.normal(photo, 0.5), sigma=0.5)[1].warnings


def test_a_map_of_another_kind_is_recognised(rng):
    weights = np.full((96, 96), 1e4)
    y = rng.normal(scene(peak=0.1), 0.01)
    assert "as --inverse-variance" in observed(y, sigma=weights)[1].warnings[0]
    assert "as --variance" in observed(y, sigma=1 / weights)[1].warnings[0]
    weights[:4] = 0
    found, remarks = observed(y, inverse_variance=weights)
    assert not remarks.warnings and not found.planes[0].seen[0, :4].any()


def test_an_inverted_gain_is_named(rng):
    y = 100 + 4 * rng.poisson(scene())
    assert "Use --gain 4." in observed(y, "poisson", gain=0.25, offset=100)[1].warnings[0]
    assert not observed(y, "poisson", gain=4, offset=100)[1].warnings


def test_calibration_maps_leave_no_pattern_and_no_warning(rng):
    light, shape = scene((48, 48), 100), (48, 48)
    maps = {"gain": rng.uniform(1.5, 2.5, shape), "offset": rng.uniform(50, 150, shape)}
    maps |= {"exposure": rng.uniform(0.5, 1.5, shape), "background": rng.uniform(0, 80, shape)}
    photons = rng.poisson(light * maps["exposure"] + maps["background"] / 2)
    y = np.rint(rng.normal(maps["gain"] * photons + maps["offset"], 1)).astype(np.uint16)
    truth = maps["offset"].mean() + maps["gain"].mean() * light
    result = restore(y, prior="tv", ess=20, truth=truth, **maps)
    assert not result.report["warnings"]
    assert result.report["read_noise"] < 3
    assert np.mean(result.restored - truth) == pytest.approx(0, abs=1.5)
    assert np.std(result.restored - truth) < 6


@pytest.mark.parametrize("peak", [0.5, 5, 50, 500, 5000, 60000])
@pytest.mark.parametrize("name", ["portrait.png", "cat.png", "cell.png"])
def test_a_sharp_photograph_of_counts_is_not_taken_for_camera_units(rng, name, peak):
    photo = np.atleast_3d(read_image(SAMPLE_IMAGES / name).values)[..., 0] / 255
    for part in (photo, photo[40:104, 80:144]):
        found, remarks = observed(rng.poisson(peak * part), "poisson")
        assert (found.resolved["noise.gain"], found.resolved["noise.offset"]) == (1, 0)
        assert not remarks.warnings


def test_the_frames_of_a_channel_share_one_camera(rng):
    gains = np.array([3.0, 9.0])[:, None, None]
    y = np.rint(rng.normal(100 + gains * rng.poisson(scene((48, 48)), (2, 3, 2, 48, 48)), 2))
    found, remarks = observed(y, "poisson", "TZCYX")
    assert found.resolved["noise.gain"] == pytest.approx([3, 9], rel=0.1)
    assert [note[:10] for note in remarks.notes] == ["Channel 1:", "Channel 2:"]


@pytest.mark.parametrize("axes", ["ZCYX", "TZCYX"])
def test_a_hyperstack_takes_a_psf_for_each_channel(tmp_path, rng, axes):
    shape = (2, 6, 2, 16, 18)[-len(axes) :]
    stated = {"axes": axes, "spacing": 0.3, "unit": "um"}
    values = rng.normal(100, 2, shape).astype("f4")
    values[..., 1, :, :] *= 5
    tifffile.imwrite(tmp_path / "a.tif", values, imagej=True, resolution=(10, 10), metadata=stated)
    psfs = ["gaussian:0.5,1,1", "gaussian:1,0.6,0.6"]
    recipe = build_recipe(settings_from_options(QUICK | {"task": "deblur", "psf": psfs}))
    result = restore_image(read_image(tmp_path / "a.tif"), recipe)
    write_results(tmp_path, result, figure=None)
    back, used = read_image(tmp_path / "upper.tif"), read_image(tmp_path / "psf.tif")
    assert (back.axes, back.values.shape) == (axes, shape)
    assert back.spacing == pytest.approx({"X": 0.1, "Y": 0.1, "Z": 0.3})
    assert np.moveaxis(result.restored, -3, 0).reshape(2, -1).mean(1) == pytest.approx(
        [100, 500], rel=0.01
    )
    kernels = np.moveaxis(used.values, used.axes.index("C"), 0)
    assert [k.max() for k in kernels] == pytest.approx([named_psf(p).max() for p in psfs])


def test_a_psf_file_with_channels_gives_each_its_own(rng):
    kernels = np.array([named_psf("gaussian:1"), np.pad(named_psf("gaussian:0.5"), 2)])
    psf = image_from_array(kernels * 100, "CYX")
    found, _ = observed(rng.normal(size=(2, 20, 20)), "deblur", "CYX", psf=psf)
    assert [p.kernel.max() for p in found.planes] == pytest.approx(kernels.max((1, 2)))


def test_a_map_finds_its_axes_by_name(rng):
    sds = image_from_array(np.array([1.0, 2, 3])[:, None, None] * np.ones((3, 8, 9)), "CYX")
    found, _ = observed(rng.normal(size=(3, 3, 8, 9)), axes="ZCYX", sigma=sds)
    assert [plane.sigma.mean() for plane in found.planes] == [1, 2, 3] * 3


def test_the_bands_of_a_fits_cube_stay_apart(tmp_path, rng):
    cube = rng.normal(0, 1, (1, 3, 20, 22)) + np.array([0, 1e3, 0])[:, None, None]
    fits.writeto(tmp_path / "a.fits", cube, fits.Header({"CTYPE3": "FREQ", "CRVAL3": 1.4e9}))
    recipe = build_recipe(settings_from_options(QUICK | {"task": "deblur", "psf": "gaussian:1"}))
    write_results(tmp_path, restore_image(read_image(tmp_path / "a.fits"), recipe), figure=None)
    values, header = fits.getdata(tmp_path / "restored.fits", header=True)
    assert (values.shape, header["CRVAL3"]) == (cube.shape, 1.4e9)
    assert values.mean((0, 2, 3)) == pytest.approx([0, 1e3, 0], abs=1)


@pytest.mark.parametrize(
    ("shape", "psf"), [((13, 17), "gaussian:6"), ((3, 13, 11), "gaussian:3,1,1")]
)
def test_a_psf_may_be_larger_than_the_image(rng, shape, psf):
    axes = "ZYX"[-len(shape) :]
    result = restore(
        rng.normal(50, 1, shape), axes=axes, psf=named_psf(psf), **QUICK | {"weight": 2}
    )
    assert result.restored.shape == shape
    assert result.restored.mean() == pytest.approx(50, abs=2)


@pytest.mark.parametrize("style", ["white", "soft", "jpeg", "red", "layer", "ones", "on grey"])
def test_masks_as_people_paint_them(rng, style):
    hole = np.zeros((32, 40), bool)
    hole[8:21, 11:30] = True
    mask = {
        "white": lambda: picture(hole * 255, "PNG"),
        "soft": lambda: picture(ndimage.gaussian_filter(hole * 255.0, 0.6), "PNG"),
        "jpeg": lambda: picture(hole * 255, "JPEG"),
        "red": lambda: picture(hole[..., None] * [237, 28, 36], "PNG"),
        "layer": lambda: picture(hole[..., None] * [0, 0, 0, 255], "PNG"),
        "ones": lambda: picture(hole, "PNG"),
        "on grey": lambda: picture(np.where(hole, 255, 30), "PNG"),
    }[style]()
    y = rng.normal(size=(32, 40, 3))
    assert (observed(y, "inpaint", mask=mask)[0].planes[0].masked == hole).all()
    assert (observed(y, "inpaint", keep=mask)[0].planes[0].masked != hole).all()


def test_a_mask_drawn_on_the_unturned_photograph_is_named(rng):
    with pytest.raises(InputError, match="Turn it"):
        observed(rng.normal(size=(32, 40)), "inpaint", mask=np.zeros((40, 32)))


def test_the_sky_is_found_under_stars_and_not_under_a_photograph(rng):
    y, blur = rng.normal(stars(rng), 1), {"psf": "gaussian:1.3"}
    skies = [observed(y + level, "deblur", **blur)[0].planes[0].sky for level in (0, 500)]
    assert skies == pytest.approx([0, 500], abs=0.3)
    y[40:52, 40:52] -= 10
    photo = ndimage.gaussian_filter(read_image(SAMPLE_IMAGES / "portrait.png").values * 1.0, 1.3)
    for other in (y, rng.normal(photo, 1)):
        assert observed(other, "deblur", **blur)[0].planes[0].sky is None


def test_only_a_noisy_psf_or_resampled_data_lose_their_weak_frequencies(rng):
    exact, light = np.pad(named_psf("gaussian:1.3"), 8) + 1e-4, stars(rng)
    noisy = rng.normal(exact, 3e-4)
    cases = [(rng.normal(light), exact), (rng.normal(light), noisy), (light + drizzled(rng), exact)]
    least = [observed(y, "deblur", psf=psf)[0].planes[0].least_transfer for y, psf in cases]
    assert least == pytest.approx([0, 2 * 3e-4 * 27, 0.06], rel=0.3)


def facts_of(values, axes=None, name="a b.tif"):
    return describe(
        image_from_array(values, axes, name), build_recipe({"task": "denoise", "axes": axes})
    )


def test_info_tells_photons_from_even_noise_and_from_holes(rng):
    even = rng.normal(scene(), 5)
    cases = {
        "poisson": [rng.poisson(scene()), np.rint(rng.normal(100 + 7 * rng.poisson(scene()), 3))],
        "denoise": [even, np.rint(even + 100), read_image(SAMPLE_IMAGES / "portrait.png").values],
        "inpaint": [np.where(rng.random(even.shape) < 0.01, np.nan, even)],
        "deblur IMAGE --psf": [named_psf("motion:9,30"), 900 * named_psf("airy:3") + 5],
    }
    for task, images in cases.items():
        for values in images:
            assert facts_of(values)["suggested command"] == f"bayesrestore {task} 'a b.tif'"


def test_info_measures_each_channel_and_repeats_how_the_file_was_read(rng):
    y = rng.normal(scene(), np.array([2, 8])[:, None, None])
    facts = facts_of(y, "CYX", "-a.tif")
    assert [float(facts[f"channel {c}: noise sd"]) for c in (1, 2)] == pytest.approx(
        [2, 8], rel=0.1
    )
    assert facts["suggested command"] == "bayesrestore denoise ./-a.tif --axes CYX"
