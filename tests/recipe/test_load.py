from pathlib import Path

import pytest

from bayesrestore.errors import RecipeError
from bayesrestore.recipe.keys import settings_of
from bayesrestore.recipe.load import load_recipe, parse_assignments
from bayesrestore.recipe.paths import paths_in
from bayesrestore.resources import bundled_recipes

CLEAN = """\
task: deblur
input: data/a.tif
psf: gaussian:1.6
noise:
  read_noise: 0.5
prior:
  name: tv
solver:
  iterations: 100000
  metropolis: true
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(content):
        path = Path("recipe.yaml")
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_recipe(path)

    return load


def test_a_clean_recipe(load):
    recipe = load(CLEAN)
    assert (recipe.task, recipe.psf, recipe.prior.name) == ("deblur", "gaussian:1.6", "tv")
    assert (recipe.noise.read_noise, recipe.solver.iterations) == (0.5, 100_000)
    assert Path(recipe.input) == Path("data/a.tif") and recipe.solver.metropolis is True


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("task", "\ufefftask"),
        ("task", "---\n# a comment\ntask"),
        ("\n", "\r\n"),
        ("\n", "  \n\n"),
        ("  ", "\t"),
        (": ", ":\t"),
        (": ", ":\u00a0"),
        ("  ", "\u00a0\u00a0"),
        ("\n", "\u00a0\n"),
        ("100000", "1e5"),
        ("100000", "1.0E+5"),
        ("100000", "100_000"),
        ("0.5", "'.5'"),
        ("true", "Yes"),
        ("task: deblur", "Task: DEBLUR"),
        ("tv", "TV"),
        ("read_noise", "Read-Noise"),
        ("data/a.tif", ".\\data\\a.tif"),
        ("prior:\n  name:", "prior:"),
        ("prior:\n  name:", "prior.name:"),
        ("noise:\n  read", "seed:\nmask: none\nnoise:\n  sigma: Auto\n  read"),
    ],
)
def test_other_spellings_give_the_same_recipe(load, old, new):
    assert load(CLEAN.replace(old, new)) == load(CLEAN)


def test_the_key_decides_the_type(load):
    recipe = load("task: denoise\nmask: 001\nhdu: 1\naxes: NO\nseed: 9007199254740993\n")
    assert (Path(recipe.mask).name, recipe.hdu, recipe.axes) == ("001", 1, "NO")
    assert recipe.seed == 2**53 + 1


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("solver: {iteratons: 10}", "line 2: unknown key 'solver.iteratons'.*'solver.iterations'"),
        ("sigma: 3", "'noise.sigma'"),
        ("solvr: {ess: 3}", "'solver'"),
        ("seed: 1\nSeed: 2", "line 3: .*'seed' repeats line 2"),
        ("prior: tv\nprior: {name: tv}", "line 3: .*repeats line 2"),
        ("solver: {ess: 1}\nsolver: {chains: 2}", "'solver' repeats line 2"),
        ("prior: [tv", "line 2: not valid YAML"),
        ("solver:\n\tess: 1\n  chains: 2", "tabs"),
        ("level: 90", "level must be a number above 0 and below 1"),
        ("seed: 1.5", "whole number"),
        ("noise: 3", "noise holds keys"),
        ("noise: {sigma: .nan}", "finite"),
        ("background: 1e999", "finite"),
        ("background: 0,5", "point"),
        ("noise: {sigma: 0,5}", "comma"),
        ("noise: {sigma:3}", "space after the colon"),
        ("psf: []", "empty"),
        ("boundary: closed", "open or periodic"),
        ('input: "C:\\Users\\a.tif"', "single quotes"),
        ('input: "data\\test.tif"', "single quotes"),
        ("brand_new: 1\nversion: 99", "version 99.*Upgrade"),
        ("seed: !!python/object/apply:os.getpid []", "seed must be"),
        ("---\ntask: deblur", "not valid YAML"),
        ("input: " + "[" * 100_000, "nested"),
        ("input:\n" + "- " * 100_000, "nested"),
        ("input: &self [*self]", "expands"),
        ("#" * 2**20, "1 MB"),
        ("input: [&a " + "x" * 100_000 + ", *a" * 2000 + "]", "expands"),
        ("cases: [&a {prior: tv}, {<<: *a}]", "merge key"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_names_the_file_and_its_cause(load, line, words):
    with pytest.raises(RecipeError, match=f"^recipe.yaml.*{words}"):
        load(f"task: denoise\n{line}\n")


def test_an_alias_bomb_is_refused(load):
    levels = [f"&a{n} [{', '.join([f'*a{n - 1}'] * 99)}]" for n in range(1, 7)]
    with pytest.raises(RecipeError, match="expands"):
        load(f"task: denoise\ninput: [&a0 x, {', '.join(levels)}]\n")


@pytest.mark.parametrize("content", [b"", b"- a", b"\x89PNG\r\n", b"a\0", CLEAN.encode("utf-16")])
def test_what_is_no_recipe_is_refused(load, content):
    with pytest.raises(RecipeError, match=r"^recipe.yaml"):
        load(content)


def test_paths_are_relative_to_the_recipe(tmp_path):
    path = tmp_path / "recipes" / "a.yaml"
    path.parent.mkdir()
    path.write_text("task: deblur\npsf: [box:3, ../psf.tif]\nprior: mine.npz\naxes: YX\n")
    recipe = load_recipe(path)
    assert recipe.psf == ["box:3", str(tmp_path / "psf.tif")] and recipe.axes == "YX"
    assert recipe.prior.name == str(path.parent / "mine.npz")


def test_assignments():
    assignments = ["solver.ess=2e2", "sigma=[1, a.tif]", "prior={name: tv}", "mask=a=b #1.png"]
    assert parse_assignments(assignments) == {
        "solver.ess": 200,
        "noise.sigma": [1, "a.tif"],
        "prior.name": "tv",
        "mask": "a=b #1.png",
    }
    for wrong in ("seed", "sead=1", "seed=[1", "seed="):
        with pytest.raises(RecipeError, match=r"^--set"):
            parse_assignments([wrong])


@pytest.mark.parametrize("name", bundled_recipes())
def test_bundled_recipes_load_and_find_their_files(name):
    recipe = load_recipe(bundled_recipes()[name])
    assert [path for _, path in paths_in(settings_of(recipe)) if not Path(path).exists()] == []
