"""The worst regret over the adversaries is least near the tuned sigma, and under the bound."""

import numpy as np
from harness import Experiment

import ocojax as oco

experiment = Experiment(
    __file__, __doc__, quick={"dim": 8, "rounds": 2000}, full={"rounds": 200_000}
)
size = experiment.size
tuned = np.sqrt(size.rounds / (8 * np.log(size.dim)))
sigmas = tuned * np.geomspace(1 / 30, 30, 25)
adversaries = {
    "an attack": oco.adversaries.Attack(size.dim),
    "one better expert": oco.adversaries.BetterExpert(size.dim, gap=0.3),
}
grid = oco.sweep(oco.FTRL(oco.Entropy()), adversaries, sigma=sigmas, rounds=size.rounds)
regret, bound = grid.regret[..., 0, 0], grid.bound[..., 0, 0].max(0)

(panel,) = experiment.panels(f"Hedge, {size.rounds:,} rounds")
for name, curve in zip(adversaries, regret, strict=True):
    panel.loglog(sigmas, curve, label=name)
panel.loglog(sigmas, bound, "k--", label="bound")
panel.axvline(tuned, color="grey", linestyle=":", label="tuned")
panel.set(xlabel="sigma", ylabel="regret")
experiment.finish(
    {"sigma": sigmas, **dict(zip(adversaries, regret, strict=True)), "bound": bound},
    {
        "regret is under the bound": (grid.regret <= grid.bound).all(),
        "the tuned sigma is within 1.5 of the best": regret.max(0)[12] < 1.5 * regret.max(0).min(),
    },
)
