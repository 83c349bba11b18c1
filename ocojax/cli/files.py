"""The one reader of users' tables. It never guesses where a wrong guess would change the result."""

import csv
from pathlib import Path
from typing import NamedTuple

import clevercsv
import numpy as np
from clevercsv.encoding import get_encoding

from ocojax.cli import layout, numbers

MAX_CSV_BYTES = 100_000_000
_SNIFFED_LINES = 50
_SEPARATORS = ",;\t| "


class Table(NamedTuple):
    values: np.ndarray  # [rows, columns], all finite.
    description: str  # What was read, and what was passed over.


class _Sheet(NamedTuple):
    cells: np.ndarray
    lines: np.ndarray  # Each row's line in the file, counted from 1.
    separator: str
    skipped: int  # Empty rows and comments.


def read_table(
    path: Path, labels: list[str] | None, header: bool | None, decimal: str | None
) -> Table:
    """The numbers of a CSV or .npy file. The other arguments settle what the file leaves open."""
    try:
        if path.suffix.lower() == ".npy":
            return _read_array(path, labels)
        return _read_sheet(_cells(path, decimal), labels, header, decimal)
    except UnicodeError as error:
        raise ValueError(f"{path} is not a text file: save the table as CSV or .npy") from error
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
    return _table(array, names, _named_columns(labels or ["none"], names), remarks=[])


def _cells(path: Path, decimal: str | None) -> _Sheet:
    if not path.is_file() or path.stat().st_size > MAX_CSV_BYTES:
        raise ValueError(
            f"a CSV must be a regular file of at most {MAX_CSV_BYTES // 10**6} MB; "
            "save larger tables as .npy"
        )
    lines = path.read_text(get_encoding(path)).splitlines(keepends=True)
    comments = {number for number, line in enumerate(lines, 1) if line.startswith("# ")}
    body = [line for line in lines if line.strip() and not line.startswith("# ")]
    sample = "".join(body[-_SNIFFED_LINES:])
    # Outside quotes, a decimal comma cannot be the separator too.
    separators = set(_SEPARATORS) - {decimal if '"' not in sample else None}
    dialect = clevercsv.consistency.detect_dialect_consistency(sample, sorted(separators))
    if dialect is None and body:
        raise ValueError("this is no table with a comma, semicolon, tab or space between its cells")
    # A file of one column has no separator, and no cell holds this one.
    separator = (dialect and dialect.delimiter) or "\x1f"
    uncommented = (line.removeprefix("# ") for line in lines)
    reader = csv.reader(uncommented, delimiter=separator, skipinitialspace=True)
    numbered = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
    rows = {line: row for line, row in numbered if any(row)}
    kept = {line: row for line, row in rows.items() if line not in comments}
    if not kept:
        raise ValueError("the file is empty")
    first, last = min(kept), kept[max(kept)]
    short = [line for line, row in kept.items() if len(row) == len(last) - 1]
    # NumPy writes its header as a comment, and R leaves out the name of the row numbers.
    if len(rows.get(first - 1, [])) == len(last) and not all(map(_is_word, kept[first])):
        kept = {first - 1: rows[first - 1], **kept}
    elif last[-1] and short == [first] and len(last) > 2 and all(map(_is_word, kept[first])):
        kept[first] = ["", *kept[first]]
    width = max(map(len, kept.values()))
    cells = np.array([row + [""] * (width - len(row)) for row in kept.values()], object)
    return _Sheet(cells, np.array(list(kept)), separator, len(lines) - len(kept))


def _is_word(cell: str) -> bool:
    return cell[:1].isalpha()


def _read_sheet(
    sheet: _Sheet, labels: list[str] | None, header: bool | None, decimal: str | None
) -> Table:
    readings = {mark: numbers.parse(sheet.cells, mark) for mark in decimal or _marks(sheet)}
    either = np.fmax.reduce(list(readings.values()))
    top = layout.title_rows(sheet.cells, ~np.isnan(either))
    used = np.flatnonzero((sheet.cells[top:] != "").any(0))
    if header is None:
        header = layout.has_header(sheet.cells[top:, used], either[top:, used], sheet.lines[top])
    names = list(sheet.cells[top, used]) if header else _numbered(len(used))
    body = np.s_[top + header :, used]
    cells, lines = sheet.cells[body], sheet.lines[top + header :]
    if not len(cells):
        raise ValueError("the file has a header but no rows")

    def describe(where: np.ndarray) -> str:
        row, column = np.argwhere(where)[0]
        name = repr(names[column]) if header and names[column] else column + 1
        return f"line {lines[row]}, column {name}: {cells[row, column]!r}"

    if labels is None:
        is_label = layout.label_columns(cells, either[body], names)
        if (totals := layout.total_row(cells, is_label)).any():
            raise ValueError(f"{describe(totals)} does not look like a round; remove that line")
    else:
        is_label = _named_columns(labels, names)

    # The decimal mark is the one that reads the most cells.
    readings = {mark: values[body] for mark, values in readings.items()}
    faults = {mark: ~np.isfinite(values) & ~is_label[None] for mark, values in readings.items()}
    mark = min(faults, key=lambda mark: faults[mark].sum())
    if faults[mark].any():
        raise ValueError(f"{describe(faults[mark])} is not a finite number")
    for other, values in readings.items():
        differs = (values != readings[mark]) & ~is_label[None]
        if not faults[other].any() and differs.any():
            raise ValueError(
                f"{describe(differs)} may have a decimal mark or a thousands separator; "
                "pass --decimal . or --decimal ,"
            )
    remarks = [f"names from line {sheet.lines[top]}" if header else "no header"]
    if sheet.skipped + top:
        remarks.append(f"empty or title lines skipped: {sheet.skipped + top}")
    return _table(readings[mark], names, is_label, remarks)


def _marks(sheet: _Sheet) -> str:
    """The decimal marks that the file may be using."""
    commas = sheet.separator == ";" or any("," in cell for cell in sheet.cells.ravel())
    return ".," if commas else "."


def _numbered(count: int) -> list[str]:
    return [str(number + 1) for number in range(count)]


def _named_columns(labels: list[str], names: list[str]) -> np.ndarray:
    lookup = {name: column for column, name in enumerate(_numbered(len(names)))}
    lookup |= {name.casefold(): column for column, name in enumerate(names)}
    unknown = [label for label in labels if label.casefold() not in lookup]
    if unknown and labels != ["none"]:
        raise ValueError(f"--labels names {unknown[0]!r}, but there is no such column")
    return np.isin(np.arange(len(names)), [lookup.get(label.casefold(), -1) for label in labels])


def _table(values: np.ndarray, names: list[str], is_label: np.ndarray, remarks: list[str]) -> Table:
    if is_label.all():
        raise ValueError("no column holds numbers")
    if is_label.any():
        passed = (repr(name) for name, label in zip(names, is_label, strict=True) if label)
        values, remarks = values[:, ~is_label], [*remarks, f"not losses: {', '.join(passed)}"]
    return Table(values, "; ".join(["{:,} rounds of {:,} columns".format(*values.shape), *remarks]))
