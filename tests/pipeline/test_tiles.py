"""Tiles, memory limits, scratches, and runs that are resumed or extended."""

from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest
import tifffile
from astropy.io import fits
from scipy import signal

from bayesrestore import paging, restore
from bayesrestore.errors import InputError
from bayesrestore.files import metrics
from bayesrestore.files.read import image_from_array
from bayesrestore.files.write import write_map
from bayesrestore.inference import checkpoint
from bayesrestore.pipeline import assemble, memory, observation, pieces
from bayesrestore.pipeline.resources import Resources
from bayesrestore.pipeline.restore import pieces_of, restore_image
from bayesrestore.pipeline.tiles import cut_tiles
from bayesrestore.recipe.build import build_recipe

MAPS = ("restored", "lower", "upper", "std")


def scene(shape, sigma=2.0):
    rng = np.random.default_rng(0)
    rows, columns = np.indices(shape)
    return 100 + 40 * np.sin(rows / 9) * np.sign(np.sin(columns / 7)) + rng.normal(0, sigma, shape)


def run(values, settings, **options):
    usual = {"task": "denoise", "noise.sigma": 2, "prior.name": "tv", "prior.weight": 0.2}
    return restore_image(image_from_array(values), build_recipe(usual | settings), **options)


def same_maps(first, second):
    return all(np.array_equal(getattr(first, name), getattr(second, name)) for name in MAPS)


@pytest.mark.parametrize("periodic", [False, True])
def test_cores_cover_each_pixel_once(periodic):
    covered = np.zeros((3, 50, 71), int)
    for tile in cut_tiles(covered.shape, 20, 6, periodic):
        covered[tile.core] += 1
        assert all(
            w.start <= c.start and c.stop <= w.stop
            for c, w in zip(tile.core, tile.window, strict=True)
        )
    assert (covered == 1).all()


