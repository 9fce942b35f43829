"""Every command in the README and the manual is accepted, and runs on small stand-in files."""

import re
import shlex
import shutil
from importlib.util import find_spec
from pathlib import Path

import click
import numpy as np
import pytest
import tifffile
from astropy.io import fits
from click.testing import CliRunner
from PIL import Image as Pillow
from scipy import ndimage

from bayesrestore.cli import cli
from bayesrestore.resources import RECIPES

ROOT = Path(__file__).parents[2]
# These need a download, a GPU, a pipe, minutes of training, or a file that the reader writes or
# that is far larger than the stand-ins. The walk-throughs have their own tests.
ONLY_PARSED = re.compile(
    r"google/|slides-learned|--device|mine\.py|study\.yaml|\.npz|safetensors|^train|[|<>$]"
    r"|run (vae|flow)|--crop 1200|restored/photo|sample_images/|psf (beads|stars)|:auto|--memory"
)
NEEDS_TORCH = re.compile(r"--solver (pnp-sgs|ddrm|mcg|score-sde|dip|direct)")


def documented():
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]:
        text = page.read_text("utf-8").replace("\\\n", "")
        launcher = r"(?:(?:mpiexec|srun) .*?)?"
        yield from re.findall(rf"^ *{launcher}bayesrestore ([a-z].*)", text, re.MULTILINE)
        yield from re.findall(rf"\| `{launcher}bayesrestore ([a-z][^`]*)` \|", text)


LINES = list(dict.fromkeys(shlex.join(shlex.split(line, comments=True)) for line in documented()))


def parsed(words):
    command, parent = cli, None
    while isinstance(command, click.Group):
        parent = click.Context(command, parent)
        command, words = command.commands[words[0]], words[1:]
    return command.make_context(command.name, words, parent)


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("stand-ins"), np.random.default_rng(0)
    field = ndimage.gaussian_filter(rng.normal(size=(104, 140)), 4)
    large = rng.poisson(60 + 30 * np.tanh(20 * field)).astype(np.uint8)
    small, labels = large[:32, :40], (field[:32, :40] > field[:32, :40].mean()).astype(np.uint8)
    star = ndimage.gaussian_filter(np.pad([[1.0]], 4), 1)
    files = {
        "galaxy.fits": large,
        "field.fits": rng.normal(ndimage.gaussian_filter(3e3 * (large == large.max()), 1), 1),
        "star.fits psf.fits psf.tif": star,
        "scan.tif photo.tif beads.tif counts.fits photo.png photo.jpg clean.png": small,
        "cameraman.png night/a.tif plates/B2/a.tif frames/a.png references/a.png": small,
        "blurred.tif today/a.tif": small,
        "labels.tif scratches.png holes.png masks/a.png": labels,
    }
    for names, values in files.items():
        for path in map(folder.joinpath, names.split()):
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.suffix in (".png", ".jpg"):
                Pillow.fromarray(values).save(path)
            else:
                (fits.writeto if path.suffix == ".fits" else tifffile.imwrite)(path, values)
    scale = {"imagej": True, "resolution": (15, 15), "metadata": {"unit": "um"}}
    tifffile.imwrite(folder / "cells.tif", small, **scale)
    shutil.copy(RECIPES / "data/outbreak.csv", folder / "cases.csv")
    example = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/recipes.md").read_text("utf-8"), re.S)
    (folder / "blurred.yaml").write_text(example[1], "utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        run(["deblur", "blurred.tif", "cells.tif", "--psf", "box:3"])
        run(["simulate", "clean.png"])
    return folder


def run(words):
    """With the shortest chains, and on a corner of a bundled image."""
    options = {option for each in parsed(words).command.params for option in each.opts}
    if "--ess" in words:
        words = [*words[: words.index("--ess")], *words[words.index("--ess") + 2 :]]
    short = {"--iterations": ["4"], "--no-figure": [], "--overwrite": [], "--jobs": ["1"]}
    if words[:2] in (["run", "deblur"], ["run", "inpaint"], ["run", "poisson"], ["run", "spikes"]):
        short["--crop"] = ["32"]
    if re.search("ddrm|mcg|score-sde", " ".join(words)):
        short["--set"] = ["denoiser.steps=4"]
    extra = [word for name, values in short.items() if name in options for word in (name, *values)]
    result = CliRunner().invoke(cli, words + extra, catch_exceptions=False)
    assert result.exit_code == 0, result.output


@pytest.mark.parametrize("line", LINES, ids=lambda line: line[:70])
def test_documented_command(line, stand_ins, tmp_path, monkeypatch):
    words = shlex.split(line)
    if ONLY_PARSED.search(line) or (NEEDS_TORCH.search(line) and not find_spec("torch")):
        parsed(words[: words.index("<")] if "<" in words else words)
        return
    monkeypatch.chdir(shutil.copytree(stand_ins, tmp_path / "here"))
    run(words)


def test_the_commands_were_found():
    assert len(LINES) > 80
