"""Which cells of a sheet are titles, names and labels. A doubt that matters is an error."""

import re

import numpy as np

_MISSING = re.compile(r"|[-+]?(nan|inf|infinity)|#?n/?a|null|none|-|#.*[!?]", re.IGNORECASE)
_GAP = re.compile(r"|nan|#?n/?a|<na>|null|none|-", re.IGNORECASE)
_MONEY = re.compile("[$\N{EURO SIGN}\N{POUND SIGN}\N{YEN SIGN}]")
_AMOUNT = re.compile(r"[^\d:]{0,4}(-?\d[\d,]*(?:\.\d+)?)[^\d:]{0,5}")
_DATE_NAME = re.compile(
    r"ds|(.*[\W_])?(date|datum|fecha|datetime|timestamp)([\W_].*)?", re.IGNORECASE
)
_LABEL = re.compile(
    r"|unnamed: \d+|#|no\.?|id|index"
    rf"|{_DATE_NAME.pattern}|(.*[\W_])?time([\W_].*)?"
    r"|(round|row|step|epoch|iter|iteration|period|year|quarter|month|week|day|hour|minute)s?",
    re.IGNORECASE,
)
_LETTERS = ("t", "n", "i")  # They name a counter, or one expert among a, b, c, ...


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)


def names_a_date(name: str) -> bool:
    return bool(_DATE_NAME.fullmatch(_words(name)))


def packed_dates(values: np.ndarray) -> bool:
    """Whether numbers are dates such as 20240131."""
    if not np.isfinite(values).all():
        return False
    years, months, days = values // 10_000, values // 100 % 100, values % 100
    valid = (
        (values % 1 == 0)
        & (abs(years - 2000) <= 150)
        & (abs(months - 6.5) < 6)
        & (abs(days - 16) < 16)
    )
    return bool(valid.all() and np.ptp(years) <= len(values))


def _amounts(texts: np.ndarray) -> bool:
    """Whether text is numbers with a currency or a unit, and not a count such as "week 3"."""
    found = [_AMOUNT.fullmatch(text) for text in texts if text]
    if not all(found):
        return False
    digits = [match[1] for match in found if match]
    return (
        not all(map(str.isdigit, digits))
        or len(set(np.sign(np.diff(list(map(int, digits))))) - {0}) > 1
    )


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def _spelled_whole(cells: np.ndarray) -> bool:
    return all(cell.lstrip("-").isdigit() for cell in cells)


