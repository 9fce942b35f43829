"""The `train` command: fit a prior to clean images."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click

from bayesrestore.cli.request import refuse_to_replace
from bayesrestore.errors import InputError, RecipeError

_SUFFIXES = {"experts": ".npz", "vae": ".safetensors", "flow": ".safetensors"}


@click.command()
@click.argument("inputs", metavar="IMAGES...", nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The trained prior. [default: experts.npz, or KIND.safetensors]",
)
@click.option(
    "--kind",
    type=click.Choice(list(_SUFFIXES), case_sensitive=False),
    default="experts",
    show_default=True,
    help="experts suit images of any size. vae and flow need many small ones, all alike.",
)
@click.option("--steps", type=click.IntRange(1), metavar="N", help="Updates of the weights.")
@click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="[default: 0]")
@click.option("--axes", metavar="ZYX", help="The images' axes, if their files have them wrong.")
@click.option("--recursive", is_flag=True, help="Search the folders inside a folder too.")
@click.option("--overwrite", is_flag=True, help="Replace FILE if it exists.")
@click.option("-q", "--quiet", is_flag=True, help="Show no progress.")
def train(
    inputs: tuple[str, ...],
    output: Path | None,
    kind: str,
    steps: int | None,
    seed: int,
    axes: str | None,
    recursive: bool,
    overwrite: bool,
    quiet: bool,
) -> None:
    """Fit a prior to your own clean images.

    IMAGES are files, folders or patterns, as sharp and free of noise as the results should be.
    Each plane of a stack counts as one, and a Z stack also trains the experts for volumes. Experts
    start from the bundled ones and take minutes.

    \b
    Example:
      bayesrestore train averages/ -o cells.npz
      bayesrestore deblur frame.tif --psf psf.tif --prior cells.npz
    """
    from bayesrestore.batch.sources import find_sources
    from bayesrestore.cli.console import Console
    from bayesrestore.files.read import read_image

    output = output or Path(kind + _SUFFIXES[kind])
    sources = find_sources(inputs, recursive=recursive)
    for source in sources:
        if source.problem:
            raise InputError(source.problem)
    _prepare(output, kind, overwrite)
    images = [read_image(s.readable, name=s.label, axes=axes) for s in sources]
    console = Console(1, quiet=quiet)
    try:
        progress = partial(console.progress, 0, "training")
        summary = _trainer(kind)(images, output, seed=seed, steps=steps, progress=progress)
    finally:
        console.close()
    if not quiet:
        click.echo(summary, err=True)


def _prepare(output: Path, kind: str, overwrite: bool) -> None:
    """Find out now, not after minutes of training, whether the result can be saved."""
    if output.suffix.lower() != _SUFFIXES[kind]:
        raise RecipeError(f"{output}: end the name of a trained {kind} prior in {_SUFFIXES[kind]}.")
    refuse_to_replace(output, overwrite)
    output.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(output.parent, os.W_OK):
        raise RecipeError(f"{output}: its folder cannot be written to. Choose another.")


def _trainer(kind: str) -> Callable[..., str]:
    if kind == "experts":
        from bayesrestore.training.experts import train_experts

        return train_experts
    from bayesrestore.training.generative import train_generative

    return partial(train_generative, kind)
