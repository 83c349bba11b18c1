"""From the loop's readings to regret, solving for the comparator where it has no closed form."""

import functools
import warnings
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ocojax.core.blocks import played
from ocojax.core.fences import sum_of
from ocojax.core.module import Numeric
from ocojax.core.total import Total
from ocojax.engine.game import Game
from ocojax.engine.loop import Reading
from ocojax.engine.rounds import loss_and_gradient
from ocojax.solvers.hindsight import Evaluation, minimize_with_gap

SOLVER_STEPS = 500
_PASS_ENTRIES = 2**16
_LONGEST_PASS_BLOCK = 1024


class Outcome(NamedTuple):
    """One entry a checkpoint. A failed run has NaN from its failure on."""

    regret: Array
    regret_lower: Array
    bound: Array
    loss: Array
    failed: Array


def settle(
    game: Game, key: Array, checkpoints: Array, readings: Reading, steps: int, most: int | None
) -> tuple[Outcome, Array | None]:
    """The outcome, and the solved comparator at the last checkpoint, if there is one.

    `most` is a bound on the rounds that is known at compile time. Derivatives need one.
    """
    upper = lower = readings.regret
    comparator: Array | None = None
    if game.regret_kind == "linearised":
        lower = jnp.full_like(upper, -jnp.inf)
    elif game.regret_kind == "certified":
        comparator, ends = lax.scan(
            lambda _, at: _certify(game, key, at[0], at[1], steps, most),
            game.zeros,
            (checkpoints, readings.loss),
        )
        # Convexity makes the linearised regret an upper end too, and the bound covers that one.
        upper = jnp.minimum(ends[1], upper)
        lower = jnp.minimum(ends[0], upper)
    failed = ~readings.finite | ~jnp.isfinite(upper) | jnp.isnan(readings.bound)
    figures = upper, lower, readings.bound, readings.loss.value
    return Outcome._make([*(jnp.where(failed, jnp.nan, x) for x in figures), failed]), comparator


def warn_if_bound_fails(regret: Numeric, bound: Numeric, loss: Numeric) -> None:
    """A theorem cannot fail, so regret above its bound, past any rounding, shows a false claim."""
    regret, bound, loss = map(np.asarray, (regret, bound, loss))
    # A bound of zero gives no scale by which to tell rounding.
    if np.any((bound > 0) & (regret > 1.1 * bound + 1e-4 * np.abs(loss))):
        warnings.warn(
            "regret is above its bound, so an assumption is false: a regularizer's modulus (run "
            "check_regularizer), or the convexity or curvature of the losses",
            RuntimeWarning,
            stacklevel=3,
        )


def _certify(
    game: Game, key: Array, rounds: Array, paid: Total, steps: int, most: int | None
) -> tuple[Array, tuple[Array, Array]]:
    """The best fixed decision that was found, and the two ends of the regret's interval."""
    fixed = lax.stop_gradient(game)
    point, slope, gap, rounding = minimize_with_gap(
        lambda w: lax.stop_gradient(_total_loss(fixed, key, w, rounds, None)),
        fixed.comparators,
        game.zeros,
        steps,
    )
    # The envelope theorem: derivatives see the losses and the domain move, but not the point.
    at_point = _total_loss(game, key, point, rounds, most)
    reach = game.comparators.support(-slope)
    regret = paid.subtract(at_point.value).value + (reach - lax.stop_gradient(reach))
    rounding += 2 * jnp.finfo(point.dtype).eps * lax.stop_gradient(jnp.abs(paid.high))
    return point, (regret - rounding, regret + gap + rounding)


def _total_loss(game: Game, key: Array, w: Array, rounds: Array, most: int | None) -> Evaluation:
    """One pass over the first `rounds` losses, which are drawn again rather than stored."""
    size = max(1, min(_LONGEST_PASS_BLOCK, _PASS_ENTRIES // w.size, game.adversary.length or 2**31))
    evaluate = functools.partial(loss_and_gradient, game.adversary)

    def add_block(index: Array, sums: tuple[Total, Total, Array]) -> tuple[Total, Total, Array]:
        start = jnp.asarray(index * size, jnp.int32)
        rows = game.adversary.rows(key, start, size)
        values, gradients = (
            played(x, rounds - start, 0) for x in jax.vmap(evaluate, (None, 0))(w, rows)
        )
        value, gradient, magnitude = sums
        return (
            value.add(values.sum()),
            gradient.add(sum_of(gradients, 0)),
            magnitude + abs(values).sum(),
        )

    nothing = Total.zeros((), w.dtype)
    value, gradient, magnitude = lax.fori_loop(
        0,
        -(-(most or rounds) // size),
        add_block,
        (nothing, Total.zeros(w.shape, w.dtype), nothing.high),
    )
    return Evaluation(value, gradient.value, magnitude)
