import numpy as np
import pytest
from click.testing import CliRunner

from bayesrestore import restore
from bayesrestore.cli.draw import draw
from bayesrestore.errors import InputError, RecipeError
from bayesrestore.files.image import Image
from bayesrestore.files.read import read_image
from bayesrestore.recipe.load import load_recipe
from bayesrestore.training.generative import train_generative

torch = pytest.importorskip("torch")
pytest.importorskip("zuko")

from bayesrestore.neural import generative_file  # noqa: E402

KINDS = ["vae", "flow"]


def spots(count, seed):
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[:8, :9][:, None] - rng.uniform(2, 6, (2, count, 1, 1))
    return (10 + 200 * np.exp(-(x**2 + y**2) / 5)).astype(np.float32)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder, images = tmp_path_factory.mktemp("Models"), [Image(spots(400, 0), "TYX")]
    for kind in KINDS:
        train_generative(kind, images, folder / f"{kind}.safetensors", steps=120)
    return {kind: folder / f"{kind}.safetensors" for kind in KINDS}


def network(models, kind):
    return generative_file.load(models[kind], generative_file.network_type(kind))


@pytest.mark.parametrize(("kind", "solver"), [("vae", "auto"), ("vae", "jpmap"), ("flow", "auto")])
def test_a_trained_prior_fills_a_hole_better_than_tv(models, kind, solver):
    (truth,) = spots(1, 1)
    image = truth + 3 * np.random.default_rng(0).standard_normal(truth.shape)
    image[2:6, 2:6] = np.nan
    options = {"task": "inpaint", "sigma": 3, "iterations": 100, "jobs": 1}
    ours = restore(image, prior=f"{kind}:{models[kind]}", solver=solver, **options)
    theirs = restore(image, prior="tv", **options)
    assert np.mean((ours.restored - truth) ** 2) < np.mean((theirs.restored - truth) ** 2) / 4
    assert (ours.std is None) == (solver == "jpmap")


@pytest.mark.parametrize("kind", KINDS)
def test_blurred_photon_counts(models, kind):
    from scipy.ndimage import gaussian_filter

    (truth,) = spots(1, 2)
    counts = np.random.default_rng(0).poisson(gaussian_filter(truth, 1, mode="nearest"))
    camera = {"gain": 1, "offset": 0, "read_noise": 0}
    result = restore(
        counts, prior=f"{kind}:{models[kind]}", psf="gaussian:1", iterations=80, **camera
    )
    assert result.lower.min() >= 0
    assert np.mean((result.restored - truth) ** 2) < np.mean((counts - truth) ** 2) / 2


@pytest.mark.parametrize("kind", KINDS)
def test_the_pull_back_is_the_transposed_jacobian(models, kind):
    trained, rng = network(models, kind), np.random.default_rng(0)
    code, direction = rng.normal(size=(2, trained.code_size))
    cotangent = rng.normal(size=trained.shape)
    ahead, behind = trained.generate(np.array([code + 1e-3 * direction, code - 1e-3 * direction]))
    expected = np.sum((ahead - behind) * cotangent) / 2e-3
    assert trained.linearise(code)[1](cotangent) @ direction == pytest.approx(expected, rel=0.01)


def test_the_flow_is_a_bijection_with_the_stated_stretch(models):
    flow = network(models, "flow")
    codes = np.random.default_rng(0).normal(size=(2, flow.code_size)).astype(np.float32)
    np.testing.assert_allclose(flow.encode(flow.generate(codes)[0]), codes[0], atol=5e-3)
    jacobians = [
        torch.autograd.functional.jacobian(flow, torch.tensor(c[None]))[0, :, 0] for c in codes
    ]
    first, second = (np.linalg.slogdet(each.double().numpy())[1] for each in jacobians)
    stretch = flow.log_stretch(codes @ flow.basis[: flow.bent].numpy().T)[0]
    assert stretch[0] - stretch[1] == pytest.approx(first - second, abs=0.01)


