"""Estimates of Rademacher complexity lie under their bounds, and within a small factor of them."""

import jax
import numpy as np
import pandas as pd
from harness import Experiment

import ocojax as oco

experiment = Experiment(
    __file__,
    __doc__,
    quick={"side": 8, "rows": [30, 1000], "draws": 300},
    full={"side": 24, "rows": [30, 300, 3000], "draws": 2000},
)
size, rng = experiment.size, np.random.default_rng(0)
sets = {
    "l2 ball": oco.Euclidean(domain=oco.Ball(1)),
    "l1 ball": oco.SignedEntropy(1),
    "simplex": oco.Entropy(),
    "Schatten ball, q = 1.3": oco.Schatten(1.3, radius=1),
    "spectraplex": oco.VonNeumann(),
}
table = []
for rows in size.rows:
    X = rng.choice(np.float32([-1, 1]), (rows, size.side, size.side))
    for name, f in sets.items():
        mean, error = map(float, oco.rademacher_estimate(f, X, jax.random.key(0), size.draws))
        table.append(
            {
                "set": name,
                "rows": rows,
                "estimate": mean,
                "error": error,
                "bound": float(oco.rademacher_bound(f, X)),
            }
        )

table = pd.DataFrame(table).eval("share = estimate / bound")
(panel,) = experiment.panels("Estimate over bound")
experiment.curves(panel, table, "rows", "share", by="set")
panel.set(yscale="linear", ylim=(0, 1.05))
experiment.finish(
    table,
    {
        "each estimate is under its bound": (
            table["estimate"] - 3 * table["error"] <= table["bound"]
        ).all(),
        "and above a third of it": (table["share"] > 1 / 3).all(),
    },
)
