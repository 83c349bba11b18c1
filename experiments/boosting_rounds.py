"""The least best edge is the best l1 margin g, and boosting separates in 2 log(N) / g^2 rounds."""

import numpy as np
import pandas as pd
from harness import Experiment

import ocojax as oco

experiment = Experiment(
    __file__,
    __doc__,
    quick={"examples": 600, "hypotheses": 40, "voters": [3, 7, 15]},
    full={"examples": 4000, "hypotheses": 100, "voters": [3, 7, 15, 31, 63]},
)
size, rng = experiment.size, np.random.default_rng(0)
answers, table = rng.choice([-1.0, 1.0], (size.examples, size.hypotheses)), []
for voters in size.voters:
    A = np.sign(answers[:, :voters].sum(1, keepdims=True)) * answers
    game = oco.solve_game(A.T, 1e-4)
    margin, edge = (A @ game.row_strategy).min(), (game.column_strategy @ A).max()
    bound = 2 * np.log(size.examples) / float(margin) ** 2
    for step in (float(margin), "edge", "adaboost"):
        columns = []

        def best_column(weights, A=A, columns=columns):
            columns.append(A[:, np.argmax(weights @ A)])
            return None, columns[-1]

        steps = oco.boost(best_column, int(bound) + 1, step, examples=size.examples).steps
        separated = (np.cumsum(np.asarray(steps)[:, None] * columns, 0) > 0).all(1)
        rounds = separated.argmax() + 1 if separated.any() else np.inf
        name = step if isinstance(step, str) else "known edge"
        table.append(
            {
                "step": name,
                "margin": float(margin),
                "edge": float(edge),
                "rounds": rounds,
                "bound": bound,
            }
        )

table = pd.DataFrame(table)
equal, speed = experiment.panels("Weak learnability is the margin", "Rounds until no mistake")
equal.plot([0, 0.35], [0, 0.35], "k--", label="equality")
equal.plot(table["margin"], table["edge"], "o")
equal.set(xlabel="best l1 margin", ylabel="least best edge")
experiment.curves(speed, table, "margin", "rounds", by="step", bound="bound")
experiment.finish(
    table,
    {
        "the edge equals the margin": (abs(table["edge"] - table["margin"]) <= 1e-4).all(),
        "every step separates in time": (table["rounds"] <= table["bound"] + 1).all(),
    },
)
