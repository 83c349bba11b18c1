"""Stochastic mirror descent on data that arrives in parts."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ocojax.core.module import cast
from ocojax.core.total import Total
from ocojax.optim.finite_sum.oracles import LinearModel
from ocojax.optim.finite_sum.problem import Problem
from ocojax.optim.finite_sum.stochastic import Stream, advance, head_start, segment_length
from ocojax.optim.leaves import dual_near
from ocojax.regularizers import Regularizer


class Online(NamedTuple):
    stream: Stream
    smoothness: Array  # The largest so far.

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
    oracle, zeros = oracle.prepared(), oracle.zeros
    smoothness = jnp.maximum(oracle.smoothness(f, batch_size), online.smoothness if online else 0)
    least = head_start(f, smoothness)
    stream = online.stream if online else Stream.at(zeros, zeros[:1].T, least)
    stream = stream._replace(clock=stream.clock.add(jnp.maximum(least - stream.clock.value, 0)))
    if online is None and fitted is not None:
        # The fit counts as one pass over its examples.
        w, intercept = fitted[0], fitted[1][:, None]
        steps = (fitted[2] / batch_size).astype(w.dtype)
        theta = dual_near(f, w.reshape(oracle.shape), 1e-30).reshape(w.shape)
        stream = Stream.at(theta, intercept, least + steps)._replace(
            weight=stream.weight.add(steps * (least + steps / 2)),
            mean=Total(w, zeros),
            mean_intercept=Total(intercept, 0 * intercept),
        )
    length, steps = segment_length(oracle, batch_size), -(-oracle.examples // batch_size)

    def segment(index: Array, stream: Stream) -> Stream:
        # The last minibatch is filled up from the first rows.
        rows = index * (length * batch_size) + jnp.arange(length * batch_size, dtype=jnp.int32)
        batches, count = rows.reshape(length, -1) % oracle.examples, steps - index * length
        middle = jnp.full((), 0.5, zeros.dtype)
        return advance(oracle, f, smoothness, stream, batches, jnp.minimum(count, length), middle)

    return Online(lax.fori_loop(jnp.int32(0), -(-steps // length), segment, stream), smoothness)
