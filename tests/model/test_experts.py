import numpy as np
import pytest
from skimage import data

import bayesrestore
from bayesrestore.errors import RecipeError
from bayesrestore.kernels.experts_pyramid import merge, split
from bayesrestore.model import fourier
from bayesrestore.model.priors.experts import Experts
from bayesrestore.model.priors.experts_file import BUNDLED, read_weights, write_weights
from bayesrestore.model.priors.experts_grain import Grain
from bayesrestore.training.chains import floor_noise

SHAPES = [(1, 17), (1, 1, 1), (1, 3, 5), (1, 37, 150), (3, 12, 9), (1, 3, 8, 10), (3, 2, 6, 5)]


def noise_like(shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def gradient(prior, x):
    out = np.empty_like(x)
    prior.gradient(x, out)
    return out


@pytest.mark.parametrize(
    ("shape", "core"),
    [*((s, None) for s in SHAPES), ((3, 12, 9), (3, 3)), ((1, 5, 6, 7), (2, 3, 3))],
)
def test_the_gradient_is_that_of_the_value(shape, core):
    prior, x = Experts(1.5, core=core), 3 * noise_like(shape)
    slope = gradient(prior, x)
    move = 0.05 * slope / (abs(slope).max() + 1e-9)
    rise = prior.value(x + move) - prior.value(x - move)
    assert rise / 2 == pytest.approx(float((slope * move).sum()), rel=2e-3, abs=1e-5)


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 5, 2), (3, 6, 9), (1, 1, 2, 1), (1, 5, 8, 7)])
def test_merge_is_the_adjoint_of_split(shape):
    x = noise_like(shape)
    parts = split(x)
    duals = [noise_like(part.shape, 1) for part in parts]
    expected = sum(float((part * dual).sum()) for part, dual in zip(parts, duals, strict=True))
    back = np.zeros_like(x)
    merge(*duals, back)
    assert float((back * x).sum()) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("colours", [1, 3])
def test_the_value_ignores_orientation_offset_and_units(colours):
    prior, x = Experts(2.0), noise_like((colours, 16, 24)).cumsum(2)
    for other in (x.transpose(0, 2, 1), x[:, ::-1], x[:, :, ::-1], x + 7):
        assert prior.value(np.ascontiguousarray(other)) == pytest.approx(prior.value(x), abs=0.01)
    assert prior.rescaled(8).value(x / 8) == pytest.approx(prior.value(x), abs=0.01)


@pytest.mark.parametrize("shape", [(1, 64, 64), (3, 64, 64), (1, 16, 32, 32)])
@pytest.mark.parametrize("roughness", [0.0, 1.0])
def test_dynamics_are_stable_at_step_one(shape, roughness):
    """Leapfrog needs a curvature under 4 in units of the mass. A flat image is the stiffest."""
    prior = Experts(1.0)
    x = roughness * floor_noise(shape, np.random.default_rng(0))
    scale = (prior.stiffness(shape) + 1e-6) ** -0.5

    def whitened(v):
        mean = v.mean(0, keepdims=True)
        return fourier.filtered(mean, scale[:1]) + fourier.filtered(v - mean, scale[-1:])

    v, base = noise_like(shape), gradient(prior, x)
    for _ in range(20):
        move = whitened(v - v.mean(tuple(range(1, v.ndim)), keepdims=True))
        small = np.float32(0.01) / v.std()
        response = whitened(gradient(prior, x + small * move) - base) / small
        curvature, v = response.std() / v.std(), response
    assert 0.3 < curvature < 4


