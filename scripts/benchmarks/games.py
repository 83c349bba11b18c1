"""`sweep`, `play` and rounds by hand: every regularizer, learner and adversary."""

import functools

import jax
import jax.numpy as jnp
import numpy as np

import ocojax as oco
from benchmarks import hedge_peers, job_peers, scans
from benchmarks.contest import Peer, case, close, sized
from benchmarks.formulas import GEOMETRIES
from ocojax import adversaries

HEDGE = oco.FTRL(oco.Entropy())
ENTROPY, BALL, BOX, SIMPLEX = (
    GEOMETRIES[name]
    for name in ("Entropy", "Euclidean, ball", "Euclidean, box", "Euclidean, simplex")
)
# The learner, its rule by hand, its geometry, and a usual sigma.
LEARNERS = {
    "FTRL, Entropy": (HEDGE, scans.lazy(ENTROPY.point), ENTROPY, 10),
    **{
        f"MirrorDescent, {name}": (oco.MirrorDescent(f.regularizer), scans.greedy(f.point), f, 100)
        for name, f in {"ball": BALL, "box": BOX, "simplex": SIMPLEX}.items()
    },
    "AnytimeFTRL": (oco.AnytimeFTRL(oco.Entropy()), scans.anytime, ENTROPY, 1),
    "AdaptiveFTRL": (oco.AdaptiveFTRL(oco.Entropy()), scans.adaptive, ENTROPY, 1),
    "AdaptiveFTRL, per coordinate": (
        oco.AdaptiveFTRL(BOX.regularizer, True),
        scans.adagrad,
        BOX,
        1,
    ),
    "OptimisticFTRL": (oco.OptimisticFTRL(oco.Entropy()), scans.optimistic, ENTROPY, 10),
    "StronglyConvexFTRL": (oco.StronglyConvexFTRL(BOX.regularizer), scans.strongly_convex, BOX, 3),
    "AdaHedge": (oco.AdaHedge(), scans.adahedge, ENTROPY, 1),
    "FixedShare": (oco.FixedShare(), scans.fixed_share, ENTROPY, 1),
    "OnlineNewtonStep": (oco.OnlineNewtonStep(), scans.newton, ENTROPY, 3),
    "MLPoly": (oco.MLPoly(), scans.mlpoly, ENTROPY, None),
    "BOA": (oco.BOA(), scans.boa, ENTROPY, None),
    "CoinBetting": (
        oco.CoinBetting(gradient_bound=30),
        scans.coin_betting(30),
        GEOMETRIES["Euclidean"],
        None,
    ),
    "FollowTheLeader": (oco.FollowTheLeader(), scans.leader, ENTROPY, None),
}


def normal(*shape):
    return jnp.asarray(np.random.default_rng(0).standard_normal(shape, np.float32))


def stored(learner, rule, geometry, sigma, rounds, entries, runs):
    """`play` for one run, and `sweep` over sigmas for several."""
    losses, radius = normal(rounds, *geometry.shape(entries)), None if learner.domain.bounded else 1
    sigmas = (sigma or 1.0) * (np.geomspace(0.5, 2, runs) if runs > 1 else 1.0)
    data = oco.LinearLosses(losses)
    if runs > 1:
        yield lambda: oco.sweep(learner, data, sigma=sigmas, radius=radius).regret.ravel()
    else:
        yield lambda: oco.play(learner.with_sigma(sigmas), data, radius=radius).regret

    def regret(sigma, losses):
        return scans.regret(rule, geometry.support, sigma, jnp.zeros(losses.shape[1:]), losses)

    scan = scans.compiled(regret, sigmas)
    yield Peer("scan", lambda: scan(sigmas, losses), close(5e-3))


