"""`task: logistic`, from a table with a label column."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bayesrestore.applications.catalogue import Application, Request
from bayesrestore.applications.common import Run
from bayesrestore.applications.logistic.fit import Regression, fit
from bayesrestore.arrays import Array, Mask
from bayesrestore.errors import RecipeError, unknown_name
from bayesrestore.recipe.schema import Recipe

if TYPE_CHECKING:
    from bayesrestore.applications.logistic.columns import Columns
    from bayesrestore.files.table_reader import Table


def check(recipe: Recipe) -> None:
    solver, private = recipe.solver, recipe.logistic.private
    known = ["auto", "sgs", "spa", *([] if private else ["hmc"])]
    if solver.name not in known:
        raise unknown_name(f"{'private ' if private else ''}logistic solver", solver.name, known)
    if solver.rho and not (private or solver.name in ("sgs", "spa")):
        raise RecipeError("solver.rho belongs to the solvers sgs and spa. Choose one.")
    if solver.alpha and not (solver.name == "spa" and solver.rho):
        raise RecipeError("solver.alpha needs the solver spa, and solver.rho beside it.")
    if isinstance(recipe.prior.weight, list):
        raise RecipeError("logistic takes one --weight for all coefficients.")


def run(request: Request) -> Regression:
    from bayesrestore.files.table_reader import read_table

    work = Run.of(request)
    table = read_table(request.content, request.name, request.recipe.table)
    columns, features, positive = training_rows(table, work)
    if positive.all() or not positive.any():
        raise table.error("its complete rows are all of one class. Fill in the blank cells.")
    wanted = rows_to_predict(request.recipe, columns) or table
    work.remarks.note(f"The model gives the odds that {columns.label!r} is {columns.classes[1]!r}.")
    result = fit(features, positive, columns.names, work)
    add_predictions(result, wanted, columns, "training" if wanted is table else "test")
    return result


def training_rows(table: "Table", work: Run) -> tuple["Columns", Array, Mask]:
    from bayesrestore.applications.logistic.columns import choose_columns

    columns = choose_columns(table, work.recipe.logistic, work.remarks)
    features, outcomes = columns.matrix(table), columns.outcomes(table)
    complete = ~np.isnan(features).any(axis=1) & ~np.isnan(outcomes)
    if not complete.any():
        raise table.error("every row has a blank cell. List sparse columns in logistic.ignore.")
    if not complete.all():
        work.remarks.warn(
            f"{table.name}: rows with a blank cell are left out: {np.count_nonzero(~complete)} of "
            f"{len(complete)}, the first on line {table.cells.index[int(complete.argmin())]}."
        )
    work.resolve({"logistic.label": columns.label, "logistic.positive": columns.classes[1]})
    return columns, features[complete], outcomes[complete] == 1


def rows_to_predict(recipe: Recipe, columns: "Columns") -> "Table | None":
    """Checked before the sampler runs, so that a mistake costs no time."""
    from bayesrestore.files.table_reader import read_table

    if recipe.logistic.predict is None:
        return None
    table = read_table(Path(recipe.logistic.predict), settings=recipe.table)
    columns.matrix(table)
    if table.find(columns.label):
        columns.outcomes(table)
    return table


def add_predictions(result: Regression, table: "Table", columns: "Columns", role: str) -> None:
    """With scores, where the table has labels. A row with a blank cell gets no probability."""
    found = result.predict(columns.matrix(table))
    result.predictions = {"line": list(table.cells.index), "probability": found.mean}
    result.predictions |= {"lower": found.lower, "upper": found.upper}
    if table.find(columns.label):
        outcomes = result.predictions["is_positive"] = columns.outcomes(table)
        if len(right := np.abs(1 - outcomes - found.mean)[~np.isnan(outcomes + found.mean)]):
            result.report["metrics"] = {
                f"{role}_accuracy": float(np.mean(right > 0.5)),
                f"{role}_log_loss": float(-np.log(np.maximum(right, 1e-15)).mean()),
            }


APPLICATION = Application(run, ("logistic.", "prior.weight", "solver.rho", "solver.alpha"), check)
