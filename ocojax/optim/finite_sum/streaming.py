"""Stochastic mirror descent on data that arrives in parts."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ocojax.core.module import cast
from ocojax.core.total import Total
from ocojax.optim.finite_sum.losses import means
from ocojax.optim.finite_sum.oracles import LinearModel
from ocojax.optim.finite_sum.problem import Problem
from ocojax.optim.finite_sum.stochastic import Stream, advance, head_start, segment_length
from ocojax.optim.leaves import dual_near
from ocojax.regularizers import Regularizer


class Online(NamedTuple):
    stream: Stream
    steps: Array
    # The mean of the targets so far, and their mean distance from it.
    center: Array
    spread: Array

    @property
    def weights(self) -> np.ndarray:
        """[features, outputs]"""
        return np.asarray(self.stream.mean.value)

    @property
    def intercept(self) -> np.ndarray:
        return np.asarray(self.stream.mean_intercept.value)[:, 0]


def learn_from(
    problem: Problem,
    f: Regularizer,
    batch_size: int,
    online: Online | None,
    fitted: tuple[np.ndarray, np.ndarray, int] | None,
) -> Online:
    """One pass, in order. A first one may start from `fitted` weights, intercept and examples."""
    oracle, dtype = LinearModel.of(problem, f, batch_size), problem.y.dtype
    return _learn(oracle, *cast((f, online, fitted), dtype), batch_size=batch_size)


@functools.partial(jax.jit, static_argnames="batch_size")
def _learn(
    oracle: LinearModel,
    f: Regularizer,
    online: Online | None,
    fitted: tuple[Array, Array, Array] | None,
    batch_size: int,
) -> Online:
    problem, zeros = oracle.problem, oracle.zeros
    steps = -(-oracle.examples // batch_size)
    earlier = online.steps if online else (fitted[2] / batch_size if fitted else 0 * zeros[0, 0])
    share = steps / (steps + earlier) if online else 1
    center = means(problem.y, problem.shares) * problem.has_intercept
    center = online.center + share * (center - online.center) if online else center
    spread = problem.mean(jnp.abs(problem.y - center[:, None])) / len(center)
    spread = jnp.where(spread > 0, spread, jnp.abs(center).mean())
    spread = online.spread + share * (spread - online.spread) if online else spread
    oracle = oracle.prepared(spread)

    # Each part sets its own head start, so that an outlier shortens the steps of that part alone.
    smoothness = oracle.smoothness(f, batch_size)
    clock = head_start(f, smoothness) + earlier
    stream = Stream.at(zeros, zeros[:1].T, clock)
    if online:
        stream = online.stream._replace(clock=stream.clock)
    elif fitted:
        w, intercept = fitted[0], fitted[1][:, None]
        theta = dual_near(f, w.reshape(oracle.shape), 1e-30).reshape(w.shape)
        stream = Stream.at(theta, intercept, clock)._replace(
            mean=Total(w, zeros), mean_intercept=Total(intercept, 0 * intercept)
        )
    stream = stream._replace(weight=Total(earlier * (clock - earlier / 2), 0 * clock))
    length = segment_length(oracle, batch_size)

    def segment(index: Array, stream: Stream) -> Stream:
        # The last minibatch is filled up from the first rows.
        rows = index * (length * batch_size) + jnp.arange(length * batch_size, dtype=jnp.int32)
        batches, count = rows.reshape(length, -1) % oracle.examples, steps - index * length
        middle = jnp.full((), 0.5, zeros.dtype)
        return advance(oracle, f, smoothness, stream, batches, jnp.minimum(count, length), middle)

    stream = lax.fori_loop(jnp.int32(0), -(-steps // length), segment, stream)
    return Online(stream, earlier + steps, center, spread)
