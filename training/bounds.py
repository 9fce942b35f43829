"""Learn the correction of the bounds: `python training/bounds.py`. It needs the neural extra.

Random problems are restored with default settings, and a network learns by quantile regression
how far from the mean each bound should have been.
"""

import argparse
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from corpus import originals
from problems import Problem, random_problem
from tqdm import tqdm, trange
from volumes import random_volume

from bayesrestore.arrays import Array
from bayesrestore.files.read import image_from_array
from bayesrestore.files.restoration import Restoration
from bayesrestore.pipeline.bounds import LEVELS, MAPS, WEIGHTS, clues_by_window, log_factors
from bayesrestore.pipeline.clues import Clues
from bayesrestore.pipeline.restore import pieces_of, restore_image
from bayesrestore.recipe.build import build_recipe
from bayesrestore.recipe.dump import dump_recipe
from bayesrestore.recipe.keys import settings_from_options
from bayesrestore.recipe.load import load_recipe
from bayesrestore.recipe.schema import Recipe

# Of problems. Each sort is seeded by its place here.
COUNTS = {
    "any": 1000,
    "volume": 200,
    "wide": 80,
    "fine": 260,
    "hazy volume": 50,
    "published": 500,
    "smooth": 120,
}
SIDE, PUBLISHED_SIDE = 112, 160
PIXELS = 1500  # kept of each problem
UNITS, STEPS, BATCH, RATE, DECAY = 48, 20_000, 512, 4e-3, 0.15
FOLDS = 4
# Its shortfall comes from a few blank crops with added grain. Photographs as published have none.
UNWIDENED = (True, "sharp blur")


class Examples(NamedTuple):
    """The last axis counts pixels."""

    clues: Array
    doubt: Array
    needed: Array  # for each level, the logarithm of the factor that just takes in the truth


class Label(NamedTuple):
    source: str
    kind: str
    focus: str  # a key of COUNTS


class Solved(NamedTuple):
    """Maps have axes (colour, *space)."""

    recipe: Recipe
    maps: dict[str, Array]  # MAPS, and the bounds as "bands": (level, lower or upper, ...)


def problem_of(seed: tuple[int, int], photographs: list[Array]) -> Problem:
    focus, rng = list(COUNTS)[seed[0]], np.random.default_rng(seed)
    if focus.endswith("volume"):
        return random_volume(rng, focus != "volume")
    return random_problem(photographs, PUBLISHED_SIDE if focus == "published" else SIDE, rng, focus)


def solved(problem: Problem, stem: Path) -> Solved:
    """From the files at `stem`, which are made if they are missing."""
    maps, recipe = stem.with_suffix(".npz"), stem.with_suffix(".yaml")
    if not recipe.exists():
        result = solve(problem)
        found = {name: _planar(getattr(result, name), problem) for name in MAPS}
        bands = [[_planar(bound, problem) for bound in result.bands[level]] for level in LEVELS]
        np.savez(maps, **found, bands=bands)
        recipe.write_text(dump_recipe(result.recipe, stem.parent))
    with np.load(maps) as arrays:
        return Solved(load_recipe(recipe), dict(arrays))


def _planar(values: Array, problem: Problem) -> Array:
    is_colour = values.ndim == 3 and "axes" not in problem.options
    return np.moveaxis(values, -1, 0) if is_colour else values[None]


def solve(problem: Problem) -> Restoration:
    most = 1000 if problem.source == "volume" else 5000
    options = problem.options | {"prior.calibrated": False, "max_iterations": most}
    axes, psf = options.pop("axes", None), options.get("psf")
    recipe = build_recipe(
        settings_from_options(options if psf is None else options | {"psf": "psf"})
    )
    image = image_from_array(problem.observed, axes)
    return restore_image(image, recipe, load=lambda _: image_from_array(psf, axes), levels=LEVELS)


def examples_of(problem: Problem, result: Solved, rng: np.random.Generator) -> Examples:
    axes, psf = problem.options.get("axes"), problem.options.get("psf")
    image = image_from_array(problem.observed, axes)
    piece = pieces_of(image, result.recipe, 1, lambda _: image_from_array(psf, axes))[0]
    maps = result.maps
    windows = [clues for *_, clues in clues_by_window(maps, piece.plane, piece.model)]
    clues, doubt = (np.concatenate(each, axis=-3) for each in zip(*windows, strict=True))
    truth, needed = _planar(problem.truth, problem), []
    for lower, upper in maps["bands"]:
        centre = np.clip(maps["restored"], lower, upper)
        reach = np.where(truth < centre, centre - lower, upper - centre) + 1e-6 * maps["std"]
        needed.append(np.log(np.clip(np.abs(truth - centre) / reach, 0.01, 100)))
    missing = np.isnan(maps["residual"]).ravel()
    # The missing pixels are what inpainting is for, however few they are.
    chances = 1 / missing.size + 2 * missing / max(missing.sum(), 1)
    kept = rng.choice(missing.size, PIXELS, p=chances / chances.sum())
    parts = (clues, doubt[None], np.array(needed))
    return Examples(*(np.float32(each.reshape(len(each), -1)[:, kept]) for each in parts))


