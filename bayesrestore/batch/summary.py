"""One table for a whole batch."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bayesrestore.batch.folders import claim
from bayesrestore.batch.outcome import Outcome
from bayesrestore.files.tables import write_csv

SUMMARY_NAME = "summary.csv"

_LEADING_COLUMNS = ("input", "result", "status")
_REPORT_COLUMNS = (
    *("solver", "prior", "sigma", "gain", "offset", "read_noise", "weight"),
    *("iterations", "seconds", "converged", "ess", "rhat"),
)


def write_summary(output: Path, outcomes: Sequence[Outcome]) -> Path:
    """Replaces the summary of an earlier batch, but no other file of that name."""
    target = output / SUMMARY_NAME
    with claim(output, SUMMARY_NAME) as slot:
        while target.exists() and not _is_summary(target):
            target = target.with_name(f"bayesrestore_{target.name}")
        staged = slot.stage() / SUMMARY_NAME
        write_csv(staged, [_row(outcome, output) for outcome in outcomes])
        staged.replace(target)
    return target


def _row(outcome: Outcome, output: Path) -> dict[str, Any]:
    report = outcome.report
    result = outcome.folder.relative_to(output).as_posix() if outcome.folder else None
    row = dict(zip(_LEADING_COLUMNS, (outcome.input, result, outcome.status), strict=True))
    row["message"] = outcome.error or " ".join(report.get("warnings", []))
    values = {name: report.get(name) for name in _REPORT_COLUMNS} | (report.get("metrics") or {})
    for name, value in values.items():
        if value is not None:
            row[name] = " ".join(map(str, value)) if isinstance(value, list) else value
    return row


def _is_summary(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return ",".join(_LEADING_COLUMNS).encode() in file.readline(100)
