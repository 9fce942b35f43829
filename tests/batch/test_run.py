"""Batches, with a stand-in for the sampler."""

import csv
import errno
import io
import os
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile

from bayesrestore.batch import job
from bayesrestore.batch.executor import LocalExecutor
from bayesrestore.batch.folders import open_output
from bayesrestore.batch.outcome import exit_status
from bayesrestore.batch.run import Batch
from bayesrestore.batch.sources import find_sources
from bayesrestore.batch.summary import write_summary
from bayesrestore.files.restoration import Restoration
from bayesrestore.pipeline.solve import default_ess
from bayesrestore.recipe.build import build_recipe, revise
from bayesrestore.recipe.keys import settings_of
from bayesrestore.recipe.load import load_recipe

OUT = Path("out")
FATAL_VALUE = 666


@pytest.fixture(autouse=True)
def three_images(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    for value, name in enumerate("abc", start=1):
        save(f"in/{name}.tif", value)


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def save(path, value):
    tifffile.imwrite(path, np.full((6, 7), value, "f4"))


def add_sigma(image, recipe, *, jobs, progress, checkpoint):
    """Takes the image's mean for its noise level, and adds that to it."""
    if image.values.max() == FATAL_VALUE:
        os._exit(9)
    sigma = float(image.values.mean()) if recipe.noise.sigma == "auto" else recipe.noise.sigma
    ess = recipe.solver.ess or default_ess(recipe)
    progress("sampling", 0.5)
    report = {"sigma": sigma, "capped": ess > 1e6, "checkpoint": names_in(checkpoint)}
    resolved = revise(recipe, {"noise.sigma": sigma, "solver.ess": ess})
    return Restoration(image, image.values + sigma, image.values, report, resolved)


def run(*inputs, settings=(), cores=1, restore=add_sigma, progress=lambda *_: None, **options):
    recipe = build_recipe({"task": "denoise", **dict(settings)})
    batch = Batch(recipe, find_sources(inputs), OUT, restore, **options)
    with open_output(OUT):
        outcomes = dict(batch.run(LocalExecutor(cores, None), progress))
    return [outcomes[index] for index in sorted(outcomes)]


def statuses(*inputs, **options):
    return [outcome.status for outcome in run(*inputs, **options)]


def value_of(name):
    return tifffile.imread(OUT / name / "restored.tif")[0, 0]


def replay(name, changes=(), **options):
    recipe = load_recipe(OUT / name / "recipe.yaml")
    return statuses(recipe.input, settings=settings_of(recipe) | dict(changes), **options)


@pytest.mark.parametrize("cores", [1, 2])
def test_one_bad_file_does_not_stop_the_rest(cores):
    Path("in/b.tif").write_text("not an image")
    calls = set()
    outcomes = run("in", "absent.tif", cores=cores, progress=lambda *call: calls.add(call))
    assert [outcome.status for outcome in outcomes] == ["restored", "failed", "restored", "failed"]
    assert exit_status(outcomes) == 1 and "b.tif" in outcomes[1].error
    assert names_in(OUT) == ["a", "c"] and (value_of("a"), value_of("c")) == (2, 6)
    assert calls == {(0, "sampling", 0.5), (2, "sampling", 0.5)}
    with write_summary(OUT, outcomes).open() as table:
        rows = [(row["result"], row["sigma"]) for row in csv.DictReader(table)]
    assert rows == [("a", "1.0"), ("", ""), ("c", "3.0"), ("", "")]


@pytest.mark.skipif(sys.platform != "linux", reason="a spawned worker cannot import this module")
def test_a_worker_that_dies_costs_only_its_own_input():
    save("in/a.tif", FATAL_VALUE)
    save("in/b.tif", FATAL_VALUE)
    assert statuses("in", cores=2) == ["failed", "failed", "restored"]
    assert names_in(OUT) == ["c"]


def test_the_summary_replaces_only_a_summary():
    outcomes = run("in")
    assert write_summary(OUT, outcomes) == write_summary(OUT, outcomes) == OUT / "summary.csv"
    (OUT / "summary.csv").write_text("mine")
    assert write_summary(OUT, outcomes).name == "bayesrestore_summary.csv"
    assert (OUT / "summary.csv").read_text() == "mine"


def test_finished_work_is_skipped_by_content_and_other_work_is_refused():
    run("in")
    Path("in").rename("moved")
    save("moved/b.tif", 20)
    (OUT / "c" / "restored.tif").unlink()
    assert statuses("moved") == ["skipped", "failed", "restored"]
    [refused] = run("moved/a.tif", settings={"seed": 1})
    assert "--overwrite" in refused.error and value_of("b") == 4
    assert statuses("moved/b.tif", overwrite=True) == ["restored"] and value_of("b") == 40


def test_a_changed_companion_is_other_work():
    settings = {"mask": "in/c.tif"}
    run("in/a.tif", settings=settings)
    save("in/c.tif", 0)
    assert statuses("in/a.tif", settings=settings) == ["failed"]


def test_only_a_higher_ess_replaces_a_result():
    asked = [10, None, None, 1000, 1000, 900]
    found = [statuses("in/a.tif", settings={"solver.ess": ess})[0] for ess in asked]
    assert found == ["restored", "restored", "skipped", "restored", "skipped", "failed"]


def test_a_capped_result_keeps_its_exit_status_when_skipped():
    assert [exit_status(run("in", settings={"solver.ess": 1e7})) for _ in range(2)] == [3, 3]


def test_the_resolved_recipe_is_the_same_work():
    run("in")
    assert Path(load_recipe(OUT / "b" / "recipe.yaml").input) == Path("in/b.tif")
    assert replay("b") == ["skipped"]


def test_a_piped_input_stays_with_its_result(monkeypatch):
    piped = Path("in/b.tif").read_bytes()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped)))
    assert statuses("-") == ["restored"]
    assert replay("stdin", {"solver.ess": 100}) == replay("stdin", overwrite=True) == ["restored"]
    assert (OUT / "stdin" / "stdin.tif").read_bytes() == piped and value_of("stdin") == 4


def test_shared_parameters_come_from_the_first_good_input_even_after_a_restart():
    Path("in/a.tif").write_text("not an image")
    run("in/b.tif", share_parameters=True)
    assert statuses("in", share_parameters=True) == ["failed", "skipped", "restored"]
    assert value_of("c") == 3 + 2


def test_an_interrupted_run_finds_its_checkpoint_again():
    def interrupted(image, recipe, *, checkpoint, **_):
        (checkpoint / "state").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run("in/a.tif", restore=interrupted)
    assert not (OUT / "a").exists()
    [outcome] = run("in/a.tif", settings={"solver.ess": 100})
    assert outcome.report["checkpoint"] == ["state"] and names_in(OUT) == ["a"]


def test_a_full_disk_leaves_the_earlier_result(monkeypatch):
    def fill_the_disk(folder, *_, **__):
        (folder / "restored.tif").write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    run("in/a.tif")
    monkeypatch.setattr(job, "write_results", fill_the_disk)
    assert all("disk is full" in outcome.error for outcome in run("in", overwrite=True))
    assert names_in(OUT) == ["a"] and value_of("a") == 2
