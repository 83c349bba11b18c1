"""Stochastic mirror descent on f + mean loss, in which f is used whole and never linearised.

With weights b_t = t and their sums A_t, step t plays conjugate_grad(-sum_{s<t} b_s g_s / A_t). The
clock starts at 2 L / modulus, as if so many gradients had been zero: the first steps would
otherwise be 1 / modulus long, and a loss without a Lipschitz bound would overflow. The bound pays
for that head start.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ocojax.core.module import PyTree
from ocojax.core.total import Total
from ocojax.optim.finite_sum.batch import over_path
from ocojax.optim.finite_sum.fit import Fit
from ocojax.optim.finite_sum.oracles import LinearModel, Oracle, Turn, Verdict, Walk
from ocojax.regularizers import Regularizer

_SEGMENT = 256
# The examples that are drawn at once.
_MOST_DRAWS = 2**16


class Stream(NamedTuple):
    """A run between two segments of steps. The next point is conjugate_grad(walk.theta)."""

    walk: Walk
    clock: Total
    weight: Total  # The sum of b_t over the steps taken.
    mean: Total
    mean_intercept: Total
    stability: Total  # The sum in the bound.

    @classmethod
    def at(cls, theta: Array, intercept: Array, clock: Array, notes: PyTree = None) -> "Stream":
        def zeros(like: Array) -> Total:
            return Total.zeros(like.shape, theta.dtype)

        none = zeros(clock)
        walk = Walk(theta, intercept, notes)
        return cls(walk, none.add(clock), none, zeros(theta), zeros(intercept), none)


def segment_length(oracle: Oracle, batch_size: int) -> int:
    return oracle.lazy_steps or max(1, min(_SEGMENT, _MOST_DRAWS // batch_size))


def head_start(f: Regularizer, smoothness: Array) -> Array:
    return jnp.minimum(2 * smoothness / f.modulus, 1e15)


def advance(
    oracle: Oracle,
    f: Regularizer,
    smoothness: Array,
    stream: Stream,
    batches: Array,
    count: Array,
    chance: Array,
) -> Stream:
    """Take a step on each of the first `count` rows of `batches`. `chance` is uniform on [0, 1)."""
    first, dtype = stream.clock.value + 1, stream.walk.theta.dtype

    def shrink(later: Array) -> Array:
        """A at this segment's first step, over A so many steps later."""
        return 1 / ((1 + later / first) * (1 + later / (first + 1)))

    later = jnp.arange(len(batches), dtype=dtype)
    weights = jnp.where(later < count, first + later, 0)
    rates = 2 * (1 + later / first) / (first + 1)
    # The intercept steps as would a constant feature as long as a row, or as 1 / sqrt(t) if faster.
    pace = jnp.maximum(head_start(f, smoothness), jnp.sqrt(first + later)) / (first + later)
    turns = Turn(batches, weights, rates, shrink(later), pace)

    def step(index: Array, carry: tuple[Walk, PyTree, Array]) -> tuple[Walk, PyTree, Array]:
        walk, (total, intercepts), sizes = carry
        turn = jax.tree.map(lambda column: column[index], turns)
        w = None if oracle.lazy_steps else oracle.decide(f, turn.shrink * walk.theta)
        sums = (
            total if w is None else total + turn.weight * w,
            intercepts + turn.weight * walk.intercept,
        )
        walk, size = oracle.step(f, turn, w, walk)
        return walk, sums, sizes + size * turn.weight / (turn.weight + 1)

    walk, weight = stream.walk, weights.sum()
    total = None if oracle.lazy_steps else jnp.zeros_like(walk.theta)
    carry = walk, (total, jnp.zeros_like(walk.intercept)), jnp.zeros((), dtype)
    taken = jnp.int32(0)
    if oracle.lazy_steps:
        # One iterate, drawn by its weight, stands for the segment's. The bound is on a mean over
        # the draws, so it holds as it is.
        taken = jnp.minimum(jnp.sum(jnp.cumsum(weights) < chance * weight), count - 1).astype(
            jnp.int32
        )
        carry = lax.fori_loop(jnp.int32(0), taken, step, carry)
        drawn = oracle.decide(f, turns.shrink[taken] * carry[0].theta)
    walk, (total, intercepts), sizes = lax.fori_loop(taken, count, step, carry)

    so_far = stream.weight.add(weight)

    def averaged(mean: Total, newest: Array) -> Total:
        return mean.add((newest - mean.value) * (weight / so_far.value))

    return Stream(
        walk=walk._replace(theta=walk.theta * shrink(count.astype(dtype))),
        clock=stream.clock.add(count.astype(dtype)),
        weight=so_far,
        mean=averaged(stream.mean, drawn if total is None else total / weight),
        mean_intercept=averaged(stream.mean_intercept, intercepts / weight),
        stability=stream.stability.add(sizes / f.modulus),
    )


@functools.partial(jax.jit, static_argnames="batch_size")
def solve(
    oracle: Oracle, f: Regularizer, key: Array, tol: Array, max_steps: Array, batch_size: int
) -> Fit:
    oracle = oracle.prepared()
    length, zeros = segment_length(oracle, batch_size), oracle.zeros
    one_pass = jnp.int32(-(-oracle.examples // batch_size))

    def solve_one(f: Regularizer) -> Fit:
        smoothness = oracle.smoothness(f, batch_size)
        clock = head_start(f, smoothness)

        def segment(end: Array, state: tuple[Array, Stream]) -> tuple[Array, Stream]:
            steps, stream = state
            keys = jax.random.split(jax.random.fold_in(key, steps))
            batches = jax.random.randint(
                keys[0], (length, batch_size), 0, oracle.examples, jnp.int32
            )
            count, chance = (
                jnp.minimum(length, end - steps),
                jax.random.uniform(keys[1], (), zeros.dtype),
            )
            return steps + count, advance(oracle, f, smoothness, stream, batches, count, chance)

        def stretch(state: tuple[Array, Stream, Verdict]) -> tuple[Array, Stream, Verdict]:
            # A gap costs a few passes, so the checks grow sparse.
            end = state[0] + jnp.minimum(jnp.maximum(one_pass, state[0] // 2), max_steps - state[0])
            steps, stream = lax.while_loop(
                lambda state: state[0] < end, functools.partial(segment, end), state[:2]
            )
            means = stream.mean.value, stream.mean_intercept.value
            return steps, stream, oracle.certify(f, *means, stream.walk.notes)

        stream = Stream.at(zeros, zeros[:1].T, clock, oracle.notes())
        unknown = Verdict(zeros[0], *jnp.full(2, jnp.inf, zeros.dtype))
        steps, stream, (intercept, objective, gap) = lax.while_loop(
            lambda state: (state[0] < max_steps) & (state[2].gap > tol),
            stretch,
            (jnp.int32(0), stream, unknown),
        )
        height = jnp.minimum(oracle.height(f), f.range(oracle.shape).astype(zeros.dtype))
        bound = (clock * (clock + 1) / 2 * height + stream.stability.value) / stream.weight.value
        if isinstance(oracle, LinearModel) and oracle.problem.has_intercept:
            bound = jnp.full_like(bound, jnp.inf)
        weights = stream.mean.value.reshape(oracle.shape)
        return Fit(weights, intercept, objective, gap, gap <= tol, steps, bound)

    return over_path(solve_one, f)(f)
