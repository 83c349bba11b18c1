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
    text = [name for name in frame if pd.api.types.is_string_dtype(frame[name])]
    defused = {name: frame[name].str.replace(r"^(?=\s*[-+=@])", "'", regex=True) for name in text}
    frame.assign(**defused).to_csv(path, index=False)
