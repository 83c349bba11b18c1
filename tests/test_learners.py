"""The learners that tune themselves, and the comparator that switches."""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import reference_learners as reference
from numpy.testing import assert_allclose

import ocojax as oco

E, LOG2, LOG4 = np.e, np.log(2), np.log(4)
LOSSES = np.random.default_rng(0).normal(size=(200, 4)) * [1, 2, 0.5, 1] + [0.2, 0, 0.1, 0.3]
LOWER, UPPER = np.array([-1, -2, -0.1, 0]), np.array([1, 0.5, 3, 2])


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def hedge(scale, hints=False):
    return lambda losses: reference.varying_hedge(losses, scale, hints)[0]


def adaptive(_, errors):
    return np.sqrt(np.sum(errors**2) / LOG4)


# Each learner; its float64 twin; and its first weight after [0, 1] and then after [1, 0] as well.
LEARNERS = {
    "adaptive": (oco.AdaptiveFTRL(oco.Entropy()), hedge(adaptive), [sigmoid(2 * LOG2**0.5), 0.5]),
    "adaptive optimistic": (
        oco.AdaptiveFTRL(oco.Entropy(), optimistic=True),
        hedge(adaptive, hints=True),
        [sigmoid(4 * LOG2**0.5), sigmoid(-((LOG2 / 1.25) ** 0.5))],
    ),
    "anytime": (
        oco.AnytimeFTRL(oco.Entropy(), gradient_bound=2),
        hedge(lambda t, _: 2 * np.sqrt(t / LOG4)),
        [sigmoid((LOG2 / 8) ** 0.5), 0.5],
    ),
    "optimistic": (
        oco.OptimisticFTRL(oco.Entropy(4)),
        hedge(lambda *_: 4, hints=True),
        [sigmoid(0.5), sigmoid(-0.25)],
    ),
    "adahedge": (oco.AdaHedge(), reference.adahedge, [0.8, 0.5]),
    "fixed share": (oco.FixedShare(), reference.fixed_share, [0.75, 2 / 3 * 3 / 7 + 1 / 6]),
    "plain fixed share": (
        oco.FixedShare(1 / LOG2, 0.5, adaptive=False),
        functools.partial(reference.fixed_share, sigma=1 / LOG2, share=0.5),
        [7 / 12, 7 / 34 + 1 / 4],
    ),
    "mlpoly": (oco.MLPoly(), reference.mlpoly, [1, 9 / 14]),
    "boa": (oco.BOA(), reference.boa, [sigmoid(1), None]),
}
every = pytest.mark.parametrize(
    ("learner", "twin", "by_hand"), LEARNERS.values(), ids=list(LEARNERS)
)


@every
def test_two_rounds_by_hand(learner, twin, by_hand):
    if by_hand[1] is None:
        # BOA: regrets (-0.269, 0.731) are cut to (-0.184, 0.5); temperatures rise to (1, 1.462).
        scores = np.array([0.25 - 0.5 / E - 0.25 / E**2, -0.75 + 0.5 - 0.25])
        hot = 2 * sigmoid(1)
        by_hand = [by_hand[0], sigmoid(scores[0] - scores[1] / hot + np.log(hot))]
    state = learner.init(2)
    assert learner.decide(state).tolist() == [0.5, 0.5]
    for loss, expected in zip(([0, 1], [1, 0]), by_hand, strict=True):
        state = learner.update(state, loss)
        assert_allclose(learner.decide(state)[0], expected, 1e-5)


@every
def test_float32_matches_the_twin_and_keeps_the_bound(learner, twin, by_hand):
    rng = np.random.default_rng(1)
    trap = np.resize([[0.5, 0, 1, 1], *[[0, 1, 1, 1], [1, 0, 1, 1]] * 100], LOSSES.shape)
    growing, sparse = LOSSES * 1.1 ** np.arange(200)[:, None], LOSSES * (rng.random((200, 1)) < 0.1)
    runs = [
        oco.play(learner, oco.LinearLosses(x), keep_decisions=True)
        for x in (LOSSES, trap, growing, sparse, 0 * trap)
    ]
    assert_allclose(runs[0].decisions, list(twin(LOSSES)), 0, 2e-5)
    assert all(run.regret <= run.bound < np.inf for run in runs)
    assert max(run.regret / run.bound for run in runs[:4]) > 0.15
    if learner.tunes_itself and not isinstance(learner, oco.AnytimeFTRL):
        for unit in (1e-25, 1e25):
            scaled = oco.play(learner, oco.LinearLosses(unit * LOSSES), keep_decisions=True)
            assert_allclose(scaled.decisions, runs[0].decisions, 0, 2e-5)
            assert_allclose(scaled.bound / unit, runs[0].bound, 1e-4)


