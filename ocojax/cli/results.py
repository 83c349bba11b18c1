"""Results beside the user's own dates and names."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ocojax.report.tables import write_csv
from ocojax.tables import times


def table_writer(
    labels: pd.DataFrame, names: Sequence[str], values: np.ndarray
) -> Callable[[Path], None]:
    """The labels, or else row numbers from 1, and then these columns."""
    if not labels.shape[1]:
        labels = pd.DataFrame({"row": np.arange(1, len(values) + 1)})
    frame = pd.concat([labels, pd.DataFrame(values, columns=list(names))], axis=1)
    return lambda path: write_csv(frame, path)


def dates(labels: pd.DataFrame) -> np.ndarray | None:
    """For a figure's axis, if the labels hold dates that can be read in only one way."""
    column, candidates = times.readings(labels)
    candidates = times.rising(candidates)
    if (
        len(candidates) != 1
        or pd.to_numeric(labels.iloc[:, column].astype(str), errors="coerce").notna().all()
    ):
        return None
    return candidates[0].astype("datetime64[s]")


def format_rows(heading: str, rows: dict[str, float]) -> str:
    width = max(map(len, rows))
    return "\n".join(
        [
            f"{'':{width}}  {heading:>12}",
            *(f"{name:{width}}  {value:12.6g}" for name, value in rows.items()),
        ]
    )
