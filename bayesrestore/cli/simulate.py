"""The `simulate` command."""

import math
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import click

from bayesrestore.cli.console import require_pipe, write_to_pipe
from bayesrestore.cli.options import FILE, Option, command
from bayesrestore.cli.request import recipe_from, run_options, sources_of
from bayesrestore.errors import RecipeError

if TYPE_CHECKING:
    from bayesrestore.recipe.schema import Recipe

_POSITIVE = click.FloatRange(min=0, min_open=True)
_FRACTION = click.FloatRange(min=0, max=1, max_open=True)
_PHOTON_OPTIONS = ("peak", "gain", "offset", "read_noise")


DEGRADATION: tuple[str | Option, ...] = (
    *("blur", "--mask", "--keep", "--background", "--boundary"),
    Option("model", "--missing", "FRACTION", "Remove this share of pixels at random.", _FRACTION),
    Option("noise", "--sigma", "SD|FILE", "Gaussian noise, in the truth's units.", FILE, True),
    Option("noise", "--bsnr", "DB", "Gaussian noise at this blurred signal-to-noise ratio.", float),
    Option("noise", "--peak", "PHOTONS", "Photon noise, with this brightest pixel.", _POSITIVE),
    Option("noise", "--gain", "VALUE|FILE", "Stored units for each photon.", FILE, True),
    Option("noise", "--offset", "VALUE|FILE", "The stored value of no light.", FILE, True),
    Option("noise", "--read-noise", "SD|FILE", "Read noise, in stored units.", FILE, True),
)


@command(
    *DEGRADATION,
    *("recipe", "input"),
    Option("output", "-o --output", "DIR", "A folder, or - for a pipe. [default: simulated]", FILE),
    *("--overwrite", "--quiet"),
)
@click.argument("inputs", metavar="TRUTH...", nargs=-1, required=True, type=FILE)
def simulate(inputs: tuple[str, ...], **options: Any) -> None:
    """Degrade a clean image, and write the recipe that restores it.

    Use it to see what a restoration can recover at your blur and noise. Each TRUTH gets
    simulated/NAME/, with the degraded image, the truth and recipe.yaml.

    \b
    Examples:
      bayesrestore simulate clean.png --psf gaussian:2 --bsnr 30
      bayesrestore run simulated/clean
      bayesrestore simulate clean.png --peak 20 -o - | bayesrestore poisson -
    """
    import shlex

    from bayesrestore.batch.companions import Matcher
    from bayesrestore.batch.folders import open_output
    from bayesrestore.batch.job import RECIPE_NAME, read_source
    from bayesrestore.batch.outcome import Outcome
    from bayesrestore.batch.simulation import save_simulation
    from bayesrestore.pipeline.simulate import simulate as degrade

    recipe, amounts = degradation(inputs, options)
    how = run_options(options | {"output": options["output"] or "simulated"})
    if how.folder is None:
        require_pipe()
    sources, matcher, status = sources_of(recipe, how), Matcher(recipe), 0
    with open_output(how.folder) if how.folder else nullcontext():
        for source in sources:
            try:
                own = matcher.recipe_for(source)
                simulation = degrade(read_source(source, own), own, **amounts)
                if how.folder is None:
                    write_to_pipe(simulation.observed.values, simulation.observed)
                    continue
                folder = save_simulation(
                    simulation, source, own, amounts, how.folder, overwrite=how.overwrite
                )
            except (RecipeError, BrokenPipeError):
                raise
            except Exception as error:
                click.echo(f"Error: {Outcome.failure(source.label, error).error}", err=True)
                status = 1
                continue
            if not how.quiet:
                next_step = shlex.join(["bayesrestore", "run", str(folder / RECIPE_NAME)])
                click.echo(f"{source.label} -> {folder}. Restore it with: {next_step}", err=True)
    click.get_current_context().exit(status)


def degradation(
    inputs: tuple[str, ...], options: dict[str, Any]
) -> tuple["Recipe", dict[str, Any]]:
    """The checked recipe, and the options that are not part of one. Takes those out."""
    from bayesrestore.pipeline.check import check_recipe

    task = _task(options)
    amounts = {name: options.pop(name) for name in ("bsnr", "peak", "missing")}
    for name, amount in amounts.items():
        if amount is not None and not math.isfinite(amount):
            raise RecipeError(f"--{name} must be a finite number, not {amount}.")
    recipe = recipe_from({"task": task}, inputs, options)
    check_recipe(recipe)
    return recipe, amounts


def _task(options: dict[str, Any]) -> str:
    def given(*names: str) -> list[str]:
        return [f"--{n.replace('_', '-')}" for n in names if options[n] not in (None, ())]

    photon = given(*_PHOTON_OPTIONS)
    noises = given("sigma", "bsnr") + photon[:1]
    if len(noises) > 1:
        raise RecipeError(f"{noises[0]} and {noises[1]} both set the noise. Choose one.")
    if photon:
        return "poisson"
    if given("psf"):
        return "deblur"
    return "inpaint" if given("mask", "keep", "missing") else "denoise"
