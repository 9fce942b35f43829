"""The commands with the real pipeline, on short chains."""

import io
import json
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import tifffile

from bayesrestore.recipe.load import load_recipe

QUICK = "--prior tv --iterations 40 --no-figure"
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals")


def maps(folder):
    return np.array([tifffile.imread(f"{folder}/{name}.tif") for name in ("restored", "upper")])


def start(line, **options):
    command = [sys.executable, "-m", "bayesrestore", *shlex.split(line)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)


def test_a_batch_is_the_same_on_any_number_of_cores_and_each_result_replays(invoke):
    Path("bad.tif").write_text("not an image")
    result = invoke(f"deblur . --psf psf.tif {QUICK} --jobs 1 --json", status=1)
    assert [json.loads(line)["input"] for line in result.stdout.splitlines()] == ["a.tif", "b.tif"]
    assert len(Path("restored/summary.csv").read_text().splitlines()) == 4
    with start(f"deblur a.tif b.tif --psf psf.tif {QUICK} --jobs 2 -q -o two") as process:
        assert (process.communicate()[1], process.returncode) == ("", 0)
    invoke("run restored/b -o again --no-figure")
    assert np.array_equal(maps("restored/b"), maps("two/b"))
    assert np.array_equal(maps("restored/b"), maps("again/b"))


def test_images_travel_through_pipes(invoke):
    degrade = "simulate - --psf box:3 --sigma 2 -o -"
    blurred = invoke(degrade, stdin=Path("a.tif").read_bytes()).stdout_bytes
    upper = invoke(f"deblur - --psf box:3 {QUICK} -o - --emit upper", stdin=blurred).stdout_bytes
    invoke(f"deblur - --psf box:3 {QUICK}", stdin=blurred)
    invoke("run restored/stdin/recipe.yaml -o again --no-figure")
    assert np.array_equal(tifffile.imread(io.BytesIO(upper)), maps("again/stdin")[1])


@pytest.mark.parametrize(
    ("damage", "task"),
    [("--psf psf.tif --bsnr 30", "deblur"), ("--missing 0.5", "inpaint"), ("--peak 9", "poisson")],
)
def test_a_simulation_comes_with_the_recipe_that_restores_it(invoke, damage, task):
    invoke(f"simulate a.tif {damage}")
    assert load_recipe(Path("simulated/a/recipe.yaml")).task == task
    report = json.loads(invoke(f"run simulated/a {QUICK} --json").stdout)
    assert report["metrics"]["psnr"] > 10
    assert "--overwrite" in invoke(f"simulate a.tif {damage} --seed 1", status=1).stderr


def test_a_capped_chain_gives_status_3_and_its_results(invoke):
    line = "denoise a.tif --prior tv --ess 1e6 --set solver.max_iterations=200 --no-figure -q"
    assert "a.tif" in invoke(line, status=3).stderr and maps("restored/a").shape == (2, 40, 36)


def test_the_demo_works_from_any_folder(invoke):
    assert len(invoke("demo --iterations 20").stderr.splitlines()) < 10
    assert Path("restored/blurred/figure.png").read_bytes().startswith(b"\x89PNG")


def test_info_suggests_a_command(invoke):
    assert "bayesrestore " in invoke("info a.tif").stdout.splitlines()[-1]
    assert json.loads(invoke("info a.tif --json").stdout)["input"] == "a.tif"


@posix_only
def test_a_closed_pipe_ends_quietly(folder):
    reader, writer = os.pipe()
    os.close(reader)
    with start(f"denoise a.tif {QUICK} -q -o -", stdout=writer) as process:
        os.close(writer)
        assert (process.communicate()[1], process.returncode) == ("", 141)


@posix_only
@pytest.mark.parametrize(("inputs", "sent"), [("a.tif", "SIGINT"), ("a.tif b.tif", "SIGTERM")])
def test_an_interrupted_run_says_so_and_leaves_no_result(folder, inputs, sent):
    number = getattr(signal, sent)
    process = start(f"denoise {inputs} --prior tv --iterations 1e8 --jobs 2 --no-figure -q")
    try:
        while not any(folder.glob("restored/.bayesrestore/*/check*")) and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(number)
        message = process.communicate(timeout=120)[1]
    finally:
        process.kill()
    assert message.startswith("Interrupted") and process.returncode == 128 + number
    assert not any(folder.glob("restored/[!.]*"))
