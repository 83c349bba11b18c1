"""Regret in float32 against float64, where plain sums are far off."""

import jax
import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose

import ocojax as oco
from ocojax.adversaries import Attack, BetterExpert, CoinFlips
from ocojax.core import blocks

pytestmark = pytest.mark.optimized

N = 10**7


def test_hedge_over_ten_million_rounds():
    losses = np.random.default_rng(0).random((N, 8), np.float32)
    stored, sigmas = oco.LinearLosses(losses), [1.0, 775.0]
    expected = [reference.hedge_regret(losses, sigma) for sigma in sigmas]
    grid = oco.sweep(oco.FTRL(oco.Entropy()), stored, sigma=sigmas)
    assert grid.regret.dtype == np.float32
    assert_allclose(grid.regret.ravel(), expected, 1e-4)
    assert_allclose(oco.play(oco.FTRL(oco.Entropy(775)), stored).regret, expected[1], 1e-4)


@pytest.mark.parametrize(
    ("learner", "adversary"),
    [
        # Regret is about 10 here, and the losses sum to millions.
        (oco.FTRL(oco.Entropy(1)), BetterExpert(8)),
        (oco.FTRL(oco.Entropy(100)), Attack(4)),
        # The losses drift, which magnifies the rounding of points on a sphere.
        (oco.FTRL(oco.Euclidean(100, oco.Ball(1.3))), CoinFlips(8)),
        (oco.FTRL(oco.QNorm(1.4, 100, 1.3)), CoinFlips(4)),
        (oco.MirrorDescent(oco.Euclidean(3000, oco.Box(-0.3, 0.7))), CoinFlips(4)),
        (oco.MirrorDescent(oco.Euclidean(3000, oco.Ball(1.3))), CoinFlips(4)),
    ],
    ids=repr,
)
def test_other_games_over_ten_million_rounds(learner, adversary):
    single = oco.play(learner, adversary, N, jax.random.key(0))
    with jax.enable_x64(True):
        double = oco.play(learner, adversary, N, jax.random.key(0))
    assert (single.regret.dtype, double.regret.dtype) == (np.float32, np.float64)
    for name in ("regret", "bound", "average"):
        assert_allclose(getattr(single, name), getattr(double, name), 1e-4, 1e-7)


@pytest.mark.parametrize("change", ["offset", "outlier", "tiny", "huge"])
def test_scale_and_offset_cost_no_digits(change):
    losses, sigma = np.random.default_rng(1).random((20_000, 5), np.float32), 3.0
    if change == "offset":
        losses += np.float32(1e4)
    elif change == "outlier":
        losses[10_000, losses[:10_000].sum(0).argmax()] = 1e9
        losses[0, :] -= 1
    else:
        scale = np.float32(1e-25 if change == "tiny" else 1e25)
        losses, sigma = losses * scale, sigma * float(scale)
    run = oco.play(oco.FTRL(oco.Entropy(sigma)), oco.LinearLosses(losses))
    assert_allclose(run.regret, reference.hedge_regret(losses, sigma), 1e-5)
    assert run.regret <= run.bound < np.inf


@pytest.mark.parametrize("learner", [oco.FTRL, oco.MirrorDescent])
def test_an_outlier_on_a_dropped_leader_costs_no_digits(learner):
    losses = np.random.default_rng(0).random((2000, 5), np.float32)
    losses[:10, 0], losses[20, 0] = 1, 1e9
    run = oco.play(learner(oco.Euclidean(0.5, oco.Simplex())), oco.LinearLosses(losses))
    simplex, greedy = reference.GEOMETRIES["simplex"], learner is oco.MirrorDescent
    expected, _ = reference.regret_and_bound(simplex, losses.astype(np.float64), 0.5, greedy)
    assert_allclose(run.regret, expected, 1e-4)


def test_the_fast_exponential_is_accurate_and_exact_at_its_ends():
    y = np.linspace(-120, 0, 1_000_001, dtype=np.float32)
    exp2 = jax.jit(blocks._exp2)
    assert_allclose(exp2(y), np.exp2(y.astype(np.float64)), 2e-7)
    assert exp2(np.float32([0, -127, -1e30, -np.inf])).tolist() == [1, 0, 0, 0]
