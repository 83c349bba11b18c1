"""Time `sweep` and `play` beside hand-written peers, after checking that they give one answer.

    pip install -e ".[bench]"
    python scripts/benchmark_sweep.py            # a Markdown table for each part
    python scripts/benchmark_sweep.py --help

Run it alone on the machine. The contestants take turns, and each one's median time counts.
"""

import argparse
import multiprocessing
import os
import resource
import sys
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import peers
from timing import seconds

import ocojax as oco

HEDGE = oco.FTRL(oco.Entropy())
DRAWN = {"coins": oco.adversaries.CoinFlips, "gaussian": oco.adversaries.GaussianNoise}


class Case(NamedTuple):
    kind: str
    dim: int
    sequences: int
    sigmas: int
    entries: float

    @property
    def rounds(self):
        return max(1, round(self.entries / (self.dim * self.sequences * self.sigmas)))

    @property
    def label(self):
        return [self.kind, self.dim, f"{self.sequences} x {self.sigmas}", f"{self.rounds:,}"]


def contestants(case):
    """Functions that return regret as [sequence, sigma], with ocojax first."""
    sigmas = np.geomspace(10, 300, case.sigmas)
    if case.kind in DRAWN:
        adversary, seeds = DRAWN[case.kind](case.dim), np.arange(case.sequences)
        options = {"sigma": sigmas, "seeds": case.sequences, "rounds": case.rounds}
        return {
            "ocojax": lambda: oco.sweep(HEDGE, adversary, **options).regret[0, :, :, 0].T,
            "scan": lambda: peers.scan_drawn(sigmas, seeds, case.kind, case.rounds, case.dim),
        }
    losses = np.random.default_rng(0).random((case.sequences, case.rounds, case.dim), np.float32)
    stored, on_device = [oco.LinearLosses(rows) for rows in losses], jnp.asarray(losses)
    if case.kind == "one run":
        learner = HEDGE.with_sigma(sigmas[0])
        return {
            "ocojax": lambda: oco.play(learner, stored[0]).regret,
            "sweep": lambda: oco.sweep(learner, stored).regret.item(),
            "scan": lambda: peers.scan_once(sigmas[0], stored[0].array),
        }
    return {
        "ocojax": lambda: oco.sweep(HEDGE, stored, sigma=sigmas).regret[:, :, 0, 0],
        "scan": lambda: peers.scan_stored(sigmas, on_device),
        "NumPy": lambda: peers.numpy_stored(sigmas, losses),
        "Numba": lambda: peers.numba_stored(sigmas, losses),
        "jaxopt": lambda: peers.jaxopt_stored(sigmas, on_device),
    }


def check_agreement(case, answers):
    ours = answers.pop("ocojax")
    if case.kind in DRAWN:
        # The two draw different numbers, so the scan is given those that ocojax drew for a seed.
        rows = DRAWN[case.kind](case.dim).rows(jax.random.key(0), 0, case.rounds)
        answers = {"scan": peers.scan_stored(np.geomspace(10, 300, case.sigmas), rows[None])}
        ours = ours[:1]
    # The peers' plain float32 sums drift: n roundings of a total near n, added at random.
    drift = np.finfo(np.float32).eps * case.rounds**1.5 / 2
    for name, theirs in answers.items():
        np.testing.assert_allclose(theirs, ours, 1e-4, drift, err_msg=f"{name} on {case}")


def warm_times(case, repeats, only=None):
    field = {name: run for name, run in contestants(case).items() if not only or name in only}
    return race(case, field, repeats)


def race(case, field, repeats):
    check_agreement(case, {name: np.asarray(run()) for name, run in field.items()})
    laps = [[seconds(run) for run in field.values()] for _ in range(repeats)]
    return dict(zip(field, np.median(laps, axis=0), strict=True))


def cold_costs(case, name):
    """In a fresh process: the first call's extra seconds, and the peak resident megabytes."""
    run = contestants(case)[name]
    extra = seconds(run) - seconds(run)
    unit = 1 if sys.platform == "darwin" else 1024
    return extra, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def print_table(title, columns, rows):
    columns = ["losses", "d", "sequences x sigmas", "rounds", *columns]
    print(f"\n{title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}")
    for case, cells in rows:
        print(f"| {' | '.join(map(str, [*case.label, *cells]))} |", flush=True)


def ratios(cases, options, names, only=None):
    for case in cases:
        times = warm_times(case, options.repeats, only)
        ours = times["ocojax"]
        yield case, [f"{1e3 * ours:.1f}", *(f"{times[name] / ours:.1f}x" for name in names)]


