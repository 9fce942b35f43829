"""Under mpiexec, one rank runs the command and the others work for it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from bayesrestore import cluster

if TYPE_CHECKING:
    from bayesrestore.batch.ranks import Ranks
    from bayesrestore.files.figure_worker import FigureWorker


@contextmanager
def leading(jobs: int | None, figure: "FigureWorker | None" = None) -> Iterator["Ranks | None"]:
    """Only rank 0 enters. The others serve it until it leaves, and then exit."""
    world = cluster.world()
    if world is None:
        yield None
        return
    from bayesrestore.batch.ranks import Ranks

    ranks = Ranks(world, jobs)
    if world.rank:
        ranks.follow(figure)
        click.get_current_context().exit(0)
    with ranks.lead(figure):
        yield ranks
