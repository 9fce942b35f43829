"""Run a whole comparison into its folder, which appears whole or not at all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from bayesrestore.batch.folders import claim, open_output
from bayesrestore.batch.manifest import Manifest
from bayesrestore.batch.outcome import Outcome
from bayesrestore.batch.sources import Source
from bayesrestore.comparison.perceptual import PerceptualColumns
from bayesrestore.comparison.plan import Case
from bayesrestore.comparison.run import Trial
from bayesrestore.comparison.spread import CrewFor, add_speeds, with_ranks
from bayesrestore.comparison.table import Row, as_text, measure, with_means
from bayesrestore.errors import InputError
from bayesrestore.files.restoration import Restoration
from bayesrestore.files.tables import write_csv

MOST_FIGURES = 20


@dataclass
class Comparison:
    """One run's failure is an outcome, and the others go on."""

    jobs: int
    figures: bool
    on_progress: Callable[[int, str, float], None]
    on_outcome: Callable[[int, Outcome], None]
    crew_for: CrewFor | None = None
    rows: list[Row] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)
    perceptual: PerceptualColumns = field(default_factory=PerceptualColumns)

    def run(self, problems: Sequence[tuple[Case, Source]], folder: Path, overwrite: bool) -> None:
        with open_output(folder.parent), claim(folder.parent, folder.name) as slot:
            if slot.existing() and not overwrite:
                raise InputError(
                    f"{folder} already holds a result. Add --overwrite to replace it, or choose "
                    "another folder with -o."
                )
            staging = slot.stage()
            for number, (case, source) in enumerate(problems, 1):
                results = self._solve(case, source)
                if results and self.figures and number <= MOST_FIGURES:
                    from bayesrestore.comparison.figure import draw_comparison

                    name = "figure.png" if number == 1 else f"figure_{number}.png"
                    title = ": ".join(filter(None, (case.label, source.path.name)))
                    draw_comparison(staging / name, title, results)
            self.rows = with_means(self.rows)
            self.perceptual.complete(self.rows)
            if self.rows:
                write_csv(staging / "table.csv", self.rows)
                (staging / "table.md").write_text(as_text(self.rows, markdown=True), "utf-8")
                slot.publish(Manifest(fingerprints=[], figure=self.figures))

    def _solve(self, case: Case, source: Source) -> list[tuple[str, Restoration]]:
        results, trial = [], None
        for label, recipe, crew_for in with_ranks(case.contenders, source, self.crew_for):
            number, name = len(self.outcomes), ", ".join(filter(None, (case.label, label)))
            try:
                trial = trial or Trial.of(case, source)
                found = trial.run(recipe, self.jobs, partial(self.on_progress, number), crew_for)
            except Exception as error:
                outcome = Outcome.failure(name, error)
            else:
                outcome = Outcome(name, "restored", report=found.report)
                results.append((label, found))
                self.rows.append(measure(case.label, source.name, label, found))
                if recipe.perceptual and found.recipe.truth:
                    self.perceptual.measure(self.rows[-1], found, trial.load(found.recipe.truth))
            self.outcomes.append(outcome)
            self.on_outcome(number, outcome)
        add_speeds(self.rows[len(self.rows) - len(results) :], [found for _, found in results])
        return results
