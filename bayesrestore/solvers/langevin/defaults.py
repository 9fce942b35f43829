"""Steps, stages and smoothing: the recipe's, in the input's units, or ones of small bias."""

from itertools import count

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.recipe.schema import Recipe
from bayesrestore.solvers.abilities import require_stable
from bayesrestore.solvers.langevin.schemes import Scheme, stability_limit
from bayesrestore.solvers.scales import Scales

# Shares of a pixel's variance. Each moves the sd by 3% at most.
EULER_STEP, CHEBYSHEV_STEP = 0.12, 0.25
SMOOTHING = 0.015  # of the prior's variance
MOST_STAGES = 15


def choose_smoothing(scales: Scales, recipe: Recipe, unit: float) -> float:
    """λ of the Moreau envelope."""
    given = recipe.solver.smoothing
    return given / unit**2 if given else SMOOTHING * scales.prior_variance


def choose_scheme(
    recipe: Recipe,
    unit: float,
    curvature: Array | float,
    accurate: Array | float,
    *,
    chebyshev: bool,
) -> Scheme:
    """`curvature` bounds the potential's, and `accurate` is the longest step of small bias."""
    settings = recipe.solver
    most = (settings.stages or MOST_STAGES) if chebyshev else 1
    longest = stability_limit(most) / curvature
    remedy = "Lower it, raise solver.stages" if chebyshev else "Lower it"
    require_stable(recipe, float(np.min(longest)) * unit**2, remedy)
    step: Array | float
    if settings.step:
        step = settings.step / unit**2
    elif chebyshev and settings.stages:
        step = 0.95 * longest
    else:
        step = np.minimum(accurate, (0.95 if chebyshev else 0.75) * longest)
    step = step if np.ndim(step) else float(step)
    if not chebyshev or settings.stages:
        return Scheme(step, most)
    needed = float(np.max(step * curvature)) / 0.951
    return Scheme(step, next(s for s in count(2) if stability_limit(s) >= needed or s == most))


def describe(scheme: Scheme, smoothing: float, unit: float) -> dict[str, float]:
    """For the report, in the input's units."""
    details = {"step": float(np.min(scheme.step)) * unit**2}
    details |= (
        {"longest_step": float(np.max(scheme.step)) * unit**2} if np.ndim(scheme.step) else {}
    )
    details |= {"smoothing": smoothing * unit**2} if smoothing else {}
    return details | {"stages": scheme.stages} if scheme.stages > 1 else details
