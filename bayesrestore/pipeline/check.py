"""What can be settled about a recipe before any input is read."""

from collections.abc import Callable

from bayesrestore.errors import RecipeError
from bayesrestore.optics.names import is_named_psf, parse_psf
from bayesrestore.pipeline.apertures import apertures_of
from bayesrestore.pipeline.crop import crop_numbers
from bayesrestore.pipeline.method import check_method, with_method
from bayesrestore.pipeline.psfs import psf_errors
from bayesrestore.recipe.applications import APPLICATIONS
from bayesrestore.recipe.build import is_comparison
from bayesrestore.recipe.keys import KEYS, settings_of
from bayesrestore.recipe.schema import Recipe
from bayesrestore.recipe.section import listed


def check_recipe(recipe: Recipe) -> None:
    """Raise RecipeError for anything that is wrong whatever the input."""
    if recipe.task in APPLICATIONS:
        raise RecipeError(f"The task {recipe.task} restores no image. Give its recipe to `run`.")
    refuse_keys(recipe, lambda key: key.partition(".")[0] not in (*APPLICATIONS, "table"))
    check_method(with_method(recipe))
    noise = recipe.noise
    check_length(recipe)
    apertures_of(recipe)
    crop_numbers(recipe)
    psf_errors(recipe)
    for psf in listed(recipe.psf):
        if is_named_psf(psf):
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
        "The background and the exposure cannot be auto. Give a number or a file.": "auto"
        in (recipe.background, recipe.exposure),
    }
    for message, is_made in mistakes.items():
        if is_made:
            raise RecipeError(message)


def refuse_keys(recipe: Recipe, is_used: Callable[[str], bool]) -> None:
    """The keys of other tasks would silently do nothing."""
    for key, value in settings_of(recipe).items():
        if value != KEYS[key].default and not is_used(key):
            raise RecipeError(f"the task {recipe.task} has no use for {key}. Leave it out.")


def check_length(recipe: Recipe) -> None:
    if recipe.solver.ess and recipe.solver.iterations:
        raise RecipeError("Give either --ess or --iterations, not both.")
