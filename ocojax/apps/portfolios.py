"""`portfolio`: rebalance each round to the weights that a learner chooses."""

import dataclasses
import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from ocojax.adversaries import Losses
from ocojax.apps.hindsight import best_constant_portfolio
from ocojax.core import checks
from ocojax.core.module import is_traced
from ocojax.core.norms import inner
from ocojax.domains import Simplex
from ocojax.engine import play
from ocojax.learners import FTRL, Learner
from ocojax.regularizers import Entropy

EG_RATE = 0.05


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Portfolio:
    """A backtest, from a wealth of 1, in float64. With a DataFrame, tables keep its labels.

    Attributes:
        wealth: At the end, after fees. `log_wealth` stays finite where this would not.
        wealth_curve: After each round.
        weights: [rounds, assets]. Row t has seen only the rounds before t.
        next_weights: For the round after the last.
        turnover: Each round's purchases and sales, as a share of wealth; the first buys all of it.
        best_constant_weights: The fixed weights that gain most, rebalanced each round free of fees.
        best_constant_wealth: Their wealth.
        best_constant_gap: No fixed weights reach a log wealth that is higher by more than this.
        regret: Their log wealth, less the learner's before fees.
        bound: The learner's guarantee on `regret`; infinite if it has none.
        relatives: The price relatives that were played.
    """

    wealth: float
    log_wealth: float
    wealth_curve: Any
    weights: Any
    next_weights: Any
    turnover: Any
    best_constant_weights: Any
    best_constant_wealth: float
    best_constant_gap: float
    regret: float
    bound: float
    relatives: np.ndarray

    def __repr__(self) -> str:
        shown = ("wealth", "best_constant_wealth", "regret", "bound")
        return f"Portfolio({', '.join(f'{name}={getattr(self, name):.6g}' for name in shown)})"


def portfolio(
    relatives: Any, learner: Learner | None = None, *, fee: float = 0.0, prices: bool | None = None
) -> Portfolio:
    """Invest by a learner on the simplex, whose loss in round t is -log <w_t, relatives_t>.

    Its regret is the log of the best constant portfolio's wealth over its own, and is at most
    `bound`. Exponentiated gradient with rate r is `FTRL(Entropy(sigma=1 / r))`; the default has
    r = 0.05. `OnlineNewtonStep()` has logarithmic regret.

    Args:
        relatives: [rounds, assets]: each price over the one before. A DataFrame may have dates.
        fee: The share of each purchase and each sale that is lost.
        prices: True says that the rows are prices, of which the first only opens the first round.
            By default they are relatives, and are refused if they look like prices or returns.

    >>> run = portfolio([[1.0, 2.0], [1.0, 0.5]] * 10)
    >>> print(f"{run.wealth:.2f} {run.best_constant_wealth:.2f}")
    3.07 3.25
    """
    learner = FTRL(Entropy(1 / EG_RATE)) if learner is None else learner
    if is_traced((relatives, learner, fee)):
        raise TypeError("portfolio runs on the host; under jit, vmap or grad, use play")
    if not (isinstance(learner, Learner) and isinstance(learner.domain, Simplex)):
        raise ValueError(f"learner must be a learner on the simplex, got {learner!r}")
    if hasattr(relatives, "columns"):
        return _on_frame(relatives, learner, fee, prices)
    fee = checks.scalar("fee", fee, "in [0, 0.5)", lambda fee: (fee >= 0) & (fee < 0.5))
    x = _relatives(relatives, prices)

    best, gap = best_constant_portfolio(x)
    scaled = x / x.max(1, keepdims=True)
    losses = Losses(_log_loss, (scaled, scaled - 1), x.shape[1:])
    try:
        run = play(learner, losses, comparator=best, keep_decisions=True)
    except ValueError as error:
        raise ValueError(
            f"the portfolio was ruined, since all that it held fell to 0: {error}"
        ) from None
    weights = np.array(run.decisions, np.float64)
    weights /= weights.sum(1, keepdims=True)
    holdings = weights * x
    growth = holdings.sum(1)
    drifted = np.vstack([0 * best, holdings[:-1] / growth[:-1, None]])
    turnover = np.abs(weights - drifted).sum(1)
    log_curve, log_best = (
        np.cumsum(np.log(growth) + np.log1p(-fee * turnover)),
        np.log(x @ best).sum(),
    )
    with np.errstate(over="ignore"):
        curve, best_wealth = np.exp(log_curve), np.exp(log_best)
    return Portfolio(
        wealth=float(curve[-1]),
        log_wealth=float(log_curve[-1]),
        wealth_curve=curve,
        weights=weights,
        next_weights=np.array(run.weights, np.float64),
        turnover=turnover,
        best_constant_weights=best,
        best_constant_wealth=float(best_wealth),
        best_constant_gap=gap,
        regret=float(log_best - np.log(growth).sum()),
        bound=float(run.bound),
        relatives=x,
    )