def hedge_on_stored(sequences, rounds, dim, runs):
    losses, sigmas = np.asarray(normal(sequences, rounds, dim)), np.geomspace(10, 300, runs)
    data = [oco.LinearLosses(rows) for rows in losses]
    yield lambda: oco.sweep(HEDGE, data, sigma=sigmas).regret[:, :, 0, 0]
    on_device = jnp.asarray(losses)
    yield Peer("scan", lambda: hedge_peers.scan_stored(sigmas, on_device))
    yield Peer("jaxopt", lambda: hedge_peers.jaxopt_stored(sigmas, on_device))
    yield Peer("Numba", lambda: hedge_peers.numba_stored(sigmas, losses))
    yield Peer("NumPy", lambda: job_peers.numpy_stored(sigmas, losses))


def _coins(key, t, w):
    return jax.random.bernoulli(key, 0.5, w.shape).astype(float)


def _favouring(expert):
    def draw(key, t, w):
        chances = 0.5 - 0.1 * (jnp.arange(w.size) == expert(t) % w.size)
        return jax.random.bernoulli(key, chances).astype(float)

    return draw


def _trap(key, t, w):
    swing = jnp.zeros_like(w).at[:2].set(jnp.array([0.5, -0.5]))
    return jnp.where(t == 0, 0.5, 1.0 - 2 * (t % 2)) * swing


