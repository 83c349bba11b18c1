"""Both generalization bounds lie above the held-out risk, and close in on it as 1 / sqrt(n)."""

import numpy as np
import pandas as pd
from harness import Experiment

import ocojax as oco

experiment = Experiment(
    __file__,
    __doc__,
    quick={"dim": 100, "rows": [250, 4000, 64_000]},
    full={"dim": 1000, "rows": [250, 1000, 4000, 16_000, 64_000, 256_000]},
)
size, rng = experiment.size, np.random.default_rng(0)


def sample(rows):
    X = rng.choice(np.float32([-1, 1]), (rows, size.dim))
    return X, np.sign(X[:, :3].sum(1)) * np.where(rng.random(rows) < 0.05, -1, 1)


X_test, y_test = sample(50_000)
table = []
for rows in size.rows:
    X, y = sample(rows)
    w = oco.minimize("hinge", X, y, oco.Euclidean(1e-3, oco.L1Ball(3)), 1e-3).weights
    bounds = oco.generalization_bounds(oco.SignedEntropy(3), w, X, y, feature_bound=1)
    held_out = np.clip(1 - y_test * (X_test @ np.asarray(w)), 0, 1).mean()
    table.append({"rows": rows, "held_out": held_out, **bounds._asdict()})

table = pd.DataFrame(table)
(panel,) = experiment.panels("Ramp loss on an l1 ball of radius 3")
experiment.curves(
    panel, table.melt("rows", var_name="figure", value_name="risk"), "rows", "risk", by="figure"
)
slack = table[["from_sample", "in_advance"]].min(axis=1) - table["held_out"]
experiment.finish(
    table,
    {
        "both bounds are above the risk": (slack > 0).all(),
        "the slack falls as 1 / sqrt(n)": abs(
            np.polyfit(np.log(table["rows"]), np.log(slack), 1)[0] + 0.5
        )
        < 0.05,
    },
)
