"""The priors by name. A new prior is its own file and one name here."""

import dataclasses
from importlib import import_module

from msgspec.structs import replace

from bayesrestore import plugins
from bayesrestore.errors import RecipeError, unknown_name
from bayesrestore.model.priors.base import Prior
from bayesrestore.model.priors.summed import Summed
from bayesrestore.recipe.schema import Recipe

# Each module has ENTRIES: by name, a function from the recipe to the prior at weight 1, in the
# input's units. It is imported only when one of them is asked for.
FAMILIES = {
    "tv": ("tv",),
    "tikhonov": ("tikhonov", "gradient", "laplacian", "flat"),
    "wavelets": ("wavelet", "undecimated", "wavelet-l2"),
    "box": ("box",),
    "experts": ("experts",),
    "denoiser": ("denoiser", "implicit"),
    "spikes": ("spikes",),
    "generative": ("vae", "flow"),
}
PRIORS = {name: module for module, names in FAMILIES.items() for name in names}


def build_prior(recipe: Recipe) -> Prior:
    """The recipe's prior at weight 1, plus any others at their own weights."""
    if not recipe.prior.plus:
        return _build_one(recipe)
    added = []
    for name, weight in recipe.prior.plus.items():
        alone = replace(recipe.prior, name=name, weight=weight)
        added.append(dataclasses.replace(_build_one(replace(recipe, prior=alone)), weight=weight))
    return Summed(1.0, _build_one(recipe), tuple(added))


def _own(name: str) -> Prior:
    """A researcher's subclass of Prior, or an instance of one."""
    member = plugins.load_member(name, "--prior")
    try:
        prior = member(1.0) if isinstance(member, type) and issubclass(member, Prior) else member
    except TypeError as error:
        raise RecipeError(f"{name} cannot be made from a weight alone: {error}.") from error
    if not isinstance(prior, Prior):
        raise RecipeError(
            f"{name} is not a prior. Subclass bayesrestore.model.priors.base.Prior, or give a "
            "denoising function with --denoiser."
        )
    return prior


def _build_one(recipe: Recipe) -> Prior:
    """A name may carry a file, as in `vae:faces.npz`. A bare file holds trained experts."""
    if plugins.is_code(recipe.prior.name):
        return _own(recipe.prior.name)
    name = recipe.prior.name.partition(":")[0].lower()
    if name not in PRIORS and any(mark in recipe.prior.name for mark in "./\\"):
        name = "experts"
    if "+" in name:
        raise RecipeError(
            "To sum priors, name the first and give the others their weights, as in "
            "--prior tv --set 'prior.plus={laplacian: 0.001}'."
        )
    if name not in PRIORS:
        raise unknown_name("prior", name, PRIORS)
    return import_module(f"bayesrestore.model.priors.{PRIORS[name]}").ENTRIES[name](recipe)
