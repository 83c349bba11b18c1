"""The order of a table's rows in time. Met out of order, they would show a learner the future."""

import re
import warnings

import numpy as np
import pandas as pd

from ocojax.tables.table import Table

_CALENDAR = re.compile(
    r"(.*[\W_])?(date|datum|fecha|datetime|timestamp|year)([\W_].*)?", re.IGNORECASE
)
_DATE = re.compile(r"\d[-/. ]+\w+[-/. ,]+\d|\d{4}[-/.]\d|[a-z]{3}\W+\d{2}", re.IGNORECASE)


def readings(labels: pd.DataFrame) -> tuple[int | None, list[np.ndarray]]:
    """The first column of dates, and each way to read it: 1/2/2020 has two."""
    for position, (name, column) in enumerate(labels.items()):
        if pd.api.types.is_datetime64_any_dtype(column):
            found = [_ticks(column)]
        elif (plain := pd.to_numeric(column, errors="coerce")).notna().all():
            found = [plain.to_numpy(np.float64)] if _CALENDAR.fullmatch(str(name)) else []
        else:
            found = _parsed(column.astype(str)) if _DATE.search(str(column.iloc[0])) else []
        if found := [times for times in found if not np.isnan(times).any()]:
            return position, found
    return None, []


def _ticks(dates: pd.Series) -> np.ndarray:
    return (
        (pd.to_datetime(dates, utc=True) - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy()
    )


def _parsed(texts: pd.Series) -> list[np.ndarray]:
    def parse(**options: object) -> np.ndarray:
        # pandas warns whenever it has to infer a format.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return _ticks(pd.to_datetime(texts, errors="coerce", utc=True, **options))

    if re.match(r"\d{4}\D", texts.iloc[0]):
        return [parse(format="ISO8601")] if "-" in texts.iloc[0] else [parse()]
    month_first, day_first = parse(dayfirst=False), parse(dayfirst=True)
    return [month_first] if np.array_equal(month_first, day_first) else [month_first, day_first]


def rising(candidates: list[np.ndarray]) -> list[np.ndarray]:
    return [times for times in candidates if (np.diff(times) >= 0).all()]


def in_order(table: Table) -> Table:
    """The table with its oldest row first. Dates that go both ways are refused."""
    column, candidates = readings(table.labels)
    if column is None or rising(candidates):
        return table
    if rising([-times for times in candidates]):
        return table.rows(np.s_[::-1])._replace(
            remarks=[*table.remarks, "newest first, so reversed"]
        )
    row = max(int(np.argmax(np.diff(times) < 0)) for times in candidates) + 1
    raise ValueError(
        f"{table.where(row)}: {table.labels.iloc[row, column]!r} is earlier than the row above; "
        "sort the rows by date, or pass --keep-order"
    )
