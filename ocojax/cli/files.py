"""The one reader of users' tables. It never guesses where a wrong guess would change the result."""

import csv
import re
from pathlib import Path
from typing import NamedTuple

import clevercsv
import numpy as np
from clevercsv.encoding import get_encoding

from ocojax.cli import numbers

MAX_CSV_BYTES = 200_000_000
_SNIFFED_LINES = 50
_MISSING = re.compile(r"|[-+]?(nan|inf|infinity)|#?n/?a|null|none|-|#.*[!?]", re.IGNORECASE)
# Names that always mark a label, and names that do so above a column that counts.
_LABEL = re.compile(
    r"|unnamed: \d+|(.*[\W_])?(date|datum|fecha|datetime|timestamp)([\W_].*)?|time|index|id",
    re.IGNORECASE,
)
_COUNTER = re.compile(r"[tni#]|no\.?|(round|row|step|period|year|month|week|day)s?", re.IGNORECASE)


class Table(NamedTuple):
    values: np.ndarray  # [rows, columns], all finite.
    description: str  # What was read, and what was passed over.


class _Sheet(NamedTuple):
    cells: np.ndarray
    lines: np.ndarray  # Each row's line in the file, counted from 1.
    separator: str


def read_table(
    path: Path, labels: list[str] | None, header: bool | None, decimal: str | None
) -> Table:
    """The numbers of a CSV or .npy file. The other arguments settle what the file leaves open."""
    try:
        if path.suffix.lower() == ".npy":
            return _read_array(path, labels)
        return _read_sheet(_cells(path), labels, header, decimal)
    except (ValueError, EOFError, csv.Error, clevercsv.Error) as error:
        raise ValueError(f"{path}: {error}") from error


def _read_array(path: Path, labels: list[str] | None) -> Table:
    array = np.lib.format.open_memmap(path, mode="r")
    if array.ndim != 2 or array.size == 0 or array.dtype.kind not in "biuf":
        raise ValueError(
            f"expected real numbers of shape [rounds, columns], found {array.dtype} {array.shape}"
        )
    if not np.isfinite(array).all():
        row, column = np.argwhere(~np.isfinite(array))[0]
        raise ValueError(f"entry [{row}, {column}] is {array[row, column]}, not a finite number")
    names = _numbered(array.shape[1])
    return _table(array, names, _named_columns(labels or ["none"], names), titles=0)


def _cells(path: Path) -> _Sheet:
    if path.stat().st_size > MAX_CSV_BYTES:
        raise ValueError(f"a CSV may have {MAX_CSV_BYTES // 10**6} MB; save larger tables as .npy")
    lines = path.read_text(get_encoding(path)).splitlines(keepends=True)
    sample = "".join([line for line in lines if line.strip()][-_SNIFFED_LINES:])
    if not sample:
        raise ValueError("the file is empty")
    dialect = clevercsv.consistency.detect_dialect_consistency(sample, delimiters=list(",;\t| "))
    if dialect is None:
        raise ValueError("this is no table with a comma, semicolon, tab or space between its cells")
    # A file of one column has no separator, and no cell holds this one.
    separator = dialect.delimiter or "\x1f"
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    numbered = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
    rows = {line: row for line, row in numbered if any(row)}
    if not rows:
        raise ValueError("the file is empty")
    width = max(map(len, rows.values()))
    cells = np.array([row + [""] * (width - len(row)) for row in rows.values()], object)
    return _Sheet(cells, np.array(list(rows)), separator)


def _read_sheet(
    sheet: _Sheet, labels: list[str] | None, header: bool | None, decimal: str | None
) -> Table:
    readings = {mark: numbers.parse(sheet.cells, mark) for mark in decimal or _marks(sheet)}
    numeric = np.any([~np.isnan(values) for values in readings.values()], axis=0)
    top = _title_rows(sheet.cells, numeric)
    used = np.flatnonzero((sheet.cells[top:] != "").any(0))
    if header is None:
        header = _has_header(sheet.cells[top:, used], numeric[top:, used], sheet.lines[top])
    names = list(sheet.cells[top, used]) if header else _numbered(len(used))
    body = np.s_[top + header :, used]
    cells, lines, numeric = sheet.cells[body], sheet.lines[top + header :], numeric[body]
    readings = {mark: values[body] for mark, values in readings.items()}
    if not len(cells):
        raise ValueError("the file has a header but no rows")

    if labels is None:
        is_label = _label_columns(cells, numeric, next(iter(readings.values())), names)
    else:
        is_label = _named_columns(labels, names)

    def describe(where: np.ndarray) -> str:
        row, column = np.argwhere(where)[0]
        name = repr(names[column]) if header and names[column] else column + 1
        return f"line {lines[row]}, column {name}: {cells[row, column]!r}"

    # A row of totals shows as a word, or a gap, at the end of a column of dates or row numbers.
    for column in np.flatnonzero(is_label) if labels is None else []:
        counted = np.array([any(map(str.isdigit, cell)) for cell in cells[:, column]])
        if len(counted) > 1 and counted[:-1].all() and not counted[-1]:
            where = np.outer(~counted, np.arange(len(names)) == column)
            raise ValueError(f"{describe(where)} does not look like a round; remove that line")

    # The decimal mark is the one that reads the most cells.
    faults = {mark: ~np.isfinite(values) & ~is_label for mark, values in readings.items()}
    mark = min(faults, key=lambda mark: faults[mark].sum())
    if faults[mark].any():
        raise ValueError(f"{describe(faults[mark])} is not a finite number")
    for other, values in readings.items():
        differs = (values != readings[mark]) & ~is_label
        if not faults[other].any() and differs.any():
            raise ValueError(
                f"{describe(differs)} may have a decimal mark or a thousands separator; "
                "pass --decimal . or --decimal ,"
            )
    return _table(readings[mark], names, is_label, titles=top)


