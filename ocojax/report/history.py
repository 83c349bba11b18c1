"""The figure of a run on a user's series: its weights, above what they gained."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure

from ocojax.report.plot import COLOURS

_MOST_NAMED = 6
_MOST_POINTS = 1000
_LONGEST_NAME = 30


def leading(weights: np.ndarray) -> np.ndarray:
    """The columns that get a colour and a name of their own."""
    return np.argsort(-weights.mean(0), kind="stable")[:_MOST_NAMED]


def plot_history(
    times: np.ndarray | None,
    weights: np.ndarray,
    names: Sequence[str],
    curves: Mapping[str | int, np.ndarray],
    *,
    title: str,
    curve_label: str,
    log: bool = False,
) -> Figure:
    """`times` are dates, if there are any. A curve under a column's number takes its colour."""
    figure = Figure(figsize=(8, 5.6), dpi=150, layout="constrained")
    top, bottom = figure.subplots(2, sharex=True)
    shown = np.unique(np.linspace(0, len(weights) - 1, _MOST_POINTS).round().astype(int))
    x = shown + 1 if times is None else times[shown]
    named = leading(weights).tolist()
    layers, labels = list(weights[shown][:, named].T), [names[column] for column in named]
    if others := len(names) - len(named):
        layers.append(weights[shown].sum(1) - sum(layers))
        labels.append(f"{others} more")
    bands = top.stackplot(x, layers, colors=[*COLOURS[: len(named)], "0.8"], linewidth=0)
    _legend(top, bands[::-1], labels[::-1])
    top.set(ylim=(0, 1), ylabel="weight")
    top.set_title(title, fontsize=10, parse_math=False)

    styles, lines = iter(zip(("-", "-", ":", "--"), ("0", "0.55", "0.2", "0.7"), strict=True)), {}
    for key, curve in curves.items():
        if isinstance(key, str):
            dashes, grey = next(styles)
            (lines[key],) = bottom.plot(x, curve[shown], dashes, color=grey, linewidth=1.3)
        else:
            bottom.plot(x, curve[shown], color=COLOURS[named.index(key)], linewidth=1)
    _legend(bottom, list(lines.values()), list(lines))
    bottom.set(
        ylabel=curve_label,
        xlabel="round" if times is None else "",
        yscale="log" if log else "linear",
    )
    bottom.grid(alpha=0.25)
    if times is not None:
        bottom.xaxis.set_major_formatter(ConciseDateFormatter(bottom.xaxis.get_major_locator()))
    for axes in (top, bottom):
        axes.margins(x=0)
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def _legend(axes: Axes, handles: Sequence, labels: Sequence[str]) -> None:
    short = [
        text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 3] + "..." for text in labels
    ]
    # The texts are set afterwards, since a legend drops a label that starts with an underscore.
    legend = axes.legend(
        handles,
        ["-"] * len(short),
        loc="center left",
        bbox_to_anchor=(1, 0.5),
        fontsize=8,
        frameon=False,
    )
    for text, label in zip(legend.get_texts(), short, strict=True):
        text.set(text=label, parse_math=False)
