"""What `sweep` returns."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ocojax.report.saving import save_run

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

FILES = ("results.csv", "regret.png")
_FIGURES = ("regret", "bound", "regret_lower", "regret_kind", "loss", "failed")
COLUMNS = ("learner", "adversary", "sigma", "tuned", "seed", "rounds", *_FIGURES)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Grid:
    """A sweep's results: NumPy arrays of shape [..., adversary, sigma, seed, rounds].

    Printing it shows its `summary`.

    Attributes:
        axes: The labels along each axis, in order.
        regret: As `Result.regret`; NaN where the run failed.
        bound: The learner's guarantee on each run.
        regret_lower: The lower end of the regret's interval.
        regret_kind: "exact", "certified" or "linearised", as `Result.regret_kind`.
        loss: The learner's total loss.
        failed: Whether the run had gone non-finite by that horizon.
        sigma: The sigma that each run used; NaN for a learner that has none.
        settings: The arguments of the sweep.
    """

    axes: dict[str, list[Any]]
    regret: np.ndarray
    bound: np.ndarray
    regret_lower: np.ndarray
    regret_kind: np.ndarray
    loss: np.ndarray
    failed: np.ndarray
    sigma: np.ndarray
    settings: dict[str, Any]

    @property
    def regret_interval(self) -> tuple[np.ndarray, np.ndarray]:
        """As `Result.regret_interval`."""
        return self.regret_lower, self.regret

    def to_frame(self) -> "pd.DataFrame":
        """A tidy table, with one row for each entry of the grid."""
        import pandas as pd

        frame = pd.MultiIndex.from_product(self.axes.values(), names=list(self.axes)).to_frame(
            index=False
        )
        tuned = (frame["sigma"] == "tuned") & ~np.isnan(self.sigma.ravel())
        frame["sigma"] = self.sigma.ravel()
        frame.insert(frame.columns.get_loc("seed"), "tuned", tuned)
        if "learner" not in frame:
            frame.insert(0, "learner", next(iter(self.settings["learners"])))
        return frame.assign(**{name: getattr(self, name).ravel() for name in _FIGURES})

    def summary(self) -> "pd.DataFrame":
        """One row for each curve: the mean regret and bound at the last horizon, and the growth.

        `exponent` is the slope of log mean regret against log n, over the later half of the
        horizons: 1/2 for sqrt(n), and 1 for a learner that fails.
        """
        from ocojax.report.curves import summarize

        return summarize(self.to_frame())

    def plot(self, **options: Any) -> "Figure":
        """Regret against n, beside its bound. `options` go to `plot_regret`."""
        from ocojax.report.plot import plot_regret

        return plot_regret(self.to_frame(), **options)

    def save(
        self,
        directory: str | os.PathLike[str],
        *,
        overwrite: bool = False,
        notes: Mapping[str, Any] | None = None,
    ) -> Path:
        """Write results.csv, regret.png and run.json, which also holds `notes`.

        A directory that has any of those files is refused, unless `overwrite` is set.
        """
        from ocojax.report.tables import write_csv

        writers = (
            lambda path: write_csv(self.to_frame(), path),
            lambda path: self.plot().savefig(path),
        )
        return save_run(
            Path(directory),
            dict(zip(FILES, writers, strict=True)),
            self.settings,
            notes or {},
            overwrite,
        )

    def __str__(self) -> str:
        from ocojax.report.tables import format_summary

        return format_summary(self.summary())

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name}: {len(labels)}" for name, labels in self.axes.items())
        return f"Grid({sizes}; {self.failed.sum()} failed)"
