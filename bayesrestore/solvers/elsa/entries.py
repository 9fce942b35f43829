"""ELSA in the catalogue of solvers."""

from bayesrestore.errors import RecipeError
from bayesrestore.model.posterior import Posterior
from bayesrestore.recipe.generative import SpikeSettings
from bayesrestore.recipe.schema import Recipe
from bayesrestore.solvers.base import Entry
from bayesrestore.solvers.elsa.sampler import Elsa


def _build(posterior: Posterior, recipe: Recipe, scale: float) -> Elsa:
    return Elsa(posterior, scale, (recipe.prior.spikes or SpikeSettings()).min_probability)


def _check(recipe: Recipe) -> None:
    if recipe.prior.name != "spikes":
        raise RecipeError(f"elsa samples only --prior spikes, not {recipe.prior.name}.")


ENTRIES = {"elsa": Entry(_build, "spikes", _check)}
