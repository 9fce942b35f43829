"""Which prior and solver a recipe means, and whether they go together."""

from bayesrestore.errors import RecipeError
from bayesrestore.model.priors.catalogue import build_prior
from bayesrestore.recipe.build import revise
from bayesrestore.recipe.denoiser import DenoiserSettings
from bayesrestore.recipe.schema import Recipe
from bayesrestore.solvers.catalogue import find_solver
from bayesrestore.solvers.device import check_device

BEST_PRIOR = "experts"


def with_method(recipe: Recipe) -> Recipe:
    """The recipe with its solver and prior named."""
    solver = recipe.solver.name.lower()
    if recipe.prior.name == "auto":
        needed = None if solver == "auto" else find_solver(solver).default_prior
        usual = BEST_PRIOR if recipe.prior.weight == "auto" else "tv"
        if solver == "auto" and recipe.denoiser.name != "auto":
            needed = "denoiser"
        recipe = revise(recipe, {"prior.name": needed or usual})
    if recipe.prior.name == "denoiser" and recipe.denoiser.name == "auto":
        from bayesrestore.denoisers.catalogue import default_denoiser

        recipe = revise(recipe, {"denoiser.name": default_denoiser()})
    solver = build_prior(recipe).default_solver if solver == "auto" else solver
    return revise(recipe, {"solver.name": solver})


def check_method(recipe: Recipe) -> None:
    """For a recipe that has been through `with_method`."""
    prior, name = build_prior(recipe), recipe.prior.name.partition(":")[0].lower()
    solver = find_solver(recipe.solver.name)
    if prior.only_solvers and recipe.solver.name not in prior.only_solvers:
        raise RecipeError(
            f"The prior {name} works with --solver {' or '.join(prior.only_solvers)}, not with "
            f"{recipe.solver.name}."
        )
    if recipe.denoiser != DenoiserSettings() and name != "denoiser":
        raise RecipeError(
            f"The prior {name} with the solver {recipe.solver.name} uses no denoiser. Drop "
            "--denoiser, or give --solver pnp-sgs or pnp-admm and no --prior."
        )
    if recipe.device != "cpu" and name not in ("denoiser", "implicit"):
        check_device(recipe, prior)
    if not prior.has_weight and recipe.prior.weight != "auto":
        raise RecipeError(f"The prior {name} has no weight. Drop --weight.")
    if recipe.prior.examples and name not in ("vae", "flow"):
        raise RecipeError("prior.examples trains the priors vae and flow. Give one with --prior.")
    if recipe.prior.spikes and name != "spikes":
        raise RecipeError("The keys under prior.spikes need --prior spikes.")
    solver.check(recipe)
