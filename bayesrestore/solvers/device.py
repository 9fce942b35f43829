"""Where the default sampler keeps its arrays."""

from contextlib import AbstractContextManager, nullcontext
from functools import partial

from bayesrestore import neural
from bayesrestore.arrays import Mover
from bayesrestore.errors import RecipeError
from bayesrestore.model.priors.base import Prior
from bayesrestore.recipe.schema import Recipe

CPU_TENSORS = "torch-cpu"  # the GPU's code without a GPU


def uses_tensors(recipe: Recipe) -> bool:
    return recipe.device != "cpu" and recipe.solver.name == "kinetic"


def check_device(recipe: Recipe, prior: Prior) -> None:
    """For a recipe that names a device, and has no network to run on it."""
    if not uses_tensors(recipe):
        raise RecipeError(
            f"The solver {recipe.solver.name} runs on the CPU only. Drop --device, or give "
            "--solver kinetic, or a solver with a network, such as pnp-sgs."
        )
    if not prior.takes_tensors:
        name = " + ".join([recipe.prior.name, *(recipe.prior.plus or ())])
        raise RecipeError(
            f"The prior {name} runs on the CPU only. Drop --device, or give --prior experts or tv."
        )
    if recipe.device != CPU_TENSORS:
        neural.require_device(recipe.device)
    neural.require_extra(f"--device {recipe.device}", "array_api_compat")


def mover(recipe: Recipe) -> Mover | None:
    if not uses_tensors(recipe):
        return None
    from bayesrestore.neural.device import put

    return partial(put, device="cpu" if recipe.device == CPU_TENSORS else recipe.device)


def reserved(recipe: Recipe) -> AbstractContextManager[None]:
    if not uses_tensors(recipe):
        return nullcontext()
    from bayesrestore.neural import device

    return device.reserved(recipe.device)
