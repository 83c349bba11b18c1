"""A new file's rows, joined to those of a state so that none counts twice."""

import numpy as np
import pandas as pd

from ocojax.cli.history import History
from ocojax.tables import times


def merged(old: History, new: History) -> tuple[History, str]:
    """The rows of both, each once, and a line that says what changed."""
    for name, value in new.settings.items():
        if old.settings.get(name) != value:
            raise ValueError(
                f"the state has --{name} {old.settings.get(name)}, but this run has {value}"
            )
    names, columns, remarks = _matched_columns(old, new)
    before = np.pad(old.values, [(0, 0), (0, len(names) - len(old.names))], constant_values=np.nan)
    after = np.full((len(new.values), len(names)), np.nan)
    after[:, columns] = new.values
    dates = old.date_column, new.date_column
    labels = pd.concat(
        [old.labels, _renamed(new.labels, old.labels, *dates)], ignore_index=True
    ).fillna("")
    ticks, finer = np.full(len(labels), np.nan), np.zeros(len(labels))
    if dates[0] is not None:
        ticks = _joint_times(old, new, labels.iloc[:, dates[0]])
        finer = np.concatenate(
            [times.within_date(history.labels, history.date_column) for history in (old, new)]
        )
        identity = pd.DataFrame(
            {0: labels.iloc[:, dates[0]] if np.isnan(ticks).any() else ticks, 1: finer}
        )
    else:  # A remark has no digits, and may be edited.
        identity = labels.loc[:, [column.str.contains(r"\d").all() for _, column in labels.items()]]
    rows = _by_label(identity, len(before)) if identity.shape[1] else _by_content(before, after)

    seen = rows >= 0
    revised = ~_agree(before[rows[seen]], after[seen])
    if revised.any() and dates[0] is None:
        label = new.labels[seen].iloc[np.argmax(revised)].tolist()
        raise ValueError(
            f"row {label} is in the state with other numbers; only rows with dates can be revised"
        )
    before[rows[seen]] = np.where(np.isnan(after[seen]), before[rows[seen]], after[seen])
    order = np.flatnonzero(np.concatenate([np.ones(len(before), bool), ~seen]))
    if not np.isnan(ticks).any():
        order = order[np.lexsort((finer[order], ticks[order]))]
    elif seen.any() and not seen[: np.flatnonzero(seen)[-1]].all():
        raise ValueError(
            "the file has new rows above rows of the state, "
            "and its labels do not say where they belong"
        )
    values = np.vstack([before, after])[order]
    history = History(
        new.settings,
        names,
        values,
        labels.iloc[order].reset_index(drop=True),
        dates[0],
        ticks[order],
    )
    changes = [f"{revised.sum():,} revised"] if revised.any() else []
    return history, "; ".join(
        [f"{len(before):,} rows in the state, {(~seen).sum():,} new", *changes, *remarks]
    )


def _matched_columns(old: History, new: History) -> tuple[list[str], list[int], list[str]]:
    """All the names, where each new column goes, and what to say of the difference."""
    folded = {name.casefold(): name for name in old.names if name not in new.names}
    names = [name if name in old.names else folded.pop(name.casefold(), name) for name in new.names]
    if names[0] != old.names[0]:
        raise ValueError(f"the state's target is {old.names[0]!r}, not {names[0]!r}")

    def used(own: list[str], values: np.ndarray, others: list[str]) -> list[str]:
        return [
            name
            for name, empty in zip(own, np.isnan(values).all(0), strict=True)
            if not empty and name not in others
        ]

    joined, left = used(names, new.values, old.names), used(old.names, old.values, names)
    if joined and left:
        raise ValueError(
            f"the file has {joined[0]!r} but lacks the state's {left[0]!r}: if that was renamed, "
            "name it as it was, and if not, keep it as an empty column"
        )
    changes = ("new experts", joined), ("absent, so asleep", left)
    remarks = [f"{what}: {', '.join(map(repr, which))}" for what, which in changes if which]
    everyone = old.names + [name for name in names if name not in old.names]
    return everyone, [everyone.index(name) for name in names], remarks


