"""No run exceeds its bound, and some come close to it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import GEOMETRIES

import ocojax as oco
from ocojax import adversaries

pytestmark = pytest.mark.optimized

D, ROUNDS = 6, [1, 2, 30, 400]
SIGMAS = [0.01, 1, 7, 300]
DRAWN = [
    adversaries.CoinFlips(D),
    adversaries.GaussianNoise(D),
    adversaries.BetterExpert(D),
    adversaries.SwitchingExpert(D, gap=0.4, period=50),
    adversaries.LeaderTrap(D),
]


@pytest.fixture(scope="module")
def opponents():
    """The oblivious adversaries as stored draws, which share one compilation, and the attack."""
    import jax

    draws = [adversary.rows(jax.random.key(seed), 0, 400) for adversary in DRAWN for seed in (0, 1)]
    return [*map(oco.LinearLosses, draws), adversaries.Attack(D)]


@pytest.mark.parametrize("geometry", GEOMETRIES.values(), ids=list(GEOMETRIES))
def test_regret_never_exceeds_the_bound(geometry, opponents):
    f = geometry.make(1.0, D)
    learners = [oco.FTRL(f), oco.MirrorDescent(f)]
    if f.domain.bounded:
        learners.append(oco.FollowTheLeader(f.domain))
    grid = oco.sweep(learners, opponents, sigma=SIGMAS, rounds=ROUNDS, radius=geometry.radius)
    assert not grid.failed.any()
    assert (grid.regret <= grid.bound).all()
    # For every learner, some adversary forces half of the bound over the longest horizon.
    closest = (grid.regret / grid.bound)[..., -1].reshape(len(learners), -1).max(1)
    assert (closest > 0.49).all()


def test_tuned_hedge_is_attacked_to_half_its_bound_and_coins_come_closer():
    opponents = [adversaries.Attack(1000), adversaries.CoinFlips(1000)]
    grid = oco.sweep(oco.FTRL(oco.Entropy()), opponents, sigma="tuned", seeds=4, rounds=2000)
    assert_allclose(grid.bound, np.sqrt(2000 * np.log(1000) / 2), 2e-5)
    attack, coins = (grid.regret / grid.bound).mean((1, 2, 3))
    assert_allclose(attack, 0.5, 1e-2)
    assert 0.8 < coins <= 1


def test_follow_the_leader_fails_where_hedge_does_not():
    grid = oco.sweep(
        [oco.FollowTheLeader(), oco.FTRL(oco.Entropy())],
        adversaries.LeaderTrap(2),
        sigma="tuned",
        rounds=[100, 1000, 10_000],
    )
    assert_allclose(grid.regret[0].ravel(), [50, 500, 5000])
    assert_allclose(grid.summary()["exponent"], [1, 0.5], atol=0.02)
