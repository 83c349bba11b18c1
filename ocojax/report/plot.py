"""The regret figure."""

import math
import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import NullFormatter
from matplotlib.typing import ColorType

from ocojax.report.curves import over_seeds, with_setting

# Okabe and Ito's colours, with markers, stay distinct in grey and for colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "osD^P*X"
# Open markers leave a curve visible under one that is nearly the same.
_LINE: dict[str, Any] = {
    "markersize": 4,
    "fillstyle": "none",
    "markeredgewidth": 0.8,
    "linewidth": 1.2,
}
_NEEDED = ("learner", "adversary", "sigma", "tuned", "seed", "rounds", "regret", "bound")
_MOST_PANELS = 24
_MOST_RAMP_ENTRIES = 12
_LEGEND_CHARACTERS_PER_INCH = 17


def plot_regret(
    frame: pd.DataFrame, *, size: tuple[float, float] | None = None, math_text: bool = False
) -> Figure:
    """Regret against n: a log-log panel for each adversary, and a curve for each other setting.

    A curve is the mean over the seeds, in a band from their 10th to their 90th percentile. The mean
    bound is dashed.

    Args:
        frame: From `Grid.to_frame`, or a saved results.csv as `pandas.read_csv` reads it.
        size: The width and height in inches. The legend is laid out to fit.
        math_text: Whether to typeset what stands between dollar signs in your labels.

    >>> import ocojax as oco
    >>> grid = oco.sweep(oco.FollowTheLeader(), oco.adversaries.LeaderTrap(2), rounds=[10, 100])
    >>> plot_regret(grid.to_frame(), size=(3.3, 2.5)).axes[0].get_ylabel()
    'regret'
    """
    if absent := [name for name in _NEEDED if name not in frame]:
        raise ValueError(f"frame must be a sweep's table, but has no column {absent[0]!r}")
    frame, keys = with_setting(frame)
    keys.remove("adversary")
    named = [key for key in keys if frame[key].nunique() > 1] or ["sigma"]
    curves = list(frame[keys].drop_duplicates().itertuples(index=False, name=None))
    styles = dict(zip(curves, _styles(curves, ramp=len(named) == 1), strict=True))
    entries = [
        (_label(dict(zip(keys, names, strict=True)), named), styles[names]) for names in curves
    ]
    if len(named) == 1 and named != ["learner"]:  # A ramp of one number needs only a few marks.
        marks = np.linspace(0, len(entries) - 1, _MOST_RAMP_ENTRIES).round().astype(int)
        entries = [entries[index] for index in np.unique(marks)]
    panels = list(frame.groupby("adversary", sort=False))
    shown = panels[:_MOST_PANELS]
    columns = min(len(shown), 2 if len(shown) == 4 else 3)
    rows = math.ceil(len(shown) / columns)
    title = frame["learner"].iloc[0] if "learner" not in named else ""
    if len(panels) > len(shown):
        title += f" (the first {len(shown)} of {len(panels)} adversaries)"

    figure = Figure(figsize=size or (max(5.8, 3.1 * columns), 1), dpi=200, layout="constrained")
    legend_rows = _add_legend(figure, entries, frame["seed"].nunique(), frame["rounds"].nunique())
    if size is None:
        figure.set_figheight(max(3.3, 2.3 * rows) + 0.3 + 0.18 * legend_rows)
    for index, (adversary, runs) in enumerate(shown):
        axes = figure.add_subplot(rows, columns, index + 1, xscale="log", yscale="log")
        for names, curve in runs.groupby(keys, sort=False):
            _draw_curve(axes, over_seeds(curve), *styles[names])
        alone = len(panels) == 1 and title
        _dress(axes, f"{title} against {adversary}" if alone else str(adversary), runs)
        axes.set_xlabel("rounds $n$" if index + columns >= len(shown) else "", fontsize=9)
        axes.set_ylabel("regret" if index % columns == 0 else "", fontsize=9)
    labels = [*figure.legends[0].get_texts(), *(axes.title for axes in figure.axes)]
    if title and len(panels) > 1:
        labels.append(figure.suptitle(title, fontsize=10))
    for label in labels:
        label.set_parse_math(math_text)
    return figure


