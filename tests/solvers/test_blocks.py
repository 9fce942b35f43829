"""block-spa on one rank. tests/cli/test_ranks.py has it on several."""

import numpy as np
import pytest
from scipy import ndimage

from bayesrestore import restore
from bayesrestore.errors import InputError, RecipeError
from bayesrestore.kernels.blocks import normal
from bayesrestore.pipeline.blocks import _spans, block_table
from bayesrestore.solvers.blocks.halos import Halos, Neighbours

COUNTS = {"gain": 1, "offset": 0, "read_noise": 0}


def test_a_random_byte_has_the_moments_of_a_normal_draw():
    draws = np.array([normal(np.uint8(byte)) for byte in range(256)], float)
    assert [np.mean(draws**k) for k in (1, 2, 3, 4)] == pytest.approx([0, 1, 0, 3], abs=1e-4)


@pytest.mark.parametrize("size", [(3, 5), (4, 2), (1, 7)])
def test_a_block_with_its_own_halos_blurs_periodically(size):
    rng = np.random.default_rng(0)
    kernel, (x, y) = rng.random((1, *size)), rng.random((2, 1, 9, 11), np.float32)
    halos = Halos(x.shape, kernel, Neighbours())
    blurred = halos.blur(halos.padded(x))[halos.inside]
    assert np.allclose(blurred, ndimage.convolve(x, kernel, mode="wrap"), atol=1e-5)
    back = halos.adjoint(halos.padded(y))[halos.inside]
    assert np.sum(blurred * y) == pytest.approx(np.sum(x * back), rel=1e-5)


@pytest.mark.parametrize("margins", [(0, 0), (3, 4), (30, 30)])
def test_blocks_cover_the_frame_and_its_margins(margins):
    spans = _spans(20, margins, 4)
    assert np.concatenate([np.arange(20)[span] for span, _ in spans]).tolist() == [*range(20)]
    assert all(span.stop > span.start for span, _ in spans)
    assert np.sum([sides for _, sides in spans], axis=0).tolist() == [*margins]


def test_blocks_are_as_square_as_they_can_be():
    assert block_table([512, 512], (4, 4), 16) == (4, 4)
    assert block_table([100, 4000], (4, 4), 4) == (1, 4)


def test_without_a_prior_the_posterior_is_the_noise():
    y = np.random.default_rng(0).normal(0, 5, (32, 32))
    found = restore(y, solver="block-spa", sigma=2, weight=1e-4, iterations=3200, jobs=1)
    draws = y.size * 3200 / 16
    assert np.sqrt(np.mean((found.restored - y) ** 2)) < 1.2 * 2 / np.sqrt(3200 / 16)
    assert np.mean(found.std**2) == pytest.approx(4, rel=4 * np.sqrt(2 / draws))


def test_without_a_prior_counts_give_a_gamma_posterior():
    counts = np.random.default_rng(0).poisson(6, (32, 32))
    found = restore(counts, solver="block-spa", weight=1e-4, ess=40, jobs=1, **COUNTS)
    error = 4 / np.sqrt(counts.size * found.report["ess"])
    assert abs(np.mean((found.restored - counts - 1) / np.sqrt(counts + 1))) < error + 0.02
    # The split adds a few percent of the noise variance.
    assert np.mean(found.std**2 / (counts + 1)) == pytest.approx(1.03, abs=2 * error + 0.02)


def test_colour_blur_and_saturation_agree_with_kinetic():
    rng = np.random.default_rng(0)
    y = np.minimum(rng.normal(10, 3, (10, 12, 3)) + np.arange(12)[:, None], 21)
    settings = {"psf": "box:3", "sigma": 3, "weight": 0.3, "saturation": 21, "jobs": 1}
    serial = restore(y, ess=200, boundary="periodic", **settings)
    found = restore(y, solver="block-spa", ess=30, boundary="periodic", **settings)
    assert np.sqrt(np.mean(((found.restored - serial.restored) / serial.std) ** 2)) < 1.3 * np.sqrt(
        1 / 30 + 1 / 200
    )
    assert np.mean(found.std / serial.std) == pytest.approx(1, abs=0.05)


def test_what_it_cannot_take_is_refused():
    with pytest.raises(RecipeError, match="--prior tv"):
        restore(np.ones((8, 8)), solver="block-spa", prior="tikhonov", sigma=1)
    with pytest.raises(InputError, match="flat images"):
        restore(np.arange(30.0), solver="block-spa", sigma=1, weight=1)
