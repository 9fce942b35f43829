import numpy as np
import pytest
from scipy import ndimage

from bayesrestore.errors import InputError
from bayesrestore.optics.families import named_psf
from bayesrestore.optics.geometry import centroid, trim
from bayesrestore.optics.measured import prepare_psf
from bayesrestore.optics.microscope import Microscope, microscope_psf


def spot(shape, centre, sd):
    grids = np.indices(shape, sparse=True)
    values = np.exp(-sum((g - c) ** 2 for g, c in zip(grids, centre, strict=True)) / (2 * sd**2))
    return values / values.sum()


def shake(seed):
    path = np.random.default_rng(seed).normal(size=(300, 2)).cumsum(0).cumsum(0)
    path -= path.mean(0)
    counts = np.histogram2d(*(path * 6 / abs(path).max()).T, 17, [[-8.5, 8.5]] * 2)[0]
    return ndimage.gaussian_filter(counts, 0.5) / 300


def offset(kernel):
    return centroid(kernel) - np.array(kernel.shape) // 2


@pytest.mark.parametrize("kernel", [shake(0), np.ones((4, 4)), spot((21, 21), (8, 13), 2) + 1e-3])
def test_padded_scaled_and_transposed_copies_give_one_kernel(kernel):
    clean = prepare_psf(kernel, "a").kernel
    even = (4, 3) if len(kernel) % 2 else (3, 4)
    for copy in (np.pad(kernel, 80), np.pad(kernel, even), kernel * 2535, clean):
        np.testing.assert_allclose(prepare_psf(copy, "a").kernel, clean, atol=1e-12)
    np.testing.assert_allclose(prepare_psf(kernel.T, "a").kernel.T, clean, atol=1e-12)


def test_the_old_sum_is_noted():
    assert "2535" in prepare_psf(named_psf("gaussian:1") * 2535, "a").notes[0]


def test_shake_paths_are_left_alone():
    for seed in range(200):
        kernel = shake(seed)
        np.testing.assert_allclose(prepare_psf(kernel, "a").kernel, trim(kernel), atol=1e-7)


@pytest.mark.parametrize(
    "kernel",
    [
        spot((8, 8), (3.5, 3.5), 1),
        spot((9, 9), (4, 4), 5),
        spot((15, 15), (7, 7), 3),
        np.pad(np.ones((5, 5)), (0, 4)),
        np.pad(np.eye(7), (6, 0)),
        np.ones((1, 1)),
        np.array([1.0, 2, 1]),
        named_psf("moffat:4,1.5")[10:-10, 10:-10],
        microscope_psf(Microscope(1.4, 520, 1.515), 100, 300, size=31),
    ],
)
def test_true_shapes_and_wings_are_kept(kernel):
    np.testing.assert_allclose(prepare_psf(kernel, "a").kernel, trim(kernel / kernel.sum()))


@pytest.mark.parametrize("centre", [(12.2, 18.9), (11, 20, 13.7)])
def test_a_displaced_bead_is_recentred(centre):
    kernel, notes, _ = prepare_psf(spot((32,) * len(centre), centre, 1.8), "a")
    np.testing.assert_allclose(offset(kernel), centre - np.rint(centre), atol=1e-3)
    assert "moved" in notes[0]


def test_a_kernel_in_fft_order_is_unwrapped():
    kernel = named_psf("gaussian:1.5")
    np.testing.assert_allclose(prepare_psf(np.fft.ifftshift(kernel), "a").kernel, kernel)


@pytest.mark.parametrize("level", [-2e-4, 5e-4, 0.2])
def test_a_pedestal_goes_and_noise_leaves_none(level):
    clean = spot((41, 41), (20, 20), 2)
    noisy = clean + level + 1e-4 * np.random.default_rng(0).normal(size=clean.shape)
    kernel, notes, _ = prepare_psf(noisy, "a")
    assert kernel.min() >= 0
    assert kernel.max() == pytest.approx(clean.max(), rel=0.02)  # clipping would cost 6%
    assert any("pedestal" in note for note in notes)


def test_the_pedestal_can_be_kept():
    raised = spot((41, 41), (20, 20), 2) + 1e-3
    kernel, notes, _ = prepare_psf(raised, "a", remove_pedestal=False)
    np.testing.assert_allclose(kernel, raised / raised.sum())
    assert "keeps" in notes[-1]


@pytest.mark.parametrize("step", [0.5, 1.7])
def test_another_pixel_size_is_resampled(step):
    kernel, notes, _ = prepare_psf(
        named_psf("gaussian:3"), "a", psf_spacing=(1, 1), image_spacing=(1, step)
    )
    variances = [
        line @ (np.arange(line.size) - line.size // 2) ** 2
        for line in (kernel.sum(1), kernel.sum(0))
    ]
    # The old pixel's width leaves the variance and the new one's enters it.
    np.testing.assert_allclose(variances, [9, (9 - 1 / 12) / step**2 + 1 / 12], rtol=0.005)
    assert "resampled" in notes[0]


def test_absurdly_different_pixel_sizes_are_refused():
    with pytest.raises(InputError, match="too far apart"):
        prepare_psf(named_psf("box:3"), "a", psf_spacing=(350, 350), image_spacing=(0.1, 0.1))


@pytest.mark.parametrize("value", [np.nan, np.inf, 0, -5])
def test_a_psf_without_light_is_refused_by_name(value):
    with pytest.raises(InputError, match=r"bad\.tif"):
        prepare_psf(np.full((9, 9), value), "bad.tif")


def test_a_bead_field_is_refused():
    field = sum(spot((90, 90), centre, 2) for centre in [(20, 20), (60, 35), (40, 70)])
    with pytest.raises(InputError, match="bayesrestore psf beads"):
        prepare_psf(np.random.default_rng(0).poisson(1e4 * field + 10), "a")
