"""`dip` and `direct`, from a recipe."""

from bayesrestore import neural
from bayesrestore.model.posterior import Posterior
from bayesrestore.recipe.schema import Recipe
from bayesrestore.solvers.base import Entry, Solver
from bayesrestore.solvers.pnp.entries import require_prior


def _dip(posterior: Posterior, recipe: Recipe, scale: float) -> Solver:
    from bayesrestore.solvers.fitted.dip import DeepImagePrior

    return DeepImagePrior(posterior, recipe.solver.iterations, recipe.seed, recipe.device)


def _direct(posterior: Posterior, recipe: Recipe, scale: float) -> Solver:
    from bayesrestore.solvers.fitted.direct import Direct

    return Direct(posterior, recipe.solver.iterations, recipe.seed, recipe.device)


def _check(recipe: Recipe) -> None:
    require_prior(recipe, "implicit", "its own network")
    neural.require_extra(f"The solver {recipe.solver.name}")
    neural.require_device(recipe.device)


ENTRIES = {"dip": Entry(_dip, "implicit", _check), "direct": Entry(_direct, "implicit", _check)}
