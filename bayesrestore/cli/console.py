"""All that a run says: progress and messages on standard error, data on standard output."""

import json
import shutil
import sys
import threading
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bayesrestore.errors import RecipeError

if TYPE_CHECKING:
    from bayesrestore.arrays import Array
    from bayesrestore.batch.outcome import Outcome
    from bayesrestore.files.image import Image

_BAR_FORMAT = "{desc} {percentage:3.0f}%|{bar}| {elapsed} so far, {remaining} left"
# A redirected log gets a line of progress only when both of these have passed since the last.
_LOG_SECONDS = 30
_LOG_FRACTION = 0.2


class Console:
    """One progress bar for all inputs, and a few lines about each."""

    def __init__(
        self, count: int, *, quiet: bool = False, json: bool = False, unit: str = "images"
    ) -> None:
        self._unit = unit
        self._count, self._quiet, self._json = count, quiet, json
        self._lock = threading.RLock()
        self._running: dict[int, float] = {}
        self._finished: dict[int, Outcome] = {}
        self._printed_reports = 0
        self._said: set[str] = set()
        self._began = time.monotonic()
        self._last_logged = (self._began, 0.0)
        self._bar: Any = None

    def progress(self, index: int, stage: str, fraction: float) -> None:
        if self._quiet:
            return
        with self._lock:
            self._running[index] = min(max(fraction, 0.0), 1.0)
            self._show_progress(stage)

    def finish(self, index: int, outcome: "Outcome") -> None:
        with self._lock:
            self._running.pop(index, None)
            self._finished[index] = outcome
            self._describe(outcome)
            if self._json:
                self._print_reports_in_order()

    def summarise(self, outcomes: Sequence["Outcome"], table: Path) -> None:
        counts = Counter(outcome.status for outcome in outcomes)
        tally = ", ".join(f"{count} {status}" for status, count in counts.items())
        self.note(f"{tally} in {time.monotonic() - self._began:.1f} s. See {table}")

    def note(self, line: str) -> None:
        if not self._quiet:
            self._write(line)

    def close(self) -> None:
        with self._lock:
            self._quiet = True  # an interrupted chain may still report
            if self._bar is not None:
                self._bar.close()

    def _describe(self, outcome: "Outcome") -> None:
        report = outcome.report
        if outcome.status == "failed":
            self._write(f"Error: {outcome.error}")
            return
        heading = outcome.input + (f" -> {outcome.folder}" if outcome.folder else "")
        verdict = report.get("verdict", "")
        if outcome.status == "skipped":
            verdict = "already done, skipped." + (f" {verdict}" if report.get("capped") else "")
        (self._write if report.get("capped") else self.note)(f"{heading}: {verdict}")
        if outcome.status == "restored":
            warnings = [
                f"Warning: {text}" for text in report.get("warnings", []) if text != verdict
            ]
            # Each report keeps its notes. A batch shows those of one input, as a sample.
            notes = [] if self._said else report.get("notes", [])
            for line in (*notes, *warnings):
                if line not in self._said:
                    self._said.add(line)
                    self.note(f"  {line}")

    def _print_reports_in_order(self) -> None:
        while outcome := self._finished.get(self._printed_reports):
            self._printed_reports += 1
            if outcome.status != "failed":
                place = {"input": outcome.input, "folder": str(outcome.folder)}
                self._write(json.dumps(outcome.report | place), err=False)

    def _show_progress(self, stage: str) -> None:
        # Skipped and failed inputs take no time, so they are no part of the work to do.
        restored = sum(outcome.status == "restored" for outcome in self._finished.values())
        total = self._count - len(self._finished) + restored
        fraction = (restored + sum(self._running.values())) / total
        label = (
            stage if self._count == 1 else f"{len(self._finished)} of {self._count} {self._unit}"
        )
        if sys.stderr.isatty():
            self._bar = _new_bar() if self._bar is None else self._bar
            self._bar.set_description_str(label, refresh=False)
            self._bar.update(fraction - self._bar.n)
            return
        now, (then, logged) = time.monotonic(), self._last_logged
        if now - then > _LOG_SECONDS and fraction - logged > _LOG_FRACTION:
            self._last_logged = (now, fraction)
            left = (now - self._began) * (1 - fraction) / fraction
            self._write(f"{label}: {fraction:.0%}, about {left:.0f} s left")

    def _write(self, line: str, *, err: bool = True) -> None:
        if self._bar is not None:
            self._bar.clear()
        click.echo(line, err=err)


def _new_bar() -> Any:
    from tqdm import tqdm

    tqdm.monitor_interval = 0  # its thread would not survive the fork of a worker
    tqdm.set_lock(threading.RLock())  # the default lock is a semaphore that needs a slow exit
    columns, rows = shutil.get_terminal_size()  # tqdm hides where a terminal states no size
    return tqdm(
        total=1.0,
        bar_format=_BAR_FORMAT,
        leave=False,
        miniters=0,
        smoothing=0,
        ncols=columns - 1,
        nrows=rows,
    )


def require_pipe() -> None:
    if sys.stdout.isatty():
        raise RecipeError("-o - writes an image file. Redirect it with > or pipe it with |.")


def write_to_pipe(values: "Array", like: "Image") -> None:
    from bayesrestore.files.write import write_map

    write_map(sys.stdout.buffer, values, like)
    sys.stdout.buffer.flush()
