"""Tuned Hedge's regret grows as sqrt(n) under its bound; follow-the-leader's grows as n."""

from harness import Experiment

import ocojax as oco

experiment = Experiment(
    __file__,
    __doc__,
    quick={"dim": 8, "seeds": 64, "rounds": [100, 1000, 10_000]},
    full={"seeds": 256, "rounds": [100, 1000, 10_000, 100_000, 1_000_000]},
    gpu={"seeds": 4096, "rounds": [100, 1000, 10_000, 100_000, 1_000_000, 10_000_000]},
)
size = experiment.size
learners = {"Hedge": oco.FTRL(oco.Entropy()), "follow the leader": oco.FollowTheLeader()}
adversaries = {
    "coins": oco.adversaries.CoinFlips(size.dim),
    "trap": oco.adversaries.LeaderTrap(size.dim),
}
grid = oco.sweep(learners, adversaries, sigma="tuned", seeds=size.seeds, rounds=size.rounds)
experiment.figure = grid.plot()
growth = grid.summary().set_index(["learner", "adversary"])["exponent"]
experiment.finish(
    grid.to_frame()
    .groupby(["learner", "adversary", "rounds"], as_index=False)[["regret", "bound"]]
    .mean(),
    {
        "regret is under the bound": (grid.regret <= grid.bound).all(),
        "Hedge grows as sqrt(n)": (abs(growth["Hedge"] - 0.5) < 0.08).all(),
        "the leader falls into the trap": growth["follow the leader", "trap"] > 0.95,
    },
)
