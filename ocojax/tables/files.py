"""The one reader of users' tables. It never guesses where a wrong guess would change the result."""

import csv
from pathlib import Path
from typing import NamedTuple

import clevercsv
import numpy as np
import pandas as pd
from clevercsv.encoding import get_encoding

from ocojax.core.sources import LARGEST_LOADED
from ocojax.tables import layout, numbers, times
from ocojax.tables.table import Body, Choices, Table, column_of, from_frame, numbered, tabulate

MAX_CSV_BYTES = 100_000_000
_SNIFFED_LINES = 50
_SEPARATORS = ",;\t| "


class _Sheet(NamedTuple):
    cells: np.ndarray
    lines: np.ndarray  # Each row's line in the file, counted from 1.
    separator: str
    skipped: int  # Empty rows and comments.


def read_table(path: Path, choices: Choices, by_date: bool = False) -> Table:
    """The numbers of a CSV, TSV, Parquet or .npy file. `choices` settle what it leaves open."""
    try:
        if path.suffix.lower() == ".npy":
            table = _read_array(path, choices)
        elif path.suffix.lower() in (".parquet", ".pq"):
            frame = pd.read_parquet(path)
            plain = isinstance(frame.index, pd.RangeIndex) and frame.index.name is None
            table = from_frame(frame if plain else frame.reset_index(), choices)
        else:
            table = _read_sheet(_cells(path, choices.decimal), choices)
        return times.in_order(table) if by_date else table
    except UnicodeError as error:
        raise ValueError(f"{path} is not a text file: save the table as CSV or Parquet") from error
    except (ValueError, EOFError, csv.Error, clevercsv.Error) as error:
        raise ValueError(f"{path}: {error}") from error


def _read_array(path: Path, choices: Choices) -> Table:
    array = np.lib.format.open_memmap(path, mode="r")
    if array.ndim != 2 or array.size == 0 or array.dtype.kind not in "biuf":
        raise ValueError(
            f"expected real numbers of shape [rounds, columns], found {array.dtype} {array.shape}"
        )
    # A file that is too large to load is checked as it is streamed.
    if (
        array.nbytes <= LARGEST_LOADED
        and (faults := np.isinf(array) if choices.gaps else ~np.isfinite(array)).any()
    ):
        row, column = np.argwhere(faults)[0]
        raise ValueError(f"entry [{row}, {column}] is {array[row, column]}, not a finite number")
    names, rows = numbered(array.shape[1]), pd.RangeIndex(len(array))
    data = [names[column_of(name, names)] for name in choices.data]
    if choices.labels in (None, ["none"]):
        return Table(array, names, pd.DataFrame(index=rows), rows, "row", [], data)
    return from_frame(pd.DataFrame(array, columns=names), choices)


def _cells(path: Path, decimal: str | None) -> _Sheet:
    if not path.is_file() or path.stat().st_size > MAX_CSV_BYTES:
        raise ValueError(
            f"a CSV must be a regular file of at most {MAX_CSV_BYTES // 10**6} MB; "
            "save larger tables as Parquet or .npy"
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
    parsed = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
    rows = {line: row for line, row in parsed if any(row)}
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


def _read_sheet(sheet: _Sheet, choices: Choices) -> Table:
    marks = choices.decimal or (".," if sheet.separator == ";" else numbers.marks(sheet.cells))
    readings = {mark: numbers.parse(sheet.cells, mark) for mark in marks}
    either = np.fmax.reduce(list(readings.values()))
    top = layout.title_rows(sheet.cells, ~np.isnan(either))
    used = np.flatnonzero((sheet.cells[top:] != "").any(0))
    header = choices.header
    if header is None:
        header = layout.has_header(sheet.cells[top:, used], either[top:, used], sheet.lines[top])
    names = list(sheet.cells[top, used]) if header else numbered(len(used))
    body = np.s_[top + header :, used]
    if not len(sheet.cells[body]):
        raise ValueError("the file has a header but no rows")
    remarks = [f"names from line {sheet.lines[top]}" if header else "no header"]
    if sheet.skipped + top:
        remarks.append(f"empty or title lines skipped: {sheet.skipped + top}")
    readings = {mark: values[body] for mark, values in readings.items()}
    return tabulate(
        Body(sheet.cells[body], readings, names, sheet.lines[top + header :], "line"),
        choices,
        remarks,
    )
