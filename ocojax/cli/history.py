"""The state of `ocojax aggregate`: every row so far, into which each new file is merged.

Replaying the rows takes a microsecond each, and gives just what one run over all of them would. So
the stored format owes nothing to any learner's insides.
"""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ocojax.report.saving import UNREADABLE, write_atomically
from ocojax.tables import times

FORMAT = "ocojax aggregate state"
FORMAT_VERSION = 1


class History(NamedTuple):
    settings: dict[str, Any]
    names: list[str]  # The target's, and then the experts'.
    values: np.ndarray
    labels: pd.DataFrame  # Of text.
    date_column: int | None
    times: np.ndarray  # NaN unless a row's date could be read in only one way.

    @classmethod
    def of(
        cls, settings: dict[str, Any], names: list[str], values: np.ndarray, labels: pd.DataFrame
    ) -> "History":
        labels = labels.loc[:, ~labels.columns.duplicated()]
        column, candidates = times.readings(labels)
        candidates = times.rising(candidates)
        ticks = candidates[0] if len(candidates) == 1 else np.full(len(values), np.nan)
        return cls(settings, names, values, labels.astype(str).fillna(""), column, ticks)


def load(path: Path) -> History:
    try:
        with np.load(path, allow_pickle=False) as stored:
            about = json.loads(stored["about"].tobytes())
            if about["format"] != FORMAT:
                raise KeyError("format")
            if about["format_version"] <= FORMAT_VERSION:
                values, ticks = stored["values"], stored["times"]
                labels = pd.DataFrame(about["labels"], range(len(values)), about["label_names"])
                return History(
                    about["settings"], about["names"], values, labels, about["date_column"], ticks
                )
    except UNREADABLE:
        raise ValueError(
            f"{path} is damaged, or is not a state of ocojax aggregate; it was left as it is"
        ) from None
    raise ValueError(
        f"{path} has format version {about['format_version']}, so it needs a newer ocojax"
    )


def save(history: History, path: Path) -> None:
    about = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "settings": history.settings,
        "names": history.names,
        "label_names": list(history.labels),
        "date_column": history.date_column,
        "labels": history.labels.to_numpy().tolist(),
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    text = np.frombuffer(json.dumps(about).encode(), np.uint8)
    write_atomically(
        path, lambda file: np.savez(file, about=text, values=history.values, times=history.times)
    )
