"""Steps, stages and smoothing: the recipe's, in the input's units, or ones of small bias."""

from itertools import count

from bayesrestore.recipe.schema import Recipe
from bayesrestore.solvers.abilities import require_stable
from bayesrestore.solvers.langevin.schemes import Scheme, stability_limit
from bayesrestore.solvers.scales import Scales

# Shares of a pixel's variance. Each moves the sd by 3% at most.
EULER_STEP, CHEBYSHEV_STEP = 0.12, 0.4
SMOOTHING = 0.015  # of the prior's variance
MOST_STAGES = 15


def choose_smoothing(scales: Scales, recipe: Recipe, unit: float, curvature: float) -> float:
    """λ of the Moreau envelope. `curvature` is that of the rest of the potential."""
    if recipe.solver.smoothing:
        return recipe.solver.smoothing / unit**2
    return min(SMOOTHING * scales.prior_variance, 10 / curvature)


def choose_scheme(
    recipe: Recipe, unit: float, curvature: float, accurate: float, *, chebyshev: bool
) -> Scheme:
    """`curvature` bounds the potential's, and `accurate` is the longest step of small bias."""
    settings = recipe.solver
    given = settings.step and settings.step / unit**2
    if not chebyshev:
        require_stable(recipe, 2 / curvature * unit**2)
        return Scheme(given or min(1.5 / curvature, accurate))

    def longest(stages: int) -> float:
        return stability_limit(stages) / curvature

    most = settings.stages or MOST_STAGES
    require_stable(recipe, longest(most) * unit**2, "Lower it, raise solver.stages")
    if settings.stages:
        return Scheme(given or 0.95 * longest(most), most)
    step = given or min(accurate, 0.95 * longest(most))
    return Scheme(step, next(s for s in count(2) if step <= 0.951 * longest(s) or s == most))


def describe(scheme: Scheme, smoothing: float, unit: float) -> dict[str, float]:
    """For the report, in the input's units."""
    details = {"step": scheme.step * unit**2, "smoothing": smoothing * unit**2}
    return details | {"stages": scheme.stages} if scheme.stages > 1 else details
