"""`sgs`, `spa`, `sgs-skrock`, `ls-myula` and `ls-skrock`."""

import math
from functools import partial
from typing import Any

from bayesrestore.errors import RecipeError
from bayesrestore.model.noise import GaussianNoise, PoissonNoise
from bayesrestore.model.posterior import Posterior
from bayesrestore.model.terms.base import Identity, Potential
from bayesrestore.model.terms.penalties import summed
from bayesrestore.recipe.schema import Recipe
from bayesrestore.solvers.abilities import prior_terms, require_gaussian_noise, require_prox
from bayesrestore.solvers.base import Entry
from bayesrestore.solvers.gaussian.steps import gaussian_step
from bayesrestore.solvers.langevin.defaults import (
    CHEBYSHEV_STEP,
    EULER_STEP,
    choose_scheme,
    choose_smoothing,
    describe,
)
from bayesrestore.solvers.scales import Scales
from bayesrestore.solvers.splitting.gibbs import Split, SplitGibbs
from bayesrestore.solvers.splitting.image import noise_sd, split_posterior
from bayesrestore.solvers.splitting.langevin import LangevinSplit, LatentLangevin

# ρ² + α² as a share of the variance that each split blurs.
PRIOR_SHARE, DATA_SHARE, WALL_SHARE = 0.045, 0.06, 0.03
ALPHA_SHARE = 1 / 3  # α / ρ
INNER_STEP = 0.3  # of ρ², for SK-ROCK inside the sweep


def _gibbs(
    posterior: Posterior, recipe: Recipe, scale: float, *, augmented: bool, chebyshev: bool = False
) -> SplitGibbs:
    settings, scales = recipe.solver, Scales(posterior)
    share = ALPHA_SHARE if augmented else 0.0
    by_coefficient = settings.split == "coefficients"
    variances = [
        PRIOR_SHARE * scales.prior_variance * (_gain(posterior) if by_coefficient else 1),
        DATA_SHARE * noise_sd(posterior, 0.1) ** 2,
        WALL_SHARE * scales.variance,
    ]
    rho, data_rho, wall_rho = (
        settings.rho / scale if settings.rho else math.sqrt(variance / (1 + share**2))
        for variance in variances
    )
    if augmented and settings.alpha:
        share = settings.alpha / scale / rho
    details: dict[str, Any] = {"rho": rho * scale}
    details |= {"alpha": share * rho * scale} if augmented else {}
    details |= {"rho_data": data_rho * scale} if isinstance(posterior.noise, PoissonNoise) else {}
    details |= {"rho_wall": wall_rho * scale} if posterior.nonnegative else {}

    splits: list[Split]
    if by_coefficient:
        splits = [Split(*term, rho, share * rho) for term in prior_terms(posterior)]
    elif chebyshev or settings.step or settings.smoothing:
        smoothing = choose_smoothing(scales, recipe, scale)
        accurate = (INNER_STEP if chebyshev else 0.25) * rho**2
        curvature = rho**-2 + 1 / smoothing
        scheme = choose_scheme(recipe, scale, curvature, accurate, chebyshev=chebyshev)
        prior = _prior(scales, recipe, smoothing)
        splits = [
            LangevinSplit(Identity(), prior, rho, share * rho, scheme=scheme, smoothing=smoothing)
        ]
        details |= describe(scheme, smoothing, scale)
    else:
        splits = [Split(Identity(), _prior(scales, recipe, rho**2), rho, share * rho)]
    splitting = split_posterior(
        posterior, splits, sampling=True, data_rho=data_rho, wall_rho=wall_rho, alpha_share=share
    )
    return SplitGibbs(splitting, posterior.start, details)


def _latent(
    posterior: Posterior, recipe: Recipe, scale: float, *, chebyshev: bool
) -> LatentLangevin:
    noise, scales = posterior.noise, Scales(posterior)
    assert isinstance(noise, GaussianNoise)
    if posterior.censoring is not None:
        raise RecipeError(
            f"{recipe.solver.name} cannot take saturated pixels. Use --solver sgs, spa, "
            "sgs-skrock or kinetic, or give --saturation none."
        )
    given = recipe.solver.rho
    rho = given / scale if given else math.sqrt(PRIOR_SHARE * scales.prior_variance)
    held = 1 / (rho**2 + 1 / float(scales.data.max()))
    smoothing = choose_smoothing(scales, recipe, scale)
    if chebyshev:
        accurate = CHEBYSHEV_STEP * scales.prior_variance
    else:
        accurate = min(EULER_STEP * scales.prior_variance, rho**2)
    scheme = choose_scheme(recipe, scale, held + 1 / smoothing, accurate, chebyshev=chebyshev)
    gaussian = gaussian_step(posterior.shape, noise, posterior.blur, rho**-2, independent=True)
    details = {"rho": rho * scale} | describe(scheme, smoothing, scale)
    prior = _prior(scales, recipe, smoothing)
    return LatentLangevin(gaussian, prior, rho, smoothing, scheme, posterior.start, details)


def _prior(scales: Scales, recipe: Recipe, t: float) -> Potential:
    iterations = recipe.solver.prox_iterations or scales.prox_iterations(t)
    return summed(prior_terms(scales.posterior), iterations)


def _gain(posterior: Posterior) -> float:
    """The variance that white noise in x leaves in the first term's coefficients, a pixel."""
    gram = prior_terms(posterior)[0].operator.gram
    return (gram if isinstance(gram, float) else float(gram.mean())) or 1.0


def _check_gibbs(recipe: Recipe) -> None:
    require_prox(recipe)
    settings = recipe.solver
    inner = settings.name == "sgs-skrock" or settings.step or settings.smoothing
    if settings.split == "coefficients" and inner:
        raise RecipeError(
            "solver.split: coefficients draws exactly and takes no Langevin step. Use --solver "
            "sgs or spa, without solver.step and solver.smoothing."
        )


def _check_latent(recipe: Recipe) -> None:
    require_prox(recipe)
    others = "sgs, spa, sgs-skrock, pmyula or kinetic"
    require_gaussian_noise(recipe, others)
    if recipe.prior.nonnegative:
        raise RecipeError(f"{recipe.solver.name} cannot keep x ≥ 0. Use --solver {others}.")


ENTRIES = {
    "sgs": Entry(partial(_gibbs, augmented=False), "tv", _check_gibbs),
    "spa": Entry(partial(_gibbs, augmented=True), "tv", _check_gibbs),
    "sgs-skrock": Entry(partial(_gibbs, augmented=False, chebyshev=True), "tv", _check_gibbs),
    "ls-myula": Entry(partial(_latent, chebyshev=False), "tv", _check_latent),
    "ls-skrock": Entry(partial(_latent, chebyshev=True), "tv", _check_latent),
}
