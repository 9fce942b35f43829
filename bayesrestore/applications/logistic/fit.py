"""From features and two classes to coefficients, their intervals and probabilities."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bayesrestore.applications.common import Run, each_alone, write_columns, write_verdict
from bayesrestore.applications.logistic.figure import draw_regression
from bayesrestore.applications.logistic.hamiltonian import PooledHamiltonian
from bayesrestore.arrays import Array, Mask
from bayesrestore.errors import InputError
from bayesrestore.inference.chains import Subject
from bayesrestore.inference.driver import Summary
from bayesrestore.recipe.schema import Recipe
from bayesrestore.solvers.base import Sampler

KEPT_DRAWS = 1000
MOST_FEATURES = 3000
INTERCEPT = "(intercept)"
_THREADED_CELLS = 100_000


class Probabilities(NamedTuple):
    """Of the positive class, for each row. The mean is the predictive probability."""

    mean: Array
    lower: Array
    upper: Array


@dataclass
class Regression:
    """Coefficients are log-odds for each unit of a feature. The intercept comes first."""

    names: list[str]
    mean: Array
    std: Array
    lower: Array
    upper: Array
    draws: Array  # (draw, coefficient)
    report: dict[str, Any]
    recipe: Recipe
    predictions: dict[str, Any] = field(default_factory=dict)  # the columns of predictions.csv

    def predict(self, features: ArrayLike) -> Probabilities:
        rows = np.atleast_2d(np.asarray(features, float))
        if rows.shape[1:] != (len(self.names) - 1,):
            raise InputError(f"features: each row needs {len(self.names) - 1} values.")
        tail, parts = (1 - self.recipe.level) / 2, []
        for block in np.split(rows, range(4096, len(rows), 4096)):
            chances = (1 + np.tanh((self.draws[:, 0] + block @ self.draws[:, 1:].T) / 2)) / 2
            parts.append([chances.mean(axis=1), *np.quantile(chances, [tail, 1 - tail], axis=1)])
        return Probabilities(*np.concatenate(parts, axis=1))

    def write(self, folder: Path, *, figure: bool = True) -> None:
        columns: dict[str, Any] = {"feature": self.names, "mean": self.mean, "lower": self.lower}
        columns |= {"upper": self.upper, "std": self.std}
        positive = (self.draws > 0).mean(axis=0)
        write_columns(folder / "coefficients.csv", columns | {"probability_above_0": positive})
        if self.predictions:
            write_columns(folder / "predictions.csv", self.predictions)
        write_verdict(folder, self.report, partial(draw_regression, self) if figure else None)


def fit_logistic(
    features: ArrayLike, labels: ArrayLike, names: Sequence[str] | None = None, **options: Any
) -> Regression:
    """Sample a logistic regression with a Laplace prior. The greater of two labels is positive.

    The options are the short names of recipe keys: `weight`, `solver`, `rho`, `alpha`, `level`,
    `ess`, `seed`, and `jobs`.

    >>> result = fit_logistic(features, labels)
    >>> result.mean, result.lower, result.upper, result.predict(new_features).mean
    """
    rows, classes = np.asarray(features, float), np.asarray(labels)
    if rows.ndim != 2 or classes.shape != rows.shape[:1] or not np.isfinite(rows).all():
        raise InputError("features: give finite values, with one row for each label.")
    if len(kinds := np.unique(classes)) != 2:
        raise InputError(f"labels: there must be two classes, not {len(kinds)}.")
    if names is None:
        names = list(getattr(features, "columns", (f"x{i + 1}" for i in range(rows.shape[1]))))
    if len(names) != rows.shape[1]:
        raise InputError(f"names: give one for each of the {rows.shape[1]} features.")
    return fit(rows, classes == kinds[1], names, Run.from_options("logistic", "features", options))


def fit(features: Array, positive: Mask, names: Sequence[str], run: Run) -> Regression:
    if not 0 < len(names) <= MOST_FEATURES:
        raise InputError(
            f"{run.request.name}: it has {len(names)} features, but 1 to {MOST_FEATURES} are "
            "needed. Choose them with logistic.features."
        )
    # The samplers work on standard scores, whatever units the weight is given in.
    middle, varies = features.mean(axis=0), np.ptp(features, axis=0) > 0
    scale = np.where(varies, features.std(axis=0), 1.0)
    if not varies.all():
        run.remarks.note(
            f"Features that never vary, such as {names[int(varies.argmin())]!r}, keep their "
            f"prior: {np.count_nonzero(~varies)} of {len(names)}."
        )
    rows = signed_rows((features - middle) / scale, positive)
    weight = run.recipe.prior.weight
    penalty = penalty_rows(np.ones_like(scale) if weight == "auto" else np.divide(weight, scale))

    def view(x: Array) -> Array:
        slopes = x[1:] / scale
        return np.concatenate([[x[0] - slopes @ middle], slopes])

    subject = subject_of(len(names) + 1, view)
    found = run.sample(_sampler(rows, penalty, run), subject, threads=rows.size > _THREADED_CELLS)
    return regression(found, names, run, rows=len(rows), positives=int(positive.sum()))


def signed_rows(features: Array, positive: Mask) -> Array:
    """K, whose row i is ±(1, features of i)."""
    return np.where(positive, 1.0, -1.0)[:, None] * np.c_[np.ones(len(features)), features]


def penalty_rows(weights: Array) -> Array:
    """B in ‖Bx‖₁. It leaves the intercept free."""
    return np.c_[np.zeros(len(weights)), np.diag(weights)]


def subject_of(size: int, view: Any = lambda x: x) -> Subject:
    return Subject(view, each_alone(range(size)), samples=KEPT_DRAWS)


def regression(found: Summary, names: Sequence[str], run: Run, **facts: Any) -> Regression:
    assert found.samples is not None
    weight = run.recipe.prior.weight
    report = run.report(found, weight=weight, features=len(names), **facts)
    bounds = found.mean, found.std, found.lower, found.upper
    draws = found.samples.astype(float)
    return Regression([INTERCEPT, *map(str, names)], *bounds, draws, report, run.recipe)


def coupling(recipe: Recipe, usual: float) -> tuple[float, float]:
    """ρ and α. Left open, they give SGS and SPA the same target, with √(ρ² + α²) = `usual`."""
    solver = recipe.solver
    ratio = 1 / 3 if solver.name == "spa" else 0.0
    rho = solver.rho or usual / math.hypot(1, ratio)
    return rho, solver.alpha or ratio * rho


def _sampler(rows: Array, penalty: Array, run: Run) -> Sampler[Any]:
    if run.recipe.solver.name in ("auto", "hmc"):
        run.resolve({"solver.name": "hmc"})
        return PooledHamiltonian(rows, penalty)
    from bayesrestore.applications.logistic.split import USUAL_COUPLING, split_sampler

    rho, alpha = coupling(run.recipe, USUAL_COUPLING)
    run.resolve({"solver.rho": rho, "solver.alpha": alpha or None})
    run.remarks.note(
        "Splitting is exact only as solver.rho goes to 0. The default solver is exact."
    )
    return split_sampler(rows, penalty, rho, alpha)
