"""Kernels over a block of rounds, in forms that XLA turns into vector code.

A block has its rounds on the last axis, where they fill the vector lanes in any dimension.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ocojax.core.fences import difference, sum_of
from ocojax.core.module import PyTree
from ocojax.core.norms import nonzero, product
from ocojax.core.total import Total, exact_sum

T = TypeVar("T")

# The rounds in one plain sum. Every block's length is a power of two.
_SPAN = 32
# Terms of a reduction that LLVM still unrolls, and so vectorises, with an exponential in each.
_UNROLLED = 8
_MAPPED_ENTRIES = 2**16
# A near-minimax fit of (2^r - 1)/r on [-1/2, 1/2], lowest power first.
_EXP2_COEFFICIENTS = (0.6931472, 0.24022648, 0.055503324, 0.009618438, 0.0013398874, 0.0001535336)


def each_round(function: Callable[..., T]) -> Callable[..., T]:
    """A function of one round's arrays, applied to blocks."""
    return jax.vmap(function, in_axes=-1, out_axes=-1)


def as_matrix(block: Array) -> Array:
    """[*shape, rounds] as [entries, rounds]."""
    return block.reshape(-1, block.shape[-1])


def rows_from(table: Array, start: Array | int, count: int) -> Array:
    """`count` consecutive rows, with the last one repeated past the end."""

    def gathered() -> Array:
        return jnp.take(table, start + jnp.arange(count, dtype=jnp.int32), 0, mode="clip")

    if count > len(table) or jax.default_backend() != "cpu":  # Elsewhere a branch waits.
        return gathered()
    # A gather copies entry by entry.
    within = start <= len(table) - count
    return lax.cond(within, lambda: lax.dynamic_slice_in_dim(table, start, count), gathered)


def map_rows(function: Callable[[Array], Array], table: Array) -> Array:
    """One number for each row, some rows at a time. `lax.map` would copy the table first."""
    count = max(1, min(len(table), _MAPPED_ENTRIES // table[0].size))
    starts = np.arange(0, len(table), count, dtype=np.int32)
    parts = lax.map(lambda start: jax.vmap(function)(rows_from(table, start, count)), starts)
    return parts.ravel()[: len(table)]


def played(block: Array, count: Array, axis: int = -1) -> Array:
    """The block with zeros after its first `count` rounds."""
    rounds = lax.broadcasted_iota(jnp.int32, block.shape, axis % block.ndim)
    return jnp.where(rounds < count, block, 0)


def round_sums(block: Array) -> Array:
    """Each round's sum over its entries."""
    return sum_of(as_matrix(block), 0)


def excess(points: Array, vectors: Array, anchor: Array) -> Array:
    """Each round's <point - anchor, vector>: exactly zero where the point is the anchor."""
    return round_sums((points - anchor[..., None]) * vectors)


def inner_products(point: Array, vectors: Array) -> Array:
    """Each round's <point, vector>."""
    return round_sums(point[..., None] * vectors)


class Gradients(NamedTuple):
    """A block of gradients, with their sums."""

    each: Array
    centered: Array  # Less each round's `Domain.offset`. The sums are of these.
    before: Array  # For each round, the sum over the block's earlier rounds.
    total: Total
    contexts: PyTree  # What the adversary showed before each round.

    @classmethod
    def of(cls, block: Array, offsets: Array, contexts: PyTree) -> "Gradients":
        centered = difference(block, offsets)
        before, span_sums = _prefix_sums(centered)
        # Pairs of spans are added plainly: the shortest blocks then need no exact sum.
        if span_sums.shape[-1] > 1:
            span_sums = span_sums[..., ::2] + span_sums[..., 1::2]
        return cls(block, centered, before, exact_sum(span_sums, -1), contexts)


def _prefix_sums(block: Array) -> tuple[Array, Array]:
    """Each round's sum of the earlier ones, by products with 0/1 matrices; and each span's sum."""
    rounds = block.shape[-1]
    span = min(rounds, _SPAN)
    spans = block.reshape(-1, span)
    within = _product(spans, np.arange(span)[:, None] < np.arange(span))
    sums = (within[:, -1] + spans[:, -1]).reshape(*block.shape[:-1], -1)
    if rounds == span:
        return within.reshape(block.shape), sums
    if rounds >= span**2:
        across = jnp.repeat(_prefix_sums(sums)[0], span, -1)
    else:  # With few spans, a product spreads their sums faster than a broadcast does.
        earlier = np.arange(rounds // span)[:, None] < np.arange(rounds) // span
        across = _product(as_matrix(sums), earlier).reshape(block.shape)
    return within.reshape(block.shape) + across, sums


def norms_before(sizes: Array, start: Array) -> Array:
    """For each round, the l2 norm of `start` and the earlier sizes.

    Squares span twice the range of the type, so they are summed in two fixed units. A unit taken
    from the block would let a late outlier flush the early rounds to zero.
    """
    exponent = jnp.finfo(sizes.dtype).maxexp
    fine, coarse, most = (2.0 ** (exponent * share // 64) for share in (-20, 25, 28))

    def sums(unit: float) -> Array:
        first, terms = (jnp.square(jnp.minimum(x / unit, most)) for x in (start, sizes))
        return first + _prefix_sums(terms)[0]

    small, large = sums(fine), sums(coarse)
    fits = small < most**2
    root = jnp.sqrt(nonzero(jnp.where(fits, small, large)))
    return jnp.where(fits, (small > 0) * fine * root, coarse * root)


def _product(matrix: Array, chosen: np.ndarray) -> Array:
    return product(matrix, jnp.asarray(chosen, matrix.dtype))


def stacked_total(rows: Array) -> Total:
    """The sum of rounds that are stacked on the first axis."""
    return exact_sum(sum_of(rows.reshape(-1, min(len(rows), _SPAN), *rows.shape[1:]), 1), 0)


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
