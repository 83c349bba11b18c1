"""A tidy table of runs, read as curves of regret against n."""

import numpy as np
import pandas as pd


def with_setting(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The table with sigma as the label that its curve goes by, and the columns that name a curve.

    Those are the columns before `tuned`. Runs that a learner without a sigma repeats are dropped.
    """
    keys = list(frame.columns[: frame.columns.get_loc("tuned")])
    labels = (
        frame["sigma"].map({s: f"{s:.7g}" for s in frame["sigma"].dropna().unique()}).astype(object)
    )
    labelled = frame.assign(sigma=labels.where(~frame["tuned"], "tuned").fillna("none"))
    return labelled.drop_duplicates([*keys, "seed", "rounds"]), keys


def over_seeds(runs: pd.DataFrame) -> pd.DataFrame:
    """One curve by horizon: means, and the 10th and 90th percentiles of regret, over sound runs."""
    by_horizon = runs.groupby("rounds")
    curve = by_horizon[["regret", "bound"]].mean()
    return curve.assign(
        low=by_horizon["regret"].quantile(0.1),
        high=by_horizon["regret"].quantile(0.9),
        failed=by_horizon["failed"].sum(),
    )


def growth_exponent(rounds: np.ndarray, regret: np.ndarray) -> float:
    """The log-log slope over the later half of the horizons; NaN unless regret is positive."""
    later = slice(min(len(rounds) // 2, len(rounds) - 2), None)
    if len(rounds) < 2 or not (regret[later] > 0).all():
        return np.nan
    return float(np.polyfit(np.log(rounds[later]), np.log(regret[later]), 1)[0])


def summarize(frame: pd.DataFrame) -> pd.DataFrame:
    frame, keys = with_setting(frame)
    rows = []
    for names, runs in frame.groupby(keys, sort=False):
        curve = over_seeds(runs)
        rows.append(
            {
                **dict(zip(keys, names, strict=True)),
                "rounds": curve.index[-1],
                "regret": curve["regret"].iloc[-1],
                "bound": curve["bound"].iloc[-1],
                "exponent": growth_exponent(curve.index.to_numpy(), curve["regret"].to_numpy()),
                "failed": curve["failed"].iloc[-1],
            }
        )
    return pd.DataFrame(rows)
