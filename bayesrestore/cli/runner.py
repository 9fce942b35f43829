"""What every restoring command does once it knows its recipe."""

import gc
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn

import click

from bayesrestore import cluster
from bayesrestore.cli.console import Console, require_pipe, write_to_pipe
from bayesrestore.cli.leading import leading
from bayesrestore.cli.options import IMAGE_TASKS
from bayesrestore.cli.request import RunOptions, recipe_from, run_options, sources_of
from bayesrestore.errors import InputError

if TYPE_CHECKING:
    from bayesrestore.batch.outcome import Outcome
    from bayesrestore.batch.ranks import Ranks
    from bayesrestore.batch.sources import Source
    from bayesrestore.files.figure_worker import FigureWorker
    from bayesrestore.recipe.schema import Recipe


def restore_all(
    base: Mapping[str, Any], inputs: Sequence[str], options: Mapping[str, Any]
) -> NoReturn:
    """Run and exit. `base` holds the settings that the options override."""
    from bayesrestore.files.figure_worker import FigureWorker

    world, how = cluster.world(), run_options(options)
    leads, draws = world is None or world.rank == 0, bool(how.folder) and not how.no_figure
    if how.folder is None and leads:
        require_pipe()
    with ExitStack() as stack:
        figure = stack.enter_context(FigureWorker()) if draws else None
        if figure and leads and base["task"] in IMAGE_TASKS:
            figure.prepare()  # before our own imports, which take about as long as its
        recipe = recipe_from(base, inputs, options)

        from bayesrestore.applications.catalogue import check_task
        from bayesrestore.batch.outcome import exit_status
        from bayesrestore.pipeline.warm import compilation_note

        check_task(recipe)
        if recipe.logistic.private:
            click.get_current_context().exit(exit_status(_run_study(recipe, how)))
        ranks = stack.enter_context(leading(how.jobs, figure))
        sources = sources_of(recipe, how)
        with closing(Console(len(sources), quiet=how.quiet, json=how.json)) as console:
            if (note := compilation_note()) and not all(source.problem for source in sources):
                console.note(note)
            if how.folder:
                outcomes = _restore_to_folder(recipe, sources, how, figure, ranks, console)
            else:
                outcomes = [_restore_to_pipe(recipe, sources[0], how, ranks, console)]
    click.get_current_context().exit(exit_status(outcomes))


def _restore_to_folder(
    recipe: "Recipe",
    sources: list["Source"],
    how: RunOptions,
    figure: "FigureWorker | None",
    ranks: "Ranks | None",
    console: Console,
) -> list["Outcome"]:
    from bayesrestore.batch.executor import Executor, LocalExecutor
    from bayesrestore.batch.folders import open_output
    from bayesrestore.batch.run import Batch
    from bayesrestore.batch.summary import write_summary
    from bayesrestore.pipeline.resources import Resources
    from bayesrestore.pipeline.restore import restore_image

    gc.freeze()  # the libraries' objects live on: never scan them, nor copy them after a fork
    output, restore = how.folder, partial(restore_image, resources=Resources(how.memory))
    assert output is not None
    batch = Batch(recipe, sources, output, restore, how.overwrite, how.share_parameters)
    executor: Executor = LocalExecutor(how.cores, figure, how.memory)
    if ranks is not None:
        from bayesrestore.batch.ranks import RankExecutor

        executor = RankExecutor(ranks, figure, how.memory)
    finished = {}
    with open_output(output), closing(batch.run(executor, console.progress)) as running:
        for index, outcome in running:
            finished[index] = outcome
            console.finish(index, outcome)
        outcomes = [finished[index] for index in range(len(sources))]
        if len(outcomes) > 1:
            console.summarise(outcomes, write_summary(output, outcomes))
    return outcomes


def _run_study(recipe: "Recipe", how: RunOptions) -> list["Outcome"]:
    from bayesrestore.batch.study import run_study

    with closing(Console(1, quiet=how.quiet, json=how.json)) as console:
        outcomes = run_study(
            recipe,
            how.folder,
            lambda stage, done: console.progress(0, stage, done),
            lambda line: click.echo(line, err=True),
            overwrite=how.overwrite,
            figure=not how.no_figure,
        )
        for outcome in outcomes:
            console.finish(0, outcome)
    return outcomes


def _restore_to_pipe(
    recipe: "Recipe", source: "Source", how: RunOptions, ranks: "Ranks | None", console: Console
) -> "Outcome":
    from bayesrestore.batch.companions import Matcher
    from bayesrestore.batch.job import read_source
    from bayesrestore.batch.outcome import Outcome
    from bayesrestore.pipeline.resources import Resources
    from bayesrestore.pipeline.restore import restore_image

    restoration = restore_image(
        read_source(source, recipe),
        Matcher(recipe).recipe_for(source),
        jobs=how.cores,
        progress=partial(console.progress, 0),
        resources=Resources(how.memory, ranks.crew_for(source) if ranks else None),
    )
    values = getattr(restoration, how.emit or "restored")
    if values is None:
        raise InputError(f"--emit {how.emit} needs a sampler, but this solver is an optimiser.")
    outcome = Outcome(source.label, "restored", report=restoration.report)
    console.finish(0, outcome)
    write_to_pipe(values, restoration.source)
    return outcome
