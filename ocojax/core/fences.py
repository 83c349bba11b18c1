"""Fences that stop XLA's CPU backend from fusing work where that makes it slower.

It hands a large reduction to a fast library kernel, but takes the neighbouring elementwise work
along, and that runs up to 30 times slower there. It also copies cheap producers into their
consumers, and so repeats them for every sigma. `lax.optimization_barrier` is dropped before either
decision is made. No fence changes a value.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax


def fence(x: Array) -> Array:
    """The identity, as an operation that the library does not take."""
    precision = jnp.finfo(x.dtype)
    return lax.reduce_precision(x, precision.nexp, precision.nmant)


def sum_of(x: Array, axis: int | None = None) -> Array:
    return fence(jnp.sum(fence(x), axis))


def max_of(x: Array) -> Array:
    return fence(jnp.max(fence(x)))


def stored(compute: Callable[[], Array]) -> Array:
    """compute(), done once and written to memory."""

    def written() -> Array:
        return lax.optimization_barrier(compute())

    if jax.default_backend() != "cpu":  # Elsewhere a branch waits for the host.
        return written()
    like = jax.eval_shape(compute)
    return lax.cond(
        lax.optimization_barrier(True), written, lambda: jnp.zeros(like.shape, like.dtype)
    )


def difference(block: Array, amounts: Array) -> Array:
    return stored(lambda: block - jnp.broadcast_to(amounts, block.shape))
