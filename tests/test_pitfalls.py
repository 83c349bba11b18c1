"""Faults that are common in libraries of this kind, on the inputs that expose them."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ocojax as oco
from ocojax import optim
from ocojax.adversaries import CoinFlips
from ocojax.estimators import MirrorDescentRegressor

BALL = oco.Ball(1)
# Each from its scale, if it has one. All but the learners on the simplex start at the origin.
LEARNERS = {
    oco.FTRL: lambda sigma: oco.FTRL(oco.Euclidean(sigma, BALL)),
    oco.MirrorDescent: lambda sigma: oco.MirrorDescent(oco.Euclidean(sigma, BALL)),
    oco.AdaptiveFTRL: lambda sigma: oco.AdaptiveFTRL(oco.Euclidean(sigma, BALL)),
    oco.AnytimeFTRL: lambda sigma: oco.AnytimeFTRL(oco.Euclidean(sigma, BALL), gradient_bound=1),
    oco.OptimisticFTRL: lambda sigma: oco.OptimisticFTRL(oco.Euclidean(sigma, BALL)),
    oco.StronglyConvexFTRL: lambda sigma: oco.StronglyConvexFTRL(oco.Euclidean(sigma, BALL)),
    oco.CoinBetting: lambda stake: oco.CoinBetting(stake),
    oco.OnlineNewtonStep: lambda sigma: oco.OnlineNewtonStep(BALL, sigma=sigma),
    oco.PortfolioNewtonStep: lambda delta: oco.PortfolioNewtonStep(delta=delta),
    oco.FixedShare: lambda sigma: oco.FixedShare(sigma),
    oco.FollowTheLeader: lambda _: oco.FollowTheLeader(BALL),
    oco.AdaHedge: lambda _: oco.AdaHedge(),
    oco.MLPoly: lambda _: oco.MLPoly(),
    oco.BOA: lambda _: oco.BOA(),
}


@pytest.mark.parametrize("kind", LEARNERS, ids=lambda kind: kind.__name__)
def test_a_zero_first_gradient_leaves_decisions_and_the_slope_in_sigma_finite(kind):
    gradients = np.float32([[0, 0], [0.3, -0.4], [-0.2, 0.1], [0.1, 0.5]])

    def total_loss(sigma):
        learner = LEARNERS[kind](sigma)

        def one_round(state, gradient):
            return learner.update(state, gradient), learner.decide(state)

        _, decisions = jax.lax.scan(one_round, learner.init(2), gradients)
        return jnp.sum(decisions * gradients), decisions

    slope, decisions = jax.jit(jax.grad(total_loss, has_aux=True))(2.0)
    assert np.isfinite(decisions).all()
    assert np.isfinite(slope)


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("dtype", [jnp.float16, jnp.bfloat16, jnp.float32])
def test_dual_averaging_keeps_its_types_whatever_the_rates_type(wide, dtype):
    params = jax.ShapeDtypeStruct((3,), dtype)
    with jax.enable_x64(wide):
        for rate in (0.1, np.float64(0.1), jnp.asarray(0.1, float)):
            optimizer = optim.dual_averaging(rate, oco.Entropy())
            state = jax.eval_shape(optimizer.init, params)
            assert jax.eval_shape(optimizer.update, params, state, params) == (params, state)


def test_the_scan_a_python_loop_and_a_lane_of_seed_zero_agree_and_repeat():
    learner, coins, key = oco.FTRL(oco.Entropy(2.0)), CoinFlips(3), jax.random.key(0)
    first, again = (oco.sweep(learner, coins, seeds=[1, 0], rounds=40) for _ in range(2))
    assert_array_equal(first.regret, again.regret)
    other, lane = first.regret.ravel()
    assert other != lane

    losses, state, paid = np.asarray(coins.rows(key, 0, 40)), learner.init(3), 0.0
    for gradient in losses:
        paid += np.asarray(learner.decide(state), np.float64) @ gradient
        state = learner.update(state, gradient)
    scanned = oco.play(learner, coins, 40, key).regret
    assert_allclose([scanned, lane], paid - losses.sum(0).min(), 1e-5)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_an_estimators_random_state_of_zero_repeats():
    X = np.random.default_rng(0).normal(size=(20, 2))
    model = MirrorDescentRegressor(sigma=1, method="smd", max_steps=10, batch_size=2)
    first, again, other = (
        model.set_params(random_state=seed).fit(X, X[:, 0]).coef_ for seed in (0, 0, 1)
    )
    assert_array_equal(first, again)
    assert (first != other).any()


def test_the_best_portfolio_stays_feasible_and_certified_when_an_outlier_is_added():
    relatives = np.array([[1, 2], [1, 0.5]] * 10 + [[1, 1e6]])
    run, shares = oco.portfolio(relatives), np.linspace(0, 1, 100_001)
    weights = np.asarray(run.best_constant_weights)
    assert (weights >= 0).all()
    assert_allclose(weights.sum(), 1)
    earned = np.log(relatives @ weights).sum()
    assert_allclose(np.log(run.best_constant_wealth), earned)
    assert 0 <= run.best_constant_gap < 1e-6
    searched = np.log(relatives @ [shares, 1 - shares]).sum(0).max()
    assert searched <= earned + run.best_constant_gap
