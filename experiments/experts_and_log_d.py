"""With d experts, regret grows only as sqrt(log d), and fair coins come near the bound."""

import numpy as np
import pandas as pd
from harness import Experiment

import ocojax as oco

experiment = Experiment(
    __file__,
    __doc__,
    quick={"dims": [2, 16, 128, 1024], "rounds": 1000, "seeds": 64},
    full={"dims": [2, 16, 128, 1024, 16_384], "rounds": 10_000},
)
size = experiment.size
coins = [oco.adversaries.CoinFlips(dim) for dim in size.dims]
grid = oco.sweep(
    oco.FTRL(oco.Entropy()), coins, sigma="tuned", seeds=size.seeds, rounds=size.rounds
)
table = pd.DataFrame(
    {
        "experts": size.dims,
        "regret": grid.regret.mean(2).ravel(),
        "bound": np.sqrt(size.rounds * np.log(size.dims) / 2),
    }
)
(panel,) = experiment.panels(f"Hedge against fair coins, {size.rounds:,} rounds")
experiment.curves(panel, table, "experts", "regret", bound="bound")
panel.set_yscale("linear")
experiment.finish(
    table,
    {
        "regret is under the bound": (grid.regret.max(2).ravel() <= 1.0001 * table["bound"]).all(),
        "many experts reach 80% of it": table["regret"].iloc[-1] > 0.8 * table["bound"].iloc[-1],
    },
)