def fit(examples: list[Examples]) -> dict[str, Array]:
    clues, doubt, needed = (torch.tensor(np.hstack(e)) for e in zip(*examples, strict=True))
    least, most = np.quantile(clues[:, ::7], [0.0005, 0.9995], axis=1, keepdims=True)
    fixed = {"least": torch.tensor(least).float(), "most": torch.tensor(most).float()}
    fixed |= {"centre": clues.mean(1, keepdim=True), "spread": clues.std(1, keepdim=True) + 1e-3}
    sizes, learned = (len(clues), UNITS, UNITS, len(LEVELS)), {}
    for layer, (before, after) in enumerate(pairwise(sizes), 1):
        gain = 0.01 if layer == 3 else 1.0
        learned[f"matrix{layer}"] = (
            gain * torch.randn(after, before) / before**0.5
        ).requires_grad_()
        learned[f"bias{layer}"] = torch.zeros(after, 1, requires_grad=True)
    optimiser = torch.optim.AdamW(learned.values(), RATE, weight_decay=DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, total_steps=STEPS)
    rows = torch.vstack([clues, doubt, needed]).T.contiguous()
    levels = torch.tensor(LEVELS)[:, None]
    for _ in trange(STEPS, disable=None):
        batch = rows[torch.randint(len(rows), (BATCH,))].T
        clues, doubt, needed = batch.split([sizes[0], 1, sizes[-1]])
        excess = needed - log_factors(Clues(clues, doubt), fixed | learned)
        pinball = torch.maximum(levels * excess, (levels - 1) * excess)
        (pinball / (1 - levels) ** 0.5).mean().backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
    return {name: value.detach().numpy() for name, value in (fixed | learned).items()}


def with_margins(examples: list[Examples], labels: list[Label]) -> list[Examples]:
    """A network does less well on new scenes than on those that it was fitted to.

    So each kind of problem asks for as much more as it lacks when its scenes are left out.
    The published photographs have no say: nearly all are wallpapers, with little grain.
    """
    folds = [int(s) % FOLDS if s.isdigit() else n % FOLDS for n, (s, *_) in enumerate(labels)]
    groups = [(label.source.isdigit(), label.kind) for label in labels]
    excesses = defaultdict(list)
    for fold in range(FOLDS):
        weights = fit([each for each, own in zip(examples, folds, strict=True) if own != fold])
        for n, (clues, doubt, needed) in enumerate(examples):
            if folds[n] == fold and labels[n].focus != "published":
                excess = needed - log_factors(Clues(clues, doubt), weights)
                excesses[groups[n]].append(excess[LEVELS.index(0.9), doubt[0] > 0.5])
    margins = {group: np.quantile(np.hstack(each), 0.9) for group, each in excesses.items()}
    margins[UNWIDENED] = 0
    return [
        each._replace(needed=each.needed + np.float32(max(margins[group], 0)) * each.doubt)
        for each, group in zip(examples, groups, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=WEIGHTS)
    parser.add_argument("--root", type=Path, default=Path("/"), help="of Debian's packages")
    parser.add_argument(
        "--solved", type=Path, default=Path("solved"), help="keeps each result for the next run"
    )
    options = parser.parse_args()
    options.solved.mkdir(exist_ok=True)
    photographs, examples, labels = originals(options.root), [], []
    seeds = [(sort, n) for sort, count in enumerate(COUNTS.values()) for n in range(count)]
    for seed in tqdm(seeds):
        problem = problem_of(seed, photographs)
        result = solved(problem, options.solved / "{}-{}".format(*seed))
        examples.append(examples_of(problem, result, np.random.default_rng(seed)))
        labels.append(Label(problem.source, problem.kind, list(COUNTS)[seed[0]]))
    torch.manual_seed(0)
    np.savez_compressed(options.output, **fit(with_margins(examples, labels)))


if __name__ == "__main__":
    main()
