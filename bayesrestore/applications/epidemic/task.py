"""`task: epidemic`, from a table of dates and cases."""

from contextlib import suppress
from typing import TYPE_CHECKING

from bayesrestore.applications.catalogue import Application, Request
from bayesrestore.applications.common import Run
from bayesrestore.applications.epidemic.estimate import Reproduction, estimate
from bayesrestore.errors import InputError, RecipeError, unknown_name
from bayesrestore.recipe.schema import Recipe

if TYPE_CHECKING:
    from bayesrestore.files.table_reader import Table

_DATE_NAMES = ("date", "dates", "day", "date reported", "report date", "datum", "jour", "fecha")
_CASE_NAMES = ("new cases", "daily cases", "cases", "incidence", "count", "counts")
_LONGEST_SERIAL = 100  # days


def check(recipe: Recipe) -> None:
    settings = recipe.epidemic
    if recipe.solver.name not in ("auto", "gibbs"):
        raise unknown_name("epidemic solver", recipe.solver.name, ["auto", "gibbs"])
    if settings.outlier_share and settings.outlier_weight:
        raise RecipeError("Give epidemic.outlier_share or epidemic.outlier_weight, not both.")
    if max(settings.serial_mean or 0, settings.serial_sd or 0) > _LONGEST_SERIAL:
        raise RecipeError(f"The serial interval's mean and sd are at most {_LONGEST_SERIAL} days.")


def run(request: Request) -> Reproduction:
    from bayesrestore.files.table_reader import read_table

    settings, work = request.recipe.epidemic, Run.of(request)
    table = read_table(request.content, request.name, request.recipe.table)
    date = table.column(settings.date, "epidemic.date") if settings.date else _date_column(table)
    if settings.cases:
        cases = table.column(settings.cases, "epidemic.cases")
    else:
        cases = _case_column(table, date)
    if len(table.columns) > 2 and not settings.cases:
        work.remarks.note(f"The counts are the column {cases!r}. Change it with epidemic.cases.")
    work.resolve({"epidemic.date": date, "epidemic.cases": cases})
    return estimate(table.numbers(cases, counts=True, gaps=True), table.dates(date), work)


def _date_column(table: "Table") -> str:
    if named := table.find(*_DATE_NAMES):
        return named
    for column in table.columns:
        if not table.text(column)[0].isdigit():  # counts can pass for a spreadsheet's days
            with suppress(InputError):
                table.dates(column)
                return column
    if len(table.columns) == 2 and not table.text(table.columns[0])[0].isdigit():
        return table.columns[0]  # reading it says what is wrong with it
    raise table.error(f"no column of dates was found. {table.listing} Name it in epidemic.date.")


def _case_column(table: "Table", date: str) -> str:
    others = [column for column in table.columns if column != date]
    if found := table.find(*_CASE_NAMES) or (others[0] if len(others) == 1 else None):
        return found
    raise table.error(f"there is no column 'cases'. {table.listing} Name it in epidemic.cases.")


APPLICATION = Application(run, ("epidemic.",), check)
