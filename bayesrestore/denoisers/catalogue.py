"""The denoisers by name."""

import os
from functools import lru_cache

from bayesrestore import neural, plugins
from bayesrestore.denoisers.base import Denoiser, Function
from bayesrestore.denoisers.classical import CLASSICAL
from bayesrestore.errors import RecipeError, unknown_name
from bayesrestore.recipe.paths import is_path
from bayesrestore.recipe.schema import Recipe

BUNDLED = "network"


def default_denoiser() -> str:
    return BUNDLED if neural.is_installed() else "experts"


def build_denoiser(recipe: Recipe) -> Denoiser:
    """Each takes images that span 0 to 1, except a researcher's own function."""
    name = default_denoiser() if recipe.denoiser.name == "auto" else recipe.denoiser.name
    if name in CLASSICAL:
        if recipe.device != "cpu":
            raise RecipeError(f"The denoiser {name} runs on the CPU only. Drop --device.")
        return CLASSICAL[name]()
    if name.endswith(plugins.EXPORTED_SUFFIX):
        plugins.allowed_file(name, "--denoiser")
    elif plugins.is_code(name):
        return _own(name, recipe.device)
    elif name != BUNDLED and "/" not in name and not is_path("denoiser.name", name):
        raise unknown_name("denoiser", name, [BUNDLED, *CLASSICAL])
    neural.require_extra(f"The denoiser {name}")
    neural.require_device(recipe.device)
    is_local = name != BUNDLED and os.path.exists(name)  # noqa: PTH110 (never raises)
    modified = os.stat(name).st_mtime_ns if is_local else None  # noqa: PTH116
    return _network(name, modified, recipe.device, recipe.denoiser.mixed_precision)


def _own(name: str, device: str) -> Denoiser:
    if device != "cpu":
        raise RecipeError(f"The denoiser {name} chooses its own device. Drop --device.")
    member = plugins.load_member(name, "--denoiser")
    if isinstance(member, type) or not callable(member):
        raise RecipeError(f"{name} is not a function. Give one that takes (image, noise sd).")
    return Function(member, name)


@lru_cache(maxsize=2)
def _network(name: str, modified: int | None, device: str, mixed_precision: bool) -> Denoiser:
    """Loaded once for all the inputs, and again if its file has changed."""
    from bayesrestore.neural.denoiser import NetworkDenoiser

    if name == BUNDLED:
        from bayesrestore.neural.bundled import load_bundled

        network = load_bundled()
    elif name.endswith(plugins.EXPORTED_SUFFIX):
        from bayesrestore.neural.exported import load_exported

        network = load_exported(name)
    else:
        neural.require_extra(f"The denoiser {name}", "diffusers")
        from bayesrestore.neural.ddpm import load_ddpm

        network = load_ddpm(name)
    return NetworkDenoiser(network, device, mixed_precision)
