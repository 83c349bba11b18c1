"""Time `aggregate` beside river, `portfolio` beside universal-portfolios, and the two commands.

    pip install -e ".[bench]"
    python scripts/benchmark_jobs.py FOLDER [forecasts] [portfolios] [hand] [commands]

FOLDER holds nyse_o.csv, djia.csv, regional_load_experts.csv and electric_load_experts.csv.
"""

import os
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import get_cachedir
from timing import cold, header, microseconds, milliseconds, row

import ocojax as oco


def forecasts_and_target(*shape):
    rng = np.random.default_rng(0)
    target = rng.normal(size=shape[:-1])
    return target[..., None] + rng.normal(size=shape) * np.linspace(0.3, 1, shape[-1]), target


def river_predictions(forecasts, target, rate):
    from river import base, ensemble

    class Column(base.Regressor):
        def __init__(self, column):
            self.column = column

        def learn_one(self, x, y):
            pass

        def predict_one(self, x):
            return x[self.column]

    model = ensemble.EWARegressor([Column(i) for i in range(len(forecasts[0]))], learning_rate=rate)
    predictions = []
    for x, y in zip(forecasts, target, strict=True):
        predictions.append(model.predict_one(x))
        model.learn_one(x, y)
    return np.array(predictions)


def hedge_predictions(forecasts, target, rate):
    """river's algorithm: exponential weights on the squared errors themselves."""
    losses = oco.LinearLosses((forecasts - target[:, None]) ** 2)
    run = oco.play(oco.FTRL(oco.Entropy(1 / rate)), losses, keep_decisions=True)
    return np.einsum("td,td->t", np.asarray(run.decisions), forecasts)


def aggregating(*shape):
    data = forecasts_and_target(*shape)
    return lambda: oco.aggregate(*data).predictions


def forecasts(_):
    header(
        "rounds x experts", "river, µs a round", "Hedge", "mlpoly", "boa", "adahedge", "fixed-share"
    )
    for shape in ((1000, 20), (20_000, 20), (20_000, 5), (5000, 300)):
        x, y = forecasts_and_target(*shape)
        lists = x.tolist(), y.tolist()
        calls = [lambda: river_predictions(*lists, 0.01), lambda: hedge_predictions(x, y, 0.01)]
        # river's first weights are not normalised.
        np.testing.assert_allclose(calls[0]()[1:], calls[1]()[1:], 0, 1e-4)
        for method in ("mlpoly", "boa", "adahedge", "fixed-share"):
            calls.append(lambda method=method: oco.aggregate(x, y, method).predictions)
            calls[-1]()
        theirs, *ours = milliseconds(*calls, repeats=3)
        row(
            "{:,} x {}".format(*shape),
            f"{1e3 * theirs / len(y):.1f}",
            *(f"{theirs / t:.0f}x" for t in ours),
        )
    header("series x rounds x experts", "ms", "ns an entry", "compilation, peak memory")
    for shape in ((1, 200_000, 20), (1, 2_000_000, 20), (2000, 365, 5), (20_000, 365, 5)):
        call = aggregating(*shape)
        call()
        (time,) = milliseconds(call, repeats=3)
        row(
            "{:,} x {:,} x {}".format(*shape),
            f"{time:.0f}",
            f"{1e6 * time / np.prod(shape):.0f}",
            cold(aggregating, *shape),
        )


def portfolios(folder):
    from universal import algos

    header("NYSE", "wealth", "ocojax, ms", "universal-portfolios, ms", "ratio")
    relatives = pd.read_csv(folder / "nyse_o.csv")
    prices = pd.concat([relatives[:1] * 0 + 1, relatives.cumprod()], ignore_index=True)
    pairs = {
        "EG": (oco.FTRL(oco.Entropy(20)), algos.EG),
        "ONS": (oco.PortfolioNewtonStep(), algos.ONS),
    }
    for name, (learner, peer) in pairs.items():
        calls = (
            lambda: oco.portfolio(relatives, learner).wealth,
            lambda: peer().run(prices).total_wealth,
        )
        wealth = calls[0]()
        # The peer's ONS learns from a first row of ones, and solves to a loose tolerance.
        np.testing.assert_allclose(calls[1](), wealth, 1e-4 if name == "EG" else 2e-2)
        ours, theirs = milliseconds(*calls, repeats=3)
        row(name, f"{wealth:.4f}", f"{ours:.0f}", f"{theirs:,.0f}", f"{theirs / ours:.0f}x")


def hand(_):
    header("one round by hand, 20 experts", "µs")
    gradient = np.random.default_rng(0).random(20, np.float32)
    for learner in (oco.FTRL(oco.Entropy()), oco.MLPoly(), oco.AdaHedge(), oco.OnlineNewtonStep()):
        state = learner.update(learner.init(20), gradient[::-1])
        (time,) = microseconds(
            lambda: (np.asarray(learner.decide(state)), learner.update(state, gradient))
        )
        row(type(learner).__name__, f"{time:.0f}")


def commands(folder):
    header("command", "first run, s", "later runs, s")
    lines = [f"aggregate {name}_load_experts.csv --target y" for name in ("regional", "electric")]
    lines += [f"portfolio nyse_o.csv --method {method}" for method in ("eg", "ons")]
    for line in [*lines, "portfolio djia.csv"]:
        with tempfile.TemporaryDirectory() as out:
            words = [sys.executable, "-m", "ocojax", *line.split(), "--out", out, "--overwrite"]
            caches = [
                {"JAX_ENABLE_COMPILATION_CACHE": "false"},
                {"XDG_CACHE_HOME": out, "MPLCONFIGDIR": get_cachedir()},
            ]
            calls = [
                partial(subprocess.check_output, words, cwd=folder, env=os.environ | c)
                for c in caches
            ]
            times = milliseconds(*calls, repeats=3)
        row(f"`{line}`", *(f"{time / 1e3:.1f}" for time in times))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {part.__name__: part for part in (forecasts, portfolios, hand, commands)}
    for part in sys.argv[2:] or parts:
        parts[part](Path(sys.argv[1]))
