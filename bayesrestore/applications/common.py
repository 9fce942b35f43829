"""What the three tasks share: their recipes, their way to the driver, and their files."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bayesrestore.applications.catalogue import Request, check_task
from bayesrestore.cores import available_cores
from bayesrestore.files.tables import write_csv, write_report
from bayesrestore.inference.chains import Subject
from bayesrestore.inference.checkpoint import Checkpoint
from bayesrestore.inference.driver import Plan, Summary, sample
from bayesrestore.inference.workers import Workers
from bayesrestore.pipeline.observation import Remarks
from bayesrestore.pipeline.report import run_report
from bayesrestore.pipeline.solve import Record, default_ess, plan_of
from bayesrestore.recipe.build import build_recipe, revise
from bayesrestore.recipe.keys import settings_from_options
from bayesrestore.recipe.schema import Recipe
from bayesrestore.solvers.base import Sampler

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BLUE, ORANGE, GREY = "#1f5fa8", "#d9730d", "#8a8a8a"
_TUNING_SHARE = 0.15  # of a run's time


@dataclass
class Run:
    """One problem on its way from a recipe to a report."""

    request: Request
    recipe: Recipe  # gains each setting as it is resolved
    remarks: Remarks = field(default_factory=Remarks)
    began: float = field(default_factory=time.perf_counter)

    @classmethod
    def of(cls, request: Request) -> "Run":
        return cls(request, request.recipe)

    @classmethod
    def from_options(cls, task: str, name: str, options: Mapping[str, Any]) -> "Run":
        """For the Python functions, whose options are the short names of recipe keys."""
        settings = settings_from_options({k: v for k, v in options.items() if k != "jobs"})
        recipe = build_recipe(settings | {"task": task})
        check_task(recipe)
        return cls.of(Request(b"", name, recipe, options.get("jobs") or available_cores()))

    def resolve(self, changes: Mapping[str, Any]) -> None:
        self.recipe = revise(self.recipe, changes)

    def tune(self, sampler: Sampler[Any], subject: Subject, steps: int) -> Summary:
        """A short run for the weights. The main one starts afresh, so that its recipe replays."""
        plan = Plan((self.recipe.seed, 1), iterations=steps, burn_in=steps, chains=1)
        report = self.request.progress
        return sample(sampler, subject, plan, None, lambda x: report("tuning", _TUNING_SHARE * x))

    def sample(self, sampler: Sampler[Any], subject: Subject, *, threads: bool) -> Summary:
        """`threads` pays only where a step is long and mostly compiled."""
        request = self.request
        if self.recipe.solver.iterations is None:
            self.resolve({"solver.ess": self.recipe.solver.ess or default_ess(self.recipe)})
        return sample(
            sampler,
            subject,
            plan_of(self.recipe),
            Workers(request.jobs if threads else 1),
            lambda done: request.progress("sampling", _TUNING_SHARE + (1 - _TUNING_SHARE) * done),
            Checkpoint(request.checkpoint / "chains.npz") if request.checkpoint else None,
        )

    def report(self, found: Summary, **facts: Any) -> dict[str, Any]:
        record = Record(
            found.converged,
            found.iterations,
            found.burn_in,
            found.diagnostics,
            details=found.details,
        )
        report = run_report([record], self.recipe, self.remarks) | facts
        return report | {"metrics": {}, "seconds": time.perf_counter() - self.began}


def each_alone(indices: Iterable[int]) -> list[NDArray[np.intp]]:
    """Probes under which the slowest single unknown decides when to stop."""
    return [np.array([index], np.intp) for index in indices]


def write_columns(path: Path, columns: Mapping[str, Iterable[Any]]) -> None:
    """Seven digits: no result here is known better."""

    def short(cell: Any) -> Any:
        return float(f"{cell:.7g}") if isinstance(cell, float | np.floating) else cell

    rows = zip(*columns.values(), strict=True)
    write_csv(path, (dict(zip(columns, map(short, row), strict=True)) for row in rows))


def write_verdict(
    folder: Path, report: Mapping[str, Any], draw: Callable[["Figure"], None] | None
) -> None:
    """The report and, if there is a way to draw it, the figure."""
    write_report(folder, report)
    if draw is None:
        return
    import warnings

    import matplotlib.style
    from matplotlib.figure import Figure

    # A user's own style plays no part, and a column named $x$ is never read as a formula.
    style = {"text.parse_math": False, "font.size": 9}
    style |= {"axes.spines.top": False, "axes.spines.right": False}
    with matplotlib.style.context(["default", style]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(layout="constrained")
        draw(figure)
        colour = "black" if report["converged"] else "#b00020"
        figure.supxlabel(report["verdict"], fontsize=8, color=colour, wrap=True)
        figure.savefig(folder / "figure.png", dpi=110)


def shortened(name: str, length: int = 28) -> str:
    return name if len(name) <= length else name[: length - 1] + "…"