def stored(options):
    names = ["scan"] if options.scan_only else ["scan", "NumPy", "Numba", "jaxopt"]
    cases = [
        Case("stored", dim, *runs, options.entries)
        for runs in [(1, 128), (16, 8)]
        for dim in options.dims
    ]
    rows = ratios(cases, options, names, ["ocojax", *names])
    print_table("Stored losses: each peer's time over ocojax's", ["ocojax, ms", *names], rows)


def drawn(options):
    cases = [
        Case(kind, dim, *runs, options.entries)
        for kind, runs in [("coins", (16, 8)), ("coins", (128, 1)), ("gaussian", (16, 8))]
        for dim in options.dims
    ]
    rows = ratios(cases, options, ["scan"])
    print_table("Drawn losses: the scan's time over ocojax's", ["ocojax, ms", "scan"], rows)


def long_run(options):
    def row(case):
        times = warm_times(case, options.repeats)
        shares = [f"{times[name] / times['scan']:.2f}" for name in ("ocojax", "sweep")]
        return case, [f"{1e3 * times['scan']:.1f}", *shares]

    cases = [Case("one run", dim, 1, 1, options.entries / 32) for dim in [8, *options.dims]]
    print_table("One run: time over the scan's", ["scan, ms", "play", "sweep"], map(row, cases))


def cold(options):
    def row(case):
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            costs = [pool.apply(cold_costs, (case, name)) for name in ("ocojax", "scan")]
        return case, [f"{extra:.2f} s, {memory:.0f} MB" for extra, memory in costs]

    cases = [
        Case(kind, options.dims[-1], *runs, entries)
        for kind, runs in [("stored", (1, 128)), ("coins", (16, 8))]
        for entries in (options.entries, 10 * options.entries)
    ]
    print_table("Compilation and peak memory", ["ocojax", "scan"], map(row, cases))


def euclidean(options):
    """The geometries and the greedy learner that the tuning was not aimed at."""

    def row(name, domain, algorithm, dim, runs):
        case = Case(f"{algorithm.__name__}, {name}", dim, 1, runs, options.entries / 16)
        sigmas, learner = np.geomspace(10, 300, runs), algorithm(oco.Euclidean(1, domain))
        losses = jnp.asarray(np.random.default_rng(0).normal(size=(1, case.rounds, dim)), float)
        stored, greedy = oco.LinearLosses(losses[0]), algorithm is oco.MirrorDescent
        field = {
            "ocojax": lambda: oco.sweep(learner, stored, sigma=sigmas).regret[:, :, 0, 0],
            "scan": lambda: peers.scan_euclidean(sigmas, losses, name, greedy),
        }
        times = race(case, field, options.repeats)
        return case, [f"{1e3 * times['ocojax']:.1f}", f"{times['scan'] / times['ocojax']:.1f}x"]

    domains = {"ball": oco.Ball(1), "box": oco.Box(-1, 1), "simplex": oco.Simplex()}
    rows = (
        row(*domain, algorithm, options.dims[len(options.dims) // 2 - 1], runs)
        for runs in (128, 1)
        for algorithm in (oco.FTRL, oco.MirrorDescent)
        for domain in domains.items()
    )
    print_table("Euclidean: the scan's time over ocojax's", ["ocojax, ms", "scan"], rows)


def accuracy(options):
    def row(sigma):
        regrets = []
        for dtype in (np.float32, np.float64):
            with jax.enable_x64(dtype is np.float64):
                regrets.append(float(peers.scan_once(sigma, losses.astype(dtype))))
        ours = float(oco.play(HEDGE.with_sigma(sigma), oco.LinearLosses(losses)).regret)
        errors = [f"{abs(regret / regrets[1] - 1):.0e}" for regret in (ours, regrets[0])]
        return case, [sigma, f"{regrets[1]:.2f}", *errors]

    case = Case("uniform", 8, 1, 1, options.entries * 8 / 30)
    losses = np.random.default_rng(0).random((case.rounds, case.dim), np.float32)
    columns = ["sigma", "float64 regret", "ocojax", "scan"]
    print_table("Relative error in float32", columns, map(row, [1.0, 30.0, 775.0]))


# A child's peak memory starts from its parent's, so the cold part goes first.
PARTS = {
    "cold": cold,
    "stored": stored,
    "drawn": drawn,
    "long": long_run,
    "euclidean": euclidean,
    "accuracy": accuracy,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--dims", nargs="+", type=int, default=[16, 64, 300, 1000])
    parser.add_argument("--entries", type=float, default=3e8, help="runs x rounds x d of a sweep")
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--scan-only", action="store_true", help="skip NumPy, Numba and jaxopt")
    options = parser.parse_args()
    print(f"jax {jax.__version__}, {jax.devices()[0].device_kind}, {os.cpu_count()} cores")
    for part in options.parts:
        PARTS[part](options)


if __name__ == "__main__":
    main()
