"""Against a path that jumps, group FTRL's regret grows as sqrt(n); a fixed decision's, as n."""

import jax.numpy as jnp
import numpy as np
import pandas as pd
from harness import Experiment

import ocojax as oco

experiment = Experiment(
    __file__,
    __doc__,
    quick={"rounds": [400, 1600, 6400]},
    full={"rounds": [400, 1600, 6400, 25_600]},
)
corners, table = np.float32([[1, 0], [0, 1], [-1, 0], [0, -1]]), []


def distance(w, target):
    return jnp.sqrt(jnp.sum((w - target) ** 2) + 1e-12)


for n in experiment.size.rounds:
    path = np.repeat(corners, n // 4, 0)
    losses = oco.Losses(distance, path, 2, gradient_bound=1)
    run = oco.play_shifting(losses, path)
    still = oco.play(oco.MirrorDescent(oco.Euclidean(np.sqrt(n), oco.Ball(1))), losses)
    table.append(("group FTRL", n, float(run.regret), float(run.guarantee)))
    table.append(("the best fixed decision", n, float(still.loss - still.regret), np.nan))

table = pd.DataFrame(table, columns=["learner", "rounds", "regret", "bound"])
(panel,) = experiment.panels("Regret against a path with three jumps")
experiment.curves(panel, table, "rounds", "regret", by="learner", bound="bound")
ours, theirs = table[::2], table[1::2]
slopes = [
    np.polyfit(np.log(rows["rounds"]), np.log(rows["regret"]), 1)[0] for rows in (ours, theirs)
]
experiment.finish(
    table,
    {
        "regret is under the bound": (ours["regret"] <= ours["bound"]).all(),
        "it grows about as sqrt(n), and the fixed decision as n": slopes[0]
        < 0.7
        < 0.85
        < slopes[1],
    },
)
