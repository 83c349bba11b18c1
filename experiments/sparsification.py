"""Keeping k weights costs at most 1 / k in a smooth loss, and 1 / sqrt(k) in a Lipschitz one."""

import jax
import numpy as np
import pandas as pd
from harness import Experiment

import ocojax as oco

experiment = Experiment(
    __file__,
    __doc__,
    quick={"rows": 500, "dim": 1000, "draws": 50, "k": [4, 16, 64, 256]},
    full={"rows": 2000, "dim": 5000, "k": [4, 16, 64, 256, 1024, 4096]},
)
size, rng = experiment.size, np.random.default_rng(0)
X = rng.choice(np.float32([-1, 1]), (size.rows, size.dim))
w = rng.choice([-1, 1], size.dim) * rng.dirichlet(np.full(size.dim, 0.1))
keys, table = jax.random.split(jax.random.key(0), size.draws), []
for k in size.k:
    errors = (np.asarray(jax.vmap(oco.sparsify, (None, None, 0))(w, k, keys)) - w) @ X.T
    sampled = {
        "squared": (np.mean(errors**2 / 2), oco.sparsify_bound(w, k, 1, smoothness=1)),
        "absolute": (np.mean(abs(errors)), oco.sparsify_bound(w, k, 1, lipschitz=1)),
    }
    for loss, figures in sampled.items():
        greedy = oco.sparse_fit(loss, X, X @ w, 1, k)
        table.append((loss, "sampled", k, *map(float, figures)))
        table.append((loss, "greedy", k, float(greedy.objective), float(greedy.bound)))

table = pd.DataFrame(table, columns=["loss", "route", "k", "excess", "bound"])
for panel, loss in zip(experiment.panels("Squared loss", "Absolute loss"), sampled, strict=True):
    experiment.curves(panel, table[table["loss"] == loss], "k", "excess", by="route", bound="bound")
ratios = table["excess"] / table["bound"]
experiment.finish(
    table,
    {
        # Sampling attains the smooth bound in the mean, so the draws are allowed their noise.
        "the excess is under the bound": ratios.max() < 1.03,
        "sampling comes near it": ratios[table["route"] == "sampled"].min() > 0.7,
    },
)
