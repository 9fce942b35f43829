"""Tables and reports in forms that other programs read safely."""

import csv
import json
import math
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

REPORT_NAME = "report.json"
FORMULA_START = re.compile(r"\s*[=+\-@]|[\t\r]")


def write_csv(path: Path, rows: Iterable[Mapping[str, Any]], first: Iterable[str] = ()) -> None:
    """After `first`, columns come in order of appearance. None and NaN give an empty cell."""
    cells = [{_cell(key): _cell(value) for key, value in row.items()} for row in rows]
    columns = list(dict.fromkeys([*first, *(key for row in cells for key in row)]))
    with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as stream:
        writer = csv.DictWriter(stream, columns)
        writer.writeheader()
        writer.writerows(cells)


def write_report(folder: Path, report: Mapping[str, Any]) -> None:
    (folder / REPORT_NAME).write_text(to_json(report, indent=2) + "\n")


def read_report(folder: Path) -> dict[str, Any]:
    return json.loads((folder / REPORT_NAME).read_text("utf-8"))


def to_json(report: Mapping[str, Any], indent: int | None = None) -> str:
    """Strict JSON: a number that is not finite becomes null."""
    return json.dumps(_plain(report), indent=indent, allow_nan=False)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value


def _cell(value: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    value = _plain(value)
    return f"'{value}" if isinstance(value, str) and FORMULA_START.match(value) else value
