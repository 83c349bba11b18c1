"""Regret against a comparator that moves, by group FTRL on its moves."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ocojax.adversaries import Adversary
from ocojax.apps.structured import near_l1
from ocojax.core import checks
from ocojax.core.module import Numeric, PyTree, is_traced
from ocojax.core.norms import l2_norm, nonzero
from ocojax.domains import Domain, Reals
from ocojax.engine import play
from ocojax.learners import FTRL
from ocojax.learners.compiled import CompiledLearner
from ocojax.learners.dual import DualState
from ocojax.regularizers import Euclidean, GroupNorm
from ocojax.theory.concentration import smoothness_constant

_MOST_WORK = 10**11


class ShiftingRun(NamedTuple):
    """A run that is measured against a comparator for each round.

    Attributes:
        bound: On `regret`, from this run's gradients.
        guarantee: B V sqrt(K(n) n), for every path of length B at most.
    """

    decisions: Array
    regret: Array
    bound: Array
    guarantee: Array


class _State(NamedTuple):
    decision: Array
    moves: DualState
    round: Array


class _Shifting(CompiledLearner):
    """Round t plays the sum of the first t rows of a matrix, which `moves` learns."""

    moves: FTRL
    rounds: int

    @property
    def domain(self) -> Domain:
        return Reals()

    def _so_far(self, t: Array, rows: Array) -> Array:
        return jnp.where(
            (jnp.arange(self.rounds) <= t).reshape(-1, *[1] * (rows.ndim - 1)), rows, 0
        )

    def _init(self, zeros: Array) -> _State:
        return _State(
            zeros, self.moves.init((self.rounds, *zeros.shape), zeros.dtype), jnp.int32(0)
        )

    def _decide(self, state: _State, context: PyTree) -> Array:
        return state.decision

    def _step(self, state: _State, gradient: Array, decision: Array, context: PyTree) -> _State:
        moves = self.moves.update(state.moves, self._so_far(state.round, gradient[None]))
        return _State(
            self._so_far(state.round + 1, self.moves.decide(moves)).sum(0), moves, state.round + 1
        )

    def _bound(self, state: _State, comparator: Array) -> Array:
        return self.moves.bound(state.moves, self._so_far(0, comparator[None]))  # type: ignore[arg-type]


def play_shifting(
    losses: Adversary, comparators: Numeric, radius: Numeric | None = None
) -> ShiftingRun:
    """Play unconstrained decisions, and measure them against a path: a comparator for each round.

    A path's length is ||u_1||_2 + sum_t ||u_{t+1} - u_t||_2. Against every path no longer than B,
    the regret is at most B V sqrt(K(n) n), where V bounds the gradients' l2 norms and K(n) is
    about 2 e log n. The learner is told only B: the `radius`, by default the length of this one.
    Time grows as n^2 d. On a bounded set, `MirrorDescent(Euclidean(...))` is far cheaper.

    >>> import ocojax as oco
    >>> path = jnp.repeat(jnp.array([1.0, -1.0]), 200)
    >>> losses = oco.Losses(lambda w, y: jnp.abs(w - y), path, shape=(), gradient_bound=1)
    >>> run = play_shifting(losses, path)
    >>> bool(run.regret <= run.bound <= run.guarantee)
    True
    """
    if not isinstance(losses, Adversary) or losses.length is None:
        raise TypeError("losses must be stored ones, such as LinearLosses or Losses")
    rounds, path = losses.length, checks.rows("comparators", comparators).astype(losses.dtype)
    if path.shape != (rounds, *losses.shape):
        raise ValueError(f"comparators must have shape {(rounds, *losses.shape)}, got {path.shape}")
    checks.integer("rounds * rounds * entries", rounds * path.size, most=_MOST_WORK)
    lipschitz: Numeric
    if losses.linear:
        gradients = jax.vmap(losses.coefficients)(losses.rows(jax.random.key(0), 0, rounds))[0]
        lipschitz = jax.vmap(l2_norm)(gradients.astype(path.dtype)).max()
    elif (lipschitz := losses.lipschitz(Euclidean(), rounds)) is None:  # type: ignore[arg-type]
        raise ValueError(
            "the scale depends on the size of the gradients: pass gradient_bound to Losses"
        )
    moves = jnp.diff(path, axis=0, prepend=0 * path[:1])
    length = (
        nonzero(jax.vmap(l2_norm)(moves).sum())
        if radius is None
        else checks.positive("radius", radius)
    )
    guarantee = length * lipschitz * (smoothness_constant(jnp.inf, rounds) * rounds) ** 0.5
    inner = FTRL(GroupNorm(near_l1(rounds), nonzero(guarantee) / length**2))
    run = play(_Shifting(inner, rounds), losses, comparator=0 * path[0], keep_decisions=True)
    assert run.decisions is not None
    rows, each = losses.rows(jax.random.key(0), 0, rounds), jax.vmap(losses.loss)
    regret = jnp.sum(each(run.decisions, rows) - each(path, rows))
    bound = inner.bound(run.state.learner.moves, moves)
    short = jax.vmap(l2_norm)(moves).sum() <= length * 1.0001
    if not is_traced(bound) and short and bound > 1.001 * guarantee > 0:
        raise ValueError(f"the gradients were longer than gradient_bound, {lipschitz:g}")
    return ShiftingRun(run.decisions, regret, bound, guarantee)
