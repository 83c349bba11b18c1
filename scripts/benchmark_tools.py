"""Time `BoostingClassifier` beside scikit-learn's AdaBoost, and `solve_game` beside HiGHS.

python scripts/benchmark_tools.py [boosting] [games]
"""

import sys

import numpy as np
from scipy.optimize import linprog
from sklearn.datasets import make_classification, make_hastie_10_2
from sklearn.ensemble import AdaBoostClassifier
from timing import cold, header, milliseconds, row, seconds

import ocojax as oco
from ocojax.estimators import BoostingClassifier

HELD_OUT = 10_000


def labelled(kind, rows, features):
    if kind == "Hastie":
        return make_hastie_10_2(rows + HELD_OUT, random_state=0)
    classes = 5 if kind == "5 classes" else 2
    X, y = make_classification(
        rows + HELD_OUT, features, n_informative=10, n_classes=classes, random_state=0
    )
    return (1.0 * (X > 0) if kind == "binary features" else X), y


def fitting(kind, rows, features, rounds, make=BoostingClassifier):
    (X, y), model = labelled(kind, rows, features), make(n_estimators=rounds)
    return lambda: model.fit(X[:rows], y[:rows]).estimator_weights_


def boosting():
    header(
        "data",
        "X",
        "rounds",
        "ms",
        "scikit-learn's time over it",
        "accuracy, and its",
        "compilation, peak memory",
    )
    cases = [
        ("Hastie", 10_000, 10, 100),
        ("2 classes", 10_000, 20, 50),
        ("2 classes", 100_000, 20, 50),
    ]
    cases += [("5 classes", 30_000, 50, 50), ("binary features", 30_000, 50, 50)]
    for case in cases:
        kind, rows, features, rounds = case
        (X, y), models = (
            labelled(*case[:3]),
            (BoostingClassifier(rounds), AdaBoostClassifier(n_estimators=rounds)),
        )
        calls = [
            lambda model=model: model.fit(X[:rows], y[:rows]).estimator_weights_ for model in models
        ]
        calls[0]()
        (ours,), theirs = milliseconds(calls[0]), 1e3 * seconds(calls[1])
        scores = [model.score(X[rows:], y[rows:]) for model in models]
        assert scores[0] > scores[1] - 0.01
        row(
            kind,
            f"{rows:,} x {features}",
            rounds,
            f"{ours:.0f}",
            f"{theirs / ours:.0f}x",
            "{:.3f}, {:.3f}".format(*scores),
            cold(fitting, *case),
        )


def payoffs(kind, rows, columns):
    return getattr(np.random.default_rng(0), kind)(size=(rows, columns))


def solving(*case):
    A = payoffs(*case)
    return lambda: oco.solve_game(A, 1e-3)


def games():
    header("payoffs", "size", "steps", "ms", "HiGHS's time over it", "compilation, peak memory")
    for case in [
        ("normal", 1000, 1000),
        ("uniform", 1000, 1000),
        ("normal", 100, 3000),
        ("normal", 30, 30),
    ]:
        A, call, values = payoffs(*case), solving(*case), []
        rows, columns = A.shape
        program = np.r_[np.zeros(rows), -1], np.c_[-A.T, np.ones(columns)], np.zeros(columns)
        program += [np.r_[np.ones(rows), 0]], [1], [(0, None)] * rows + [(None, None)]
        # Its interior-point method is the faster one on large dense games.
        method = "highs-ipm" if A.size > 10_000 else "highs"
        theirs = 1e3 * seconds(lambda: values.append(-linprog(*program, method=method).fun))
        game = call()
        assert game.converged
        assert game.lower <= values[0] <= game.upper
        (ours,) = milliseconds(call)
        row(
            case[0],
            f"{rows} x {columns}",
            game.steps,
            f"{ours:.0f}",
            f"{theirs / ours:.0f}x",
            cold(solving, *case),
        )


if __name__ == "__main__":
    for part in sys.argv[1:] or ("boosting", "games"):
        {"boosting": boosting, "games": games}[part]()