def test_the_overlap_outlasts_the_ringing_of_a_sharp_blur():
    """Each row is a Gaussian problem of its own here, which can be solved exactly."""
    length, sigma, seam = 400, 0.05, 200
    y = scene((4, length), sigma)
    settings = {"psf": np.ones((1, 9)), "sigma": sigma, "prior": "tikhonov", "weight": 1.0}
    found = restore(y, tile=seam, iterations=8, jobs=1, **settings)
    blur = signal.convolve(np.eye(length), np.ones((1, 9)) / 9, "same") / sigma

    def variance(rows):
        return np.linalg.inv(blur[:rows].T @ blur[:rows] + np.eye(length))[seam - 1, seam - 1]

    def excess(margin):
        return variance(seam + margin) / variance(length) - 1

    assert excess(found.recipe.overlap) < 0.005 < excess(found.recipe.overlap // 2)


def test_tiles_differ_from_the_whole_as_two_seeds_do():
    y = signal.convolve(scene((44, 132), 0), np.ones((5, 5)) / 25, "valid")
    y += np.random.default_rng(1).normal(0, 1, y.shape)
    y[10:26, 56:72] = np.nan  # a hole across the seam
    settings = {"psf": "box:5", "sigma": 1, "weight": 0.15, "iterations": 1200, "jobs": 1}
    wholes = [restore(y, seed=seed, **settings) for seed in range(3)]
    tiled = [restore(y, seed=seed, tile=64, **settings) for seed in range(3, 6)]

    def distance(pairs, name, place):
        gaps = [(getattr(a, name) - getattr(b, name)) / wholes[0].std for a, b in pairs]
        return np.sqrt(np.mean([gap[place] ** 2 for gap in gaps]))

    for name, place in product(MAPS[:3], (np.s_[:], np.s_[:, 58:70])):
        seeds = distance([*combinations(wholes, 2), *combinations(tiled, 2)], name, place)
        assert distance(product(wholes, tiled), name, place) < 1.1 * seeds, (name, place)


@pytest.mark.parametrize("boundary", ["open", "periodic"])
def test_a_prior_with_coarse_levels_is_the_same_in_every_tile(boundary):
    y = scene((48, 136))
    settings = {"task": "denoise", "noise.sigma": 2, "prior.name": "experts", "prior.weight": 0.3}

    def pulls(tile):
        recipe = build_recipe(settings | {"tile": tile, "overlap": 43, "boundary": boundary})
        pull = np.empty_like(y)
        for piece in pieces_of(image_from_array(y), recipe, 1):
            part = piece.plane.cut(piece.tile.window)
            posterior = piece.model.posterior(part, boundary == "periodic" and not tile)
            x = np.zeros(posterior.shape, np.float32)
            x[posterior.frame] = part.values / piece.model.units.scale
            posterior.prior.gradient(x, gradient := np.empty_like(x))
            pull[piece.tile.core] = gradient[posterior.frame][0][piece.tile.core_in_window]
        return pull[20:-20, 30:-30]

    whole = pulls(0)
    assert np.abs(pulls(70) - whole).max() < 1e-3 * whole.std()


def test_memory_sets_the_tiles_and_the_recipe_replays_them():
    y, short = scene((300, 300)), {"solver.iterations": 8}
    limit = Resources(memory.PROGRAM_BYTES + 20 * 10**6)
    one, two = (run(y, short, jobs=n, resources=limit) for n in (1, 2))
    assert 0 < one.recipe.tile < 300
    assert same_maps(one, two)
    assert same_maps(one, restore_image(image_from_array(y), one.recipe))


def test_tiles_shrink_to_a_containers_memory_unasked(monkeypatch):
    monkeypatch.setattr(memory, "_limits", lambda: [memory.PROGRAM_BYTES + 20 * 10**6])
    assert 0 < run(scene((300, 300)), {"solver.iterations": 8}).recipe.tile < 300


def test_a_run_that_cannot_fit_says_so_before_it_samples():
    def progress(stage, share):
        raise AssertionError(stage)

    with pytest.raises(InputError, match=r"needs about 2\d\d MB .* may use 100 MB"):
        run(scene((64, 64)), {}, resources=Resources(10**8), progress=progress)


def test_maps_in_files_are_the_same_and_are_written_alike(tmp_path, monkeypatch):
    y, settings = scene((40, 50)), {"solver.iterations": 16, "tile": 25}
    held = run(y, settings)
    monkeypatch.setattr(assemble, "LARGEST_MAPS_IN_MEMORY", 0)
    monkeypatch.setattr(paging, "BAND_VALUES", 120)
    mapped = run(y, settings, checkpoint=tmp_path)
    assert paging.is_mapped(mapped.upper)
    assert same_maps(held, mapped)
    for kind, read in (("tiff", tifffile.imread), ("fits", fits.getdata)):
        for name, result in (("held", held), ("mapped", mapped)):
            write_map(tmp_path / name, result.upper, replace(result.source, format=kind))
        assert np.array_equal(read(tmp_path / "mapped"), held.upper)
        assert (tmp_path / "mapped").stat().st_size == (tmp_path / "held").stat().st_size


@pytest.mark.parametrize("limit", [1, 7, 30, 1000])
def test_bands_cover_an_array_in_order(monkeypatch, limit):
    monkeypatch.setattr(paging, "BAND_VALUES", limit)
    values = np.arange(120).reshape(2, 3, 4, 5)
    parts = [values[band].ravel() for band in paging.bands(values)]
    assert max(map(len, parts)) <= limit
    assert np.concatenate(parts).tolist() == [*range(120)]


def test_scores_do_not_depend_on_the_bands(monkeypatch):
    truth, estimate = scene((60, 40), 0), scene((60, 40))
    arguments = (estimate, truth, estimate + 3, "YX", estimate - 2, estimate + 2)
    whole = metrics.score(*arguments)
    monkeypatch.setattr(paging, "BAND_VALUES", 100)
    monkeypatch.setattr(metrics, "SSIM_VALUES", 100)
    assert metrics.score(*arguments) == pytest.approx(whole)


def test_the_noise_of_a_large_plane_is_measured_on_an_excerpt(monkeypatch):
    monkeypatch.setattr(observation, "EXCERPT_VALUES", 200**2)
    found = run(scene((260, 300)), {"noise.sigma": "auto", "solver.iterations": 8})
    assert found.report["sigma"] == pytest.approx(2, rel=0.06)


def test_only_the_scratches_of_a_large_image_are_sampled(monkeypatch):
    monkeypatch.setattr(pieces, "WHOLE_UP_TO", 100**2)
    y = scene((320, 400))
    y[61:67, 40:90] = np.nan  # across the corner of four cells
    holes, near = np.isnan(y), np.s_[45:83, 24:106]
    found, whole = run(y, {"task": "inpaint"}), run(y[near], {"task": "inpaint"})
    assert found.recipe.holes_only
    assert pieces.HOLES_ONLY_NOTE in found.report["notes"]
    assert np.allclose(found.restored[~holes], y[~holes])
    assert np.allclose((found.upper - found.lower)[~holes], 2 * 1.645 * 2, atol=0.01)
    gap = ((found.restored[near] - whole.restored) / whole.std)[holes[near]]
    assert np.sqrt(np.mean(gap**2)) < 1.5 * np.sqrt(2 / whole.report["ess"])
    assert np.mean((found.std[near] / whole.std)[holes[near]]) == pytest.approx(1, abs=0.06)


@pytest.fixture
def count_steps(monkeypatch):
    """Counts the kinetic sampler's steps, and interrupts at `stop`."""
    from bayesrestore.solvers.kinetic.sampler import Kinetic

    tally, step = {"steps": 0, "stop": -1}, Kinetic.step

    def counted(*arguments):
        tally["steps"] += 1
        if tally["steps"] == tally["stop"]:
            raise KeyboardInterrupt
        return step(*arguments)

    monkeypatch.setattr(Kinetic, "step", counted)
    return tally


def test_an_interruption_keeps_finished_tiles_and_saves_the_one_in_hand(
    tmp_path, monkeypatch, count_steps
):
    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN_COPIES", 0)
    y, settings = scene((20, 40)), {"solver.iterations": 1024, "solver.burn_in": 20, "tile": 20}
    calm, total = run(y, settings), count_steps["steps"]
    count_steps.update(steps=0, stop=total - 100)
    with pytest.raises(KeyboardInterrupt):
        run(y, settings, checkpoint=tmp_path)
    count_steps.update(steps=0, stop=-1)
    assert same_maps(run(y, settings, checkpoint=tmp_path), calm)
    assert count_steps["steps"] == 4 * 64  # the last slice of each chain


@pytest.mark.parametrize("first", ["", "--ess 150"])
def test_a_higher_ess_extends_a_finished_run(tmp_path, monkeypatch, count_steps, first):
    from click.testing import CliRunner

    from bayesrestore.cli import cli

    monkeypatch.setattr(checkpoint, "LEAST_KEPT_SECONDS", 0)
    monkeypatch.setattr(checkpoint, "KEPT_BYTES_A_SECOND", np.inf)
    monkeypatch.chdir(tmp_path)
    tifffile.imwrite("y.tif", scene((20, 20)))

    def steps(options):
        count_steps["steps"] = 0
        line = f"denoise y.tif --sigma 2 --weight 0.2 --no-figure -j 1 {options}"
        assert CliRunner().invoke(cli, line, catch_exceptions=False).exit_code == 0
        return count_steps["steps"]

    direct, early, late = (
        steps("--ess 300 -o one"),
        steps(f"{first} -o two"),
        steps("--ess 300 -o two"),
    )
    assert late < direct - early / 2
    for name in MAPS:
        one, two = (tifffile.imread(f"{folder}/y/{name}.tif") for folder in ("one", "two"))
        assert np.array_equal(one, two)
