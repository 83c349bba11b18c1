"""The tails of vector and matrix martingales lie under Pinelis's bound."""

import numpy as np
import pandas as pd
from harness import Experiment

import ocojax as oco

experiment = Experiment(
    __file__,
    __doc__,
    quick={"steps": 60, "side": 3, "paths": 5000},
    full={"steps": 200, "paths": 50_000},
)
size, rng = experiment.size, np.random.default_rng(0)
norms = {
    "l2 norm": (2, lambda m: np.linalg.norm(m, axis=(1, 2))),
    "spectral norm": (np.inf, lambda m: np.linalg.norm(m, 2, axis=(1, 2))),
}
table, steps = [], np.ones(size.steps)
for name, (p, norm) in norms.items():
    Y, farthest = np.zeros((size.paths, size.side, size.side)), 0
    for _ in steps:
        # Each step is along the path so far, which strays the most, with a fair sign.
        move = Y + 1e-3 * rng.normal(size=Y.shape)
        Y += move * (rng.choice([-1, 1], size.paths) / norm(move))[:, None, None]
        farthest = np.maximum(farthest, norm(Y))
    for radius in np.sqrt(size.steps) * np.linspace(1, 3.5, 6):
        table.append(
            (
                name,
                radius,
                np.mean(farthest >= radius),
                oco.martingale_tail(radius, steps, p, size.side),
            )
        )

table = pd.DataFrame(table, columns=["norm", "radius", "chance", "bound"])
(panel,) = experiment.panels("The chance of ever reaching a radius")
experiment.curves(panel, table, "radius", "chance", by="norm", bound="bound")
panel.set_xscale("linear")
experiment.finish(
    table,
    {
        "each tail is under its bound": (table["chance"] <= table["bound"]).all(),
        "in l2 it comes within a factor of 3": (table["chance"] / table["bound"])[:6].max() > 1 / 3,
    },
)
