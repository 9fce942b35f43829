import csv
import json

import numpy as np
import pytest
import tifffile
from click.testing import CliRunner

from bayesrestore.cli import cli
from bayesrestore.resources import bundled_recipes

CLEAN = np.kron(np.random.default_rng(0).uniform(20, 200, (4, 4)), np.ones((6, 6)))
RECIPE = "task: deblur\ninput: clean.tif\npsf: gaussian:1\nsimulate: {bsnr: 20}\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "study").mkdir()
    tifffile.imwrite(tmp_path / "study/clean.tif", CLEAN)
    return tmp_path


def compare(folder, text, *arguments, command="compare"):
    (folder / "study/mine.yaml").write_text(text)
    return CliRunner().invoke(cli, [command, "study/mine.yaml", "-j", "1", *arguments])


def table(folder):
    with (folder / "compared/mine-comparison/table.csv").open() as file:
        return list(csv.DictReader(file))


def test_table_and_figure(folder):
    result = compare(folder, RECIPE, "--solvers", "salsa,admm,skrock,wiener", "--ess", "20")
    assert result.exit_code == 0, result.output
    salsa, admm, skrock, wiener = table(folder)
    assert salsa["weight"] == admm["weight"] == skrock["weight"]
    assert (skrock["prior"], wiener["prior"]) == ("tv", "gradient")
    assert float(salsa["snr"]) == pytest.approx(float(admm["snr"]), abs=0.1)
    assert float(salsa["isnr"]) > 0
    assert salsa["coverage"] == salsa["ess_per_second"] == ""
    assert float(skrock["coverage"]) > 0.7
    assert f"{float(skrock['snr']):.2f}" in result.stdout
    written = {path.name for path in (folder / "compared/mine-comparison").iterdir()}
    assert {"table.md", "figure.png"} <= written
    again = compare(folder, RECIPE, "--solvers", "admm")
    assert again.exit_code == 1 and "--overwrite" in again.stderr
    assert len(table(folder)) == 4


def test_settings_override_in_order_and_labels_stay_text(folder):
    text = RECIPE + (
        "prior: {weight: 0.1}\nsolver: {rho: 1, iterations: 16}\n"
        "cases: [{label: '=a|b', rho: 2, input: clean.tif}, {weight: 0.3}]\n"
        "solvers: [sgs, {label: loose, solver: sgs, rho: 5}]\n"
    )
    assert compare(folder, text, "--no-figure", command="run").exit_code == 0
    found = [(row["case"], row["solver"], round(float(row["rho"]))) for row in table(folder)]
    assert found == [
        ("'=a|b", "sgs", 2),
        ("'=a|b", "loose", 5),
        ("weight=0.3", "sgs", 1),
        ("weight=0.3", "loose", 5),
    ]
    assert "=a\\|b" in (folder / "compared/mine-comparison/table.md").read_text()
    chosen = ("--solvers", "loose", "--cases", "weight=0.3", "--set", "rho=7", "--json")
    row = json.loads(compare(folder, text, "--no-figure", "--overwrite", *chosen).stdout)
    assert (row["rho"], row["weight"]) == pytest.approx((7, 0.3))


def test_several_inputs_get_a_mean_and_one_failure_spares_the_rest(folder):
    tifffile.imwrite("study/dim.tif", CLEAN / 2)
    (folder / "study/broken.tif").write_text("not an image")
    result = compare(folder, RECIPE, "study", "--solvers", "admm", "--no-figure")
    assert result.exit_code == 1 and "broken.tif" in result.stderr
    first, second, mean = table(folder)
    assert float(mean["mae"]) == pytest.approx((float(first["mae"]) + float(second["mae"])) / 2)


@pytest.mark.parametrize(
    ("more", "arguments", "message"),
    [
        ("", [], "--solvers"),
        ("", ["--solvers", "admm,sgz"], "sgs"),
        ("", ["--solvers", "admm,pidal"], "photon counts"),
        ("", ["--solvers", "admm", "--prior", "tvv"], "tvv"),
        ("", ["--solvers", "admm", "--sigma", "2"], "only one"),
        ("cases: [{wieght: 1}]", ["--solvers", "admm"], "line 5"),
        ("cases: [{cases: [{weight: 1}]}]", ["--solvers", "admm"], "top"),
        ("cases: [{label: one}]", ["--solvers", "admm", "--cases", "two"], "one"),
    ],
)
def test_mistakes_are_refused_before_anything_runs(folder, more, arguments, message):
    result = compare(folder, RECIPE + more, *arguments)
    assert result.exit_code == 2 and message in result.stderr
    assert not (folder / "compared").exists()


@pytest.mark.parametrize("name", ["deblurring", "inpainting", "deconvolution", "poisson", "rho"])
def test_published_recipes_take_any_image(name):
    path = str(bundled_recipes()[f"slides-{name}"])
    short = ["--iterations", "16", "--set", "burn_in=4", "--no-figure", "--json", "-j", "1"]
    result = CliRunner().invoke(cli, ["compare", path, "study/clean.tif", *short])
    assert result.exit_code == 0, result.output
    rows = [json.loads(line) for line in result.stdout.splitlines()]
    assert len(rows) >= 3 and all(row["snr"] > 3 for row in rows)