def test_training_repeats_with_its_seed(tmp_path):
    for name in "ab":
        train_generative("vae", [Image(spots(40, 0), "TYX")], tmp_path / name, steps=3)
    first, second = (
        generative_file.load(tmp_path / n, generative_file.network_type("vae")) for n in "ab"
    )
    assert all(map(torch.equal, first.state_dict().values(), second.state_dict().values()))


def test_a_recipe_trains_on_examples(monkeypatch):
    monkeypatch.setattr(generative_file.network_type("vae"), "default_steps", 20)
    (truth,) = spots(1, 3)
    image = truth + 20 * np.random.default_rng(0).standard_normal(truth.shape)
    result = restore(image, prior="vae", examples=spots(100, 0), sigma=20, solver="jpmap")
    assert np.std(result.restored - truth) < 12


def test_a_recipe_finds_its_model_beside_itself(models):
    path = models["vae"].with_name("recipe.yaml")
    path.write_text("task: denoise\nprior: vae:vae.safetensors\n")
    assert load_recipe(path).prior.name == f"vae:{models['vae']}"


def test_an_image_of_another_size_or_unit_is_refused(models):
    prior = f"flow:{models['flow']}"
    with pytest.raises(InputError, match=r"is 12×10, but the flow is for images of 8×9"):
        restore(np.ones((12, 10)), prior=prior, sigma=1)
    with pytest.raises(InputError, match="same units"):
        restore(spots(1, 0)[0] / 255, prior=prior, sigma=0.01)


@pytest.mark.parametrize(
    ("images", "message"),
    [
        ([spots(30, 0), np.ones((1, 5, 5))], r"is 5×5, but .* is 8×9"),
        ([spots(5, 0)], "at least 20 images"),
        ([spots(30, 0), np.full((1, 8, 9), np.nan)], "missing pixels"),
        ([np.ones((30, 4, 4))], "all the same"),
        ([np.ones((20, 65, 64))], "2 to 4096 values"),
    ],
)
def test_unfit_training_sets_are_refused(images, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train_generative("flow", [Image(each, "TYX") for each in images], tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_unfit_files_are_refused(models, tmp_path, monkeypatch):
    (tmp_path / "cut").write_bytes(models["vae"].read_bytes()[:-100])
    trained = network(models, "vae")
    with monkeypatch.context() as later:
        later.setattr(generative_file, "VERSION", 2)
        (tmp_path / "newer").write_bytes(generative_file.to_bytes(trained))
    for prior, message in [
        (f"vae:{tmp_path / 'cut'}", "not a readable vae"),
        (f"vae:{tmp_path / 'newer'}", "format version 2"),
        (f"vae:{tmp_path / 'absent'}", "no such file"),
        (f"vae:{models['flow']}", "holds a flow, not a vae"),
        ("vae", "vae:FILE"),
    ]:
        with pytest.raises(RecipeError, match=message):
            restore(spots(1, 0)[0], prior=prior, sigma=1)


def test_draw_writes_a_stack_and_keeps_an_old_one(models, tmp_path):
    arguments = [str(models["flow"]), "-n", "5", "-o", str(tmp_path / "new.tif")]
    assert CliRunner().invoke(draw, arguments).exit_code == 0
    draws = read_image(tmp_path / "new.tif").values
    assert draws.shape == (5, 8, 9) and np.all(np.abs(draws.max(axis=(1, 2)) - 200) < 80)
    assert "--overwrite" in str(CliRunner().invoke(draw, arguments).exception)


def test_a_flow_on_two_values_survives_its_file(tmp_path):
    points = np.random.default_rng(0).normal([5, -3], [1, 2], (200, 1, 2))
    train_generative("flow", [Image(points, "TYX")], tmp_path / "model", steps=5)
    flow = generative_file.load(tmp_path / "model", generative_file.network_type("flow"))
    code = flow.encode(points[0])
    np.testing.assert_allclose(flow.generate(code[None])[0, 0], points[0], atol=1e-3)