def _marks(sheet: _Sheet) -> str:
    """The decimal marks that the file may be using."""
    commas = sheet.separator == ";" or any("," in cell for cell in sheet.cells.ravel())
    return ".," if commas else "."


def _title_rows(cells: np.ndarray, numeric: np.ndarray) -> int:
    """How many rows at the top are text that falls well short of the table's width."""
    filled = (cells != "").sum(1)
    width = np.sort(filled)[len(filled) // 2]
    for row in range(len(cells) - 1):
        short = filled[row] + (cells[row, 0] == "") < width and filled[row + 1 :].max() >= width
        starts_with_text = (cells[row] != "")[~numeric[row]].any()
        before_header = not numeric[row + 1].any()
        if not (short and starts_with_text and (filled[row] == 1 or before_header)):
            return row
    return len(cells) - 1


def _has_header(cells: np.ndarray, numeric: np.ndarray, line: int) -> bool:
    first, columns = cells[0], numeric[1:].sum(0) > 0
    words = np.array([not _MISSING.fullmatch(cell) for cell in first]) & ~numeric[0]
    if not columns.any():
        return bool(words.all())
    if 2 * (words & columns).sum() > columns.sum() or (words & columns).sum() > 1:
        return True
    # The names are numbers, or this is a row of data.
    if _LABEL.fullmatch(first[0]) and first[0]:
        return True
    named = first[1:] if first[0] == "" else first
    if any(list(named) == [str(n + start) for n in range(len(named))] for start in (0, 1)):
        whole = all(cell.lstrip("-").isdigit() for cell in cells[1:, columns].ravel())
        if first[0] == "" or not whole:
            return True
        if len(named) > 2:
            raise ValueError(
                f"line {line} may be a header or a round; pass --header or --no-header"
            )
    dated = ~columns[0] and all(any(map(str.isdigit, cell)) for cell in cells[1:, 0])
    if dated and not any(map(str.isdigit, first[0])):
        return True
    if (words & columns).any():
        word = first[np.argmax(words & columns)]
        raise ValueError(
            f"line {line} has {word!r} among numbers: correct it, or pass --header if it is a name"
        )
    return False


def _label_columns(
    cells: np.ndarray, numeric: np.ndarray, values: np.ndarray, names: list[str]
) -> np.ndarray:
    """Which columns hold dates, row numbers or names."""
    steps = np.diff(values, axis=0)
    counts = (values == np.round(values)).all(0) & ((steps > 0).all(0) | (steps < 0).all(0))
    is_label = np.zeros(len(names), bool)
    for column, name in enumerate(names):
        text = not numeric[:, column].any() and not all(map(_MISSING.fullmatch, cells[:, column]))
        is_label[column] = (
            (bool(_LABEL.fullmatch(name)) and (name != "" or column == 0))
            or (counts[column] and bool(_COUNTER.fullmatch(name)))
            or (text and is_label[:column].all())
        )
        if counts[column] and not is_label[column] and len(cells) > 4:
            raise ValueError(
                f"column {name!r} counts in one direction, like a date or a row number: list the "
                f"columns that are not losses, as in --labels {column + 1}, or pass --labels none"
            )
    return is_label


def _numbered(count: int) -> list[str]:
    return [str(number + 1) for number in range(count)]


def _named_columns(labels: list[str], names: list[str]) -> np.ndarray:
    lookup = {name: column for column, name in enumerate(_numbered(len(names)))}
    lookup |= {name.casefold(): column for column, name in enumerate(names)}
    unknown = [label for label in labels if label.casefold() not in lookup]
    if unknown and labels != ["none"]:
        raise ValueError(f"--labels names {unknown[0]!r}, but there is no such column")
    return np.isin(np.arange(len(names)), [lookup.get(label.casefold(), -1) for label in labels])


def _table(values: np.ndarray, names: list[str], is_label: np.ndarray, titles: int) -> Table:
    if is_label.all():
        raise ValueError("no column holds numbers")
    description = f"{len(values):,} rounds of {(~is_label).sum():,} columns"
    if is_label.any():
        passed = ", ".join(repr(name) for name, label in zip(names, is_label, strict=True) if label)
        description += f"; not losses: {passed}"
    if titles:
        description += f"; title lines skipped: {titles}"
    return Table(values[:, ~is_label] if is_label.any() else values, description)
