"""What every experiment shares: its two sizes, its three files, and its verdict."""

import argparse
import importlib.metadata
import json
import sys
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

FORMAT_VERSION = 1


class Experiment:
    """Reads the command line. `quick` and `full` are the settings of each size."""

    def __init__(self, script, claim, quick, full):
        parser = argparse.ArgumentParser(description=claim)
        parser.add_argument("--size", choices=["quick", "full"], default="quick")
        parser.add_argument("--out", type=Path, default=Path("experiment-results"))
        options = parser.parse_args()
        self.name, self.claim = Path(script).stem, claim.splitlines()[0]
        self.settings = quick if options.size == "quick" else quick | full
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

    def finish(self, table, checks):
        """Write the files, and exit with status 1 unless every named check is true."""
        checks = {name: bool(held) for name, held in checks.items()}
        for panel in self.figure.axes:
            if panel.get_legend_handles_labels()[0]:
                panel.legend(fontsize="small", frameon=False)
        self.folder.mkdir(parents=True, exist_ok=True)
        pd.DataFrame(table).to_csv(self.folder / "table.csv", index=False, float_format="%.6g")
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
