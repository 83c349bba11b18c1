"""From cells to a table of numbers, with its names and its labels kept beside it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ocojax.tables import layout, numbers


class Table(NamedTuple):
    values: np.ndarray  # [rows, columns]; finite, or NaN where a gap was allowed.
    names: list[str]
    labels: pd.DataFrame  # The columns of dates, row numbers and remarks, as the user wrote them.
    places: np.ndarray  # Where each row stands in its source.
    place_name: str
    remarks: list[str]
    data: list[str]  # The names of the columns that were asked for.

    @property
    def description(self) -> str:
        """What was read, and what was passed over."""
        passed = [f"labels: {', '.join(map(repr, self.labels))}"] if self.labels.shape[1] else []
        counts = zip(self.values.shape, ("round", "column"), strict=True)
        size = " of ".join(f"{count:,} {noun}{'s' * (count != 1)}" for count, noun in counts)
        return "; ".join([size, *self.remarks, *passed])

    def where(self, row: int, column: int | None = None) -> str:
        place = f"{self.place_name} {self.places[row]}"
        return place if column is None else f"{place}, column {self.names[column]!r}"

    def rows(self, index: slice | np.ndarray) -> "Table":
        labels = self.labels.iloc[index].reset_index(drop=True)
        return self._replace(values=self.values[index], labels=labels, places=self.places[index])


class Choices(NamedTuple):
    """What the user has said of a table, and what the job allows."""

    labels: list[str] | None = None
    header: bool | None = None
    decimal: str | None = None
    gaps: bool = False  # Whether a cell may be empty.
    data: Sequence[str] = ()  # Columns that are never labels.


class Body(NamedTuple):
    """The rows under the header."""

    cells: np.ndarray  # As text; it may be empty where a number needed no reading.
    readings: dict[str, np.ndarray]  # The numbers, by each decimal mark that may be in use.
    names: list[str]
    places: np.ndarray
    place_name: str


def numbered(count: int) -> list[str]:
    return [str(number + 1) for number in range(count)]


def column_of(name: str, names: Sequence[str]) -> int:
    """A column by its name, in any letter case unless that is ambiguous, or by number from 1."""
    for spelled in (lambda text: text, lambda text: text.strip().casefold()):
        found = [column for column, each in enumerate(names) if spelled(each) == spelled(name)]
        if len(found) > 1:
            raise ValueError(f"{len(found)} columns are named {name!r}")
        if found:
            return found[0]
    if name in numbered(len(names)):
        return int(name) - 1
    known = ", ".join(map(repr, names[:8])) + (", ..." if len(names) > 8 else "")
    raise ValueError(f"{name!r}: there is no such column among {known}")


def tabulate(
    body: Body, choices: Choices, remarks: list[str], shown: pd.DataFrame | None = None
) -> Table:
    """`shown` holds the labels, where they are more than text."""
    cells, readings, names, places, place_name = body

    def describe(where: np.ndarray) -> str:
        row, column = np.argwhere(where)[0]
        name = repr(names[column]) if names[column] not in ("", str(column + 1)) else column + 1
        cell = cells[row, column] or (np.isinf(either[row, column]) and "inf") or ""
        return f"{place_name} {places[row]}, column {name}: {cell!r}"

    either = np.fmax.reduce(list(readings.values()))
    data = [column_of(name, names) for name in choices.data]
    if choices.labels is None:
        is_label = layout.label_columns(cells, either, names, data)
        if (totals := layout.total_row(cells, is_label)).any():
            raise ValueError(f"{describe(totals)} does not look like a round; remove that line")
    else:
        named = [column_of(name, names) for name in choices.labels if choices.labels != ["none"]]
        is_label = np.isin(np.arange(len(names)), list(set(named) - set(data)))
    if is_label.all():
        raise ValueError("no column holds numbers")

    # The decimal mark is the one that reads the most cells.
    excused = is_label[None] | (choices.gaps and layout.gaps(cells, either))
    faults = {mark: ~np.isfinite(values) & ~excused for mark, values in readings.items()}
    mark = min(faults, key=lambda mark: faults[mark].sum())
    if faults[mark].any():
        raise ValueError(f"{describe(faults[mark])} is not a finite number")
    for other, values in readings.items():
        differs = (values != readings[mark]) & ~excused
        if not faults[other].any() and differs.any():
            raise ValueError(
                f"{describe(differs)} may have a decimal mark or a thousands separator; "
                "pass --decimal . or --decimal ,"
            )
    labels = pd.DataFrame(cells[:, is_label]) if shown is None else shown.loc[:, is_label]
    labels = labels.set_axis(np.array(names, object)[is_label], axis=1).reset_index(drop=True)
    values = readings[mark][:, ~is_label] if is_label.any() else readings[mark]
    return Table(
        values,
        np.array(names, object)[~is_label].tolist(),
        labels,
        places,
        place_name,
        remarks,
        [names[column] for column in data],
    )


def from_frame(frame: pd.DataFrame, choices: Choices) -> Table:
    """A DataFrame's columns, by the rules for a file's. Its index plays no part."""
    if frame.empty:
        raise ValueError(f"the table is empty: its shape is {frame.shape}")
    numeric = np.array([pd.api.types.is_numeric_dtype(dtype) for dtype in frame.dtypes])
    cells = np.broadcast_to(np.array("", object), frame.shape)
    values = frame.loc[:, numeric].to_numpy(np.float64, na_value=np.nan)
    readings = {".": values}
    if not numeric.all():
        rest, cells = frame.loc[:, ~numeric], cells.copy()
        cells[:, ~numeric] = rest.astype(str).where(rest.notna(), "").map(str.strip)
        readings = {
            mark: np.empty(frame.shape)
            for mark in choices.decimal or numbers.marks(cells[:, ~numeric])
        }
        for mark, reading in readings.items():
            reading[:, numeric], reading[:, ~numeric] = (
                values,
                numbers.parse(cells[:, ~numeric], mark),
            )
    body = Body(cells, readings, [str(name) for name in frame], np.arange(len(frame)), "row")
    return tabulate(body, choices, [], frame)
