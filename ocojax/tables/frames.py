"""A DataFrame that is passed to a function, as a table whose rows are in order."""

from collections.abc import Sequence

import pandas as pd

from ocojax.tables import times
from ocojax.tables.table import Choices, Table, from_frame


def read_frame(frame: pd.DataFrame, gaps: bool, data: Sequence[str] = ()) -> tuple[Table, pd.Index]:
    """The table, and the frame's own names for its columns of numbers."""
    if not frame.columns.is_unique:
        raise ValueError(f"two columns are named {frame.columns[frame.columns.duplicated()][0]!r}")
    try:
        table = from_frame(frame, Choices(gaps=gaps, data=data))
    except ValueError as error:
        # The reader's remedies are flags of the command.
        cause = str(error).split(": list the columns")[0].split("; pass --")[0]
        hint = "" if cause == str(error) else "; make it the index, or pass an array of numbers"
        raise ValueError(cause + hint) from None
    labels = pd.concat([frame.index.to_frame(index=False), table.labels], axis=1)
    # An index of plain numbers tells only how the rows were once arranged.
    labels = labels.iloc[:, int(frame.index.dtype.kind in "iu" and frame.index.name is None) :]
    if times.time_order(labels, table.where) is not None:
        raise ValueError("the rows are not in order of date: sort them, oldest first")
    return table, frame.columns[[str(name) in table.names for name in frame]]