def test_the_varying_bound_is_the_theorems():
    learner = oco.AdaptiveFTRL(oco.Entropy(), optimistic=True)
    run = oco.play(learner, oco.LinearLosses(LOSSES), keep_decisions=True)
    assert_allclose(run.bound, reference.varying_hedge(LOSSES, adaptive, hints=True)[1], 1e-4)


def test_they_share_a_sweep_and_keep_their_bounds_under_attack():
    learners = {name: LEARNERS[name][0] for name in ("adaptive", "adahedge", "mlpoly")}
    grid = oco.sweep(learners, oco.adversaries.Attack(4), sigma=["tuned", 3], rounds=[100, 10_000])
    assert (grid.regret <= grid.bound).all()
    assert (grid.regret[..., 1] < 30 * grid.regret[..., 0]).all()
    assert_allclose(grid.sigma[:, 0, :, 0, 0], [[1, 3], [1, 3], [np.nan, np.nan]])


@pytest.mark.optimized
def test_a_million_rounds_in_float32_match_float64():
    coins, key = oco.adversaries.BetterExpert(4, gap=0.002), jax.random.key(0)
    short = oco.play(oco.AdaHedge(), coins, 10**6, key)
    with jax.enable_x64(True):
        wide = oco.play(oco.AdaHedge(), coins, 10**6, key)
    assert_allclose([short.regret, short.bound], [wide.regret, wide.bound], 1e-4)


def test_adagrad():
    learner = oco.AdaptiveFTRL(oco.Euclidean(domain=oco.Box(LOWER, UPPER)), per_coordinate=True)
    run = oco.play(learner, oco.LinearLosses(LOSSES), keep_decisions=True)
    assert_allclose(run.decisions, list(reference.adagrad(LOSSES, LOWER, UPPER)), 0, 1e-5)
    assert 0.1 * run.bound < run.regret <= run.bound
    free = oco.AdaptiveFTRL(oco.Euclidean(), per_coordinate=True)
    state = functools.reduce(free.update, ([3, 0], [4, 0]), free.init(2))
    assert_allclose(free.decide(state), [-7 / 50**0.5, 0], 1e-6)
    with pytest.raises(ValueError, match="per_coordinate needs a sum over the entries"):
        oco.AdaptiveFTRL(oco.Entropy(), per_coordinate=True)


@pytest.mark.parametrize(
    "f",
    [oco.QNorm(1.5), oco.LogBarrier(), oco.Schatten(1.5, radius=1)],
    ids=lambda f: type(f).__name__,
)
def test_adaptive_ftrl_has_a_finite_bound_and_derivative_in_any_geometry(f):
    losses = np.vstack([0 * LOSSES[:1], LOSSES[:40]]).reshape(-1, 2, 2)
    options = {} if f.domain.bounded else {"radius": 3}

    def figures(sigma):
        run = oco.play(oco.AdaptiveFTRL(f.with_sigma(sigma)), oco.LinearLosses(losses), **options)
        return run.regret, run.bound

    (regret, bound), (slope, _) = jax.jvp(figures, (1.0,), (1.0,))
    assert regret <= bound < np.inf
    assert np.isfinite(slope)


@pytest.mark.optimized
def test_exact_hints_leave_almost_no_regret():
    told = oco.LinearLosses(LOSSES, hints=LOSSES)
    run = oco.play(oco.OptimisticFTRL(oco.Entropy(0.01)), told)
    assert run.regret <= run.bound <= 0.0139
    assert oco.play(oco.AdaptiveFTRL(oco.Entropy(), optimistic=True), told).regret <= 0


def test_coin_betting():
    learner = oco.CoinBetting(gradient_bound=2)
    state = functools.reduce(learner.update, ([-2], [-1]), learner.init(1))
    assert_allclose(learner.decide(state), [1.5 / 3 * 1.25], 1e-6)
    play = functools.partial(oco.play, radius=50, keep_decisions=True)
    run = play(oco.CoinBetting(gradient_bound=9), oco.LinearLosses(LOSSES))
    assert_allclose(run.decisions, list(reference.kt_betting(LOSSES, 9)), 1e-4, 1e-6)
    for losses in (LOSSES, 1e-9 * LOSSES, LOSSES * 1.1 ** np.arange(200)[:, None], 1 + 0 * LOSSES):
        run = play(oco.CoinBetting(), oco.LinearLosses(losses))
        assert run.regret <= run.bound < np.inf


def test_strongly_convex_losses_have_logarithmic_regret():
    targets = LOSSES[:, :2].astype(np.float32)
    learner = oco.StronglyConvexFTRL(oco.Euclidean(2))
    run = oco.play(
        learner,
        oco.Losses(lambda w, y: jnp.sum((w - y) ** 2), targets, 2),
        radius=5,
        keep_decisions=True,
    )
    means = np.cumsum(targets, 0, float) / np.arange(1, 201)[:, None]
    assert_allclose(run.decisions[1:], means[:-1], 0, 1e-5)
    # The bound is an identity for these losses.
    assert_allclose(run.regret_interval, [run.bound] * 2, 1e-3)
    assert oco.play(learner, oco.LinearLosses(targets), radius=5).bound == np.inf


