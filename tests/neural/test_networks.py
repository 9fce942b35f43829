import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import ndimage
from skimage import data

from bayesrestore import restore
from bayesrestore.errors import RecipeError

torch = pytest.importorskip("torch")

from bayesrestore.neural.batching import Batcher  # noqa: E402
from bayesrestore.neural.bundled import WEIGHTS, load_bundled  # noqa: E402
from bayesrestore.neural.denoiser import Network, NetworkDenoiser  # noqa: E402

# No network was trained on this picture.
CLEAN = data.stereo_motorcycle()[0][150:278:2, 300:428:2].astype(np.float32)
GREY = CLEAN.mean(-1)
DEVICES = ["cpu", *(["cuda"] if torch.cuda.device_count() else [])]


def noisy(image, sd):
    return image + sd * np.random.default_rng(0).standard_normal(image.shape, np.float32)


def error(image, truth=GREY):
    return np.mean((image - truth) ** 2)


class Shrink(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.variance = torch.nn.Parameter(torch.tensor(4.0))

    def forward(self, images, levels):
        return images * self.variance / (self.variance + levels.view(-1, 1, 1, 1) ** 2)


def test_the_bundled_network_is_small_and_ignores_units():
    assert WEIGHTS.stat().st_size < 5e6
    denoise, x = NetworkDenoiser(load_bundled(), mixed_precision=False), noisy(GREY, 20)[None]
    np.testing.assert_allclose(denoise(x / 50 - 7, 0.4), denoise(x, 20) / 50 - 7, atol=1e-3)


@pytest.mark.parametrize("device", DEVICES)
def test_half_precision_changes_little(device, monkeypatch):
    monkeypatch.setattr("bayesrestore.neural.denoiser.half_type", lambda device: torch.bfloat16)
    x = noisy(GREY, 5)[None]
    half, full = (NetworkDenoiser(load_bundled(), device, mixed)(x, 5) for mixed in (True, False))
    assert 0 < np.std(half - full) < 0.03 * 5


def test_the_bundled_network_beats_tv():
    results = [
        restore(noisy(GREY, 25), sigma=25, solver="pnp-admm", denoiser=name).restored
        for name in ("network", "tv")
    ]
    assert error(results[0]) < 0.85 * error(results[1])


def test_pnp_sgs_with_the_network_stays_honest():
    missing = np.random.default_rng(0).random(GREY.shape) < 0.6
    options = {"mask": missing, "sigma": 1, "iterations": 300, "chains": 1}
    result = restore(noisy(GREY, 1), solver="pnp-sgs", **options)
    inside = (result.lower <= GREY) & (result.upper >= GREY)
    assert 0.85 < inside[missing].mean() < 0.96
    # The picture is aliased: biharmonic inpainting leaves 0.18 of its variance.
    assert error(result.restored) < 0.16 * GREY.var()


@pytest.mark.parametrize("shape", [(1, 5, 7), (3, 16, 16), (1, 41, 23), (3, 2, 20, 33)])
@pytest.mark.parametrize("batch", [None, 4])
def test_tiles_add_up_to_the_whole(shape, batch):
    class OneSize(Shrink):
        def forward(self, images, levels):
            assert images.shape == (batch or len(levels), 1, 16, 16)
            return super().forward(images, levels)

    x = noisy(np.zeros(shape, np.float32), 1)
    denoiser = NetworkDenoiser(Network(OneSize(), (1,), size=(16, 16), batch=batch))
    np.testing.assert_allclose(denoiser(x, 2), x / 2, atol=1e-6)
    np.testing.assert_allclose(denoiser.linearised(x, 2)[1](x), x / 2, atol=1e-6)


def test_a_colour_model_sees_grey_with_the_noise_that_it_expects():
    class Watch(Shrink):
        def forward(self, images, levels):
            covariance = torch.cov(images[0].flatten(1)) / levels[0] ** 2
            np.testing.assert_allclose(covariance, np.eye(3), atol=0.07)
            return images

    x = noisy(np.zeros((1, 100, 100), np.float32), 0.1)
    np.testing.assert_allclose(NetworkDenoiser(Network(Watch(), (3,)))(x, 0.1), x, atol=1e-6)


def test_waiting_chains_share_one_batch():
    sizes, started = [], threading.Event()

    def run(images, levels):
        started.set()
        while not sizes and len(batcher.waiting) < 3:
            threading.Event().wait(0.001)
        sizes.append(len(images))
        return images * levels.view(-1, 1)

    batcher = Batcher(run)
    with ThreadPoolExecutor(4) as pool:
        first = pool.submit(batcher, torch.ones(1, 2), torch.zeros(1))
        started.wait()
        rest = [pool.submit(batcher, torch.ones(1, 2), torch.tensor([k])) for k in (1.0, 2.0, 3.0)]
    assert [float(call.result()[0, 0]) for call in (first, *rest)] == [0, 1, 2, 3]
    assert sizes == [1, 3]


def test_an_absent_device_gets_one_line():
    with pytest.raises(RecipeError, match=r"^.*cuda:99.*--device cpu.*$"):
        restore(GREY, solver="pnp-sgs", device="cuda:99")


@pytest.mark.parametrize("free", [False, True])
def test_an_exported_model_runs_without_unpickling(tmp_path, monkeypatch, free):
    sizes = dict.fromkeys((0, 2, 3), torch.export.Dim.DYNAMIC), {0: torch.export.Dim.DYNAMIC}
    example = torch.zeros(2, 1, 16, 16), torch.ones(2)
    program = torch.export.export(Shrink(), example, dynamic_shapes=sizes if free else None)
    torch.export.save(program, tmp_path / "model.pt2")
    monkeypatch.setattr(torch, "load", None)
    options = {"solver": "pnp-admm", "denoiser": tmp_path / "model.pt2", "sigma": 2}
    options["denoiser.peak"] = 1
    np.testing.assert_allclose(restore(GREY / 50, **options).restored, GREY / 100, atol=1e-3)


def test_pickled_weights_are_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "old.pt2", "w") as archive:
        archive.writestr("old/data/weights/model.pt", b"")
    with pytest.raises(RecipeError, match="pickled"):
        restore(GREY, denoiser=tmp_path / "old.pt2")


@pytest.mark.parametrize(("solver", "iterations"), [("dip", 150), ("direct", 30)])
def test_fitted_networks_restore(solver, iterations, monkeypatch):
    monkeypatch.setattr("bayesrestore.solvers.fitted.direct.TRAINING_PIXELS", 2**16)
    truth = ndimage.gaussian_filter(GREY, 1.5)[:40, :40]
    result = restore(noisy(truth, 25), sigma=25, solver=solver, iterations=iterations)
    assert error(result.restored, truth) < 0.4 * 25**2
