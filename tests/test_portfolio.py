import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ocojax as oco

pytestmark = pytest.mark.optimized

SEESAW = np.array([[1, 2], [1, 0.5]] * 10)
RELATIVES = np.exp(np.random.default_rng(0).normal(0, 0.05, (60, 3)))


@pytest.mark.parametrize(
    ("name", "best", "eg", "ons"),
    [("nyse_o", 250.5971, 27.0949, 109.1892), ("djia", 1.23993, 0.81003, 1.53299)],
)
def test_the_published_wealths(shared_data, name, best, eg, ons):
    relatives = pd.read_csv(shared_data / f"{name}.csv")
    run = oco.portfolio(relatives, oco.FTRL(oco.Entropy(sigma=20)))
    assert_allclose([run.best_constant_wealth, run.wealth], [best, eg], 1e-5)
    assert run.regret <= run.bound
    assert_allclose(oco.portfolio(relatives, oco.PortfolioNewtonStep()).wealth, ons, 1e-4)


def test_the_best_constant_portfolio_survives_an_outlier():
    run = oco.portfolio(SEESAW)
    assert_allclose([*run.best_constant_weights, run.best_constant_wealth], [0.5, 0.5, 1.125**10])
    x = np.vstack([SEESAW[:-1], [1e6, 1]])
    run, shares = oco.portfolio(x), np.linspace(0, 1, 10_001)
    searched = np.log(x @ [shares, 1 - shares]).sum(0).max()
    assert searched <= np.log(run.best_constant_wealth) + run.best_constant_gap < searched + 1e-6
    assert_allclose(run.best_constant_weights.sum(), 1)


def test_delisting_and_ruin():
    run = oco.portfolio([[1, 0]])
    assert (run.wealth, run.best_constant_wealth) == (0.5, pytest.approx(1))
    assert np.isfinite(run.next_weights).all()
    with pytest.raises(ValueError, match="every asset is worth 0 in row 1"):
        oco.portfolio([[1, 0], [0, 0]])
    with pytest.raises(ValueError, match=r"ruined.*round 1"):
        oco.portfolio([[2, 1], [0, 1]], oco.FollowTheLeader())


def test_fees_are_paid_on_what_is_traded():
    run = oco.portfolio(SEESAW[:2], oco.FTRL(oco.Entropy(1e9)), fee=0.01)
    # The holdings drift to a third and two thirds, so a sixth is sold and a sixth bought.
    assert_allclose(run.wealth_curve, np.cumprod([1.5 * 0.99, 0.75 * (1 - 0.01 / 3)]))


def test_prices_are_never_taken_for_relatives_and_nothing_looks_ahead():
    prices = np.vstack([np.ones(3), RELATIVES.cumprod(0)])
    run = oco.portfolio(RELATIVES)
    assert_allclose(oco.portfolio(prices, prices=True).wealth, run.wealth, 1e-6)
    for wrong in (prices, 100 * prices[:3]):
        with pytest.raises(ValueError, match="looks like prices"):
            oco.portfolio(wrong)
    with pytest.raises(ValueError, match="add 1 to returns"):
        oco.portfolio(RELATIVES - 1)
    changed = RELATIVES.copy()
    changed[30] = [2, 1, 0.5]
    assert_array_equal(oco.portfolio(changed).weights[:31], run.weights[:31])
