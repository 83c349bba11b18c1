"""At a fixed l1 margin the Perceptron's updates grow with d; Winnow's and boosting's hardly do."""

import time

import jax
import numpy as np
import pandas as pd
from harness import Experiment

import ocojax as oco

experiment = Experiment(
    __file__,
    __doc__,
    quick={"examples": 3000, "dims": [16, 96, 512]},
    full={"examples": 20_000, "dims": [16, 64, 256, 1024, 4096]},
)
size, rng, margin = experiment.size, np.random.default_rng(0), 1 / 3
table = []
for dim in size.dims:
    X = rng.choice(np.float32([-1, 1]), (size.examples, dim))
    y, target = np.sign(X[:, :3].sum(1)), (np.arange(dim) < 3) / 3
    known, most = {"passes": 1000, "comparator": target}, 2 * np.log(size.examples) / margin**2
    rounds = next(
        n for n in range(3, int(most) + 2, 2) if oco.boost(y[:, None] * X, n, margin).margin > 0
    )
    methods = {
        "Perceptron": lambda X=X, y=y, known=known: oco.perceptron(X, y, margin=margin, **known),
        "Winnow": lambda X=X, y=y, known=known: oco.winnow(X, y, margin, **known),
        "boosting": lambda X=X, y=y, rounds=rounds: oco.boost(y[:, None] * X, rounds, margin),
    }
    for name, run in methods.items():
        found, start = jax.block_until_ready(run()), time.perf_counter()
        jax.block_until_ready(run())
        counts = (rounds, most) if name == "boosting" else (int(found.mistakes), float(found.bound))
        table.append((name, dim, *counts, time.perf_counter() - start))

table = pd.DataFrame(table, columns=["method", "d", "iterations", "bound", "seconds"])
counts, times = experiment.panels("Updates or rounds until no mistake", "Time, once compiled")
experiment.curves(counts, table, "d", "iterations", by="method", bound="bound")
experiment.curves(times, table, "d", "seconds", by="method")
growth = (
    table.groupby("method")["iterations"].last() / table.groupby("method")["iterations"].first()
)
experiment.finish(
    table.drop(columns="seconds"),
    {
        "each is under its bound": (table["iterations"] <= table["bound"]).all(),
        "the Perceptron grows ten times": growth["Perceptron"] > 10,
        "the others grow less than four times": growth[["Winnow", "boosting"]].max() < 4,
    },
    timings=table[["method", "d", "seconds"]],
)
