"""The solvers for generative priors, in the catalogue."""

from collections.abc import Callable

from bayesrestore.errors import RecipeError
from bayesrestore.model.posterior import Posterior
from bayesrestore.recipe.schema import Recipe
from bayesrestore.solvers.base import Entry, Solver
from bayesrestore.solvers.latent.malaflow import MalaFlow
from bayesrestore.solvers.latent.vae import Jpmap, VaeGibbs


def _entry(solver: Callable[[Posterior], Solver], kind: str) -> Entry:
    def check(recipe: Recipe) -> None:
        if recipe.prior.name.partition(":")[0].lower() != kind:
            raise RecipeError(f"{recipe.solver.name} needs --prior {kind}:FILE.")

    return Entry(lambda posterior, recipe, scale: solver(posterior), kind, check)


ENTRIES = {
    "jpmap": _entry(Jpmap, "vae"),
    "vae-sgs": _entry(VaeGibbs, "vae"),
    "malaflow": _entry(MalaFlow, "flow"),
}
