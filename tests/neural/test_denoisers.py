import numpy as np
import pytest
from scipy import ndimage

from bayesrestore import neural, restore
from bayesrestore.denoisers.base import Function
from bayesrestore.denoisers.catalogue import build_denoiser
from bayesrestore.errors import RecipeError
from bayesrestore.recipe.build import build_recipe

NAMES = ["tv", "wavelet", "nlm", "experts", "network"]


def denoiser(name):
    if name == "network":
        pytest.importorskip("torch")
    return build_denoiser(build_recipe({"task": "denoise", "denoiser": name}))


def scene(shape):
    field = np.random.default_rng(0).normal(size=shape[1:])
    patches = ndimage.gaussian_filter(field, 5, mode="wrap") > 0
    return np.broadcast_to(0.2 + 0.6 * patches, shape).astype(np.float32)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("shape", [(1, 45, 38), (3, 33, 40), (1, 3, 32, 32), (1, 200), (1, 1, 200)])
def test_each_removes_noise_from_any_shape(name, shape):
    clean = scene(shape)
    noisy = clean + 0.1 * np.random.default_rng(1).standard_normal(shape, np.float32)
    before = noisy.copy()
    denoised = denoiser(name)(noisy, 0.1)
    assert (denoised.shape, denoised.dtype) == (shape, np.float32)
    # The experts were trained on pictures, and do little for a single line.
    left = 0.9 if name == "experts" and clean.size == shape[-1] else 0.75
    assert np.mean((denoised - clean) ** 2) < left * 0.1**2
    np.testing.assert_array_equal(noisy, before)


def test_finite_differences_give_the_jacobian():
    x, direction = np.random.default_rng(0).standard_normal((2, 1, 9, 9), np.float32)
    _, pullback = Function(lambda x, level: x**2, "square").linearised(x, 0.1)
    np.testing.assert_allclose(pullback(direction), 2 * x * direction, atol=0.06)


def test_pnp_admm_works_without_torch(monkeypatch):
    monkeypatch.setattr(neural, "find_spec", lambda name: None)
    clean = scene((1, 48, 48))[0]
    data = ndimage.uniform_filter(clean, 5) + np.random.default_rng(0).normal(0, 0.01, clean.shape)
    result = restore(data, psf="box:5", sigma=0.01, solver="pnp-admm")
    assert result.report["denoiser"] == "experts"
    assert np.mean((result.restored - clean) ** 2) < 0.5 * np.mean((data - clean) ** 2)


@pytest.mark.parametrize("options", [{"denoiser": "network"}, {"solver": "dip"}])
def test_a_missing_extra_gets_one_line(monkeypatch, options):
    monkeypatch.setattr(neural, "find_spec", lambda name: None)
    with pytest.raises(RecipeError, match=r"^.*pip install 'bayesrestore\[neural\]'$"):
        restore(np.ones((8, 8)), **options)
