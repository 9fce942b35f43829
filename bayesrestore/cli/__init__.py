"""The command line.

Modules in this package import only click at the top, and all else inside their commands, so that
`--help` and shell completion answer at once.
"""

import gc
import os
import shlex
import sys
from contextlib import suppress
from typing import Any, NoReturn

import click

from bayesrestore import __version__, cluster
from bayesrestore.cli import calibrate, compare, draw, info, psf, restore, signals, simulate, train
from bayesrestore.cli.caches import provide_cache
from bayesrestore.errors import RecipeError

_BLAS_THREAD_VARIABLES = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_CLOSED_PIPE_STATUS = 141  # 128 + SIGPIPE, as shells report it


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of registration

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        word = args[0]
        if word not in self.commands and not ctx.resilient_parsing and os.path.isfile(word):  # noqa: PTH113
            verb = "run" if word.lower().endswith((".yaml", ".yml")) else "info"
            raise RecipeError(f"a command comes first: bayesrestore {verb} {shlex.quote(word)}")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, click.Abort):
            raise
        except BrokenPipeError:
            ctx.exit(_CLOSED_PIPE_STATUS)
        except (KeyboardInterrupt, Exception) as error:
            # An interrupted import can surface as an ImportError.
            if isinstance(error, KeyboardInterrupt) or signals.was_interrupted():
                cluster.complain(signals.MESSAGE)
                ctx.exit(signals.interrupted_status())

            from bayesrestore.batch.outcome import explain

            cluster.complain(f"Error: {explain(error)}")
            ctx.exit(2 if isinstance(error, RecipeError) else 1)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="bayesrestore")
def cli() -> None:
    """Restore blurred, holed, noisy or photon-limited images, with an error bar on every pixel.

    \b
    Start with one of these:
      bayesrestore demo
      bayesrestore info cells.tif
      bayesrestore deblur cells.tif --psf gaussian:1.6

    Each command explains itself with --help.
    """


for _command in (
    *(restore.deblur, restore.inpaint, restore.denoise, restore.poisson, restore.run),
    *(compare.compare, simulate.simulate, calibrate.calibrate, train.train, draw.draw),
    *(psf.psf, info.info, restore.demo),
):
    cli.add_command(_command)


def main() -> NoReturn:
    """Run the command and end the process."""
    # The work is spread by our own threads. A BLAS pool would only take time to start and spin.
    os.environ.update(dict.fromkeys(_BLAS_THREAD_VARIABLES, "1"))
    # Imports make many objects and no garbage, so collecting at the default rate is wasted.
    gc.set_threshold(200_000)
    signals.handle_interruptions()
    provide_cache()
    try:
        cli(prog_name="bayesrestore")
    except SystemExit as stop:
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, AttributeError):  # a closed pipe, or no stream at all
                stream.flush()
        # Every file is closed by now. Unloading the numerical libraries would only cost time.
        os._exit(cluster.leave(int(stop.code or 0)))
    raise AssertionError("click always exits")