@pytest.mark.parametrize(
    ("learner", "twin", "second"),
    [
        (oco.OnlineNewtonStep(), reference.newton_step, 0.5 - 3 / 10),
        (oco.PortfolioNewtonStep(), reference.portfolio_newton_step, 0.5 + 9 / 44),
    ],
)
def test_the_newton_steps(learner, twin, second):
    assert_allclose(
        learner.decide(learner.update(learner.init(2), [-2 / 3, -4 / 3]))[0], second, 1e-5
    )
    relatives = np.exp(LOSSES[:80] / 3)
    run = oco.portfolio(relatives, learner)
    assert_allclose(run.weights, list(twin(relatives)), 0, 1e-4)
    assert run.regret <= run.bound


def test_the_newton_step_on_a_ball_with_ill_conditioned_features():
    x = LOSSES[:, :3] * [1, 0.03, 0.001] / 4
    losses = oco.Losses(lambda w, row: (row[0] @ w - row[1]) ** 2, (x, x @ [0.5, 0.5, 0.5]), 3)
    run = oco.play(
        oco.OnlineNewtonStep(oco.Ball(1), exp_concavity=0.2), losses, keep_decisions=True
    )
    assert run.regret <= run.bound < 40
    assert np.linalg.norm(run.decisions, axis=1).max() <= 1.00001
    assert abs(run.weights[0] - 0.5) < 0.02


def test_the_best_switching_sequence_is_found_and_fixed_share_keeps_up():
    losses = LOSSES[:7, :3]
    paths = np.array(list(itertools.product(range(3), repeat=7)))
    costs, switches = losses[np.arange(7), paths].sum(1), (np.diff(paths) != 0).sum(1)
    for most in (0, 2, 50):
        best = oco.best_switching(losses, most)
        assert_allclose(best.loss, costs[switches <= most].min(), 1e-5)
        assert (
            best.experts.tolist()
            == paths[switches <= most][costs[switches <= most].argmin()].tolist()
        )

    moving = oco.adversaries.SwitchingExpert(4, gap=0.3, period=1000)
    learners = {"share": oco.FixedShare(), "hedge": oco.FTRL(oco.Entropy(20))}
    grid = oco.sweep(learners, moving, rounds=4000, switches=3)
    least = oco.best_switching(moving.rows(jax.random.key(0), 0, 4000), 3).loss
    assert_allclose(grid.regret, grid.loss - least, 1e-4)
    (share, hedge), (bound, none) = grid.regret.ravel(), grid.bound.ravel()
    assert share <= bound < none == np.inf
    assert share < hedge / 2


@pytest.mark.parametrize(
    "learner",
    [
        oco.AnytimeFTRL(oco.Entropy(), 2),
        oco.AdaptiveFTRL(oco.Euclidean()),
        oco.AdaptiveFTRL(oco.Entropy(), optimistic=True),
        oco.OptimisticFTRL(oco.Euclidean(3, oco.Ball(1))),
    ],
    ids=repr,
)
def test_blocks_of_a_varying_scale_equal_its_rounds_and_ignore_a_late_outlier(learner):
    rows, hints = np.random.default_rng(3).normal(size=(2, 300, 3)).astype(np.float32)
    rows[0] = 0
    options = {
        "keep_decisions": True,
        "checkpoints": [7, 150],
        "radius": None if learner.domain.bounded else 1,
    }
    hints = hints if isinstance(learner, oco.OptimisticFTRL) else None
    blocks, rounds = (
        oco.play(learner, oco.LinearLosses(rows, hints), path=path, **options)
        for path in ("blocks", "rounds")
    )
    assert_allclose(blocks.decisions, rounds.decisions, 1e-4, 1e-5)
    assert_allclose([blocks.regret, blocks.bound], [rounds.regret, rounds.bound], 1e-4)
    rows[200, 1] = 1e15
    changed = oco.play(learner, oco.LinearLosses(rows, hints), path="blocks", **options)
    assert_allclose(changed.decisions[:201], blocks.decisions[:201], 0, 1e-6)


def test_the_slope_of_a_newton_steps_regret(x64):
    losses = oco.LinearLosses(np.random.default_rng(1).normal(size=(12, 3)))
    regret = jax.jit(lambda sigma: oco.play(oco.OnlineNewtonStep(sigma=sigma), losses).regret)
    assert_allclose(jax.grad(regret)(2.0), (regret(2.00001) - regret(1.99999)) / 2e-5, 1e-4)


def test_hints_may_be_whole_numbers():
    rows = np.tile([[0, 1], [2, 0]], (5, 1))
    run = oco.play(oco.OptimisticFTRL(oco.Entropy()), oco.LinearLosses(rows, hints=rows))
    assert_allclose(run.bound, np.log(2), 1e-4)
