"""Refusals of models that a solver cannot take. Each names the solvers that can."""

from bayesrestore.errors import RecipeError
from bayesrestore.model.posterior import Posterior
from bayesrestore.model.priors.catalogue import build_prior
from bayesrestore.model.terms.base import Term
from bayesrestore.recipe.schema import Recipe


def require_prox(recipe: Recipe) -> None:
    if build_prior(recipe).terms((1, 2, 2)) is None:
        raise RecipeError(
            f"{recipe.solver.name} needs a prior with a proximal map: tv, tikhonov, gradient, "
            "laplacian, wavelet, undecimated, wavelet-l2 or box. With this prior, use --solver "
            "kinetic, ula, mala or skrock."
        )


def require_gaussian_noise(recipe: Recipe, others: str) -> None:
    if recipe.task == "poisson":
        raise RecipeError(
            f"{recipe.solver.name} needs Gaussian noise. For photon counts, use --solver {others}."
        )


def prior_terms(posterior: Posterior) -> list[Term]:
    """For a prior that has passed `require_prox`."""
    terms = posterior.prior.terms(posterior.shape)
    assert terms is not None
    return terms


def require_stable(recipe: Recipe, limit: float, remedy: str = "Lower it") -> None:
    """`limit` is in the input's units."""
    step = recipe.solver.step
    if step is not None and step >= limit:
        raise RecipeError(
            f"solver.step = {step:g} is unstable: {recipe.solver.name} needs less than {limit:.3g} "
            f"here, in the input's units squared. {remedy}, or leave it unset."
        )
