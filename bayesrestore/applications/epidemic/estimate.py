"""From daily counts to R(t) and the corrected counts, with their bands."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayesrestore.applications.common import Run, each_alone, write_columns, write_verdict
from bayesrestore.applications.epidemic import model as renewal
from bayesrestore.applications.epidemic.figure import draw_epidemic
from bayesrestore.applications.epidemic.mode import find_mode
from bayesrestore.applications.epidemic.model import Renewal
from bayesrestore.applications.epidemic.sampler import RenewalGibbs, WeightGibbs
from bayesrestore.arrays import Array
from bayesrestore.errors import InputError
from bayesrestore.inference.chains import Subject
from bayesrestore.recipe.schema import Recipe

FEWEST_DAYS, MOST_DAYS = 8, 5000
MOST_CASES = 1e10
TUNING_STEPS = 800
_FIRST_SMOOTHNESS, _FIRST_SHARE = 1000.0, 0.1


class Band(NamedTuple):
    """One value a day. NaN where the model says nothing, as before the first case."""

    mean: Array
    lower: Array
    upper: Array
    std: Array
    mode: Array  # the maximum a posteriori


@dataclass(frozen=True)
class Reproduction:
    dates: NDArray[Any]  # every day from the first to the last, or their numbers
    cases: Array  # as reported; NaN on missing days
    recent: Array  # Φ: the count that R = 1 would give
    outlier_weights: Array  # λ_t
    r: Band
    corrected: Band  # the counts less their reporting errors, Z − O, and any weekly cycle
    report: dict[str, Any]
    recipe: Recipe

    def write(self, folder: Path, *, figure: bool = True) -> None:
        columns: dict[str, Any] = {"date": self.dates.astype(str), "cases": self.cases}
        for name, band in (("r", self.r), ("corrected", self.corrected)):
            columns |= {f"{name}_{part}": values for part, values in band._asdict().items()}
        columns |= {"cases_if_r_is_1": self.recent, "outlier_weight": self.outlier_weights}
        write_columns(folder / "estimates.csv", columns)
        write_verdict(folder, self.report, partial(draw_epidemic, self) if figure else None)


def estimate_reproduction(
    cases: ArrayLike, dates: ArrayLike | None = None, **options: Any
) -> Reproduction:
    """Estimate R(t) from new cases a day. NaN marks a missing day, as does a gap in `dates`.

    The options are the short names of recipe keys: `serial_mean`, `serial_sd`, `weekly`,
    `smoothness`, `outlier_share`, `outlier_weight`, `level`, `ess`, `seed`, and `jobs`.

    >>> result = estimate_reproduction(cases)
    >>> result.r.mean, result.r.lower, result.r.upper, result.report["verdict"]
    """
    values = np.asarray(cases, float)
    days = np.arange(values.size) if dates is None else np.asarray(dates, "datetime64[D]")
    if values.ndim != 1 or days.shape != values.shape or np.isnan(days).any():
        raise InputError("cases: give a list of counts, and one date for each or none at all.")
    return estimate(values, days, Run.from_options("epidemic", "cases", options))


def estimate(cases: Array, dates: NDArray[Any], run: Run) -> Reproduction:
    cases, dates = _every_day(cases, dates, run)
    start = int(np.argmax(cases > 0)) + 1  # the first case has no past to come from
    model = _weighted(_model(cases[start - 1 :], run), run)

    def view(path: Array) -> Array:
        r, intensity = path
        corrected = r * model.recent / model.weekday + np.where(
            model.seen, model.counts - intensity, 0
        )
        return np.array([r, np.maximum(corrected, 0)])

    informed = np.flatnonzero(model.seen)
    # R is smooth, so on a long series some days can speak for their neighbours.
    probed = informed[np.unique(np.linspace(0, len(informed) - 1, 200).round().astype(int))]
    subject = Subject(view, [*each_alone(probed), len(model.seen) + probed], floor=0.0)
    run.resolve({"solver.name": "gibbs"})
    found = run.sample(RenewalGibbs(model), subject, threads=len(cases) > 100)
    mode = find_mode(model)

    parts = np.full((5, 2, len(cases)), np.nan)
    parts[..., start:] = found.mean, found.lower, found.upper, found.std, view(np.array(mode))
    parts[:, 0, start:][:, model.recent == 0] = np.nan
    r, corrected = Band(*parts[:, 0]), Band(*parts[:, 1])
    last = start + informed[-1]
    latest = {name: float(values[last]) for name, values in r._asdict().items()}
    run.remarks.note(
        f"On the last day with data ({dates[last]}) R is {latest['mean']:.2f}, and between "
        f"{latest['lower']:.2f} and {latest['upper']:.2f} with {run.recipe.level:.0%} probability."
    )
    settings = run.recipe.epidemic
    report = run.report(
        found,
        days=len(cases),
        weekly=settings.weekly,
        smoothness=settings.smoothness,
        outlier_share=settings.outlier_share,
        outlier_weight=settings.outlier_weight,
        potential_at_mode=model.potential(*mode),
        latest={"date": str(dates[last])} | latest,
    )
    recent, weights = np.c_[np.full((2, start), np.nan), [model.recent, model.outlier_weights]]
    return Reproduction(dates, cases, recent, weights, r, corrected, report, run.recipe)


def _every_day(cases: Array, dates: NDArray[Any], run: Run) -> tuple[Array, NDArray[Any]]:
    """The series in order and without gaps in its dates, once it is known to be daily counts."""

    def refuse(cause: str) -> InputError:
        return InputError(f"{run.request.name}: {cause}")

    distinct, repeats = np.unique(dates, return_counts=True)
    if (repeats > 1).any():
        raise refuse(
            f"the date {distinct[repeats.argmax()]} has {repeats.max()} rows. Keep one row a day: "
            "add up the regions, or give each its own file."
        )
    if not (cases > 0).any():
        raise refuse("it has no cases. Check epidemic.cases.")
    if np.nanmax(np.abs(cases)) > MOST_CASES:
        raise refuse(f"a count is above {MOST_CASES:g}. Check epidemic.cases.")
    offsets = (dates - distinct[0]).astype(int)
    if offsets.max() >= MOST_DAYS:
        raise refuse(
            f"its dates run from {distinct[0]} to {distinct[-1]}, over {MOST_DAYS} days. "
            "Correct a mistyped year, or use a part."
        )
    daily = np.full(offsets.max() + 1, np.nan)
    daily[offsets] = cases
    known = daily[~np.isnan(daily)]
    if len(known) < len(daily) / 2:
        raise refuse(
            f"only {len(known)} of the {len(daily)} days from {distinct[0]} to {distinct[-1]} have "
            "a count, but the model needs daily counts. Check the dates, or add the days of 0."
        )
    if missing := len(daily) - len(known):
        run.remarks.note(f"Days without a count: {missing}. They are taken as unknown, not as 0.")
    if negative := np.count_nonzero(known < 0):
        run.remarks.note(f"Negative counts: {negative}. They are taken as 0, and so as errors.")
    if len(known) > 20 and np.mean(np.diff(known) < 0) < 0.02 and known[-1] > known[0]:
        run.remarks.warn("The counts hardly ever fall. If they are running totals, R is wrong.")
    if (known % 1).any():
        run.remarks.warn("Some counts are not whole. Averages or rates give the wrong bands.")
    return daily, distinct[0] + np.arange(len(daily))


def _model(cases: Array, run: Run) -> Renewal:
    """`cases` begins with the first one. The weights are those that tuning starts from."""
    settings = run.recipe.epidemic
    mean, sd = settings.serial_mean or renewal.SERIAL_MEAN, settings.serial_sd or renewal.SERIAL_SD
    run.resolve({"epidemic.serial_mean": mean, "epidemic.serial_sd": sd})
    known = ~np.isnan(cases)
    filled = np.interp(np.arange(len(cases)), np.flatnonzero(known), np.maximum(cases[known], 0))
    enough = len(cases) > FEWEST_DAYS
    recent = (
        renewal.recent_cases(filled, renewal.serial_interval(mean, sd)) if enough else filled[1:]
    )
    seen = known[1:] & (recent > 0)
    if np.count_nonzero(seen) < FEWEST_DAYS:
        raise InputError(
            f"{run.request.name}: R needs at least {FEWEST_DAYS} days of counts after the first "
            f"case, and there are {np.count_nonzero(seen)}."
        )
    if settings.smoothness == "published":
        spread = max(float(filled[known].std()), 1.0)
        run.resolve({"epidemic.smoothness": renewal.PUBLISHED_SMOOTHNESS * spread})
    if settings.outlier_weight == "published":
        run.resolve({"epidemic.outlier_weight": renewal.PUBLISHED_OUTLIER_WEIGHT})
    counts = filled[1:] * seen
    factors, is_clear = renewal.weekly_cycle(counts, recent, seen)
    # One weight for all the errors is the published model, which has no cycle.
    weekly = (
        is_clear and not settings.outlier_weight if settings.weekly is None else settings.weekly
    )
    run.resolve({"epidemic.weekly": weekly})
    weekday = factors if weekly else 1.0
    if weekly:
        run.remarks.note(
            f"Reporting has a weekly cycle, from {factors.min():.0%} to {factors.max():.0%} of the "
            "usual count. It is allowed for."
        )
    return _with_weights(Renewal(counts, recent * weekday, seen, 0.0, recent, weekday), run.recipe)


def _with_weights(model: Renewal, recipe: Recipe) -> Renewal:
    settings = recipe.epidemic
    if settings.outlier_weight:
        weights = np.full(len(model.recent), float(settings.outlier_weight))
    else:
        weights = 1 / ((settings.outlier_share or _FIRST_SHARE) * model.error_scale)
    smoothness = float(settings.smoothness or _FIRST_SMOOTHNESS)
    return replace(model, smoothness=smoothness, outlier_weights=weights)


def _weighted(model: Renewal, run: Run) -> Renewal:
    """Learn the weights that the recipe leaves open."""
    settings = run.recipe.epidemic
    wanted = not settings.smoothness, not (settings.outlier_share or settings.outlier_weight)
    if any(wanted):
        found = run.tune(
            WeightGibbs(model, *wanted), Subject(probes=each_alone([0, 1])), TUNING_STEPS
        )
        keys = ("epidemic.smoothness", "epidemic.outlier_share")
        learned = zip(keys, np.exp(found.mean), wanted, strict=True)
        run.resolve({key: float(f"{value:.3g}") for key, value, is_open in learned if is_open})
    return _with_weights(model, run.recipe)
