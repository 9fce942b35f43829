"""`admm`, `pidal`, `salsa`, `fista`, `wiener` and `richardson-lucy`."""

import math
from functools import partial

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.errors import RecipeError
from bayesrestore.model.noise import GaussianNoise
from bayesrestore.model.posterior import Posterior
from bayesrestore.model.priors.catalogue import build_prior
from bayesrestore.model.terms.base import Identity, Term
from bayesrestore.model.terms.likelihood import Wall
from bayesrestore.model.terms.penalties import GroupNorm, Quadratic, summed
from bayesrestore.recipe.schema import Recipe
from bayesrestore.solvers.abilities import (
    prior_terms,
    require_gaussian_noise,
    require_prox,
    require_stable,
)
from bayesrestore.solvers.base import Entry
from bayesrestore.solvers.langevin.drift import data_gradient
from bayesrestore.solvers.optimisers.fista import Fista
from bayesrestore.solvers.optimisers.richardson_lucy import RichardsonLucy
from bayesrestore.solvers.scales import Scales
from bayesrestore.solvers.splitting.gibbs import Admm, Split
from bayesrestore.solvers.splitting.image import noise_sd, split_posterior

# ADMM is quickest when its prox shrinks coefficients by about this times their mean size.
SHRINKAGE = 1.5
WARM_PROX_ITERATIONS = 4
FOR_PHOTONS = "pidal, admm or richardson-lucy"


def _admm(posterior: Posterior, recipe: Recipe, scale: float, *, split: str) -> Admm:
    """Quadratic terms stay in the Gaussian step, and the others are split."""
    settings, terms, sd = recipe.solver, [], noise_sd(posterior, 0.5)
    coupling: Array | float = 0.0
    for term in prior_terms(posterior):
        if isinstance(term.potential, Quadratic):
            coupling = coupling + term.potential.precision
        else:
            terms.append(term)
    rhos = [settings.rho / scale if settings.rho else _rho(term, posterior, sd) for term in terms]
    whole = bool(terms) and (settings.split or split) == "image"
    if whole:
        prior = summed(terms, settings.prox_iterations or WARM_PROX_ITERATIONS, warm=True)
        splits = [Split(Identity(), prior, rhos[0])]
    else:
        splits = [Split(*term, rho) for term, rho in zip(terms, rhos, strict=True)]
    rho = min(rhos, default=0) or math.sqrt(Scales(posterior).prior_variance)
    # Where nothing was observed, the likelihood's split only drags, so it is as loose as it can be.
    data_rho = math.sqrt(sd * rho) / 2 if recipe.task == "poisson" else rho / (1 + whole)
    splitting = split_posterior(
        posterior, splits, sampling=False, data_rho=data_rho, wall_rho=data_rho, coupling=coupling
    )
    return Admm(splitting, posterior.start, {"rho": rhos[0] * scale} if rhos else {})


def _rho(term: Term, posterior: Posterior, sd: float) -> float:
    if not isinstance(term.potential, GroupNorm):
        return math.sqrt(Scales(posterior).variance)
    size = float(np.linalg.norm(term.operator.apply(posterior.start), axis=0).mean())
    return math.sqrt(SHRINKAGE * max(size, 0.1 * sd) / term.potential.weight)


def _fista(posterior: Posterior, recipe: Recipe, scale: float) -> Fista:
    settings, curvature = recipe.solver, float(Scales(posterior).data.max())
    require_stable(recipe, 4 / 3 / curvature * scale**2)  # momentum lowers the limit from 2
    step = settings.step / scale**2 if settings.step else 1 / curvature
    terms = prior_terms(posterior) + [Term(Identity(), Wall())] * posterior.nonnegative
    rough = summed(terms, settings.prox_iterations or WARM_PROX_ITERATIONS, warm=True)
    details = {"step": step * scale**2}
    return Fista(posterior, data_gradient(posterior), rough, step, details)


def _richardson_lucy(posterior: Posterior, recipe: Recipe, scale: float) -> RichardsonLucy:
    if isinstance(posterior.noise, GaussianNoise) and posterior.noise.whitening is not None:
        raise RecipeError(
            "richardson-lucy cannot take correlated noise. Use --solver wiener, admm, salsa or "
            "fista, or --set noise.correlated=false."
        )
    return RichardsonLucy(posterior, stops=recipe.solver.iterations is None)


def _check_gaussian(recipe: Recipe) -> None:
    require_prox(recipe)
    require_gaussian_noise(recipe, FOR_PHOTONS)


def _check_pidal(recipe: Recipe) -> None:
    require_prox(recipe)
    if recipe.task != "poisson":
        raise RecipeError(
            "pidal is for photon counts. With Gaussian noise, use --solver admm, salsa or fista."
        )


def _check_wiener(recipe: Recipe) -> None:
    require_gaussian_noise(recipe, FOR_PHOTONS)
    terms = build_prior(recipe).terms((1, 2, 2))
    if not terms or not all(isinstance(term.potential, Quadratic) for term in terms):
        others = "admm, salsa or fista" if terms else "kinetic"
        raise RecipeError(
            "wiener needs a Gaussian prior: gradient, laplacian, tikhonov or wavelet-l2. With "
            f"this prior, use --solver {others}."
        )


def _check_richardson_lucy(recipe: Recipe) -> None:
    if recipe.prior.name != "flat" or recipe.prior.plus:
        raise RecipeError(
            "richardson-lucy takes no prior. Drop --prior, or use --solver admm or kinetic."
        )


_BY_COEFFICIENT = partial(_admm, split="coefficients")
ENTRIES = {
    "admm": Entry(_BY_COEFFICIENT, "tv", require_prox),
    "pidal": Entry(_BY_COEFFICIENT, "tv", _check_pidal),
    "salsa": Entry(partial(_admm, split="image"), "tv", _check_gaussian),
    "fista": Entry(_fista, "tv", _check_gaussian),
    "wiener": Entry(_BY_COEFFICIENT, "gradient", _check_wiener),
    "richardson-lucy": Entry(_richardson_lucy, "flat", _check_richardson_lucy),
}
