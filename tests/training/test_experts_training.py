import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from scipy import ndimage

from bayesrestore.cli.train import train
from bayesrestore.errors import InputError, RecipeError
from bayesrestore.model import fourier
from bayesrestore.model.priors.experts_file import read_weights
from bayesrestore.model.priors.experts_network import energy
from bayesrestore.training.chains import advance, new_chain
from bayesrestore.training.fit import fit
from bayesrestore.training.parameters import Parameters
from bayesrestore.training.start import coloured, untrained

SMALL = (((8, 8), 8, 4),) * 2


def value(network, x):
    return energy(network, x, np.zeros_like(x))


def stripes(rng):
    return np.float32(np.tile(rng.normal(0, 6, 96).cumsum(), (1, 96, 1)))


@pytest.mark.parametrize("shape", [(1, 20, 34), (3, 20, 34), (1, 6, 10, 12)])
def test_the_parameter_gradient_is_that_of_the_energy(shape):
    rng = np.random.default_rng(0)
    network = untrained(rng, *SMALL, axes=len(shape) - 1)
    network = network if shape[0] == 1 else coloured(network, (8, 8), rng)
    parameters, x = Parameters.of(network), np.float32(rng.normal(0, 5, shape))
    vector = parameters.vector(network)
    assert value(parameters.network(vector), x) == pytest.approx(value(network, x), rel=1e-5)
    slope = parameters.gradient(network, x)
    # Scaled so that every kind of parameter has its say in the sum.
    move = rng.normal(0, 0.01, len(vector)) / (1 + abs(slope))
    ends = [value(parameters.network(vector + sign * move), x) for sign in (1, -1)]
    assert (ends[0] - ends[1]) / 2 == pytest.approx(slope @ move, abs=5e-4)


@pytest.mark.parametrize("is_volume", [False, True])
def test_chains_have_the_variance_of_a_gaussian_posterior(is_volume):
    rng = np.random.default_rng(0)
    chain = new_chain(rng.random((1, 24, 48, 48)) if is_volume else stripes(rng), True, rng)
    chain.precision[:], chain.pull[:], chain.position[:] = 2.0, 0, 0
    variances = []
    for _ in range(60):
        advance([chain], (), 1.15, rng)
        variances.append(np.mean(abs(fourier.forward(chain.draw)) ** 2))
    # 50 draws of every mode, each remembering half of the last; 5 standard errors.
    error = np.sqrt(6 / (50 * chain.draw.size))
    assert np.mean(variances[10:]) == pytest.approx(0.5, rel=5 * error)


def test_training_lowers_the_energy_of_its_images_against_others():
    rng = np.random.default_rng(0)
    start = untrained(rng, *SMALL)
    *_, last = fit(start, [stripes(rng)], 40, rng, warm_up=40)
    unseen = 0.3 * stripes(rng) + np.float32(rng.normal(size=(1, 96, 96)))
    shuffled = np.array([[np.roll(row, rng.integers(3)) for row in unseen[0]]])

    def preference(network):
        return (value(network, shuffled) - value(network, unseen)) / unseen.size

    assert preference(last.network) > 1.2 * preference(start) > 0


def run(*arguments):
    return CliRunner().invoke(train, list(map(str, arguments)), catch_exceptions=False)


def test_train_writes_a_prior_and_replays(tmp_path):
    image = stripes(np.random.default_rng(0))[0]
    image[:3, :3] = np.nan
    tifffile.imwrite(tmp_path / "clean.tif", image)
    found = []
    for name in ("a.npz", "new/b.npz"):
        assert name in run(tmp_path / "clean.tif", "-o", tmp_path / name, "--steps", 8).output
        found.append(read_weights(tmp_path / name).grey[0].stage.mixing)
    assert np.array_equal(*found)
    assert not np.allclose(found[0], read_weights().grey[0].stage.mixing, rtol=1e-3)
    with pytest.raises(RecipeError, match="--overwrite"):
        run(tmp_path / "clean.tif", "-o", tmp_path / "a.npz")
    with pytest.raises(RecipeError, match=r"in \.npz"):
        run(tmp_path / "clean.tif", "-o", tmp_path / "clean.tif", "--overwrite")


def test_a_stack_trains_the_network_for_volumes(tmp_path):
    rng = np.random.default_rng(0)
    stack = np.float32(ndimage.gaussian_filter(rng.normal(size=(24, 48, 48)), 2))
    tifffile.imwrite(tmp_path / "clean.tif", stack, imagej=True, metadata={"axes": "ZYX"})
    assert "volume" in run(tmp_path / "clean.tif", "-o", tmp_path / "a.npz", "--steps", 7).output
    found, bundled = read_weights(tmp_path / "a.npz"), read_weights()
    assert not np.allclose(found.volume[0].stage.mixing, bundled.volume[0].stage.mixing, rtol=1e-3)
    assert np.array_equal(found.grey[0].stage.mixing, bundled.grey[0].stage.mixing)


@pytest.mark.parametrize(
    ("image", "message"), [(np.eye(40), "at least 64×64"), (np.ones((70, 70)), "blank")]
)
def test_train_refuses_what_it_cannot_learn_from(tmp_path, image, message):
    tifffile.imwrite(tmp_path / "poor.tif", np.float32(image))
    with pytest.raises(InputError, match=f"poor.tif.*{message}"):
        run(tmp_path / "poor.tif", "-o", tmp_path / "prior.npz")
    assert not (tmp_path / "prior.npz").exists()
