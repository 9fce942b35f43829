"""What can be settled about a recipe before any input is read."""

from bayesrestore.applications.catalogue import check_application
from bayesrestore.errors import RecipeError
from bayesrestore.model.priors.catalogue import build_prior
from bayesrestore.optics.names import is_named_psf, parse_psf
from bayesrestore.pipeline.apertures import apertures_of
from bayesrestore.pipeline.crop import crop_numbers
from bayesrestore.pipeline.psfs import psf_errors
from bayesrestore.recipe.applications import APPLICATIONS
from bayesrestore.recipe.build import is_comparison, revise
from bayesrestore.recipe.denoiser import DenoiserSettings
from bayesrestore.recipe.keys import settings_of
from bayesrestore.recipe.schema import Recipe
from bayesrestore.solvers.catalogue import find_solver

BEST_PRIOR = "experts"


def check_recipe(recipe: Recipe) -> None:
    """Raise RecipeError for anything that is wrong whatever the input."""
    check_application(recipe)
    if recipe.task in APPLICATIONS:
        return
    recipe = with_method(recipe)
    noise = recipe.noise
    prior, name = build_prior(recipe), recipe.prior.name.partition(":")[0].lower()
    find_solver(recipe.solver.name)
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
        raise RecipeError(
            f"The solver {recipe.solver.name} runs on the CPU only. Drop --device, or give a "
            "solver with a network, such as --solver pnp-sgs."
        )
    if not prior.has_weight and recipe.prior.weight != "auto":
        raise RecipeError(f"The prior {name} has no weight. Drop --weight.")
    if recipe.prior.examples and name not in ("vae", "flow"):
        raise RecipeError("prior.examples trains the priors vae and flow. Give one with --prior.")
    if recipe.prior.spikes and name != "spikes":
        raise RecipeError("The keys under prior.spikes need --prior spikes.")
    apertures_of(recipe)
    crop_numbers(recipe)
    psf_errors(recipe)
    find_solver(recipe.solver.name).check(recipe)
    for psf in recipe.psf if isinstance(recipe.psf, list) else [recipe.psf]:
        if psf and is_named_psf(psf):
            parse_psf(psf)
    gaussian = [noise.sigma != "auto", bool(noise.variance), bool(noise.inverse_variance)]
    camera = [each != "auto" for each in (noise.gain, noise.offset, noise.read_noise)]
    mistakes = {
        "The keys solvers, cases and simulate belong to `bayesrestore compare`.": is_comparison(
            settings_of(recipe)
        ),
        "deblur needs the blur. Give --psf, as a file or a name such as gaussian:1.5.": (
            recipe.task == "deblur" and not recipe.psf
        ),
        "Give only one of --sigma, --variance and --inverse-variance.": sum(gaussian) > 1,
        "poisson takes --gain, --offset and --read-noise, not a sigma or a variance.": (
            recipe.task == "poisson" and any(gaussian)
        ),
        "Gain, offset, read noise and exposure belong to the task poisson. Use it, or --sigma.": (
            recipe.task != "poisson" and (any(camera) or recipe.exposure != 1)
        ),
        "holes_only takes no blur, photon counts, samples, regions or apertures.": bool(
            recipe.holes_only
            and (
                recipe.psf
                or recipe.task == "poisson"
                or recipe.samples
                or recipe.regions
                or recipe.aperture
            )
        ),
        "Photon counts are linear in light. Drop the transfer, or use deblur.": (
            recipe.task == "poisson" and recipe.transfer not in ("auto", "linear", 1)
        ),
        "holes_only keeps the stored values, so it takes no transfer.": bool(
            recipe.holes_only and recipe.transfer not in ("auto", "linear", 1)
        ),
        "Give either --ess or --iterations, not both.": bool(
            recipe.solver.ess and recipe.solver.iterations
        ),
        "The background and the exposure cannot be auto. Give a number or a file.": "auto"
        in (recipe.background, recipe.exposure),
    }
    for message, is_made in mistakes.items():
        if is_made:
            raise RecipeError(message)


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
