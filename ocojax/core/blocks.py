"""Kernels over a block of rounds, in forms that XLA turns into vector code.

A block has its rounds on the last axis, where they fill the vector lanes in any dimension. Rounds
that a scan has stacked on the first axis are not worth transposing: pass `axis=0` for those.
"""

import math
from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from ocojax.core.fences import fence, sum_of
from ocojax.core.total import Total

T = TypeVar("T")

# Rounds summed by one triangular matrix product. Longer blocks are powers of two.
_SPAN = 32
# Terms of a reduction that LLVM still unrolls, and so vectorises, with an exponential in each.
_UNROLLED = 8
# A near-minimax fit of (2^r - 1)/r on [-1/2, 1/2], lowest power first.
_EXP2_COEFFICIENTS = (0.6931472, 0.24022648, 0.055503324, 0.009618438, 0.0013398874, 0.0001535336)


def each_round(function: Callable[..., T], axis: int = -1) -> Callable[..., T]:
    """A function of one round's arrays, applied to blocks."""
    return jax.vmap(function, in_axes=axis, out_axes=axis)


def as_matrix(block: Array) -> Array:
    """[*shape, rounds] as [entries, rounds]."""
    return block.reshape(-1, block.shape[-1])


def played(block: Array, count: Array, axis: int = -1) -> Array:
    """The block with zeros after its first `count` rounds."""
    rounds = lax.broadcasted_iota(jnp.int32, block.shape, axis % block.ndim)
    return jnp.where(rounds < count, block, 0)


def round_sums(block: Array, axis: int = -1) -> Array:
    """Each round's sum over its entries."""
    return sum_of(block, tuple(np.delete(range(block.ndim), axis).tolist()))


def excess(points: Array, vectors: Array, anchor: Array, axis: int = -1) -> Array:
    """Each round's <point - anchor, vector>: exactly zero where the point is the anchor."""
    return round_sums((points - jnp.expand_dims(anchor, axis)) * vectors, axis)


def inner_products(point: Array, vectors: Array, axis: int = -1) -> Array:
    """Each round's <point, vector>."""
    return round_sums(jnp.expand_dims(point, axis) * vectors, axis)


def total(block: Array, axis: int = -1) -> Total:
    """The sum over the rounds of a block in memory, with no more rounding than 64 terms have."""
    axis %= block.ndim
    span = min(block.shape[axis], 2 * _SPAN)
    spans = block.reshape(*block.shape[:axis], -1, span, *block.shape[axis + 1 :])
    sums = fence(spans.sum(axis + 1))
    if sums.shape[axis] == 1:
        return Total(sums.squeeze(axis), jnp.zeros_like(sums.squeeze(axis)))
    # Parts rounded to the grid of a number well above their sum add up without error.
    grid = 4 * lax.stop_gradient(jnp.abs(sums).sum(axis, keepdims=True))
    coarse = (sums + grid) - grid
    return Total(coarse.sum(axis), (sums - coarse).sum(axis))


def descend(start: Array, steps: Array) -> Array:
    """For each round, `start` less the steps of the rounds before it."""
    return start[..., None] - _sums_before(as_matrix(steps)).reshape(steps.shape)


def _sums_before(steps: Array) -> Array:
    """Prefix sums as products with 0/1 matrices: within spans of rounds, and across them."""
    entries, rounds = steps.shape
    span = min(rounds, _SPAN)
    spans = steps.reshape(-1, span)
    within = _product(spans, np.triu(np.ones((span, span), steps.dtype), 1))
    if rounds == span:
        return within
    sums = (within[:, -1] + spans[:, -1]).reshape(entries, -1)
    if rounds > _SPAN**2 // 2:
        across = jnp.repeat(_sums_before(sums), span, 1)
    else:  # With few spans, a product spreads their sums faster than a broadcast does.
        earlier = np.arange(rounds // span)[:, None] < np.arange(rounds)[None] // span
        across = _product(sums, earlier.astype(steps.dtype))
    return across + within.reshape(steps.shape)


def _product(a: ArrayLike, b: ArrayLike) -> Array:
    return jnp.matmul(a, b, precision=lax.Precision.HIGHEST)


def softmax_means(logits: Array, rate: Array, values: Array) -> tuple[Array, Array]:
    """Each column's softmax(rate * logits), and the mean of `values` under it.

    `logits` must be at most 0. Where only the means are used, no weight is ever stored.
    """

    def exponentials(rows: slice, groups: int) -> Array:
        return _exp2(logits[rows].reshape(groups, -1) * (rate * math.log2(math.e)))

    def sums(rows: slice, groups: int) -> tuple[Array, ...]:
        weights = exponentials(rows, groups)
        zero = np.zeros((), weights.dtype)
        # One reduction with two results computes each exponential once.
        partial = lax.reduce(
            (weights, weights * values[rows].reshape(groups, -1)),
            (zero, zero),
            lambda a, b: (a[0] + b[0], a[1] + b[1]),
            (0,),
        )
        return tuple(part.reshape(-1, rounds).sum(0) for part in partial)

    entries, rounds = logits.shape
    spare = entries % _UNROLLED
    parts = [sums(slice(0, entries - spare), _UNROLLED)] if entries > spare else []
    parts += [sums(slice(entries - spare, entries), spare)] if spare else []
    mass, moment = (sum(terms[1:], terms[0]) for terms in zip(*parts, strict=True))
    return exponentials(slice(None), entries) / mass[None], moment / mass


@jax.custom_jvp
def _exp2(y: Array) -> Array:
    """2 ** y for y <= 0. In float32 this takes half the time of XLA's, which covers every y."""
    if y.dtype != jnp.float32:
        return jnp.exp2(y)
    y = jnp.maximum(y, -127)
    whole = jnp.round(y)
    fraction = y - whole
    series = _EXP2_COEFFICIENTS[-1] * fraction
    for coefficient in _EXP2_COEFFICIENTS[-2::-1]:
        series = (series + coefficient) * fraction
    # Adding 2^23 leaves the biased exponent in the low bits; -127 becomes an exact zero.
    exponent = lax.bitcast_convert_type(whole + (2**23 + 127), jnp.int32) << 23
    return (1 + series) * lax.bitcast_convert_type(exponent, jnp.float32)


_exp2.defjvps(lambda tangent, answer, y: tangent * answer * math.log(2))
