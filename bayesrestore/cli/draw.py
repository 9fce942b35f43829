"""The `draw` command."""

from pathlib import Path

import click

from bayesrestore.cli.request import refuse_to_replace

MOST_DRAWS = 20_000


@click.command()
@click.argument("flow", type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    default="draws.tif",
    show_default=True,
    help="The stack to write: .tif, .fits or .npy.",
)
@click.option(
    "-n",
    "--count",
    type=click.IntRange(1, MOST_DRAWS),
    default=64,
    show_default=True,
    help="How many images.",
)
@click.option("--direct", is_flag=True, help="Skip MALAFlow: draw the flow's own law, strays too.")
@click.option("--seed", type=click.IntRange(0), default=0, help="The same seed draws the same.")
@click.option("--overwrite", is_flag=True, help="Replace the output if it exists.")
def draw(flow: Path, output: Path, count: int, direct: bool, seed: int, overwrite: bool) -> None:
    """Draw new images from a trained flow.

    FLOW is a file from `train --kind flow`. A flow leaves stray draws between the modes of what
    it has learnt. MALAFlow avoids most of them, and in return favours the most typical images.

    \b
    Example:
      bayesrestore draw flow.safetensors -n 100 -o new_cells.tif
    """
    from bayesrestore.files.image import Image
    from bayesrestore.files.write import write_image
    from bayesrestore.model.priors.generative import require_libraries

    refuse_to_replace(output, overwrite)
    require_libraries("flow")

    from bayesrestore.neural.flow import Flow
    from bayesrestore.neural.generative_file import load
    from bayesrestore.training.generative import draw_from_flow

    images = draw_from_flow(load(flow, Flow), count, seed=seed, direct=direct)
    if images.shape[1] == 1:
        write_image(output, Image(images[:, 0], "TYX" if images.ndim == 4 else "TX"))
    else:
        write_image(output, Image(images.transpose(0, 2, 3, 1), "TYXS"))
    click.echo(f"Wrote {count} draws to {click.format_filename(output)}", err=True)
