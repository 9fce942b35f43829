"""Learn the correction of the bounds: `python training/bounds.py`. It needs the neural extra.

Random problems are restored with default settings, and a network learns by quantile regression
how far from the mean each bound should have been.
"""

import argparse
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
from bayesrestore.pipeline.bounds import LEVELS, WEIGHTS, clues_by_window, log_factors
from bayesrestore.pipeline.clues import Clues
from bayesrestore.pipeline.restore import pieces_of, restore_image
from bayesrestore.recipe.build import build_recipe
from bayesrestore.recipe.keys import settings_from_options

PLANES, VOLUMES, WIDELY_BLURRED, SIDE = 1000, 80, 80, 112
PIXELS = 1500  # kept of each problem
UNITS, STEPS, BATCH, RATE, DECAY = 48, 12_000, 512, 4e-3, 0.15
# Photographs left out of a fit were covered 2 points less than those in it. This makes that up.
PHOTOGRAPH_MARGIN = 0.07


class Examples(NamedTuple):
    """The last axis counts pixels."""

    clues: Array
    doubt: Array
    needed: Array  # for each level, the logarithm of the factor that just takes in the truth


def solve(problem: Problem) -> Restoration:
    most = 1000 if problem.source == "volume" else 5000
    options = problem.options | {"prior.calibrated": False, "max_iterations": most}
    axes, psf = options.pop("axes", None), options.get("psf")
    recipe = build_recipe(
        settings_from_options(options if psf is None else options | {"psf": "psf"})
    )
    image = image_from_array(problem.observed, axes)
    return restore_image(image, recipe, load=lambda _: image_from_array(psf, axes), levels=LEVELS)


def examples_of(problem: Problem, result: Restoration, rng: np.random.Generator) -> Examples:
    axes, psf = problem.options.get("axes"), problem.options.get("psf")
    image = image_from_array(problem.observed, axes)
    piece = pieces_of(image, result.recipe, 1, lambda _: image_from_array(psf, axes))[0]

    def planar(values: Array) -> Array:
        return np.moveaxis(values, -1, 0) if values.ndim == 3 and axes is None else values[None]

    maps = {name: planar(getattr(result, name)) for name in ("restored", "std", "residual")}
    windows = [clues for *_, clues in clues_by_window(maps, piece.plane, piece.model)]
    clues, doubt = (np.concatenate(each, axis=-3) for each in zip(*windows, strict=True))
    truth, needed = planar(problem.truth), []
    for level in LEVELS:
        lower, upper = map(planar, result.bands[level])
        centre = np.clip(maps["restored"], lower, upper)
        reach = np.where(truth < centre, centre - lower, upper - centre) + 1e-6 * maps["std"]
        needed.append(np.log(np.clip(np.abs(truth - centre) / reach, 0.01, 100)))
    missing = np.isnan(maps["residual"]).ravel()
    # The missing pixels are what inpainting is for, however few they are.
    chances = 1 / missing.size + 2 * missing / max(missing.sum(), 1)
    kept = rng.choice(missing.size, PIXELS, p=chances / chances.sum())
    margin = PHOTOGRAPH_MARGIN * doubt * problem.source.isdigit()
    parts = (clues, doubt[None], np.array(needed) + margin)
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=WEIGHTS)
    parser.add_argument("--root", type=Path, default=Path("/"), help="of Debian's packages")
    options = parser.parse_args()
    photographs, examples = originals(options.root), []
    counts = enumerate((PLANES, VOLUMES, WIDELY_BLURRED))
    for sort, number in tqdm([(sort, n) for sort, count in counts for n in range(count)]):
        rng, picker = (np.random.default_rng((sort, number)) for _ in range(2))
        is_wide = sort == 2
        problem = (
            random_volume(rng) if sort == 1 else random_problem(photographs, SIDE, rng, is_wide)
        )
        examples.append(examples_of(problem, solve(problem), picker))
    torch.manual_seed(0)
    np.savez_compressed(options.output, **fit(examples))


if __name__ == "__main__":
    main()
