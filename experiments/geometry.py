"""A q-norm near 1 wins when the target is sparse and the features dense; l2 wins the other way."""

import jax.numpy as jnp
import numpy as np
import pandas as pd
from harness import Experiment

import ocojax as oco

experiment = Experiment(
    __file__,
    __doc__,
    quick={"dim": 256, "rounds": 4000, "q": [1.1, 1.2, 1.4, 1.7, 2.0]},
    full={"dim": 2048, "rounds": 30_000},
)
size, rng = experiment.size, np.random.default_rng(0)
signs, unit = rng.choice(np.float32([-1, 1]), (size.rounds, size.dim)), np.eye(size.dim, dtype="f4")
problems = {
    "sparse target, dense features": (unit[0], signs),
    "dense target, sparse features": (signs[0], unit[rng.integers(size.dim, size=size.rounds)]),
}


def absolute_error(w, row):
    return jnp.abs(w @ row[0] - row[1])


table = []
for name, (target, X) in problems.items():
    for q in size.q:
        f = oco.QNorm(q)
        losses = oco.Losses(
            absolute_error, (X, X @ target), size.dim, gradient_bound=f.dual_norm(X[0])
        )
        grid = oco.sweep(oco.FTRL(f), losses, sigma="tuned", comparator=target)
        table.append(
            {"problem": name, "q": q, "regret": grid.regret.item(), "bound": grid.bound.item()}
        )

table = pd.DataFrame(table)
for panel, name in zip(experiment.panels(*problems), problems, strict=True):
    experiment.curves(panel, table[table["problem"] == name], "q", "regret", bound="bound")
    panel.set_xscale("linear")
sparse, dense = table["regret"].to_numpy().reshape(2, -1)
experiment.finish(
    table,
    {
        "regret is under the bound": (table["regret"] <= table["bound"]).all(),
        "a small q wins on the sparse target": sparse[0] < sparse[-1] / 2,
        "l2 wins on the dense target": dense[-1] < dense[0] / 1.5,
    },
)
