"""Coin betting: a learner for all of R^d that needs no guess at the comparator's size."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from ocojax.core import checks
from ocojax.core.module import Numeric, PyTree, select
from ocojax.core.norms import inner, l2_norm, nonzero
from ocojax.core.total import Total
from ocojax.domains import Domain, Reals
from ocojax.learners.compiled import CompiledLearner
from ocojax.regularizers import Euclidean, Regularizer

# Winnings beyond this multiple of the stake are put aside, so that they cannot overflow.
_MOST_WEALTH = 2.0**60


class _Epoch(NamedTuple):
    coins: Total  # The sum of -g / V.
    wealth: Array
    rounds: Array


class BettingState(NamedTuple):
    epoch: _Epoch
    lipschitz: Array
    lipschitz_sum: Array  # Over the epochs.
    longest: Array  # The rounds in the longest epoch.
    lost: Array  # In the rounds that ended an epoch.


class CoinBetting(CompiledLearner):
    """Krichevsky-Trofimov betting on the coins -g_t / V: w_t = wealth * (sum of the coins) / t.

    The wealth starts at `stake` and gains <coin, w_t>. If ||g_t||_2 <= V, then for every u at once
    Regret(u) <= V (stake + ||u|| sqrt(n log(1 + 24 n^2 ||u||^2 / stake^2))), by Orabona and Pal.
    V starts at `gradient_bound`, by default the first gradient's norm. A longer gradient at least
    doubles it, and the betting starts again from there; the bound sums over those epochs.

    >>> import ocojax as oco
    >>> far = oco.Losses(lambda w, y: jnp.abs(w - y), jnp.full(1000, 500.0), shape=())
    >>> run = oco.play(CoinBetting(), far, comparator=500.0)
    >>> bool(abs(run.average - 500) < 25), bool(run.regret <= run.bound)
    (True, True)
    """

    stake: Numeric = 1.0
    gradient_bound: Numeric | None = None

    @property
    def tunes_itself(self) -> bool:
        return True

    def __post_init__(self) -> None:
        self._store(stake=checks.positive("stake", self.stake))
        if self.gradient_bound is not None:
            self._store(gradient_bound=checks.positive("gradient_bound", self.gradient_bound))

    @property
    def domain(self) -> Domain:
        return Reals()

    @property
    def geometry(self) -> Regularizer:
        return Euclidean()

    @property
    def scale(self) -> None:
        return None

    def _fresh(self, zeros: Array) -> _Epoch:
        return _Epoch(Total(zeros, zeros), jnp.ones((), zeros.dtype), jnp.int32(0))

    def _init(self, zeros: Array) -> BettingState:
        lipschitz = jnp.asarray(
            0 if self.gradient_bound is None else self.gradient_bound, zeros.dtype
        )
        return BettingState(self._fresh(zeros), lipschitz, lipschitz, jnp.int32(0), 0 * lipschitz)

    def _bet(self, epoch: _Epoch) -> Array:
        return epoch.coins.value / (epoch.rounds + 1).astype(epoch.wealth.dtype)

    def _decide(self, state: BettingState, context: PyTree) -> Array:
        return self.stake * state.epoch.wealth * self._bet(state.epoch)

    def _step(
        self, state: BettingState, gradient: Array, decision: Array, context: PyTree
    ) -> BettingState:
        size = l2_norm(gradient)
        # A gradient that is over the limit by rounding alone is no reason to start again.
        restart = size > state.lipschitz * (1 + 1e-5)
        lipschitz = jnp.where(restart, jnp.maximum(2 * state.lipschitz, size), state.lipschitz)
        epoch = select(restart, self._fresh(jnp.zeros_like(gradient)), state.epoch)
        coin = -gradient / nonzero(jnp.maximum(lipschitz, size))
        wealth = jnp.minimum(epoch.wealth * (1 + inner(coin, self._bet(epoch))), _MOST_WEALTH)
        return BettingState(
            _Epoch(epoch.coins.gathered(coin), wealth, epoch.rounds + 1),
            lipschitz,
            state.lipschitz_sum + jnp.where(restart, lipschitz, 0),
            jnp.maximum(state.longest, epoch.rounds + 1),
            state.lost + jnp.where(restart, inner(gradient, decision), 0),
        )

    def _bound(self, state: BettingState, comparator: Array) -> Array:
        rounds, size = state.longest.astype(comparator.dtype), l2_norm(comparator) / self.stake
        each = 1 + size * jnp.sqrt(rounds * jnp.log1p(24 * jnp.square(rounds * size)))
        # Up to this size, one wealth put aside outweighs all that the comparator can gain.
        each = jnp.where(rounds * size < _MOST_WEALTH / 2, each, jnp.inf)
        return state.lost + state.lipschitz_sum * self.stake * each
