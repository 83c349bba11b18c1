"""Fences that stop XLA's CPU backend from fusing work where that makes it slower.

It hands a large reduction to a fast library kernel, but takes the neighbouring elementwise work
along, and that runs up to 30 times slower there. It also copies cheap producers into their
consumers, and so repeats them for every sigma. `lax.optimization_barrier` is dropped before either
decision is made. No fence changes a value.
"""

import jax.numpy as jnp
from jax import Array, lax


def fence(x: Array) -> Array:
    """The identity, as an operation that the library does not take."""
    precision = jnp.finfo(x.dtype)
    return lax.reduce_precision(x, precision.nexp, precision.nmant)


def sum_of(x: Array, axis: int | tuple[int, ...] | None = None) -> Array:
    return fence(jnp.sum(fence(x), axis))


def max_of(x: Array) -> Array:
    return fence(jnp.max(fence(x)))


def difference(block: Array, other: Array) -> Array:
    """block - other, computed once and written to memory, as its operands are."""
    return lax.cond(
        lax.optimization_barrier(True),
        lambda: lax.optimization_barrier(block - jnp.broadcast_to(other, block.shape)),
        lambda: jnp.zeros_like(block),
    )
