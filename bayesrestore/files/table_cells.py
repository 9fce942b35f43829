"""Numbers and dates from the text of one column."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime

import numpy as np
from dateutil import parser
from numpy.typing import NDArray

from bayesrestore.arrays import Array

BLANKS = {"", "na", "n/a", "#n/a", "nan", "<na>", "null", "none", "-", "–", "—", "?", "."}
TRUTH_VALUES = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_SPACERS = str.maketrans({"−": "-", "–": "-"} | dict.fromkeys(" '’\u00a0\u202f\u2009"))
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_NUMBER = {
    ".": re.compile(r"[-+]?(\d*|[1-9]\d{0,2}(,\d\d)*(,\d{3})+)(\.\d*)?([eE][-+]?\d+)?"),
    ",": re.compile(r"[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][-+]?\d+)?"),
}
_NUMERIC_DATE = re.compile(r"(\d{1,4})[-/. ]+(\d{1,2})[-/. ]+(\d{1,4})\.?(?:[T ,]+\d\d?:\d.*)?")
_SPREADSHEET_EPOCH = date(1899, 12, 30).toordinal()


class CellError(Exception):
    """The message goes on from the cell's text."""

    def __init__(self, row: int, message: str) -> None:
        super().__init__(message)
        self.row = row


def looks_numeric(cell: str) -> bool:
    cell = cell.casefold().translate(_SPACERS)
    return cell in TRUTH_VALUES or bool(re.fullmatch(r"[-+(.,]*\d[-+\d.,e%)]*", cell[:60]))


def stated_decimal(cells: Iterable[str]) -> str | None:
    """The decimal mark, if some number can be read in only one way."""
    for cell in cells:
        if "." in cell or "," in cell:
            cell = cell.translate(_SPACERS)
            marks = [mark for mark, number in _NUMBER.items() if number.fullmatch(cell)]
            if len(marks) == 1 and len(cell) > 1:
                return marks[0]
    return None


def parse_numbers(cells: Sequence[str], decide: Callable[[str], str | None]) -> Array:
    """Blank cells give NaN. `decide` gets the mark of a column like 1.234, 5.678, and knows the
    decimal mark or returns None."""
    mark = stated_decimal(cells)
    if mark is None:
        doubtful = (
            row
            for row, cell in enumerate(cells)
            if len(cell) > 4 and _EITHER_WAY.fullmatch(cell.translate(_SPACERS))
        )
        row = next(doubtful, None)
        mark = "." if row is None else decide(cells[row][-4])
        if mark is None:
            raise CellError(
                row or 0,
                "could have decimals or thousands. Name the decimal mark with "
                "--set table.decimal=point or comma.",
            )
    if mark == ".":
        with suppress(ValueError):  # the usual column, at the speed of NumPy
            if np.isfinite(values := np.array(cells, float)).all():
                return values
    return np.array([_number(cell, mark, row) for row, cell in enumerate(cells)])


def _number(cell: str, mark: str, row: int) -> float:
    word = cell.casefold()
    if word in BLANKS or word in TRUTH_VALUES:
        return TRUTH_VALUES.get(word, np.nan)
    text = re.sub(r"^\((.*)\)$", r"-\1", cell.translate(_SPACERS))  # as accountants write it
    if _NUMBER[mark].fullmatch(text):
        with suppress(ValueError):
            value = float(text.replace("," if mark == "." else ".", "").replace(",", "."))
            if np.isfinite(value):
                return value
    if any(number.fullmatch(text) for number in _NUMBER.values()) and set(text) & set(".,"):
        raise CellError(row, f"does not fit the column's decimal mark {mark!r}. Use one mark.")
    raise CellError(row, "is not a number. Correct it, or leave the column out.")


def parse_dates(cells: Sequence[str], order: str | None) -> NDArray[np.datetime64]:
    """One order of day, month and year must fit the whole column."""
    readings, failures = {}, []
    for each in [order] if order else ["dmy", "mdy", "ymd"]:
        try:
            dates = [_date(cell, each, row) for row, cell in enumerate(cells)]
            readings[each] = np.array(dates, "datetime64[D]")
        except CellError as error:
            failures.append(error)
    if not readings:
        raise max(failures, key=lambda error: error.row)
    # 25/06/21 is also a day of 2025, but then the next row, 26/06/21, lies a year later.
    spans = {each: int(np.ptp(days).astype(int)) for each, days in readings.items()}
    if "ymd" in spans and len(spans) > 1 and max(spans.values()) > 3660 + min(spans.values()):
        readings = {
            o: days for o, days in readings.items() if spans[o] <= 3660 + min(spans.values())
        }
    (chosen, days), *rivals = readings.items()
    for rival, other in rivals:
        if (days != other).any():
            row = int((days != other).argmax())
            raise CellError(
                row,
                f"could be {days[row]} or {other[row]}: the date order is ambiguous. "
                f"Choose with --set table.date_order={chosen} or {rival}.",
            )
    return days


def _date(cell: str, order: str, row: int) -> date:
    cell = cell.lstrip("'")
    with suppress(ValueError, OverflowError):
        if found := _NUMERIC_DATE.fullmatch(cell):
            texts = dict(zip("ymd" if len(found[1]) == 4 else order, found.groups(), strict=True))
            if len(texts["y"]) in (2, 4):
                year = datetime.strptime(texts["y"], "%Y" if len(texts["y"]) == 4 else "%y").year
                return date(year, int(texts["m"]), int(texts["d"]))
        elif re.fullmatch(r"[2-6]\d{4}([.,]0*)?", cell):  # a spreadsheet's own day number
            return date.fromordinal(_SPREADSHEET_EPOCH + int(cell[:5]))
        elif len(cell) < 60 and re.search(r"[A-Za-z]{3}|^\d{8}(T|$)", cell):
            # A part that the text leaves out would come from the default, so two are tried.
            first, second = (
                parser.parse(cell, default=default, ignoretz=True).date()
                for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
            )
            if first == second:
                return first
    raise CellError(row, "is not a date that fits the others. Write dates as in 2024-01-31.")