def _attack(key, t, w):
    large = w.max() - w < w - w.min()
    return jnp.where(w.max() == w.min(), jnp.arange(w.size) < w.size // 2, large) - 0.5


DRAWS = {
    "CoinFlips": _coins,
    "GaussianNoise": lambda key, t, w: jax.random.normal(key, w.shape),
    "BetterExpert": _favouring(lambda t: -1),
    "SwitchingExpert": _favouring(lambda t: t // 1000),
    "LeaderTrap": _trap,
    "Attack": _attack,
}


def hedge_on_drawn(name, seeds, rounds, dim, runs):
    adversary, sigmas = getattr(adversaries, name)(dim), np.geomspace(10, 300, runs)
    yield (
        lambda: (
            oco.sweep(HEDGE, adversary, sigma=sigmas, seeds=seeds, rounds=rounds)
            .regret[0, ..., 0]
            .T
        )
    )

    def regret(sigma, seed):
        rows = jax.random.split(jax.random.key(seed), rounds), jnp.arange(rounds)
        rule, draw = scans.lazy(ENTROPY.point), lambda row, w: DRAWS[name](*row, w)
        return scans.regret(rule, jnp.max, sigma, jnp.zeros(dim), rows, draw)

    def agree(ours, theirs):
        if adversary.needs_key:  # The two draw different numbers, so a scan gets a seed of ours.
            ours = ours[:1]
            theirs = hedge_peers.scan_stored(
                sigmas, adversary.rows(jax.random.key(0), 0, rounds)[None]
            )
        close(5e-3)(ours, theirs)

    scan = jax.jit(jax.vmap(jax.vmap(regret, (0, None)), (None, 0)))
    yield Peer("scan", lambda: scan(sigmas, np.arange(seeds)), agree)


def logistic(w, row):
    return jax.nn.softplus(-row[1] * (row[0] @ w))


def convex_losses(rounds, dim, certified):
    X = normal(rounds, dim) / dim**0.5
    rows, start = (X, jnp.sign(X[:, 0] + 0.3 * X[::-1, 1])), jnp.zeros(dim)
    learner, losses = (
        oco.MirrorDescent(BALL.regularizer.with_sigma(30)),
        oco.Losses(logistic, rows, dim),
    )
    yield lambda: oco.play(learner, losses, comparator=None if certified else start).regret

    @jax.jit
    def regret(rows):
        def play(carry, row):
            value, gradient = jax.value_and_grad(logistic)(carry[0], row)
            return (BALL.point(carry[0] - gradient / 30), carry[1] + value), None

        def mean_loss(w):
            return jax.vmap(logistic, (None, 0))(w, rows).mean()

        best = start
        if certified:
            from jaxopt import ProjectedGradient

            best = (
                ProjectedGradient(mean_loss, lambda x, _: BALL.point(x), tol=1e-5).run(start).params
            )
        return jax.lax.scan(play, (start, 0.0), rows)[0][1] - rounds * mean_loss(best)

    yield Peer("scan, jaxopt" if certified else "scan", lambda: regret(rows), close(2e-2))


def slope_in_sigma(rounds, dim):
    losses = normal(rounds, dim)
    ours = jax.jit(
        jax.grad(
            lambda sigma, rows: oco.play(HEDGE.with_sigma(sigma), oco.LinearLosses(rows)).regret
        )
    )
    yield lambda: ours(20.0, losses)
    theirs = jax.jit(jax.grad(hedge_peers.scan_once))
    yield Peer("scan", lambda: theirs(20.0, losses), close(1e-2))


def by_hand(name, dim):
    learner, rule, _, _ = LEARNERS[name]
    gradients = np.asarray(normal(2, dim))

    def two_rounds(state, decide, update):
        for gradient in gradients:
            w = np.asarray(decide(state))
            state = update(state, gradient)
        return w

    yield functools.partial(two_rounds, learner.init(dim), learner.decide, learner.update)
    first, decide, update = rule(1.0, jnp.zeros(dim))
    steps = jax.jit(decide), jax.jit(lambda state, g: update(state, g, decide(state)))
    yield Peer("jit", functools.partial(two_rounds, first, *steps))


def _cases():
    group = "Hedge sweeps"
    for sequences, rounds, dim, runs in [
        (1, 700, 7, 5),
        (1, 40_000, 45, 100),
        (12, 9000, 170, 6),
        (12, 2000, 900, 6),
    ]:
        size = f"{sized(rounds, dim)}, {sequences} x {runs} runs"
        yield case(group, "LinearLosses", size, hedge_on_stored, sequences, rounds, dim, runs)
    for name in DRAWS:
        seeds = 1 if name in ("LeaderTrap", "Attack") else 20
        for rounds, dim, runs in [(20_000, 11, 120 // seeds), (1500, 700, 120 // seeds)]:
            size = f"{sized(rounds, dim)}, {seeds} x {runs} runs"
            yield case(group, name, size, hedge_on_drawn, name, seeds, rounds, dim, runs)

    for name, f in GEOMETRIES.items():
        slow = name in (
            "Schatten",
            "NuclearElasticNet",
            "VonNeumann",
            "from_penalty",
            "Euclidean, simplex",
            "Euclidean, l1 ball",
        )
        entry, rounds = (
            (oco.FTRL(f.regularizer), scans.lazy(f.point), f, 100),
            1500 if slow else 20_000,
        )
        size = f"{sized(rounds, *f.shape(47))}, 24 runs"
        yield case("Sweeps of FTRL", name, size, stored, *entry, rounds, 47, 24)

    for name, entry in LEARNERS.items():
        shapes = [(60_000, 9, 1), (6000, 600, 1)] + [(12_000, 47, 24)] * (entry[-1] is not None)
        if name == "OnlineNewtonStep":
            shapes = [(3000, 9, 1), (500, 47, 6)]
        for rounds, dim, runs in shapes:
            size = sized(rounds, dim) + (f", {runs} runs" if runs > 1 else "")
            yield case("Learners", name, size, stored, *entry, rounds, dim, runs)

    group = "Other ways to play"
    for rounds, dim in [(3000, 9), (40_000, 130)]:
        yield case(
            group, "Losses, a comparator", sized(rounds, dim), convex_losses, rounds, dim, False
        )
        yield case(group, "Losses, certified", sized(rounds, dim), convex_losses, rounds, dim, True)
    yield case(group, "grad in sigma", sized(50_000, 23), slope_in_sigma, 50_000, 23)
    for name in ("FTRL, Entropy", "MirrorDescent, ball", "MLPoly"):
        yield case(group, f"{name}, by hand", sized(2, 23), by_hand, name, 23)


CASES = list(_cases())
