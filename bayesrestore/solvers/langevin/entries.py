"""`ula`, `mala`, `pmyula` and `skrock`."""

from functools import partial

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.errors import RecipeError
from bayesrestore.model.posterior import Posterior
from bayesrestore.model.terms.penalties import summed
from bayesrestore.recipe.schema import Recipe
from bayesrestore.solvers.abilities import prior_terms, require_prox
from bayesrestore.solvers.base import Entry
from bayesrestore.solvers.langevin.defaults import (
    CHEBYSHEV_STEP,
    EULER_STEP,
    choose_scheme,
    choose_smoothing,
    describe,
)
from bayesrestore.solvers.langevin.drift import posterior_gradient
from bayesrestore.solvers.langevin.mala import Mala
from bayesrestore.solvers.langevin.unadjusted import Langevin
from bayesrestore.solvers.scales import Scales

KINK_STEP = 0.5  # in units of the prior's stiffness


def build_langevin(
    posterior: Posterior, recipe: Recipe, scale: float, *, smooth: bool, chebyshev: bool
) -> Langevin:
    """One step for all pixels would be set by the best observed, and leave holes frozen. So where
    the data's strength varies, and the recipe names no step, each pixel gets its own."""
    scales, unit = Scales(posterior), _unit(posterior, scale)
    data: Array | float = float(scales.data.max())
    variance: Array | float = scales.variance
    curvature: Array | float = float((scales.data + scales.prior).max())
    if recipe.solver.step is None and scales.information.min() < 0.5 * scales.information.max():
        data, variance = scales.local_information * scales.power.max(), scales.local_variance
        curvature = data + scales.prior.max()
    stiffness = float(posterior.prior.stiffness(posterior.shape).max()) + 1e-9 * np.max(data)

    envelope, smoothing = None, 0.0
    if smooth or (chebyshev and recipe.solver.smoothing):
        smoothing = choose_smoothing(scales, recipe, unit)
        iterations = recipe.solver.prox_iterations or scales.prox_iterations(smoothing)
        envelope, curvature = summed(prior_terms(posterior), iterations), data + 1 / smoothing
    elif chebyshev and recipe.solver.step is None:
        curvature = np.maximum(curvature, data + stiffness / 2)
    if chebyshev:
        accurate = CHEBYSHEV_STEP * np.minimum(variance, scales.prior_variance)
    else:
        accurate = np.minimum(EULER_STEP * variance, KINK_STEP / stiffness)
    scheme = choose_scheme(recipe, unit, curvature, accurate, chebyshev=chebyshev)
    gradient = posterior_gradient(posterior, envelope, smoothing)
    details = describe(scheme, smoothing, unit)
    return Langevin(gradient, scheme, posterior.start, posterior.nonnegative, details)


def _mala(posterior: Posterior, recipe: Recipe, scale: float) -> Mala:
    # Past ULA's limit no proposal would be accepted, so that is refused here too.
    step = build_langevin(posterior, recipe, scale, smooth=False, chebyshev=False).scheme.step
    return Mala(posterior, step, recipe.solver.step is None, _unit(posterior, scale))


def _unit(posterior: Posterior, scale: float) -> float:
    return scale if posterior.link is None else scale ** (1 / posterior.link.power)


def _check_myula(recipe: Recipe) -> None:
    require_prox(recipe)
    if recipe.solver.smoothing == 0:
        raise RecipeError("P-MYULA without smoothing is --solver ula. Use it, or raise smoothing.")


def _check_skrock(recipe: Recipe) -> None:
    if recipe.solver.smoothing:
        require_prox(recipe)


_MYULA = Entry(partial(build_langevin, smooth=True, chebyshev=False), "tv", _check_myula)
ENTRIES = {
    "ula": Entry(partial(build_langevin, smooth=False, chebyshev=False)),
    "mala": Entry(_mala),
    "pmyula": _MYULA,
    "myula": _MYULA,
    "skrock": Entry(partial(build_langevin, smooth=False, chebyshev=True), None, _check_skrock),
}
