"""The best sequence of experts with a limited number of switches."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ocojax.core import checks
from ocojax.core.module import Numeric, select, working_dtype
from ocojax.core.total import Total

MAX_TABLE_ENTRIES = 10_000_000
_MAX_PATH_ENTRIES = 2_000_000_000


class Switching(NamedTuple):
    """The expert that the best sequence follows in each round, and its total loss."""

    experts: Array
    loss: Array


def empty_table(switches: int, like: Array) -> Total:
    return Total.zeros((switches + 1, like.size), like.dtype)


def extended(table: Total, gains: Array) -> tuple[Total, tuple[Array, Array]]:
    """One round of the dynamic program, and its choices.

    table[j, i] is the most that a sequence gains which ends on expert i after at most j switches.
    """
    rows = jnp.arange(len(table.high))
    # The high parts alone can tie, or be out of order by a unit in the last place.
    leaders = jnp.argmax(table.high - table.high.max(1, keepdims=True) + table.low, 1)
    fewer = jax.tree.map(lambda part: jnp.roll(part[rows, leaders], 1)[:, None], table)
    switched = (fewer.subtract(table).value > 0) & (rows > 0)[:, None]
    return select(switched, fewer, table).add(gains.reshape(1, -1)), (
        switched,
        jnp.roll(leaders, 1),
    )


def checked_switches(switches: int, experts: int) -> int:
    return checks.integer("switches", switches, 0, max(MAX_TABLE_ENTRIES // experts - 1, 0))


def best_switching(losses: Numeric, switches: int) -> Switching:
    """The sequence of experts with the least loss among those that switch at most so often.

    `losses` is [rounds, experts]. Time and memory grow as rounds * experts * switches. To measure
    regret against it with no such memory, pass `switches` to `play`.

    >>> best = best_switching([[0, 1], [0, 1], [1, 0], [0, 0.5]], switches=1)
    >>> best.experts.tolist(), float(best.loss)
    ([0, 0, 1, 1], 0.5)
    """
    losses = checks.matrix("losses", losses)
    switches = min(checked_switches(switches, losses.shape[1]), len(losses) - 1)
    checks.integer("rounds * experts * switches", losses.size * switches, 0, _MAX_PATH_ENTRIES)
    return _best_switching(losses.astype(working_dtype(losses)), switches)


@functools.partial(jax.jit, static_argnames="switches")
def _best_switching(losses: Array, switches: int) -> Switching:
    table, choices = lax.scan(extended, empty_table(switches, losses[0]), -losses)
    last = jnp.argmax(table.high[-1] - table.high[-1].max() + table.low[-1])

    def back(
        at: tuple[Array, Array], choice: tuple[Array, Array]
    ) -> tuple[tuple[Array, Array], Array]:
        (row, expert), (switched, leaders) = at, choice
        return select(switched[row, expert], (row - 1, leaders[row]), at), expert

    _, experts = lax.scan(back, (jnp.full_like(last, switches), last), choices, reverse=True)
    return Switching(experts, -table.value[-1, last])
