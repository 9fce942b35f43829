import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from click.testing import CliRunner

from bayesrestore import restore
from bayesrestore.cli import cli
from bayesrestore.errors import InputError
from bayesrestore.model.priors.tikhonov import Tikhonov

CODE = """
from pathlib import Path
import numpy as np
from bayesrestore.model.priors.base import Prior

Path("loaded").touch()

def Shrink(image, level):
    return image * 4 / (4 + level**2)

class Squares(Prior):
    degree = 2
    ignores_offset = False

    def value(self, x):
        return self.weight / 2 * float(np.sum(x**2))

    def gradient(self, x, out):
        out[:] = self.weight * x

    def stiffness(self, shape):
        return np.full((1, *shape[1:-1], shape[-1] // 2 + 1), 2 * self.weight)
"""
DATA = np.random.default_rng(0).normal(3, 2, (16, 16)).astype(np.float32)


@pytest.fixture
def invoke(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BAYESRESTORE_NAMED_CODE", "[]")
    Path("mine.py").write_text(CODE)
    Path("job.yaml").write_text("task: denoise\ninput: a.tif\nnoise: {sigma: 2}\n")
    tifffile.imwrite("a.tif", DATA)

    def invoke(line, status=0):
        monkeypatch.setenv("BAYESRESTORE_NAMED_CODE", "[]")  # as in a new process
        result = CliRunner().invoke(cli, f"{line} --no-figure", catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


def test_a_denoiser_from_a_file_sees_the_inputs_units(invoke):
    invoke("run job.yaml --solver pnp-admm --denoiser mine.py:Shrink")
    np.testing.assert_allclose(tifffile.imread("restored/a/restored.tif"), DATA / 2, atol=1e-3)


def test_a_prior_from_a_file_is_sampled(invoke):
    invoke("run job.yaml --prior mine.py:Squares --weight 0.25")
    assert tifffile.imread("restored/a/std.tif").mean() == pytest.approx(2**0.5, rel=0.04)


def test_compare_gives_the_denoiser_only_to_the_solvers_that_use_one(invoke):
    line = "compare job.yaml --solvers pnp-admm,salsa --denoiser mine.py:Shrink --json"
    rows = [json.loads(row) for row in invoke(line).stdout.splitlines()]
    assert [row["prior"] for row in rows] == ["denoiser", "tv"]


@pytest.mark.parametrize(
    "line",
    [
        "prior: mine.py:Squares",
        "denoiser: mine.py:Shrink",
        "solver: pnp-admm\ndenoiser: mine.py:Shrink",
    ],
)
def test_a_recipe_alone_loads_no_code(invoke, line):
    Path("job.yaml").write_text(f"task: denoise\ninput: a.tif\n{line}\n")
    assert "never loads" in invoke("run job.yaml", 2).output
    assert not Path("loaded").exists()


def test_a_replay_needs_the_code_named_again_and_notices_edits(invoke):
    option = "--denoiser mine.py:Shrink"
    invoke(f"run job.yaml --solver pnp-admm {option}")
    assert option in invoke("run restored/a -o again", 2).output
    invoke(f"run restored/a -o again {option}")
    Path("mine.py").write_text(CODE + "\n# edited\n")
    assert "--overwrite" in invoke(f"run job.yaml --solver pnp-admm {option}", 1).output


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("--denoiser mine.py", "mine.py:NAME"),
        ("--denoiser mine.py:shrink", "defines no shrink"),
        ("--denoiser other.py:f", "no such file"),
        ("--denoiser broken.py:f", "SyntaxError"),
        ("--prior mine.py:Shrink", "not a prior"),
        ("--denoiser mine.py:Squares", "not a function"),
    ],
)
def test_mistakes_are_named(invoke, option, words):
    Path("broken.py").write_text("def f(:")
    assert words in invoke(f"run job.yaml {option}", 2).output


def test_restore_takes_a_prior_object():
    result = restore(DATA, sigma=2, prior=Tikhonov(1.0), weight=0.25, solver="fista")
    np.testing.assert_allclose(result.restored, DATA / 2, atol=1e-3)


def test_a_denoiser_of_the_wrong_shape_is_named():
    with pytest.raises(InputError, match="same shape"):
        restore(DATA, sigma=2, denoiser=lambda image, level: image[1:])
