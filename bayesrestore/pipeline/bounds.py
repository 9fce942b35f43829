"""A learned correction of the bundled prior's bounds. The mean, std and fluxes are untouched.

That prior lays a floor of fine noise over every image. Where the posterior's sd is little more
than the floor, the floor overstates the doubt; far above it, the tails are a little too short.
Each bound's distance from the mean is scaled by a factor that depends on sd / floor.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from bayesrestore.arrays import Array
from bayesrestore.errors import RecipeError
from bayesrestore.paging import bands
from bayesrestore.pipeline.model import Model
from bayesrestore.pipeline.observation import Observation
from bayesrestore.recipe.schema import Recipe

STATEMENT = (
    "lower and upper are the posterior's quantiles, rescaled about the mean by a correction "
    "learned on other images. std, samples and fluxes are the posterior's own."
)
# The factors that gave nominal coverage on photographs outside the training set, rounded up. Far
# below the floor the data decide alone.
RATIOS = (0.4, 0.9, 1.1, 1.4, 2.0, 3.5)
FACTORS = {
    0.5: (1.0, 0.60, 0.60, 0.79, 0.94, 1.04),
    0.9: (1.0, 0.72, 0.76, 0.92, 1.01, 1.08),
    0.99: (1.0, 1.00, 1.05, 1.12, 1.16, 1.25),
}
# Simulated fluorescence and sky asked for about 0.7, but real ones are less smooth.
EMISSION_FACTORS = (1.0, 0.76, 0.76, 0.76, 0.79, 0.92)
BLUR_FACTOR = 1.04  # blurred photographs were covered less often than the others


def is_calibrated(recipe: Recipe) -> bool:
    """For a recipe whose prior is named and whose weight is not yet resolved."""
    prior = recipe.prior
    bundled = prior.name.lower() == "experts" and not prior.plus
    if prior.calibrated and not bundled:
        raise RecipeError(f"prior.calibrated is for the prior experts, not {prior.name}. Drop it.")
    if prior.calibrated is not None:
        return prior.calibrated
    return bundled and prior.weight == "auto" and prior.estimator is None


def correct_bounds(
    intervals: list[tuple[float, Array, Array]],
    maps: Mapping[str, Array],
    plane: Observation,
    model: Model,
    emission: float,
) -> None:
    """Rescale one plane's (level, lower, upper) in place. `emission` runs from 0 to 1."""
    mean, std, offset = maps["restored"], maps["std"], model.units.offset
    support = offset if model.link or model.nonnegative else -np.inf
    # Only a blur that passes every frequency lets a pixel's own datum settle it.
    passed = 1.0
    if plane.kernel is not None:
        passed = max(2 * float(plane.kernel.max() / plane.kernel[0].sum()) - 1, 0) ** 2
    shrink = 1 + emission * (np.array(EMISSION_FACTORS) - 1)
    shrink *= passed + (1 - passed) * BLUR_FACTOR
    bounds = [bound for _, *pair in intervals for bound in pair]
    for band in bands(mean, std, plane.values, *bounds):

        def part(array: ArrayLike, band: tuple[slice, ...] = band) -> Array:
            return np.broadcast_to(array, mean.shape)[band]

        centre, sd = mean[band], std[band]
        if plane.camera is None:
            assert plane.sigma is not None
            floor, variance = part(1 / model.prior.weight), part(plane.sigma) ** 2
        else:
            light = np.maximum(centre - part(offset), 1e-6 * model.units.scale)
            floor, variance = (
                2 * np.sqrt(light) / model.prior.weight,
                light * part(plane.camera.mean_gain),
            )
        seen = np.isfinite(plane.values[band]) & ~part(plane.masked).astype(bool)
        with np.errstate(all="ignore"):  # only at unseen pixels
            settled = np.where(seen, np.minimum(passed * sd**2 / variance, 1), 0)
        for level, lower, upper in intervals:
            row = [np.interp(level, list(FACTORS), k) for k in zip(*FACTORS.values(), strict=True)]
            change = (np.interp(sd / floor, RATIOS, row * shrink) - 1) * (
                1 - np.nan_to_num(settled)
            )
            least = np.minimum(lower[band], part(support))
            lower[band] = np.maximum(lower[band] + change * (lower[band] - centre), least)
            # A long tail can put the mean above the upper bound.
            upper[band] = np.maximum(upper[band] + change * (upper[band] - centre), lower[band])