def _styles(curves: list[tuple], ramp: bool) -> list[tuple[ColorType, str]]:
    """A colour and a marker a curve; for many, a ramp, or colour by learner and marker by sigma."""
    if len(curves) <= len(COLOURS):
        return list(zip(COLOURS[: len(curves)], _MARKERS, strict=False))
    families = list(dict.fromkeys(curve if ramp else curve[:-1] for curve in curves))
    sigmas = list(dict.fromkeys(curve[-1] for curve in curves))
    colours: list[ColorType] = list(COLOURS)
    if len(families) > len(colours):
        colours = [tuple(c) for c in colormaps["viridis"](np.linspace(0, 0.9, len(families)))]
    if ramp:
        return [(colour, ".") for colour in colours]
    return [
        (colours[families.index(curve[:-1])], _MARKERS[sigmas.index(curve[-1]) % len(_MARKERS)])
        for curve in curves
    ]


def _label(names: dict[str, object], shown: list[str]) -> str:
    sigma = "\N{GREEK SMALL LETTER SIGMA}"
    words = {
        "learner": str(names["learner"]),
        "sigma": {"tuned": f"tuned {sigma}", "none": ""}.get(
            str(names["sigma"]), f"{sigma} = {names['sigma']}"
        ),
    }
    parts = (words.get(key, f"{key} = {names[key]}") for key in shown)
    return ", ".join(filter(None, parts)) or "regret"


def _draw_curve(axes: Axes, curve: pd.DataFrame, colour: ColorType, marker: str) -> None:
    rounds, regret = curve.index, curve["regret"].where(curve["regret"] > 0)
    bound = curve["bound"].where(np.isfinite(curve["bound"]) & (curve["bound"] > 0))
    alone = len(curve) == 1
    axes.plot(rounds, bound, "_" if alone else "--", color=colour, linewidth=1, markersize=12)
    axes.plot(rounds, regret, color=colour, marker=marker, **_LINE)
    below = rounds[curve["regret"] <= 0]
    edge: dict[str, Any] = {
        "transform": axes.get_xaxis_transform(),
        "scaley": False,
        "fillstyle": "none",
    }
    axes.plot(below, np.full(len(below), 0.03), "v", color=colour, markersize=4, **edge)
    # A band that reaches zero runs off the bottom, so it must not set the limits.
    limits = axes.dataLim.frozen()
    spread = axes.vlines if alone else axes.fill_between
    spread(rounds, curve["low"], curve["high"], color=colour, alpha=0.18, linewidth=6 * alone)
    axes.dataLim = limits
    tops = curve["high"][curve["high"] > 0]
    axes.update_datalim(np.column_stack([tops.index, tops]))


def _dress(axes: Axes, title: str, runs: pd.DataFrame) -> None:
    axes.set_title(textwrap.fill(title, 48), fontsize=9)
    if not np.isfinite(axes.dataLim.intervaly).all():
        axes.set(xlim=(1, runs["rounds"].max() + 1), ylim=(0.1, 10))
    axes.autoscale_view()
    axes.grid(color="0.9", linewidth=0.6)
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(which="both", labelsize=8)
    axes.xaxis.set_minor_formatter(NullFormatter())
    curve_keys = list(runs.columns[: runs.columns.get_loc("tuned")])
    notes = {
        "\N{WHITE DOWN-POINTING TRIANGLE} mean regret \N{LESS-THAN OR EQUAL TO} 0": (
            runs.groupby([*curve_keys, "rounds"])["regret"].mean() <= 0
        ).any(),
        "failed runs left out": runs["failed"].any(),
        "linearised regret": (runs["regret_kind"] == "linearised").any(),
    }
    note = "\n".join(text for text, holds in notes.items() if holds)
    axes.text(0.03, 0.97, note, transform=axes.transAxes, va="top", fontsize=7, color="0.35")


def _add_legend(
    figure: Figure, curves: list[tuple[str, tuple[ColorType, str]]], seeds: int, horizons: int
) -> int:
    """Add the legend, and return how many rows it has."""
    handles: list[Line2D | Patch] = [
        Line2D([], [], color=colour, marker=marker, **_LINE) for _, (colour, marker) in curves
    ]
    handles.append(
        Line2D([], [], color="0.3", linestyle="--" if horizons > 1 else "-", linewidth=1)
    )
    labels = [*(label for label, _ in curves), "bound"]
    if seeds > 1:
        handles.append(Patch(color="0.3", alpha=0.18, linewidth=0))
        labels.append(f"10% to 90% of {seeds} seeds")
    room = figure.get_figwidth() * _LEGEND_CHARACTERS_PER_INCH
    widths = np.array([len(label) + 6 for label in labels])
    columns = len(labels) if widths.sum() <= room else max(1, int(room // widths.max()))
    figure.legend(
        handles, labels, loc="outside lower center", ncols=columns, frameon=False, fontsize=8
    )
    return math.ceil(len(labels) / columns)
