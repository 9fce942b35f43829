"""The `info` command."""

import json
from typing import Any

import click

from bayesrestore.cli.options import Option, command
from bayesrestore.cli.request import recipe_from, run_options, sources_of
from bayesrestore.cli.restore import inputs_argument


@command("input", "part", Option("output", "--json", None, "Print one JSON object for each input."))
@inputs_argument
def info(inputs: tuple[str, ...], **options: Any) -> None:
    """Show how a file is read, and suggest a command for it.

    Lists the axes, units and missing pixels, each channel's range and noise, and for a PSF what
    would be done to it. Check these first if a result looks wrong.

    \b
    Examples:
      bayesrestore info cells.tif
      bayesrestore info mosaic.fits --hdu SCI
    """
    from bayesrestore.batch.job import read_source
    from bayesrestore.batch.outcome import Outcome
    from bayesrestore.pipeline.describe import describe

    how = run_options(options)
    recipe = recipe_from({"task": "denoise"}, inputs, options)
    status = 0
    for source in sources_of(recipe, how):
        try:
            facts = describe(read_source(source, recipe), recipe)
        except Exception as error:
            click.echo(f"Error: {Outcome.failure(source.label, error).error}", err=True)
            status = 1
            continue
        if how.json:
            click.echo(json.dumps({"input": source.label} | facts, default=str))
        else:
            width = max(map(len, facts))
            lines = (f"  {label:<{width}}  {value}" for label, value in facts.items())
            click.echo("\n".join([click.format_filename(source.label), *lines]))
    click.get_current_context().exit(status)
