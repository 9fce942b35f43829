from pathlib import Path

import numpy as np
import pytest

from bayesrestore.errors import RecipeError
from bayesrestore.recipe.build import build_recipe, override
from bayesrestore.recipe.dump import dump_recipe
from bayesrestore.recipe.keys import settings_from_options
from bayesrestore.recipe.load import load_recipe
from bayesrestore.recipe.reference import generated_docs


def test_short_names_take_python_and_numpy_values():
    options = {"task": "deblur", "sigma": np.array([1, 2]), "weight": np.float32(0.5), "ess": None}
    recipe = build_recipe(settings_from_options(options | {"psf": Path("a.tif"), "prior": "tv"}))
    assert (recipe.noise.sigma, recipe.psf, recipe.solver.ess) == ([1, 2], "a.tif", None)
    assert (recipe.prior.name, recipe.prior.weight) == ("tv", 0.5)


@pytest.mark.parametrize("value", [float("nan"), float("inf"), [1, np.inf], -1, True, 10**400, {}])
def test_a_wrong_number_names_its_key(value):
    with pytest.raises(RecipeError, match=r"noise.sigma must be a number above 0"):
        build_recipe({"task": "denoise", "noise": {"sigma": value}})


def test_the_task_is_required():
    with pytest.raises(RecipeError, match=r"'task' is missing.*deblur"):
        build_recipe({})


def test_an_override_displaces_its_rival():
    base = {"solver": {"iterations": 10, "chains": 2}, "mask": "a.png"}
    assert override(base, {"solver.ess": "50", "keep": "b.png"}) == {
        "solver.chains": 2,
        "solver.ess": 50,
        "keep": "b.png",
    }


@pytest.mark.parametrize("name", ["a b.tif", "é #1: [x].tif", "=$x'\".tif", "auto", "1e5", "null"])
@pytest.mark.parametrize("place", ["", "out/a"])
def test_a_dumped_recipe_loads_unchanged(tmp_path, name, place):
    rng = np.random.default_rng(0)
    weights = [1e-7, 1e22, *(10 ** rng.uniform(-300, 300, 50))]
    path = tmp_path / name
    settings = {"task": "deblur", "input": path, "psf": "box:3", "noise.sigma": [path, 1 / 3]}
    recipe = build_recipe(settings | {"prior.weight": weights})
    folder = tmp_path / place
    folder.mkdir(parents=True, exist_ok=True)
    text = dump_recipe(recipe, folder)
    (folder / "recipe.yaml").write_text(text, "utf-8")
    assert load_recipe(folder / "recipe.yaml") == recipe
    assert str(tmp_path) not in text and "truth" not in text


def test_paths_hold_through_a_linked_output_folder(tmp_path):
    (tmp_path / "far" / "away").mkdir(parents=True)
    folder = tmp_path / "link"
    folder.symlink_to(tmp_path / "far" / "away")
    recipe = build_recipe({"task": "denoise", "input": tmp_path / "a.tif"})
    (folder / "recipe.yaml").write_text(dump_recipe(recipe, folder))
    assert load_recipe(folder / "recipe.yaml") == recipe


def test_the_reference_is_current():
    for path, content in generated_docs(Path(__file__).parents[2] / "docs").items():
        assert path.read_text("utf-8") == content, "python -m bayesrestore.recipe.reference docs"
