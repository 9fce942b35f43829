"""The priors by name. A new prior is its own file and one name here."""

from importlib import import_module

from bayesrestore.errors import unknown_name
from bayesrestore.model.priors.base import Prior
from bayesrestore.recipe.schema import Recipe

# Each module has ENTRIES: by name, a function from the recipe to the prior at weight 1, in the
# input's units. It is imported only when one of them is asked for.
FAMILIES = {
    "tv": ("tv",),
    "tikhonov": ("tikhonov",),
    "experts": ("experts",),
    "denoiser": ("denoiser",),
    "spikes": ("spikes",),
    "generative": ("vae", "flow"),
}
PRIORS = {name: module for module, names in FAMILIES.items() for name in names}


def build_prior(recipe: Recipe) -> Prior:
    """A name may carry a file, as in `vae:faces.npz`. A bare file holds trained experts."""
    name = recipe.prior.name.partition(":")[0].lower()
    if name not in PRIORS and any(mark in recipe.prior.name for mark in "./\\"):
        name = "experts"
    if name not in PRIORS:
        raise unknown_name("prior", name, PRIORS)
    return import_module(f"bayesrestore.model.priors.{PRIORS[name]}").ENTRIES[name](recipe)
