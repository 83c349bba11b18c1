"""`aggregate` beside river, `portfolio` beside universal-portfolios, and the three commands."""

import os
import subprocess
import sys

import numpy as np

import ocojax as oco
from benchmarks import job_peers
from benchmarks.contest import Peer, case, close, sized


def forecasts_and_target(*shape):
    rng = np.random.default_rng(0)
    target = rng.normal(size=shape[:-1])
    return target[..., None] + rng.normal(size=shape) * np.linspace(0.3, 1, shape[-1]), target


def relatives(*shape):
    return np.exp(np.random.default_rng(0).normal(3e-4, 0.02, shape))


def no_less_accurate(target):
    """river has only exponential weights, so the answers differ, and ours must be as good."""
    return lambda ours, theirs: np.testing.assert_array_less(
        np.std(ours - target), np.std(theirs - target)
    )


def aggregating(method, *shape):
    forecasts, target = forecasts_and_target(*shape)
    yield lambda: oco.aggregate(forecasts, target, method).predictions
    series = list(
        zip(
            forecasts.reshape(-1, *shape[-2:]).tolist(),
            target.reshape(-1, shape[-2]).tolist(),
            strict=True,
        )
    )

    def theirs():
        return np.reshape([job_peers.river_predictions(*one) for one in series], target.shape)

    yield Peer("river", theirs, no_less_accurate(target))


def investing(method, *shape):
    x, learner = relatives(*shape), {"EG": None, "ONS": oco.PortfolioNewtonStep()}[method]
    yield lambda: oco.portfolio(x, learner).wealth
    # The peer's ONS learns from a first row of ones, and solves to a loose tolerance.
    agree = close(1e-4 if method == "EG" else 3e-2)
    yield Peer(
        "universal-portfolios", lambda: job_peers.universal_run(x, method).total_wealth, agree
    )


def command(name, *shape):
    """Whole processes. The first finds no compiled program, and the later ones do."""
    import matplotlib
    import pandas as pd

    forecasts, target = forecasts_and_target(*shape)
    frame = pd.DataFrame(relatives(*shape) if name == "portfolio" else forecasts).add_prefix("x")
    frame.index = pd.date_range("2000-01-01", periods=len(frame), freq="D", name="date")
    (frame.assign(y=target) if name == "aggregate" else frame).round(6).to_csv("data.csv")
    sigmas = ",".join(map(str, np.geomspace(1, 100, 24)))
    arguments, file, column, agree = {
        "aggregate": ("data.csv --target y", "predictions", "prediction", no_less_accurate(target)),
        "portfolio": ("data.csv --relatives", "wealth", "wealth", close(1e-3)),
        "sweep": (
            f"--losses data.csv --sigma {sigmas} --rounds {shape[0]}",
            "results",
            "regret",
            close(1e-3),
        ),
    }[name]
    caches = {"XDG_CACHE_HOME": os.getcwd(), "MPLCONFIGDIR": matplotlib.get_cachedir()}

    def answer(words, table):
        subprocess.run(
            [sys.executable, *words], check=True, capture_output=True, env=os.environ | caches
        )
        return pd.read_csv(table)[column].to_numpy()

    words = f"-m ocojax {name} {arguments} --out out --overwrite".split()
    yield lambda: answer(words, f"out/{file}.csv")
    library = {"aggregate": "river", "portfolio": "universal-portfolios", "sweep": "NumPy"}[name]
    yield Peer(library, lambda: answer([job_peers.__file__, name, "data.csv"], "theirs.csv"), agree)


def _cases():
    group = "Forecasts and portfolios"
    shapes = [(400, 7), (17_000, 23), (3000, 170), (300, 350, 7)]
    for method in ("mlpoly", "boa", "adahedge", "fixed-share"):
        for shape in shapes if method == "mlpoly" else shapes[1:2]:
            yield case(group, f"aggregate, {method}", sized(*shape), aggregating, method, *shape)
    for method in ("EG", "ONS"):
        for shape in [(250, 7), (2500, 41)]:
            yield case(group, f"portfolio, {method}", sized(*shape), investing, method, *shape)
    for name in ("aggregate", "portfolio", "sweep"):
        for shape in [(400, 7), (60_000, 23)]:
            yield case("Commands", f"ocojax {name}", sized(*shape), command, name, *shape)


CASES = list(_cases())
