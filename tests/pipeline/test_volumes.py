"""Stacks under the default prior."""

import numpy as np
import pytest
from scipy import ndimage, signal
from skimage.restoration import richardson_lucy

from bayesrestore import restore
from bayesrestore.files.read import image_from_array
from bayesrestore.pipeline.grid import core_widths
from bayesrestore.pipeline.restore import restore_image


def gaussian_psf(axial, lateral):
    z, y = (signal.windows.gaussian(9, sd) for sd in (axial, lateral))
    return np.einsum("i,j,k", z, y, y) / (z.sum() * y.sum() ** 2)


PSF = gaussian_psf(1.5, 1.2)


@pytest.fixture(scope="module")
def cells():
    """The truth in the frame, and its light."""
    field = ndimage.gaussian_filter(np.random.default_rng(3).normal(size=(18, 40, 40)), (2, 4, 4))
    scene = 8 + 200 * ndimage.gaussian_filter(1.0 * (field > field.std()), 0.8)
    return scene[4:-4, 4:-4, 4:-4], signal.fftconvolve(scene, PSF, "valid")


@pytest.mark.parametrize("task", ["poisson", "deblur"])
def test_a_stack_converges_beats_richardson_lucy_and_is_covered(cells, task):
    (truth, light), rng = cells, np.random.default_rng(0)
    stack = rng.poisson(light) if task == "poisson" else rng.normal(light, 2).clip(0)
    result = restore(stack, task, axes="ZYX", psf=PSF, truth=truth, jobs=1)
    padded = np.pad(stack.astype(float), 9, "symmetric")
    rivals = (richardson_lucy(padded, PSF, n, clip=False)[9:-9, 9:-9, 9:-9] for n in (3, 8, 20))
    assert np.std(result.restored - truth) < 0.75 * min(np.std(each - truth) for each in rivals)
    assert result.report["converged"] and result.recipe.noise.mismatch is None
    assert 0.85 < result.report["metrics"]["coverage"] < 0.975
    assert result.lower.min() >= 0


def test_a_psf_that_no_scene_fits_is_named_and_the_run_replays(cells):
    stack = np.random.default_rng(0).poisson(40 * cells[0])
    psf = gaussian_psf(3, 2.5)
    options = {"gain": 1, "offset": 0, "read_noise": 0, "iterations": 16, "jobs": 1}
    result = restore(stack, "poisson", axes="ZYX", psf=psf, **options)
    assert result.recipe.noise.mismatch > 0.01
    assert any("No scene under this PSF" in each for each in result.report["warnings"])
    image, kernel = (image_from_array(each, "ZYX") for each in (stack, psf))
    replay = restore_image(image, result.recipe, load=lambda _: kernel)
    assert np.array_equal(replay.upper, result.upper)


def test_the_core_of_a_gaussian_is_its_sd():
    assert core_widths(PSF[None]) == pytest.approx((1.5, 1.2, 1.2), rel=0.07)
