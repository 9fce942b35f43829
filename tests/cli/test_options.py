import subprocess
import sys
from pathlib import Path

import pytest

from bayesrestore.cli import cli
from bayesrestore.cli.options import OPTIONS
from bayesrestore.cli.request import RunOptions, recipe_from
from bayesrestore.recipe.keys import OPTION_KEYS, normalise


@pytest.mark.parametrize("name", cli.commands)
def test_each_command_explains_itself(invoke, name):
    assert "Usage:" in invoke([name, "--help"]).stdout


def test_help_loads_no_heavy_library():
    code = "import sys, bayesrestore.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "yaml", "msgspec", "tqdm"} & set(loaded)


def test_each_option_has_a_destination_and_is_documented():
    manual = (Path(__file__).parents[2] / "docs" / "commands.md").read_text("utf-8")
    for option in OPTIONS:
        flag = option.flags.split()[-1]
        assert normalise(flag[2:]) in (*OPTION_KEYS, *RunOptions._fields, "set")
        assert f"`{flag}" in manual


def test_options_override_the_recipe_and_assignments_override_options():
    base = {"task": "deblur", "seed": 1, "level": 0.5, "solver.iterations": 9, "input": "old.tif"}
    options = {"seed": "2", "set": ("seed=3",), "ess": "1e2", "level": None, "jobs": 1}
    recipe = recipe_from(base, ["none"], options | {"sigma": ("1", "b.tif"), "psf": ("box:3",)})
    assert (recipe.seed, recipe.level, recipe.input, recipe.psf) == (3, 0.5, ["none"], "box:3")
    assert (recipe.solver.ess, recipe.solver.iterations) == (100, None)
    assert recipe.noise.sigma == [1, "b.tif"]


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("denoise a.tif --sigma=-1", 2, "sigma must be"),
        ("denoise a.tif --level 0", 2, "level must be"),
        ("denoise a.tif --set solver.chans=2", 2, "solver.chains"),
        ("denoise a.tif -o - --json", 2, "Choose one"),
        ("denoise a.tif --emit std", 2, "-o -"),
        ("denoise a.tif b.tif -o -", 2, "one image"),
        ("denoise a.tif -o b.tif", 2, "takes a folder"),
        ("deblur a.tif", 2, "psf"),
        ("deblur a.tif --psf gausian:2", 2, "gaussian"),
        ("deblur a.tif --psf absent.tif", 2, "absent.tif"),
        ("run absent.yaml", 2, "absent.yaml"),
        ("run a.tif", 2, "YAML"),
        ("simulate a.tif --sigma 1 --peak 9", 2, "Choose one"),
        ("simulate a.tif --bsnr nan", 2, "finite"),
        ("denoise absent.tif", 1, "absent.tif"),
        ("info absent.tif", 1, "absent.tif"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(invoke, folder, line, status, words):
    [message] = invoke(line, status).stderr.splitlines()
    assert words in message
    assert sorted(path.name for path in folder.iterdir()) == ["a.tif", "b.tif", "psf.tif"]


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("a.tif", 2, "bayesrestore info a.tif"),
        ("denoise a.tif --psf box:3", 2, "belongs to deblur, poisson"),
        ("deblur a.tif --psf 1.5", 2, "gaussian:1.5"),
        (
            "denoise a.tif --prior tv --iterations 8 --set rho=3",
            0,
            "ignores solver.rho",
        ),
    ],
)
def test_a_newcomer_is_shown_the_way(invoke, line, status, words):
    assert words in invoke(line, status).stderr
