import json
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from bayesrestore import neural
from bayesrestore.cli import cli

RECIPE = """
task: denoise
input: clean
simulate: {bsnr: 10}
perceptual: true
solvers: [{solver: dpir, denoiser: tv}]
"""


@pytest.fixture
def compare(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("clean").mkdir()
    for name, top in (("a", 120), ("b", 250)):
        Image.fromarray(np.tile(np.linspace(0, top, 32).astype("u1"), (32, 1))).save(
            f"clean/{name}.png"
        )
    Path("table.yaml").write_text(RECIPE)
    return lambda more="": CliRunner().invoke(cli, f"compare table.yaml --no-figure {more}").stdout


def mock_library(monkeypatch, lpips, fid):
    image = SimpleNamespace(
        LearnedPerceptualImagePatchSimilarity=lpips, FrechetInceptionDistance=fid
    )
    monkeypatch.setattr(neural, "is_installed", lambda *modules: True)
    monkeypatch.setitem(sys.modules, "torchmetrics", SimpleNamespace(image=image))


def test_the_table_says_when_the_weights_cannot_be_had(compare, monkeypatch):
    def offline(*arguments, **options):
        raise OSError

    mock_library(monkeypatch, offline, offline)
    table = compare()
    assert table.count("n/a") == 6
    assert "weights could not be had" in table


def test_the_library_gets_rgb_from_0_to_1_and_fid_goes_with_the_mean(compare, monkeypatch):
    pytest.importorskip("torch")
    seen = []
    fid = SimpleNamespace(update=lambda x, real: seen.append((x.shape, real)), compute=seen.__len__)
    mock_library(monkeypatch, lambda *_, **__: lambda made, real: real.max(), lambda **_: fid)
    rows = [json.loads(line) for line in compare("--json").splitlines()]
    assert [255 * row["lpips"] for row in rows] == pytest.approx([120, 250, 185])
    assert [row.get("fid") for row in rows] == [None, None, 4]
    assert seen == [((1, 3, 32, 32), False), ((1, 3, 32, 32), True)] * 2
