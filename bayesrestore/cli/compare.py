"""The `compare` command."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

from bayesrestore.cli.console import Console
from bayesrestore.cli.leading import leading
from bayesrestore.cli.options import FILE, Option, command
from bayesrestore.cli.request import changes_from, recipe_settings, run_options, sources_of
from bayesrestore.errors import RecipeError

if TYPE_CHECKING:
    from bayesrestore.batch.ranks import Ranks


@command(
    Option("method", "--solvers", "A,B,...", "The solvers to run. [default: the recipe's]"),
    Option("method", "--cases", "A,B,...", "Run only these of the recipe's cases."),
    *("blur", "model", "gaussian", "camera", "noise", "method", "recipe", "input"),
    Option("output", "-o --output", "DIR", "The output folder. [default: compared]", FILE),
    *("--overwrite", "--quiet", "--truth", "--json", "--no-figure", "--jobs"),
)
@click.argument("recipe", type=FILE)
@click.argument("inputs", metavar="[INPUT...]", nargs=-1, type=FILE)
def compare(recipe: str, inputs: tuple[str, ...], **options: Any) -> None:
    """Run several solvers on one problem, for a table and a figure.

    RECIPE is a file, a result folder, or the name of a bundled recipe. The table goes to standard
    output, and to compared/NAME-comparison/ as Markdown and CSV. The recipes slides-deblurring,
    slides-inpainting, slides-deconvolution, slides-poisson and slides-rho rebuild published
    tables, and degrade any clean INPUT that you give them.

    \b
    Examples:
      bayesrestore compare deblur --solvers salsa,sgs,kinetic
      bayesrestore compare slides-inpainting
      bayesrestore compare slides-poisson clean.tif --cases cell
    """
    compare_all(recipe, recipe_settings(recipe), inputs, options)


def compare_all(
    argument: str, base: Mapping[str, Any], inputs: Sequence[str], options: Mapping[str, Any]
) -> NoReturn:
    with leading(options.get("jobs")) as ranks:
        _compare(argument, base, inputs, options, ranks)


def _compare(
    argument: str,
    base: Mapping[str, Any],
    inputs: Sequence[str],
    options: Mapping[str, Any],
    ranks: "Ranks | None",
) -> NoReturn:
    from bayesrestore.batch.outcome import exit_status
    from bayesrestore.comparison.folder import Comparison
    from bayesrestore.comparison.plan import plan_comparison
    from bayesrestore.comparison.run import check_degradation
    from bayesrestore.comparison.spread import with_ranks
    from bayesrestore.comparison.table import as_text
    from bayesrestore.files.tables import to_json

    options = {**options, "output": options.get("output") or "compared"}
    how = run_options(options)
    if how.folder is None:
        raise RecipeError("a comparison writes a folder. Name one with -o, or leave -o out.")
    solvers, chosen = (_names(options.pop(key, None)) for key in ("solvers", "cases"))
    changes = changes_from(inputs, options)
    solvers += _names(changes.get("solver.name"))
    cases = plan_comparison(base, changes, solvers, chosen)
    for case in cases:
        check_degradation(case.recipe)
    problems = [(case, source) for case in cases for source in sources_of(case.recipe, how)]

    path = Path(argument).resolve()
    name = path.parent.name if path.name == "recipe.yaml" else path.name.removesuffix(path.suffix)
    folder = how.folder / f"{name}-comparison"
    crew_for = ranks.crew_for if ranks else None
    count = sum(len([*with_ranks(case.contenders, each, crew_for)]) for case, each in problems)
    with closing(Console(count, quiet=how.quiet, unit="runs")) as console:
        jobs = ranks.cores if ranks else how.cores
        comparison = Comparison(jobs, not how.no_figure, console.progress, console.finish, crew_for)
        comparison.run(problems, folder, how.overwrite)
        if comparison.rows:
            console.note(f"The table is also in {folder}.")
    if comparison.rows:
        lines = "".join(to_json(row) + "\n" for row in comparison.rows)
        click.echo(lines if how.json else as_text(comparison.rows), nl=False)
    click.get_current_context().exit(exit_status(comparison.outcomes))


def _names(text: str | None) -> list[str]:
    return [name.strip() for name in (text or "").split(",") if name.strip()]
