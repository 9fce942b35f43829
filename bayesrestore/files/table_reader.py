"""Reads tables as people and spreadsheets save them, and FITS tables.

pandas splits the text into cells. What a cell means is decided here for a whole column at once,
and where two readings remain, the message asks for the setting that chooses between them.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesrestore.arrays import Array
from bayesrestore.errors import InputError
from bayesrestore.files.table_cells import (
    BLANKS,
    CellError,
    looks_numeric,
    parse_dates,
    parse_numbers,
    stated_decimal,
)
from bayesrestore.recipe.applications import TableSettings

MAX_BYTES = 2**28
MAX_COLUMNS = 5000
_DELIMITERS = ("\t", ";", "|", ",", " ")  # in order of preference
_SAMPLE_ROWS = 200
_UNIT = re.compile(r"-?|\[.*\]|\(\D.*\)")
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|totale|totaal):?", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    """Text cells under their column names. The frame's index is each row's line in the file."""

    name: str
    cells: pd.DataFrame
    settings: TableSettings
    delimiter: str = ","

    @property
    def columns(self) -> list[str]:
        return list(self.cells.columns)

    def find(self, *names: str) -> str | None:
        """The first of these columns that exists, whatever its case, spaces and underscores."""
        loose = {_loosely(column): column for column in self.columns}
        found = (name if name in self.cells else loose.get(_loosely(name)) for name in names)
        return next((column for column in found if column is not None), None)

    def column(self, name: str, setting: str) -> str:
        if (found := self.find(name)) is not None:
            return found
        guess = "".join(f" Is it {near!r}?" for near in get_close_matches(name, self.columns, n=1))
        raise self.error(f"there is no column {name!r}.{guess} {self.listing} Check {setting}.")

    @property
    def listing(self) -> str:
        shown = ", ".join(repr(column[:40]) for column in self.columns[:12])
        return f"Its columns are {shown}{', ...' if len(self.columns) > 12 else ''}."

    def text(self, column: str) -> list[str]:
        return list(self.cells[column])

    def is_text(self, column: str) -> bool:
        """A column that is mostly numbers is not, so that a typo in it gets reported."""
        cells = self.cells[column].iloc[:_SAMPLE_ROWS]
        filled = [cell for cell in cells if cell.casefold() not in BLANKS]
        return 2 * sum(map(looks_numeric, filled)) <= len(filled)

    def numbers(self, column: str, *, counts: bool = False, gaps: bool = False) -> Array:
        """With `counts`, 1.234 and 1,234 are whole numbers. With `gaps`, blank cells give NaN."""
        try:
            values = parse_numbers(self.text(column), lambda mark: self._decimal(mark, counts))
            if not gaps and np.isnan(values).any():
                row = int(np.isnan(values).argmax())
                raise CellError(row, "has no value. Fill it in, or remove the row.")
        except CellError as error:
            raise self.cell_error(column, error.row, str(error)) from None
        return values

    def matrix(self, columns: Sequence[str], *, gaps: bool = False) -> Array:
        return np.column_stack([self.numbers(column, gaps=gaps) for column in columns])

    def dates(self, column: str) -> NDArray[np.datetime64]:
        try:
            return parse_dates(self.text(column), self.settings.date_order)
        except CellError as error:
            raise self.cell_error(column, error.row, str(error)) from None

    def error(self, message: str) -> InputError:
        return InputError(f"{self.name}: {message}")

    def cell_error(self, column: str, row: int, message: str) -> InputError:
        cell = self.cells[column].iloc[row][:40]
        place = f"{self.name}, line {self.cells.index[row]}, column {column[:40]!r}"
        return InputError(f"{place}: {repr(cell) if cell else 'the cell'} {message}")

    def _decimal(self, mark: str, counts: bool) -> str | None:
        """The decimal mark of a column in which `mark` is always followed by three digits."""
        if self.settings.decimal:
            return "." if self.settings.decimal == "point" else ","
        if self._decimal_elsewhere:
            return self._decimal_elsewhere
        if counts:
            return "," if mark == "." else "."
        return "." if mark == "." and self.delimiter in ", " else None

    @cached_property
    def _decimal_elsewhere(self) -> str | None:
        marks = {stated_decimal(self.cells[column].iloc[:_SAMPLE_ROWS]) for column in self.cells}
        marks.discard(None)
        return marks.pop() if len(marks) == 1 else None


def read_table(
    source: Path | bytes, name: str | None = None, settings: TableSettings | None = None
) -> Table:
    name, settings = name or str(source), settings or TableSettings()
    content = _content(source, name)
    if re.match(rb"SIMPLE *=", content):
        return Table(name, _fits_cells(content, name), TableSettings(decimal="point"))
    text = _decode(content, name, settings.encoding)
    try:
        delimiter, header, width = _layout(text)
        if width > MAX_COLUMNS:
            raise InputError(f"{name}: it has over {MAX_COLUMNS} columns. Keep the ones you need.")
        lines = text.split("\n", header)[-1]
        cells = pd.read_csv(
            io.StringIO(lines),
            sep=r"\s+" if delimiter == " " else delimiter,
            header=None,
            names=range(width + 1),  # one to spare shows a row that is too long
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except (csv.Error, ValueError) as error:
        cause = " ".join(str(error).split()).rpartition("error: ")[2][:80]
        raise InputError(
            f"{name}: its rows do not line up ({cause}). Check the quotes and the separators."
        ) from None
    cells.index = pd.RangeIndex(header + 1, header + 1 + len(cells))
    return Table(name, _tidy(cells, name), settings, delimiter)


def _loosely(name: str) -> str:
    return re.sub(r"[\s_]+", " ", name).strip().casefold()


def _content(source: Path | bytes, name: str) -> bytes:
    try:
        with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
            size = file.seek(0, io.SEEK_END)
            file.seek(0)
            content = file.read() if size <= MAX_BYTES else None
    except OSError as error:
        raise InputError(f"{name}: it cannot be opened ({error.strerror}).") from None
    if content is None:
        raise InputError(f"{name}: a table is at most {MAX_BYTES >> 20} MB. Use a part of it.")
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{name}: it is a workbook or an archive. Save the sheet as CSV.")
    return content


def _decode(content: bytes, name: str, encoding: str | None) -> str:
    try:
        text = io.TextIOWrapper(io.BytesIO(content), encoding or "utf-8-sig").read()
    except LookupError:
        raise InputError(f"{name}: table.encoding names no known text encoding.") from None
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(
            f"{name}: it is not a table in {encoding or 'UTF-8'} text. Save it as CSV in UTF-8, "
            "or name its encoding, as in --set table.encoding=cp1252 (or utf-16)."
        )
    if not text.strip():
        raise InputError(f"{name}: it is empty. Check the step that should have written it.")
    return text


class _Row(NamedTuple):
    line: int
    cells: list[str]
    filled: int


def _layout(text: str) -> tuple[str, int, int]:
    """The delimiter, the number of lines above the header, and the number of columns."""
    lines = [line.strip(" \n") + "\n" for line in islice(io.StringIO(text), _SAMPLE_ROWS)]
    unsplit = None
    for delimiter in _DELIMITERS:
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        rows, start = [], 0
        for cells in reader:
            if filled := sum(bool(cell.strip()) for cell in cells):
                rows.append(_Row(start, cells, filled))
            start = reader.line_num
        if not rows:
            continue
        body = rows[len(rows) // 3 :]
        width, agreeing = Counter(len(row.cells) for row in body).most_common(1)[0]
        header = _header(rows, width, Counter(row.filled for row in body).most_common(1)[0][0])
        # Blank cells at the end of a row may be left out, so the header can be the longer.
        layout = delimiter, header.line, max(width, len(header.cells))
        if width > 1 and agreeing > len(body) / 2 and len(header.cells) >= width - 1:
            return layout
        if delimiter == "," or unsplit is None:
            unsplit = layout
    if unsplit is None:
        raise ValueError(f"its first {_SAMPLE_ROWS} lines are blank")
    return unsplit


def _header(rows: list[_Row], width: int, filled: int) -> _Row:
    """Titles and notes fill fewer cells than the rows do. A header may leave a corner blank."""
    enough = max(filled - 1, min(filled, 2))
    full = [row for row in rows if row.filled >= enough and not row.cells[0].startswith("#")]
    full = [row for row in full if len(row.cells) >= width] or full or rows
    has_numbers = any(map(looks_numeric, full[-1].cells))
    for row, below in pairwise(full):
        # A row of `Label:, value`, or one of group names above the real names.
        is_caption = row.cells[0].rstrip().endswith(":")
        is_grouping = has_numbers and below.filled >= row.filled and _holds_names(below)
        if not (is_caption or is_grouping):
            return row
    return full[-1]


def _holds_names(row: _Row) -> bool:
    cells = [cell.strip() for cell in row.cells if cell.strip()]
    return all(
        cell[0].isalpha() and cell.casefold() not in BLANKS and not looks_numeric(cell)
        for cell in cells
    )


def _tidy(cells: pd.DataFrame, name: str) -> pd.DataFrame:
    """Name the columns, and drop the rows and columns that hold no data."""
    grid = np.frompyfunc(lambda cell: cell.strip() if isinstance(cell, str) else "", 1, 1)(
        cells.to_numpy()
    )
    header, lines, grid = grid[0], cells.index[1:], grid[1:]
    filled = grid != ""
    if filled[:, -1].any():
        raise InputError(
            f"{name}, line {lines[filled[:, -1].argmax()]}: this row has more cells than the "
            "header. Put quotes around a value that contains the separator."
        )
    used = filled.any(axis=0) | (header != "")
    keep = filled.any(axis=1) & (grid != header).any(axis=1)  # pasted files repeat the header
    first = grid[np.arange(len(grid)), filled.argmax(axis=1)]
    alone = (filled.sum(axis=1) == 1) & (used.sum() > 1)
    keep &= np.array([not cell.startswith(("# ", "```")) for cell in first], bool)
    if keep.any() and all(map(_UNIT.fullmatch, grid[keep.argmax()])):
        keep[keep.argmax()] = False
    for row in np.flatnonzero(keep)[::-1]:  # a total or a note under the table
        is_note = alone[row] and re.search(r"[^\W\d_]{3}.* .*[^\W\d_]{2}|:\s", first[row])
        if not (is_note or _TOTAL.fullmatch(first[row])):
            break
        keep[row] = False
    if not keep.any():
        raise InputError(f"{name}: it has no rows under its header.")
    names = [" ".join(cell.split()) for cell in header[used]]
    if all(re.fullmatch(r"[-+\d.,/:eE ]*", each) and each for each in names):
        raise InputError(f"{name}: its first row holds numbers. Add a row of column names.")
    names = [each or f"unnamed {number}" for number, each in enumerate(names, 1)]
    if (most := Counter(names).most_common(1)[0])[1] > 1:
        raise InputError(f"{name}: two columns are named {most[0][:40]!r}. Rename one.")
    return pd.DataFrame(grid[keep][:, used], lines[keep], names, dtype=object)


def _fits_cells(content: bytes, name: str) -> pd.DataFrame:
    from astropy.table import Table as FitsTable

    try:
        frame: Any = FitsTable.read(io.BytesIO(content), format="fits").to_pandas()
    except Exception as error:  # astropy raises all kinds of exception on damaged bytes
        raise InputError(
            f"{name}: it holds no FITS table with one value a cell ({str(error)[:80]})."
        ) from None
    cells = frame.map(lambda cell: cell.decode("latin-1") if isinstance(cell, bytes) else str(cell))
    return cells.set_axis(range(1, len(cells) + 1)).astype(object)
