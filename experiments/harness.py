"""What every experiment shares: its sizes, its files, and its verdict."""

import argparse
import importlib.metadata
import json
import sys
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

FORMAT_VERSION = 1


class Experiment:
    """Reads the command line. Each size after `quick` lists the settings that it changes."""

    def __init__(self, script, claim, **sizes):
        parser = argparse.ArgumentParser(description=claim)
        parser.add_argument("--size", choices=list(sizes), default="quick")
        parser.add_argument("--out", type=Path, default=Path("experiment-results"))
        options = parser.parse_args()
        self.name, self.claim = Path(script).stem, claim.splitlines()[0]
        self.settings = sizes["quick"] | sizes[options.size]
        self.size = argparse.Namespace(**self.settings)
        self.folder = options.out / self.name
        self.figure = None

    def panels(self, *titles):
        self.figure = Figure((4.2 * len(titles) + 0.6, 3.5), dpi=110, layout="constrained")
        panels = self.figure.subplots(1, len(titles), squeeze=False)[0]
        for panel, title in zip(panels, titles, strict=True):
            panel.set_title(title, fontsize="medium")
            panel.grid(alpha=0.25)
            panel.spines[["top", "right"]].set_visible(False)
        return panels

    def curves(self, panel, table, x, y, by=None, bound=None):
        """y against x on log-log axes, for each value of `by`, with its bound dashed."""
        for name, rows in table.groupby(by, sort=False) if by else [(y, table)]:
            shown, label = rows[y].where(rows[y] > 0), name.replace("_", " ")
            (line,) = panel.loglog(rows[x], shown, "o-", markersize=4, label=label)
            if bound:
                panel.loglog(rows[x], rows[bound], "--", color=line.get_color(), linewidth=1)
        if bound:
            panel.plot([], [], "--", color="grey", linewidth=1, label="bound")
        panel.set(xlabel=x, ylabel=y)
        if len(marks := table[x].unique()) <= 6:
            panel.set_xticks(
                marks, [f"{mark:,.0f}" if mark >= 100 else f"{mark:.3g}" for mark in marks]
            )

    def finish(self, table, checks, timings=None):
        """Write the files, and exit with status 1 unless every named check is true."""
        checks = {name: bool(held) for name, held in checks.items()}
        for panel in self.figure.axes:
            panel.xaxis.set_minor_formatter(NullFormatter())
            if panel.get_legend_handles_labels()[0] and not self.figure.legends:
                panel.legend(fontsize="small", frameon=False)
        self.folder.mkdir(parents=True, exist_ok=True)
        pd.DataFrame(table).to_csv(self.folder / "table.csv", index=False, float_format="%.6g")
        if timings is not None:  # Apart, so that a second run gives the same table.
            timings.to_csv(self.folder / "timings.csv", index=False)
        self.figure.savefig(self.folder / "figure.png")
        record = {
            "format_version": FORMAT_VERSION,
            "claim": self.claim,
            "settings": self.settings,
            "checks": checks,
            "versions": {name: importlib.metadata.version(name) for name in ("ocojax", "jax")},
        }
        (self.folder / "settings.json").write_text(json.dumps(record, indent=2) + "\n", "utf-8")
        failed = [name for name, held in checks.items() if not held]
        print(f"{self.name}: " + (f"FAILED: {'; '.join(failed)}" if failed else "the claim holds"))
        if failed:
            sys.exit(1)
