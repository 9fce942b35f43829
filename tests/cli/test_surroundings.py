"""Odd file names, a read-only home, shared output folders, and limits on cores and memory."""

import csv
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
import tifffile
from astropy.io import fits

from bayesrestore.cli.caches import provide_cache
from bayesrestore.files import figure_worker
from bayesrestore.recipe.load import load_recipe

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's names and limits")
QUICK = ["--prior", "tv", "--weight", "0.1", "--iterations", "8"]
NAMES = ["=1+1 é $x^$", "-星 $\\frac$", "a'b\"c,[1] #x: y", "no\xa0break", "a\tb\nc", "1e5"]


def start(*words, **options):
    command = [sys.executable, "-m", "bayesrestore", "denoise", *words, *QUICK]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)


def finish(process, status=0):
    said = process.communicate(timeout=120)[1]
    assert process.returncode == status, said
    return said


def test_odd_names_survive_in_figures_headers_tables_and_recipes(invoke):
    Path("in").mkdir()
    for name in NAMES:
        fits.writeto(f"in/{name}.fits", tifffile.imread("a.tif"), fits.Header({"OBJECT": "=M $1"}))
    shutil.copy("psf.tif", "$é f.tif")
    invoke(["deblur", "in", "--psf", "$é f.tif", "--jobs", "1", *QUICK])
    for name in NAMES:
        result = Path("restored", name)
        recipe = load_recipe(result / "recipe.yaml")
        assert Path(recipe.input).samefile(f"in/{name}.fits") and recipe.psf == "$é f.tif"
        assert (result / "figure.png").read_bytes().startswith(b"\x89PNG")
        assert fits.getheader(result / "restored.fits")["OBJECT"] == "=M $1"
    with Path("restored/summary.csv").open(encoding="utf-8", newline="") as table:
        cells = {row["result"] for row in csv.DictReader(table)}
    assert cells == {"'" * (name[0] in "=-") + name for name in NAMES}


def test_two_runs_share_an_output_folder(folder):
    runs = [start("a.tif", "b.tif", "--no-figure", "--jobs", "1") for _ in range(2)]
    assert "".join(map(finish, runs)).count("already done") == 2
    assert sorted(path.name for path in Path("restored").iterdir()) == ["a", "b", "summary.csv"]


def limited(megabytes):
    def limit():
        import resource

        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        resource.setrlimit(resource.RLIMIT_AS, (megabytes * 2**20,) * 2)

    return limit


def test_one_core_and_little_memory_give_the_same_maps(invoke):
    invoke(["denoise", "a.tif", "-o", "free", "--no-figure", *QUICK])
    finish(start("a.tif", preexec_fn=limited(900)))
    maps = [tifffile.imread(f"{output}/a/upper.tif") for output in ("free", "restored")]
    np.testing.assert_array_equal(*maps)


def test_a_limit_too_low_for_the_libraries_is_named(folder):
    assert "ulimit -v" in finish(start("a.tif", "--no-figure", preexec_fn=limited(250)), 1)


@pytest.fixture
def spare(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"HOME": os.devnull})
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path / f"bayesrestore-cache-{os.getuid()}"


def test_without_a_home_the_caches_go_to_a_private_folder(spare):
    provide_cache()
    assert os.environ["XDG_CACHE_HOME"] == str(spare) and spare.stat().st_mode & 0o777 == 0o700


def test_a_cache_that_others_could_write_is_not_used(spare):
    spare.mkdir()
    spare.chmod(0o777)
    provide_cache()
    assert "XDG_CACHE_HOME" not in os.environ


def test_a_writable_home_keeps_its_caches(spare):
    os.environ["HOME"] = str(spare.parent)
    provide_cache()
    assert "XDG_CACHE_HOME" not in os.environ


def test_a_task_without_images_starts_no_process_for_their_figure(invoke, monkeypatch):
    monkeypatch.setattr(figure_worker, "_start", lambda: pytest.fail("it was started"))
    invoke("run logistic --iterations 16")
    assert Path("restored/patients/figure.png").exists()
