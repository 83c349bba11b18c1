"""The order of a table's rows in time. Met out of order, they would show a learner the future."""

import itertools
import re
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd

from ocojax.tables.layout import names_a_date, packed_dates
from ocojax.tables.table import Table

_DATE = re.compile(
    r"\d[-/. ]+\w+[-/. ,]+\d|\d{4}(?:[-/.]|-?q)\d|\d[-/.]\d{4}|[a-z]{3}\W+\d{2}|\d[a-z]{3}\d{2}",
    re.IGNORECASE,
)
_FINER = ("quarter", "month", "week", "day", "hour", "minute", "period", "time")


def readings(labels: pd.DataFrame) -> tuple[int | None, list[np.ndarray]]:
    """The first column of dates, and each way to read it: 1/2/2020 has two.

    If every way fails on some rows, the best one is given, with NaN in those.
    """
    for position, (name, column) in enumerate(labels.items()):
        if isinstance(column.dtype, pd.PeriodDtype):
            column = column.dt.to_timestamp()
        if pd.api.types.is_datetime64_any_dtype(column):
            found = [_ticks(column)]
        elif (plain := _numbers(column)).size > 2 * np.isnan(plain).sum():
            dated = names_a_date(str(name)) or str(name).lower() == "year" or packed_dates(plain)
            found = [plain] if dated else []
        else:
            found = _parsed(column.astype(str).fillna(""))
        failures = [np.isnan(times).sum() for times in found]
        if found and 2 * min(failures) < len(column):
            best = [
                times
                for times, count in zip(found, failures, strict=True)
                if count == min(failures)
            ]
            return position, best
    return None, []


def _numbers(column: pd.Series) -> np.ndarray:
    return pd.to_numeric(column, errors="coerce").to_numpy(np.float64, na_value=np.nan)


def _ticks(dates: pd.Series) -> np.ndarray:
    return (
        (pd.to_datetime(dates, utc=True) - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy()
    )


def _parsed(texts: pd.Series) -> list[np.ndarray]:
    def parse(**options: object) -> np.ndarray:
        # pandas warns whenever it has to infer a format.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return _ticks(pd.to_datetime(texts, errors="coerce", utc=True, **options))

    sample = texts.iloc[len(texts) // 2] or texts.iloc[0]
    if not _DATE.search(sample):
        return []
    if re.match(r"\d{4}\D", sample):
        return [parse(format="ISO8601") if re.match(r"\d{4}-\d", sample) else parse()]
    month_first, day_first = parse(dayfirst=False), parse(dayfirst=True)
    same = np.array_equal(month_first, day_first, equal_nan=True)
    return [month_first] if same else [month_first, day_first]


def rising(candidates: list[np.ndarray]) -> list[np.ndarray]:
    return [
        times for times in candidates if (np.diff(times) >= 0).all() and not np.isnan(times).any()
    ]


def within_date(labels: pd.DataFrame, dates: int | None) -> np.ndarray:
    """A number that orders the rows of one date, from columns such as the month or the hour."""
    key = np.zeros(len(labels))
    for unit in _FINER:
        for position, (name, column) in enumerate(labels.items()):
            if str(name).lower().removesuffix("s") == unit and position != dates:
                parts = column.astype(str).str.extract(r"(\d+)(?::(\d+))?(?::(\d+))?").astype(float)
                key = 1e3 * key + parts.fillna(0).to_numpy() @ [1, 1e-2, 1e-4]
    return key


def _counts_down(column: pd.Series) -> bool:
    """Whether labels that are no known kind of date, such as 2024-W05, fall all the way."""
    keys = [
        [int(n) for n in sorted(re.findall(r"\d+", str(cell)), key=lambda n: len(n) != 4)]
        for cell in column.iloc[:: max(len(column) // 1000, 1)]
    ]
    return len(keys) > 2 and all(earlier > later for earlier, later in itertools.pairwise(keys))


def time_order(labels: pd.DataFrame, where: Callable[[int], str]) -> np.ndarray | None:
    """The rows from the oldest on, if they stand newest first. Any other disorder is refused."""
    column, candidates = readings(labels)
    if column is None:
        for name, cells in labels.items():
            if _counts_down(cells):
                raise ValueError(f"column {name!r} counts down, so the rows may be newest first")
        return None
    if rising(candidates):
        return None
    if falling := rising([-times for times in candidates]):
        return np.lexsort((-np.arange(len(labels)), within_date(labels, column), -falling[0]))
    row, fault = (
        max(int(np.argmax(np.diff(times) < 0)) for times in candidates) + 1,
        "earlier than the row above",
    )
    if np.isnan(candidates[0]).any():
        row, fault = int(np.argmax(np.isnan(candidates[0]))), "not a date like the others"
    raise ValueError(f"{where(row)}: {labels.iloc[row, column]!r} is {fault}")


def in_order(table: Table) -> Table:
    try:
        order = time_order(table.labels, table.where)
    except ValueError as error:
        raise ValueError(f"{error}; put the rows in order of date, or pass --keep-order") from None
    return (
        table
        if order is None
        else table.rows(order)._replace(remarks=[*table.remarks, "newest first, so reversed"])
    )