def gaps(cells: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The cells that are empty, or say so."""
    found = np.isnan(values)
    found[found] = [bool(_GAP.fullmatch(cell)) for cell in cells[found]]
    return found


def title_rows(cells: np.ndarray, numeric: np.ndarray) -> int:
    """How many rows at the top are text that falls well short of the table's width."""
    filled = (cells != "").sum(1)
    width = np.sort(filled)[len(filled) // 2]
    for row in range(len(cells) - 1):
        short = filled[row] + (cells[row, 0] == "") < width
        has_text = (cells[row] != "")[~numeric[row]].any()
        before_header = not numeric[row + 1].any()
        if not (short and has_text and (filled[row] == 1 or before_header)):
            return row
    return len(cells) - 1


def has_header(cells: np.ndarray, values: np.ndarray, line: int) -> bool:
    first, numeric = cells[0], ~np.isnan(values)
    columns = numeric[1:].sum(0) > 0
    words = np.array([not _MISSING.fullmatch(cell) for cell in first]) & ~numeric[0]
    if not columns.any():
        return bool(words.all())
    if (
        2 * (words & columns).sum() >= columns.sum() + (first[0] != "")
        or (words & columns).sum() > 1
    ):
        return True
    # The names are numbers, or this is a row of data.
    counts_from_top = (np.diff(values[1:, 0]) == 1).all() and values[1, 0] in (0, 1)
    dated = not columns[0] and all(map(_has_digit, cells[1:, 0]))
    if (first[0] == "" and counts_from_top and len(first) > 1) or (
        dated and not _has_digit(first[0])
    ):
        return True
    if first[0] and _LABEL.fullmatch(first[0]):
        return True
    if (words & columns).any():
        word = first[np.argmax(words & columns)]
        raise ValueError(
            f"line {line} has {word!r} among numbers: correct it, or pass --header if it is a name"
        )
    count, others = int(columns.sum()), cells[1:, columns]
    numbered = list(first[columns]) == [str(n) for n in range(count)]
    alone_whole = _spelled_whole(first[columns]) and not any(map(_spelled_whole, others))
    rising = [(np.diff(row) > 0).all() for row in values[:, columns]]
    alone_rising = rising[0] and not any(rising[1:]) and count > 2 and others.size > 30
    if numbered and alone_whole and count > 2:
        return True
    if numbered or alone_rising or (alone_whole and rising[0] and count > 1):
        raise ValueError(f"line {line} may be a header or a round; pass --header or --no-header")
    return False


def label_columns(
    cells: np.ndarray, values: np.ndarray, names: list[str], data: list[int]
) -> np.ndarray:
    """Which columns hold dates, row numbers or names. Those in `data` never do."""
    steps, rows = np.diff(values, axis=0), len(values)
    whole = (values == np.round(values)).all(0)
    ordered = ((steps >= 0).all(0) | (steps <= 0).all(0)) & (steps != 0).any(0)
    counting = whole & ((steps > 0).all(0) | (steps < 0).all(0))
    is_label, empty = np.zeros(len(names), bool), np.isnan(values).all(0) & (cells == "").all(0)
    # Decimal years, or dates as fractions of a day.
    evenly = (
        ordered & (np.ptp(steps, axis=0) <= 0.2 * np.abs(steps).max(0))
        if rows > 10
        else False & ordered
    )
    for column, name in enumerate(names):
        if column in data:
            continue
        leading, texts = (is_label | empty)[:column].all(), cells[:, column]
        text = np.isnan(values[:, column]).all() and not all(map(_MISSING.fullmatch, texts))
        named = bool(_LABEL.fullmatch(_words(name))) and (name != "" or column == 0)
        if text:
            remarks = not any(map(_has_digit, texts))
            is_label[column] = (
                named
                or remarks
                or (leading and not _MONEY.search(texts[0]) and not _amounts(texts))
            )
        elif (
            whole[column]
            and packed_dates(values[:, column])
            and (named or leading or ordered[column])
        ):
            is_label[column] = True
        elif named or (
            name.lower() in _LETTERS and ordered[column] and (whole[column] or name.islower())
        ):
            # Hours and days come round again, but stay small.
            cyclic = whole[column] and (
                np.abs(values[:, column]).max() <= 366 or not np.ptp(values[:, column])
            )
            is_label[column] = cyclic or ordered[column] or rows == 1
        by_ones = rows > 2 and (steps[:, column] == 1).all()
        counts = counting[column] and (rows > 10 or (leading and (rows > 4 or by_ones)))
        serial = whole[column] and ordered[column] and rows > 4
        counts |= leading and (evenly[column] or serial) and values[:, column].min() > 1000
        if not is_label[column] and (counts or (named and not np.isnan(values[:, column]).any())):
            raise ValueError(
                f"column {name!r} may be a date or a row number: list the columns that are not "
                f"data, as in --labels {column + 1}, or pass --labels none"
            )
    return is_label


def total_row(cells: np.ndarray, is_label: np.ndarray) -> np.ndarray:
    """The label of a closing row of totals: a word, or a gap, below dates or row numbers."""
    found = np.zeros(cells.shape, bool)
    for column in np.flatnonzero(is_label):
        counted = list(map(_has_digit, cells[:, column]))
        found[-1, column] = len(counted) > 1 and all(counted[:-1]) and not counted[-1]
    return found
