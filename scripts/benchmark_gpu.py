"""Check and time ocojax on this machine's first device, beside the obvious JAX versions.

    python scripts/benchmark_gpu.py            # sized for a GPU, within 8 minutes
    python scripts/benchmark_gpu.py --small    # sized for a CPU

It runs from a checkout, and needs only jax, optax and numpy. The obvious scan of one long
run is timed on its first rounds alone, and scaled up.
"""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import jax
import jax.numpy as jnp
import numpy as np
import optax
from benchmarks import hedge_peers as peers
from benchmarks.optimizers import training_step
from benchmarks.timing import first_call, header, row, seconds

import ocojax as oco

FULL = {
    "long": 10**7,
    "sampled": 10**5,
    "seeds": 256,
    "rounds": 10**4,
    "entries": 10**6,
    "rows": 10**6,
}
SMALL = {
    "long": 40_000,
    "sampled": 10_000,
    "seeds": 2,
    "rounds": 300,
    "entries": 1000,
    "rows": 2000,
}
DIM, SIGMAS = 32, np.geomspace(10, 300, 16)
HEDGE, RNG = oco.FTRL(oco.Entropy()), np.random.default_rng(0)


def warm(call):
    """The first call's extra time, and the least time after it."""
    first, later = seconds(call), min(seconds(call) for _ in range(3))
    return first - later, later


def hedge_regret(losses, sigma):
    """In float64, a million rounds at a time."""
    totals, paid = np.zeros(losses.shape[1]), 0.0
    for part in np.array_split(losses, -(-len(losses) // 10**6)):
        before = totals + np.cumsum(part, 0, np.float64) - part
        weights = np.exp((before.min(1, keepdims=True) - before) / sigma)
        paid += np.sum(np.einsum("td,td->t", weights, part) / weights.sum(1))
        totals = before[-1] + part[-1]
    return paid - totals.min()


def one_run(size, path):
    losses, sigma = RNG.random((size["long"], DIM), np.float32), np.sqrt(size["long"]) / 5
    stored = oco.LinearLosses(losses)
    first = stored.array[: size["sampled"]]

    def ours():
        return oco.play(HEDGE.with_sigma(sigma), stored, path=path).regret

    np.testing.assert_allclose(ours(), hedge_regret(losses, sigma), 1e-4)
    theirs = warm(lambda: peers.scan_once(sigma, first))[1] * size["long"] / size["sampled"]
    return f"one run, {size['long']:,} x {DIM}", ours, theirs, losses.nbytes


def many_runs(size, path):
    coins, rounds, seeds = oco.adversaries.CoinFlips(DIM), size["rounds"], size["seeds"]

    def ours():
        return oco.sweep(HEDGE, coins, sigma=SIGMAS, seeds=seeds, rounds=rounds, path=path).regret

    drawn = np.asarray(coins.rows(jax.random.key(1), 0, rounds))
    np.testing.assert_allclose(
        ours()[0, :, 1, 0], [hedge_regret(drawn, sigma) for sigma in SIGMAS], 1e-4, 1e-3
    )
    theirs = warm(lambda: peers.scan_drawn(SIGMAS, np.arange(seeds), "coins", rounds, DIM))[1]
    return f"sweep, {seeds * len(SIGMAS):,} runs of {rounds:,}", ours, theirs, None


def optimizer_step(size, _):
    entries = size["entries"]
    params, grads = jnp.full(entries, 1 / entries), jnp.asarray(RNG.normal(size=entries), float)
    ours = training_step(
        oco.optim.mirror_descent(1 / entries, oco.Euclidean(domain=oco.Simplex())), params, grads
    )
    project = optax.projections.projection_simplex
    theirs = training_step(optax.sgd(1 / entries), params, grads, lambda w, u: project(w + u))
    np.testing.assert_allclose(ours(), theirs(), 1e-3, 1e-2 / entries)
    return f"simplex step, {entries:,}", ours, warm(theirs)[1], 3 * params.nbytes


def logistic_fit(size, _):
    X = jnp.asarray(RNG.standard_normal((size["rows"], 100), np.float32))
    y = jnp.sign(X[:, :4].sum(1) + RNG.logistic(size=len(X)).astype(np.float32))

    @jax.jit
    def lbfgs(X, y):
        """To the same certificate: a squared gradient under 2 sigma tol."""

        def objective(w):
            return jax.nn.softplus(-y * jnp.matmul(X, w, precision="highest")).mean() + 5e-5 * w @ w

        solver, start = optax.lbfgs(), jnp.zeros(100)

        def step(carry):
            w, state, _ = carry
            value, gradient = optax.value_and_grad_from_state(objective)(w, state=state)
            update, state = solver.update(
                gradient, state, w, value=value, grad=gradient, value_fn=objective
            )
            return w + update, state, gradient @ gradient

        def unfinished(carry):
            return (carry[2] > 2e-8) & (optax.tree.get(carry[1], "count") < 200)

        return objective(jax.lax.while_loop(unfinished, step, (start, solver.init(start), 1.0))[0])

    def ours():
        return oco.minimize("logistic", X, y, oco.Euclidean(1e-4))

    fit = ours()
    np.testing.assert_allclose(fit.objective, lbfgs(X, y), 0, 1e-4)
    return (
        f"minimize, {len(X):,} x 100",
        ours,
        warm(lambda: lbfgs(X, y))[1],
        (2 * fit.steps.item() + 2) * X.nbytes,
    )


def bandwidth(entries):
    """Bytes a second, as a kernel that reads and writes each entry once achieves."""
    x, double = jnp.ones(entries), jax.jit(lambda x: 2 * x)
    return 2 * x.nbytes / warm(lambda: double(x))[1]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--small", action="store_true")
    small = parser.parse_args().small
    speed = bandwidth(2**22 if small else 2**28)
    print(
        f"{jax.devices()[0].device_kind}, jax {jax.__version__}, {speed / 1e9:,.0f} GB/s measured"
    )
    header(
        "job",
        "check and compile, s",
        "ms",
        "the obvious version's time over it",
        "share of the bandwidth",
    )
    for job in (one_run, many_runs, optimizer_step, logistic_fit):
        # The small size takes the GPU's path too, so that it checks the same code.
        setup, prepared = first_call(lambda: job(SMALL if small else FULL, "long-blocks"))
        name, ours, theirs, traffic = prepared
        time = warm(ours)[1]
        share = "no input to read" if traffic is None else f"{traffic / time / speed:.0%}"
        row(name, f"{setup:.1f}", f"{1e3 * time:.2f}", f"{theirs / time:.1f}x", share)
