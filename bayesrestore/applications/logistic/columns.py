"""Which columns of a table are the label and the features, and how they become numbers."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.files.table_cells import BLANKS, TRUTH_VALUES
from bayesrestore.files.table_reader import Table
from bayesrestore.pipeline.observation import Remarks
from bayesrestore.recipe.applications import LogisticSettings

MOST_LEVELS = 30
_LABEL_NAMES = ("label", "class", "target", "outcome", "y")
_ROW_NAME = re.compile(r"(.*[ _])?id|index|row|unnamed 1", re.IGNORECASE)


@dataclass(frozen=True)
class Columns:
    label: str
    classes: tuple[str, str]  # negative, then positive; a private site may not know the first
    # Each feature's levels if it is text, the reference level first.
    features: dict[str, list[str] | None]

    @property
    def names(self) -> list[str]:
        return [
            name
            for column, levels in self.features.items()
            for name in ([column] if levels is None else [f"{column}: {it}" for it in levels[1:]])
        ]

    def matrix(self, table: Table) -> Array:
        """With NaN for a blank cell. A text column gives 0 or 1 for each level but the first."""
        parts = []
        for name, levels in self.features.items():
            column = table.column(name, "the columns of this table")
            if levels is None:
                parts.append(table.numbers(column, gaps=True)[:, None])
            else:
                parts.append(_indicators(table, column, levels)[:, 1:])
        return np.hstack(parts)

    def outcomes(self, table: Table) -> Array:
        """1 for the positive class, 0 for the other, and NaN for a blank."""
        column = table.column(self.label, "logistic.label")
        return _indicators(table, column, list(self.classes))[:, 1]


def choose_columns(table: Table, settings: LogisticSettings, remarks: Remarks) -> Columns:
    if settings.label:
        label = table.column(settings.label, "logistic.label")
    elif not (label := table.find(*_LABEL_NAMES) or ""):
        raise table.error(f"there is no column 'label'. {table.listing} Set logistic.label.")
    left_out = {label, *(table.column(name, "logistic.ignore") for name in settings.ignore or ())}
    chosen = [table.column(name, "logistic.features") for name in settings.features or ()]
    row_names = set() if chosen else set(filter(_ROW_NAME.fullmatch, table.columns))
    features: dict[str, list[str] | None] = {}
    for column in chosen or table.columns:
        if column in left_out:
            continue
        levels = list(_spellings(table, column).values()) if table.is_text(column) else None
        if not chosen and 2 * table.text(column).count("") > len(table.cells):
            remarks.note(f"The column {column!r} is mostly blank, and is left out.")
            continue
        names_rows = levels is not None and len(levels) > min(MOST_LEVELS, len(table.cells) / 2)
        if names_rows and chosen:
            raise table.error(f"the text column {column!r} has too many levels to be a feature.")
        if names_rows or column in row_names or (levels is not None and len(levels) < 2):
            remarks.note(f"The column {column!r} is no measurement or category, and is left out.")
        elif levels and settings.private:
            raise table.error(
                f"the column {column!r} is text, which sites could code differently. "
                "Write it as columns of 0 and 1, or list it in logistic.ignore."
            )
        else:
            features[column] = levels
    if not features:
        raise table.error(f"no column is left as a feature. {table.listing}")
    return Columns(label, _classes(table, label, settings), features)


def _key(cell: str) -> str:
    """One spelling for `Yes`, `TRUE`, `1` and `1,0`."""
    word = cell.casefold()
    try:
        number = TRUTH_VALUES[word] if word in TRUTH_VALUES else float(word.replace(",", "."))
    except ValueError:
        return word.replace("−", "-")
    return f"{number:.15g}"


def _spellings(table: Table, column: str) -> dict[str, str]:
    """A spelling for each value, the most frequent value first."""
    spellings: dict[str, str] = {}
    for cell, _ in Counter(table.text(column)).most_common():
        if cell.casefold() not in BLANKS - {"none"}:
            spellings.setdefault(_key(cell), cell)
    return spellings


def _indicators(table: Table, column: str, levels: list[str]) -> Array:
    places, cells = {_key(level): place for place, level in enumerate(levels)}, table.text(column)
    rows = {}
    for cell in dict.fromkeys(cells):
        if _key(cell) in places:
            rows[cell] = np.arange(len(levels)) == places[_key(cell)]
        elif cell.casefold() in BLANKS:
            rows[cell] = np.full(len(levels), np.nan)
        else:
            known = ", ".join(map(repr, levels[:8]))
            raise table.cell_error(column, cells.index(cell), f"is none of {known}. Correct it.")
    return np.array([rows[cell] for cell in cells], float)


def _classes(table: Table, label: str, settings: LogisticSettings) -> tuple[str, str]:
    found = _spellings(table, label)
    shown = ", ".join(repr(cell[:20]) for cell in list(found.values())[:6]) or "none"
    if len(found) > 2 or len(found) < (1 if settings.private else 2):
        raise table.error(
            f"the column {label!r} must hold two classes, but has {len(found)}: {shown}. "
            "Check logistic.label."
        )
    if settings.positive is not None:
        positive = _key(settings.positive)
        if len(found) == 2 and positive not in found:
            raise table.error(f"logistic.positive must be one of {shown}.")
    elif found.keys() <= {"0", "1"} or found.keys() <= {"-1", "1"}:
        positive = "1"
    elif settings.private:
        raise table.error("its labels are not 0 and 1, so sites need logistic.positive to agree.")
    else:
        positive = max(found, key=lambda key: (len(key), key) if key.isdigit() else (99, key))
    negative = next((cell for key, cell in found.items() if key != positive), "0")
    return negative, found.get(positive, settings.positive or positive)
