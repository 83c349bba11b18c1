"""Stochastic mirror descent reaches an accuracy in a number of steps that does not grow with n."""

import functools

import jax
import numpy as np
import pandas as pd
from harness import Experiment

import ocojax as oco

experiment = Experiment(
    __file__,
    __doc__,
    quick={"rows": [1000, 10_000, 100_000], "dim": 10, "sigma": 0.1, "excess": 0.003, "seeds": 8},
    full={"rows": [1000, 10_000, 100_000, 1_000_000], "seeds": 32},
)
size, rng = experiment.size, np.random.default_rng(0)
f, table = oco.Euclidean(size.sigma), []
keys = jax.random.split(jax.random.key(0), size.seeds)
for rows in size.rows:
    X = rng.choice(np.float32([-1, 1]), (rows, size.dim))
    y = np.sign(X[:, :3].sum(1) + rng.logistic(size=rows))
    least, steps = oco.minimize("logistic", X, y, f, 1e-5).objective, 100

    def objective(key, steps, X=X, y=y):
        return oco.minimize(
            "logistic", X, y, f, 0, method="smd", batch_size=1, max_steps=steps, key=key
        ).objective

    while jax.vmap(functools.partial(objective, steps=steps))(keys).mean() - least > size.excess:
        steps = int(1.4 * steps)
    table.append({"rows": rows, "steps": steps, "bound": 2 * size.dim / (size.sigma * size.excess)})

table = pd.DataFrame(table)
(panel,) = experiment.panels(f"Steps to a mean excess of {size.excess}")
experiment.curves(panel, table, "rows", "steps", bound="bound")
experiment.finish(
    table,
    {
        "the steps are under the bound": (table["steps"] <= table["bound"]).all(),
        "they vary by less than 2.5 times": table["steps"].max() < 2.5 * table["steps"].min(),
    },
)
