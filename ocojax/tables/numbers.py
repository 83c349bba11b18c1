"""Numbers as spreadsheets spell them."""

import numpy as np
import pandas as pd

_GROUPING = "[ '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}]"


def _spelling(decimal: str) -> str:
    other = {".": ",", ",": "."}[decimal]
    grouped = rf"[1-9]\d{{0,2}}(?:(?:[{other}]|{_GROUPING})\d{{3}})+"
    return rf"[-+]?(?:{grouped}|\d*)(?:[{decimal}]\d*)?(?:e[-+]?\d+)?(?:\s?%)?"


def parse(cells: np.ndarray, decimal: str) -> np.ndarray:
    """Cells as numbers, given the decimal mark; NaN where a cell is none."""
    text = pd.Series(cells.ravel(), dtype=object)
    plain = pd.to_numeric(text, errors="coerce").to_numpy(np.float64, copy=True)
    redo = np.isnan(plain) | (decimal == ",")
    spelled = text[redo].str.lower().str.replace("\N{MINUS SIGN}", "-")
    spelled = spelled.mask(spelled == "true", "1").mask(spelled == "false", "0")
    digits = spelled.where(spelled.str.fullmatch(_spelling(decimal)), "")
    digits = digits.str.replace(rf"[^-+e\d{decimal}]", "", regex=True).str.replace(",", ".")
    hundredths = spelled.str.endswith("%").to_numpy(bool)
    plain[redo] = pd.to_numeric(digits, errors="coerce") / np.where(hundredths, 100, 1)
    return plain.reshape(cells.shape)


def marks(cells: np.ndarray) -> str:
    """The decimal marks that these cells may be using."""
    return ".," if "," in "".join(cells.ravel().tolist()) else "."
