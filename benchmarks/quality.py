"""Default restorations against TV tuned on the truth, and the coverage of their intervals.

No scene here was used to train the prior. Prints a Markdown table.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from matplotlib import cbook
from quality_problems import BORDER, KINDS, Problem, degrade, psnr, tuned_tv_psnr
from skimage import color, data, io, measure, restoration, transform

from bayesrestore.arrays import Array
from bayesrestore.cores import available_cores
from bayesrestore.files.coverage_figure import draw_coverage
from bayesrestore.files.read import image_from_array
from bayesrestore.files.restoration import Restoration
from bayesrestore.pipeline.coverage import LEVELS, average_rows, coverage_rows
from bayesrestore.pipeline.restore import restore_image
from bayesrestore.recipe.build import build_recipe
from bayesrestore.recipe.keys import settings_from_options

sys.path.append(str(Path(__file__).parents[1] / "training"))
from scenes import fluorescence, star_field

DRAWS = 64
REGION = 8  # the side of the regions whose fluxes are judged
DEGRADATIONS = {
    "photographs": KINDS,
    "fluorescence": ("gauss", "noise", "photons30"),
    "stars": ("gauss", "photons"),
}


def photographs(folder: Path | None, side: int) -> list[Array]:
    if folder is None:
        portrait = io.imread(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))
        images = [data.camera(), data.stereo_motorcycle()[0], portrait]
    else:
        images = [io.imread(path) for path in sorted(folder.glob("*.png"))]
    crops = []
    for image in images:
        image = color.rgb2gray(image[..., :3]) if image.ndim == 3 else image.astype(float)
        image = image if folder else transform.downscale_local_mean(image, 2)
        top, left = (max(n - side, 0) // 2 for n in image.shape)
        crop = image[top : top + side, left : left + side]
        crops.append(crop * 255 / crop.max())
    return crops


def restore(problem: Problem, prior: str) -> Restoration:
    """With no settings but the PSF. NaN marks the holes."""
    options = {"task": "denoise", "prior": prior, "samples": DRAWS}
    observed = problem.observed
    if problem.psf is not None:
        options |= {"task": "deblur" if problem.sigma else "poisson", "psf": "psf"}
    if problem.missing is not None:
        options["task"], observed = "inpaint", np.where(problem.missing, np.nan, observed)
    return restore_image(
        image_from_array(observed),
        build_recipe(settings_from_options(options)),
        load=lambda name: image_from_array(problem.psf),
        jobs=available_cores(),
        levels=LEVELS,
    )


def flux_coverage(result: Restoration, truth: Array) -> float:
    """Of 90% intervals for the sums over square regions, from joint draws."""
    draws = measure.block_reduce(result.samples, (1, REGION, REGION))
    error = measure.block_reduce(result.restored - truth, REGION)
    return float(np.mean(abs(error) < 1.645 * draws.std(axis=0, ddof=1)))


def judge(problems: list[Problem], prior: str) -> tuple[str, list[dict[str, float]]]:
    """The cells of one row of the table, and the coverage at each level."""
    figures, tables = [], []
    for problem in problems:
        result, truth = restore(problem, prior), problem.truth
        found, filled = psnr(result.restored, truth), np.nan
        if problem.missing is not None:
            filled = psnr(restoration.inpaint_biharmonic(problem.observed, problem.missing), truth)
        figures.append(
            [found - tuned_tv_psnr(problem), found - filled, flux_coverage(result, truth)]
        )
        tables.append(coverage_rows(result, truth))
    (over_tv, over_biharmonic, fluxes), rows = np.mean(figures, axis=0), average_rows(tables)
    at = {row["level"]: row for row in rows}
    shares = [at[0.5]["all"], at[0.9]["all"], at[0.99]["all"], at[0.9]["flat"], at[0.9]["edges"]]
    cells = [f"{gain:+.2f}".replace("+nan", "") for gain in (over_tv, over_biharmonic)]
    return " | ".join(cells + [f"{100 * share:.1f}" for share in (*shares, fluxes)]), rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=Path, help="a folder of PNG photographs")
    parser.add_argument("--only", choices=DEGRADATIONS, nargs="+", default=list(DEGRADATIONS))
    parser.add_argument("--prior", default="experts")
    parser.add_argument("--size", type=int, default=128, help="the side of the frames")
    parser.add_argument("--count", type=int, default=3, help="scenes of each sort")
    parser.add_argument("--seed", type=int, default=2024)
    parser.add_argument("--plots", type=Path, help="a folder for the coverage plots")
    options = parser.parse_args()
    rng, side = np.random.default_rng(options.seed), options.size + 2 * BORDER
    scenes = {
        "photographs": photographs(options.images, side)[: options.count],
        "fluorescence": [fluorescence(rng, side)[0] for _ in range(options.count)],
        "stars": [star_field(rng, side)[0] for _ in range(options.count)],
    }
    print("| Scenes | Degradation | dB over TV | dB over biharmonic | 50% | 90% | 99% ", end="")
    print("| 90%, flat | 90%, edges | 90%, fluxes |\n" + "|---" * 10 + "|")
    for sort in options.only:
        curves = []
        for kind in DEGRADATIONS[sort]:
            cells, rows = judge(
                [degrade(kind, scene, rng) for scene in scenes[sort]], options.prior
            )
            print(f"| {sort} | {kind} | {cells} |", flush=True)
            curves.append(rows)
        if options.plots:
            draw_coverage(options.plots / f"coverage_{sort}.png", average_rows(curves), [])


if __name__ == "__main__":
    main()