def _renamed(
    labels: pd.DataFrame, known: pd.DataFrame, known_dates: int | None, dates: int | None
) -> pd.DataFrame:
    """The file's labels, under the state's names for them."""
    if (known_dates is None) != (dates is None) or (
        dates is None and labels.shape[1] != known.shape[1]
    ):
        raise ValueError(
            f"the state's rows are labelled by {list(known)}, but this file's by {list(labels)}: "
            "give it the same columns of dates"
        )
    if dates is None:
        return labels.set_axis(known.columns, axis=1)
    folded = {name.casefold(): name for name in known}
    names = [folded.get(name.casefold(), name) for name in labels]
    names[dates] = known.columns[known_dates]
    return labels.set_axis(names, axis=1)


def _joint_times(old: History, new: History, dates: pd.Series) -> np.ndarray:
    """The times of all rows; NaN while even together they can be read in two ways."""
    count, separate = len(old.times), np.concatenate([old.times, new.times])
    if not np.isnan(separate).any():
        if (np.abs(old.times).max() < 1e8) != (np.abs(new.times).max() < 1e8):
            raise ValueError(
                f"the state's dates are like {dates.iloc[0]!r}; spell them as they were"
            )
        return separate
    # A short file's dates are read as the state's last ones were.
    recent = max(count - 400, 0)
    _, readable = times.readings(dates.iloc[recent:].to_frame())
    readable = [ticks for ticks in readable if not np.isnan(ticks[count - recent - 1 :]).any()]
    if not readable:
        raise ValueError(
            f"the date {dates.iloc[count]!r} can be read in two ways, or is not like the state's "
            f"{dates.iloc[count - 1]!r}; spell the dates as they were"
        )
    fitting = [
        np.concatenate(
            [
                old.times[:recent],
                np.fmax(ticks[: count - recent], old.times[recent:]),
                ticks[count - recent :],
            ]
        )
        for ticks in readable
        if not (np.abs(ticks - separate[recent:]) > 0).any()
    ]
    fitting = [
        ticks
        for ticks in fitting
        if times.rising([ticks[:count]]) and times.rising([ticks[count:]])
    ]
    return fitting[0] if len(fitting) == 1 else separate * np.nan


def _agree(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Whether each pair of rows is equal, to a spreadsheet's digits, where both have numbers."""
    return (np.isclose(old, new, 1e-9, 0) | np.isnan(old) | np.isnan(new)).all(1)


def _by_label(identity: pd.DataFrame, count: int) -> np.ndarray:
    """For each row after the first `count`, its twin among those, or -1. Repeats match in turn."""

    def keys(frame: pd.DataFrame) -> pd.MultiIndex:
        frame = frame.set_axis(range(frame.shape[1]), axis=1)
        return pd.MultiIndex.from_frame(frame.assign(turn=frame.groupby(list(frame)).cumcount()))

    return keys(identity[:count]).get_indexer(keys(identity[count:]))


def _by_content(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Without labels, the file must go on from some row of the state, or be all new."""
    comparable = (~np.isnan(old) & ~np.isnan(new[:1])).any(1)
    starts = np.flatnonzero(_agree(old, new[:1]) & comparable).tolist()
    for start in starts:
        overlap = min(len(old) - start, len(new))
        if _agree(old[start : start + overlap], new[:overlap]).all():
            return np.where(np.arange(len(new)) < overlap, start + np.arange(len(new)), -1)
    known, asked = (
        pd.util.hash_pandas_object(pd.DataFrame(rows[:, 1:]), False) for rows in (old, new)
    )
    if asked.isin(known).mean() > 0.2 or 0 in starts:
        raise ValueError(
            "the file repeats some rows of the state and changes others; "
            "add a column of dates to tell them apart"
        )
    return np.full(len(new), -1)
