import random
from pathlib import Path

import pytest

from bayesrestore.batch.companions import Matcher, companions_of
from bayesrestore.batch.manifest import MANIFEST_NAME
from bayesrestore.batch.sources import find_sources
from bayesrestore.errors import InputError, RecipeError
from bayesrestore.recipe.build import build_recipe


@pytest.fixture(autouse=True)
def work_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def touch(*names):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    return list(names)


def names(*arguments, **options):
    return [source.name for source in find_sources(arguments, **options)]


def test_a_folder_gives_its_images_and_recursion_mirrors_the_tree():
    touch("in/b_0.5uM.ome.TIF", "in/a.png", "in/._a.png", "in/notes.txt", "in/day/c.fits.gz")
    Path("in/day/loop").symlink_to("..")
    assert names("in") == names("in", "in/a.png", "./in/") == ["a", "b_0.5uM"]
    assert names("in", recursive=True) == ["a", "b_0.5uM", "day/c"]
    assert names("in/*.png") == ["a"]


def test_results_and_companions_are_not_inputs():
    touch("a.tif", "psf.tif", "masks/a.png", "out/a/restored.tif", f"out/a/{MANIFEST_NAME}")
    assert names(".", recursive=True, companions=["psf.tif", "masks"]) == ["a"]
    assert names("a.tif", "out/a/restored.tif", output=Path("out")) == ["a"]
    assert names("out/a/restored.tif", output=Path("out")) == ["restored"]


def test_an_argument_without_images_says_why():
    touch("in/day/a.tif")
    absent, empty = find_sources(["absent.tif", "in"])
    assert "absent.tif: no such file" in absent.problem and "--recursive" in empty.problem


def test_clashing_names_show_what_differs():
    assert names(*touch("a.png", "a.tif", "b.tif")) == ["a_png", "a_tif", "b"]
    assert names(*touch("n/mon/raw/a.tif", "n/tue/raw/a.tif")) == ["mon_a", "tue_a"]
    touch("t/a.tif", "t/a/b.tif", "t/summary.csv.tif")
    assert names("t", recursive=True) == ["a_tif", "summary.csv_tif", "a/b"]


def test_names_are_distinct_whatever_the_files_and_their_order():
    folders, stems = ("", "d/", "e/", "d/e/", "d_e/"), ("a", "A", "d_a", "a_tif", "d_e_a")
    files = touch(*(f + stem + end for f in folders for stem in stems for end in (".tif", ".png")))
    rng = random.Random(0)
    for _ in range(30):
        chosen = rng.sample(files, rng.randint(2, 20))
        found = names(*chosen)
        assert len({name.casefold() for name in found}) == len(chosen)
        assert names(*reversed(chosen)) == found[::-1]


def test_companions_are_matched_by_name():
    touch("in/a.tif", "in/day/a.tif", "in/b.tif", "in/c.tif", "in/d.tif")
    touch("m/a.png", "m/day/a.png", "m/B_mask.png", "m/c.png", "m/c.jpg")
    matcher = Matcher(build_recipe({"task": "inpaint", "mask": "m"}))
    a, b, c, d, inner = find_sources(["in"], recursive=True)
    masks = [Path(matcher.recipe_for(source).mask).as_posix() for source in (a, b, inner)]
    assert masks == ["m/a.png", "m/B_mask.png", "m/day/a.png"]
    with pytest.raises(InputError, match="could be its mask"):
        matcher.recipe_for(c)
    with pytest.raises(InputError, match="has no mask"):
        matcher.recipe_for(d)


def test_masks_may_lie_among_their_images():
    touch("in/a.tif", "in/a_mask.png")
    recipe = build_recipe({"task": "inpaint", "mask": "in"})
    [source] = find_sources(["in"], companions=companions_of(recipe))
    assert Path(Matcher(recipe).recipe_for(source).mask) == Path("in/a_mask.png")


def test_a_missing_companion_stops_everything():
    with pytest.raises(RecipeError, match=r"bead.tif: no such file.*psf"):
        companions_of(build_recipe({"task": "deblur", "psf": "bead.tif"}))
