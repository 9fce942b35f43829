"""`ula`, `mala`, `pmyula` and `skrock`."""

from functools import partial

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

KINK_STEP = 1.0  # in units of the prior's stiffness


def build_langevin(
    posterior: Posterior, recipe: Recipe, scale: float, *, smooth: bool, chebyshev: bool
) -> Langevin:
    scales, unit = Scales(posterior), _unit(posterior, scale)
    envelope, smoothing, curvature = None, 0.0, float((scales.data + scales.prior).max())
    if smooth or (chebyshev and recipe.solver.smoothing):
        smoothing = choose_smoothing(scales, recipe, unit, float(scales.data.max()))
        iterations = recipe.solver.prox_iterations or scales.prox_iterations(smoothing)
        envelope = summed(prior_terms(posterior), iterations)
        curvature = float(scales.data.max()) + 1 / smoothing
    stiffness = float(posterior.prior.stiffness(posterior.shape).max()) + 1e-9 * curvature
    if chebyshev:
        accurate = min(CHEBYSHEV_STEP * scales.variance, CHEBYSHEV_STEP * scales.prior_variance)
        if envelope is None and recipe.solver.step is None:
            curvature = max(curvature, float(scales.data.max()) + stiffness / 2)
    else:
        accurate = min(EULER_STEP * scales.variance, KINK_STEP / stiffness)
    scheme = choose_scheme(recipe, unit, curvature, accurate, chebyshev=chebyshev)
    gradient = posterior_gradient(posterior, envelope, smoothing)
    details = describe(scheme, smoothing, unit)
    return Langevin(gradient, scheme, posterior.start, posterior.nonnegative, details)


def _mala(posterior: Posterior, recipe: Recipe, scale: float) -> Mala:
    # Past ULA's limit no proposal would be accepted, so that is refused here too.
    step = build_langevin(posterior, recipe, scale, smooth=False, chebyshev=False).scheme.step
    return Mala(posterior, step, recipe.solver.step and step, _unit(posterior, scale))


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