def test_weights_survive_a_round_trip(tmp_path):
    write_weights(read_weights(), tmp_path / "copy.npz")
    x = noise_like((3, 8, 8))
    assert Experts(1.0, read_weights(tmp_path / "copy.npz")).value(x) == Experts(1.0).value(x)
    assert BUNDLED.stat().st_size < 2**20


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"experts_version": 3}, "format 3"),
        ({"grey.0.banks": [24, 24]}, "not a file of trained experts"),
        ({"volume.0.filters": np.ones((32, 12))}, "not a file of trained experts"),
        ({"grey.1.pooling": np.ones((4, 5))}, "not a file of trained experts"),
        ({"colour.0.gains": np.array([None])}, "not a file of trained experts"),
        ({"padding": np.zeros(2**21)}, "not a file of trained experts"),
    ],
)
def test_damaged_weights_are_refused(tmp_path, change, message):
    with np.load(BUNDLED) as arrays:
        np.savez_compressed(tmp_path / "bad.npz", **(dict(arrays) | change))
    with pytest.raises(RecipeError, match=f"bad.npz.*{message}"):
        read_weights(tmp_path / "bad.npz")


def test_other_files_are_refused(tmp_path):
    (tmp_path / "notes.npz").write_text("no archive")
    with pytest.raises(RecipeError, match="not a file of trained experts"):
        read_weights(tmp_path / "notes.npz")
    with pytest.raises(RecipeError, match="No such file"):
        read_weights(tmp_path / "absent.npz")


def test_a_prior_of_format_1_keeps_its_networks_and_gains_one_for_volumes(tmp_path):
    with np.load(BUNDLED) as arrays:
        kept = {key: part for key, part in arrays.items() if not key.startswith("volume")}
    changes = {"experts_version": 1, "grey.0.mixing": 2 * kept["grey.0.mixing"]}
    np.savez(tmp_path / "old.npz", **kept | changes)
    old, volume = read_weights(tmp_path / "old.npz"), noise_like((1, 4, 6, 6))
    assert np.array_equal(old.grey[0].stage.mixing, changes["grey.0.mixing"])
    assert Experts(1.0, old).value(volume) == Experts(1.0).value(volume)


def test_a_volume_has_no_first_plane_and_no_first_axis_in_the_plane():
    prior, x = Experts(2.0), noise_like((1, 8, 16, 24)).cumsum(2)
    for other in (x.swapaxes(2, 3), x[:, ::-1, ::-1, ::-1], np.roll(x, 8, 3), x + 7):
        assert prior.value(np.ascontiguousarray(other)) == pytest.approx(prior.value(x), rel=1e-5)


def test_a_longer_psf_ties_the_planes_more_closely():
    x = np.float32([1, -1, 1, -1])[:, None, None] * noise_like((1, 1, 8, 8))
    short, long = (Experts(1.0, core=(axial, 1.0, 1.0)) for axial in (1.0, 3.0))
    assert short.value(x) - short.value(0 * x) < long.value(x) - long.value(0 * x)


@pytest.mark.parametrize("shape", [(1, 1, 1, 1), (1, 2, 3, 2), (3, 4, 5, 7)])
def test_sharpening_is_its_own_adjoint_and_the_grains_filter(shape):
    grain, x, y = Grain((1.5, 2.0, 2.0)), noise_like(shape), noise_like(shape, 1)
    assert np.vdot(grain.sharpened(x), y) == pytest.approx(np.vdot(x, grain.sharpened(y)), 1e-4)
    transfer = 1 + fourier.laplacian_spectrum(shape, (1.5**2, 4, 4))
    assert np.allclose(grain.sharpened(x), fourier.filtered(x, transfer), atol=1e-3)


@pytest.mark.parametrize("colour", [False, True])
def test_a_photograph_outside_the_training_set_is_denoised_with_honest_bounds(colour):
    truth = data.stereo_motorcycle()[0][200:264, 300:364].astype(np.float32)
    truth = truth if colour else truth.mean(2)
    noisy = truth + 20 * noise_like(truth.shape)
    result = bayesrestore.restore(noisy, prior="experts", sigma=20, jobs=1)
    assert np.std(result.restored - truth) < (8.5 if colour else 10)
    assert 0.84 < np.mean((result.lower <= truth) & (truth <= result.upper)) < 0.96
