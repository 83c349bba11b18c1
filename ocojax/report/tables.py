"""Tables for a terminal and for a spreadsheet."""

from pathlib import Path

import pandas as pd


def format_summary(summary: pd.DataFrame) -> str:
    shown = summary if summary["failed"].any() else summary.drop(columns="failed")
    formats = {"regret": "{:.6g}", "bound": "{:.6g}", "exponent": "{:z.2f}", "rounds": "{:,}"}
    formatters = {name: pattern.format for name, pattern in formats.items()}
    return str(shown.to_string(index=False, formatters=formatters, na_rep="-", col_space=9))


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write a table in which a spreadsheet will take no label for a formula."""
    columns = [
        _defused(column) if pd.api.types.is_string_dtype(column) else column
        for _, column in frame.items()
    ]
    pd.concat(columns, axis=1).to_csv(
        path, index=False, header=list(_defused(frame.columns.to_series().astype(str)))
    )


def _defused(texts: pd.Series) -> pd.Series:
    return texts.str.replace(r"^(\s*[-+=@])", r"'\1", regex=True)
