from types import SimpleNamespace

import numpy as np
import pytest
from skimage import data

from bayesrestore import restore
from bayesrestore.errors import RecipeError

torch = pytest.importorskip("torch")
diffusers = pytest.importorskip("diffusers")

from bayesrestore.neural.ddpm import Ddpm  # noqa: E402

CLEAN = data.stereo_motorcycle()[0][150:278:4, 300:428:4].astype(np.float32)


@pytest.mark.parametrize("prediction", ["epsilon", "v_prediction", "sample"])
@pytest.mark.parametrize("level", [0.002, 0.03, 0.4, 5.0])
def test_a_gaussian_ddpm_gives_the_gaussian_denoiser(prediction, level):
    alphas, variance = diffusers.DDPMScheduler().alphas_cumprod, 0.3

    def exact(x, time):
        alpha = float(np.interp(float(time), np.arange(1000), alphas))
        clean = x * alpha**0.5 * variance / (alpha * variance + 1 - alpha)
        noise = (x - alpha**0.5 * clean) / (1 - alpha) ** 0.5
        velocity = alpha**0.5 * noise - (1 - alpha) ** 0.5 * clean
        outputs = {"epsilon": noise, "v_prediction": velocity, "sample": clean}
        return SimpleNamespace(sample=outputs[prediction])

    x = torch.linspace(-1, 2, 12).view(1, 3, 2, 2)
    removed = x - Ddpm(exact, alphas, prediction)(x, torch.tensor([level]))
    expected = (x - 0.5) * level**2 / (variance / 4 + level**2)
    np.testing.assert_allclose(removed, expected, rtol=0.02, atol=3e-7)


def test_a_saved_pipeline_loads_but_not_from_pickles(tmp_path):
    blocks = {"down_block_types": ["DownBlock2D"], "up_block_types": ["UpBlock2D"]}
    unet = diffusers.UNet2DModel(16, 1, 1, block_out_channels=[32], layers_per_block=1, **blocks)
    pipeline = diffusers.DDPMPipeline(unet, diffusers.DDPMScheduler())
    pipeline.save_pretrained(tmp_path / "safe")
    pipeline.save_pretrained(tmp_path / "pickled", safe_serialization=False)
    options = {"sigma": 10, "solver": "dpir", "iterations": 1}
    assert np.isfinite(restore(CLEAN, denoiser=tmp_path / "safe", **options).restored).all()
    with pytest.raises(RecipeError, match="pickled weights are never loaded"):
        restore(CLEAN, denoiser=tmp_path / "pickled", **options)


def test_a_model_that_will_not_download_gets_one_line(monkeypatch):
    def offline(*arguments, **options):
        raise OSError("no route\nto the hub")

    monkeypatch.setattr("huggingface_hub.snapshot_download", offline)
    with pytest.raises(RecipeError, match=r"^Owner/Model .*give its folder\.$"):
        restore(CLEAN, denoiser="Owner/Model")


def with_cifar_model(image, **options):
    model = {"denoiser": "google/ddpm-cifar10-32", "denoiser.peak": 255, "boundary": "periodic"}
    try:
        return restore(image, axes="YXS", chains=1, **model, **options).restored
    except RecipeError as error:
        if "could not be downloaded" not in str(error):
            raise
        pytest.skip(str(error))


def test_the_cifar_model_drives_pnp_sgs():
    noisy = CLEAN + np.random.default_rng(0).normal(0, 25, CLEAN.shape)
    restored = with_cifar_model(noisy, sigma=25, rho=15, iterations=6, burn_in=4)
    assert np.mean((restored - CLEAN) ** 2) < 0.65 * 25**2


@pytest.mark.parametrize("solver", ["ddrm", "mcg", "score-sde"])
def test_the_cifar_model_drives_the_steered_diffusions(solver):
    """Even two coarse draws fill holes better than the mean colour."""
    missing = np.random.default_rng(0).random(CLEAN.shape[:2]) < 0.3
    length = {"iterations": 2, "denoiser.steps": 6}
    restored = with_cifar_model(CLEAN, mask=missing, sigma=1, solver=solver, **length)
    assert np.mean((restored - CLEAN)[missing] ** 2) < 0.8 * CLEAN.var((0, 1)).mean()
