"""The state of `ocojax aggregate`: every row so far, into which each new file is merged.

Replaying the rows takes a microsecond each, and gives just what one run over all of them would. So
the stored format owes nothing to any learner's insides.
"""

import json
import os
import tempfile
import zipfile
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ocojax.tables import times

FORMAT = "ocojax aggregate state"
FORMAT_VERSION = 1


class History(NamedTuple):
    settings: dict[str, Any]
    names: list[str]  # The target's, and then the experts'.
    values: np.ndarray
    labels: pd.DataFrame  # Of text.
    times: np.ndarray  # NaN unless a row's date could be read in only one way.

    @classmethod
    def of(
        cls, settings: dict[str, Any], names: list[str], values: np.ndarray, labels: pd.DataFrame
    ) -> "History":
        _, candidates = times.readings(labels)
        candidates = times.rising(candidates)
        ticks = candidates[0] if len(candidates) == 1 else np.full(len(values), np.nan)
        return cls(settings, names, values, labels.astype(str).fillna(""), ticks)


def load(path: Path) -> History:
    try:
        with np.load(path, allow_pickle=False) as stored:
            about = json.loads(stored["about"].tobytes())
            if about["format"] != FORMAT:
                raise KeyError("format")
            if about["format_version"] > FORMAT_VERSION:
                raise NotImplementedError(about["format_version"])
            values, ticks = stored["values"], stored["times"]
            labels = pd.DataFrame(about["labels"], range(len(values)), about["label_names"])
            return History(about["settings"], about["names"], values, labels, ticks)
    except NotImplementedError as error:
        raise ValueError(f"{path} has format version {error}, so it needs a newer ocojax") from None
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error):
        raise ValueError(
            f"{path} is damaged, or is not a state of ocojax aggregate; it was left as it is"
        ) from None


def save(history: History, path: Path) -> None:
    about = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "settings": history.settings,
        "names": history.names,
        "label_names": list(history.labels),
        "labels": history.labels.to_numpy().tolist(),
    }
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        with Path(scratch, "state").open("wb") as file:
            text = np.frombuffer(json.dumps(about).encode(), np.uint8)
            np.savez(file, about=text, values=history.values, times=history.times)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            Path(scratch, "state").chmod(path.stat().st_mode)
        Path(scratch, "state").replace(path)


def merged(old: History, new: History) -> tuple[History, str]:
    """The rows of both, each once, and a line that says what changed."""
    for name, value in new.settings.items():
        if old.settings.get(name) != value:
            raise ValueError(
                f"the state has --{name} {old.settings.get(name)}, but this run has {value}"
            )
    names, columns, remarks = _matched_columns(old.names, new.names)
    before = np.pad(old.values, [(0, 0), (0, len(names) - len(old.names))], constant_values=np.nan)
    after = np.full((len(new.values), len(names)), np.nan)
    after[:, columns] = new.values
    if old.labels.shape[1] != new.labels.shape[1]:
        raise ValueError(
            f"the state's rows are labelled by {list(old.labels)}, "
            f"but this file's by {list(new.labels)}"
        )
    rows = _by_label(old, new) if old.labels.shape[1] else _by_content(before, after)

    seen = rows >= 0
    revised = ~_agree(before[rows[seen]], after[seen])
    if revised.any() and times.readings(new.labels)[0] is None:
        label = new.labels[seen].iloc[np.argmax(revised)].tolist()
        raise ValueError(
            f"row {label} is in the state with other numbers; only rows with dates can be revised"
        )
    if old.labels.shape[1] and not seen[0] and len(set(after[0][~np.isnan(after[0])])) > 2:
        twins = np.isclose(before, after[:1], 1e-6, 0, equal_nan=True)[:, 1:].all(1) & _agree(
            before, after[:1]
        )
        if twins.any():
            raise ValueError(
                f"row {new.labels.iloc[0].tolist()} has the numbers of the state's row "
                f"{old.labels.iloc[np.argmax(twins)].tolist()}; spell the dates as they were"
            )
    before[rows[seen]] = np.where(np.isnan(after[seen]), before[rows[seen]], after[seen])
    ticks = old.times.copy()
    ticks[rows[seen]] = np.fmax(ticks[rows[seen]], new.times[seen])
    ticks = np.concatenate([ticks, new.times[~seen]])
    order = np.argsort(ticks, kind="stable") if not np.isnan(ticks).any() else np.arange(len(ticks))
    if np.isnan(ticks).any() and seen.any() and not seen[: np.flatnonzero(seen)[-1]].all():
        raise ValueError(
            "the file has new rows above rows of the state, "
            "and its dates do not say where they belong"
        )
    labels = pd.concat([old.labels, new.labels[~seen].set_axis(old.labels.columns, axis=1)])
    values = np.vstack([before, after[~seen]])
    history = History(
        new.settings, names, values[order], labels.iloc[order].reset_index(drop=True), ticks[order]
    )
    counts = f"{len(before):,} rows in the state, {(~seen).sum():,} new"
    return history, "; ".join(
        [counts, *([f"{revised.sum():,} revised"] if revised.any() else []), *remarks]
    )


