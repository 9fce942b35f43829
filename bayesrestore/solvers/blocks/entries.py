"""`block-spa` as the catalogue knows it."""

from dataclasses import fields

from bayesrestore.errors import InputError, RecipeError
from bayesrestore.model.noise import GaussianNoise
from bayesrestore.model.posterior import Posterior
from bayesrestore.recipe.schema import Recipe
from bayesrestore.solvers.base import Entry
from bayesrestore.solvers.blocks.halos import Neighbours
from bayesrestore.solvers.blocks.posterior import BlockPosterior
from bayesrestore.solvers.blocks.sampler import BlockSpa


def as_block(posterior: Posterior, neighbours: Neighbours) -> BlockPosterior:
    parts = {field.name: getattr(posterior, field.name) for field in fields(Posterior)}
    return BlockPosterior(**parts, neighbours=neighbours)


def require_flat(shape: tuple[int, ...]) -> None:
    if len(shape) != 3:
        raise InputError(
            "block-spa takes flat images, not lines or volumes. Leave --solver on auto, which "
            "spreads tiles over the ranks."
        )


def _build(posterior: Posterior, recipe: Recipe, scale: float) -> BlockSpa:
    require_flat(posterior.shape)
    if isinstance(posterior.noise, GaussianNoise) and posterior.noise.whitening is not None:
        raise InputError(
            "its noise is correlated, which block-spa cannot model. Leave --solver on auto, or "
            "ignore the correlation with --set noise.correlated=false."
        )
    if not isinstance(posterior, BlockPosterior):
        posterior = as_block(posterior, Neighbours())
    rho, alpha = (width and width / scale for width in (recipe.solver.rho, recipe.solver.alpha))
    return BlockSpa(posterior, rho, alpha)


def _check(recipe: Recipe) -> None:
    prior = recipe.prior
    if prior.name.lower() != "tv" or prior.plus or prior.smoothing:
        raise RecipeError(
            "block-spa works with plain --prior tv. With other priors, leave --solver on auto, "
            "which spreads tiles over the ranks."
        )


ENTRIES = {"block-spa": Entry(_build, default_prior="tv", check=_check)}
