"""Randomised bit prediction makes at most sqrt(n) / 2 more mistakes than the better constant."""

import jax
import numpy as np
import pandas as pd
from harness import Experiment

import ocojax as oco

experiment = Experiment(
    __file__,
    __doc__,
    quick={"rounds": [100, 1024, 10_000]},
    full={"rounds": [100, 1024, 10_000, 102_400, 1_000_000]},
)
rng, table = np.random.default_rng(0), []
for n in experiment.size.rounds:
    alternating = np.arange(n) % 2
    sequences = {
        "alternating": alternating,
        "biased coin": rng.random(n) < 0.7,
        "alternating, then ones": np.where(np.arange(n) < n - np.sqrt(n), alternating, 1),
    }
    for name, bits in sequences.items():
        run = oco.predict_bits(bits.astype(int), jax.random.key(0))
        table.append(
            {"bits": name, "n": n, "regret": float(run.expected_regret), "bound": np.sqrt(n) / 2}
        )

table = pd.DataFrame(table)
(panel,) = experiment.panels("Bit prediction")
experiment.curves(panel, table, "n", "regret", by="bits", bound="bound")
ratios = table["regret"] / table["bound"]
experiment.finish(
    table,
    {
        "regret is under the bound": ratios.max() <= 1.0001,
        "it is nearly attained": ratios.max() > 0.95,
    },
)