def _matched_columns(old: list[str], new: list[str]) -> tuple[list[str], list[int], list[str]]:
    """All the names, where each new column goes, and what to say of the difference."""
    folded = {name.casefold(): name for name in old}
    new = [
        name
        if name in old or folded.get(name.casefold()) in new
        else folded.get(name.casefold(), name)
        for name in new
    ]
    if new[0] != old[0]:
        raise ValueError(f"the state's target is {old[0]!r}, not {new[0]!r}")
    joined, left = (
        [name for name in new if name not in old],
        [name for name in old if name not in new],
    )
    if joined and left:
        raise ValueError(
            f"the file has {joined[0]!r} but lacks the state's {left[0]!r}: if that was renamed, "
            "name it as it was, and if not, keep it as an empty column"
        )
    remarks = [
        f"{what}: {', '.join(map(repr, names))}"
        for what, names in (("new experts", joined), ("absent, so asleep", left))
        if names
    ]
    return old + joined, [(old + joined).index(name) for name in new], remarks


def _agree(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Whether each pair of rows is equal, to a spreadsheet's digits, where both have numbers."""
    return (np.isclose(old, new, 1e-9, 0) | np.isnan(old) | np.isnan(new)).all(1)


def _by_label(old: History, new: History) -> np.ndarray:
    """For each new row, the old one with its labels or its date, or -1. Repeats match in turn."""

    def lookup(known: pd.DataFrame, asked: pd.DataFrame) -> np.ndarray:
        def keys(frame: pd.DataFrame) -> pd.MultiIndex:
            frame = frame.set_axis(range(frame.shape[1]), axis=1)
            return pd.MultiIndex.from_frame(
                frame.assign(turn=frame.groupby(list(frame), dropna=False).cumcount())
            )

        return keys(known).get_indexer(keys(asked))

    def identity(history: History) -> pd.DataFrame:
        # A remark has no digits, and may be edited.
        return history.labels.loc[:, numbered if numbered.any() else ~numbered]

    numbered = np.array([column.str.contains(r"\d").all() for _, column in old.labels.items()])
    rows, (column, _) = lookup(identity(old), identity(new)), times.readings(new.labels)
    if column is None:
        return rows
    numbered[column] = False
    dated = [
        history.labels.loc[:, numbered].assign(**{"": history.times}) for history in (old, new)
    ]
    return np.where((rows < 0) & ~np.isnan(new.times), lookup(*dated), rows)


def _by_content(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Without labels, the file must go on from some row of the state, or be all new."""
    comparable = (~np.isnan(old) & ~np.isnan(new[:1])).any(1)
    starts = np.flatnonzero(_agree(old, new[:1]) & comparable)
    for start in starts:
        overlap = min(len(old) - int(start), len(new))
        if _agree(old[start : start + overlap], new[:overlap]).all():
            return np.where(np.arange(len(new)) < overlap, start + np.arange(len(new)), -1)
    if (
        pd.Index(pd.util.hash_pandas_object(pd.DataFrame(new), False))
        .isin(pd.util.hash_pandas_object(pd.DataFrame(old), False))
        .mean()
        > 0.2
        or (starts == 0).any()
    ):
        raise ValueError(
            "the file repeats some rows of the state and changes others; "
            "add a column of dates to tell them apart"
        )
    return np.full(len(new), -1)
