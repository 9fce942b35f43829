"""The commands that restore images. Each builds a recipe and hands it to one runner."""

from typing import Any

import click

from bayesrestore.cli.compare import compare_all
from bayesrestore.cli.options import FILE, command
from bayesrestore.cli.request import recipe_settings
from bayesrestore.cli.runner import restore_all

inputs_argument = click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=FILE)
COMMON = ("noise", "method", "recipe", "input", "part", "output", "results", "batch")
EVERYTHING = ("blur", "model", "gaussian", "camera", *COMMON, "photo")


@command("blur", "model", "gaussian", *COMMON, "photo")
@inputs_argument
def deblur(inputs: tuple[str, ...], **options: Any) -> None:
    """Undo a known blur.

    Each INPUT is a PNG, TIFF, FITS, JPEG or .npy file, a folder, or - for standard input. Its
    result, bounds, figure and report go to restored/NAME/. For dim images, in which the noise
    grows with the brightness, use `poisson`.

    \b
    Examples:
      bayesrestore deblur photo.png --psf motion:15,30
      bayesrestore deblur galaxy.fits --psf star.fits --sigma rms.fits
      bayesrestore deblur night/ --psf gaussian:1.6 --share-parameters
    """
    restore_all({"task": "deblur"}, inputs, options)


@command("model", "gaussian", *COMMON)
@inputs_argument
def inpaint(inputs: tuple[str, ...], **options: Any) -> None:
    """Fill in missing pixels.

    NaN and transparent pixels are missing, and so are those that --mask marks. Each INPUT is a
    file, a folder, or - for standard input. Results go to restored/NAME/.

    \b
    Examples:
      bayesrestore inpaint scan.png --mask scratches.png
      bayesrestore inpaint frames/ --mask masks/     (matched by name)
    """
    restore_all({"task": "inpaint"}, inputs, options)


@command("model", "gaussian", *COMMON)
@inputs_argument
def denoise(inputs: tuple[str, ...], **options: Any) -> None:
    """Remove noise that does not depend on the brightness.

    Each INPUT is a file, a folder, or - for standard input. Results go to restored/NAME/. For
    photon noise, use `poisson`.

    \b
    Examples:
      bayesrestore denoise scan.tif
      bayesrestore denoise scan.tif --sigma 12 --level 0.95
    """
    restore_all({"task": "denoise"}, inputs, options)


@command("blur", "model", "camera", *COMMON)
@inputs_argument
def poisson(inputs: tuple[str, ...], **options: Any) -> None:
    """Restore photon-limited images, blurred or not.

    For fluorescence, X-ray and other dim images. Give the raw frame, before any background is
    subtracted. Whole numbers count as photons unless the data clearly reject that; then the
    camera's gain and offset are estimated. Each INPUT is a file, a folder, or - for standard
    input. Results go to restored/NAME/.

    \b
    Examples:
      bayesrestore poisson counts.fits --psf psf.fits
      bayesrestore poisson cells.tif --psf airy:3 --gain 2.2 --offset 100 --read-noise 3.5
    """
    restore_all({"task": "poisson"}, inputs, options)


@command(*EVERYTHING)
@click.argument("recipe", type=FILE)
@click.argument("inputs", metavar="[INPUT...]", nargs=-1, type=FILE)
def run(recipe: str, inputs: tuple[str, ...], **options: Any) -> None:
    """Run a YAML recipe, or repeat a result from its recipe.yaml.

    RECIPE is a file, a result folder, or the name of a bundled recipe. INPUT and options override
    what it says.

    \b
    Examples:
      bayesrestore run restored/cells/recipe.yaml -o again
      bayesrestore run microscope.yaml today/ --ess 200
      bayesrestore run poisson
    """
    from bayesrestore.recipe.build import is_comparison

    settings = recipe_settings(recipe)
    if is_comparison(settings):
        compare_all(recipe, settings, inputs, options)
    restore_all(settings, inputs, options)


@command("method", "recipe", "output", "results", "--jobs")
def demo(**options: Any) -> None:
    """Restore a bundled image, to see what a result looks like."""
    from bayesrestore.resources import bundled_recipes

    restore_all(recipe_settings(str(bundled_recipes()["demo"])), (), options)