def _log_loss(w: Array, row: tuple[Array, Array]) -> Array:
    """-log <w, relatives>. Near 1 it goes through relatives - 1, which keeps the small returns."""
    growth, change = (inner(w, column) for column in row)
    near = growth > 0.5
    return -jnp.where(near, jnp.log1p(jnp.where(near, change, 0)), jnp.log(growth))


def _relatives(given: Any, prices: bool | None) -> np.ndarray:
    name = "prices" if prices else "relatives"
    x = np.array(checks.real_array(name, given), np.float64)
    if x.ndim != 2 or len(x) <= bool(prices) or x.size == 0:
        least = "two rows" if prices else "one row"
        raise ValueError(
            f"{name} must have shape [rounds, assets], with at least {least}; got {x.shape}"
        )
    hint = " (add 1 to returns)" if not prices and (x < 0).any() else ""
    checks.require(name, x, np.isfinite(x) & (x >= 0), f"finite and at least 0{hint}")
    if not x.any(1).all():
        raise ValueError(
            f"every asset is worth 0 in row {np.argmin(x.any(1))} of {name}, "
            "which ruins any portfolio"
        )
    if prices is None and (doubt := price_like(x)) is not None:
        raise ValueError(
            f"column {doubt} looks like prices, and not each price over the one before: "
            "pass prices=True, or prices=False if it does hold relatives"
        )
    if not prices:
        return x
    revived = np.vstack([x[0] < 0, (x[:-1] == 0) & (x[1:] > 0)])
    checks.require(name, x, ~revived, "0 for good once they have been 0")
    # What is put into an asset that is gone stays in cash.
    return np.divide(x[1:], x[:-1], out=np.ones_like(x[1:]), where=x[:-1] > 0)


def price_like(x: np.ndarray) -> int | None:
    """A column that wanders, or stays far from 1, as relatives do not."""
    alive = x > 0
    logs = np.log(np.where(alive, x, 1))
    far = np.abs(logs.sum(0)) > math.log(3) * len(x)
    far &= ((logs > 0.5).mean(0) > 0.6) | ((logs < -0.5).mean(0) > 0.6)
    # Independent returns move from one row to the next by 1.4 times their spread.
    spread = logs.std(0)
    wanders = (
        (len(x) >= 10)
        & (np.square(np.diff(logs, axis=0)).sum(0) < 0.4 * len(x) * spread**2)
        & (spread > 2e-4)
    )
    return int(np.argmax(far | wanders)) if (far | wanders).any() else None


def _on_frame(frame: Any, learner: Learner, fee: float, prices: bool | None) -> Portfolio:
    import pandas as pd

    from ocojax.tables.frames import read_frame

    table, columns = read_frame(frame, gaps=False)
    run, index = (
        portfolio(table.values, learner, fee=fee, prices=prices),
        frame.index[bool(prices) :],
    )
    return dataclasses.replace(
        run,
        wealth_curve=pd.Series(run.wealth_curve, index, name="wealth"),
        weights=pd.DataFrame(run.weights, index, columns),
        next_weights=pd.Series(run.next_weights, columns),
        turnover=pd.Series(run.turnover, index, name="turnover"),
        best_constant_weights=pd.Series(run.best_constant_weights, columns),
    )
