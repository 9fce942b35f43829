"""The `calibrate` command."""

from contextlib import closing
from typing import Any

import click

from bayesrestore.cli.console import Console
from bayesrestore.cli.options import FILE, Option, command
from bayesrestore.cli.request import run_options, sources_of
from bayesrestore.cli.simulate import DEGRADATION, degradation
from bayesrestore.errors import RecipeError


@command(
    *DEGRADATION,
    *("method", "recipe", "input"),
    Option("output", "-o --output", "DIR", "Where calibration/ goes. [default: restored]", FILE),
    *("--overwrite", "--quiet", "--json", "--jobs"),
)
@click.argument("inputs", metavar="TRUTH...", nargs=-1, required=True, type=FILE)
def calibrate(inputs: tuple[str, ...], **options: Any) -> None:
    """Check the intervals on clean images of your own.

    Degrades each TRUTH, restores it, and plots how often the intervals hold the truth against how
    often they claim to. Noise set by --bsnr or --peak is estimated again, as it would be in use.

    \b
    Examples:
      bayesrestore calibrate references/ --psf gaussian:1.5 --peak 50
      bayesrestore calibrate clean.png --missing 0.5 --bsnr 30
    """
    from bayesrestore.batch.calibration import calibrate as measure
    from bayesrestore.batch.folders import open_output
    from bayesrestore.files.tables import to_json

    recipe, amounts = degradation(inputs, options)
    how = run_options(options)
    if how.folder is None:
        raise RecipeError("calibrate writes a folder, not a pipe. Use --json for the figures.")
    sources = sources_of(recipe, how)
    console = Console(len(sources), quiet=how.quiet, json=False)
    with open_output(how.folder), closing(console):
        folder, report = measure(
            sources,
            recipe,
            amounts,
            how.folder,
            jobs=how.cores,
            overwrite=how.overwrite,
            progress=console.progress,
        )
    if how.json:
        click.echo(to_json(report))
    if not how.quiet:
        lines = [f"{'level':>6} {'all':>7} {'flat':>7} {'edges':>7}"]
        lines += [
            "{level:>6.0%} {all:>7.1%} {flat:>7.1%} {edges:>7.1%}".format(**row)
            for row in report["coverage"]
        ]
        click.echo("\n".join([*lines, f"The plot is {folder / 'coverage.png'}."]), err=True)
