"""The matrix of features, dense or sparse, as the products that solvers ask of it.

Weights are [features, outputs], and anything with a number for each example is [outputs, examples].
"""

import functools
import math
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ocojax.core.fences import fence
from ocojax.core.module import Module
from ocojax.core.norms import as_two_columns, largest_entry, nonzero, product
from ocojax.core.transfer import RUN, padded, to_device

T = TypeVar("T")
einsum = functools.partial(jnp.einsum, precision=lax.Precision.HIGHEST)
# The nonzeros in one piece of a sparse row.
_WIDTH = 8
# The dense rows from which the features' scales are judged.
_SAMPLE = 2048


class Design(Module):
    @property
    def features(self) -> int:
        raise NotImplementedError

    def times(self, w: Array) -> Array:
        raise NotImplementedError

    def column(self, index: Array) -> Array:
        """One feature, as [1, examples]."""
        raise NotImplementedError

    @property
    def largest(self) -> Array:
        """The largest |entry|."""
        raise NotImplementedError

    def transposed(self, amounts: Array) -> Array:
        """The rows, summed with these amounts."""
        raise NotImplementedError

    def variances(self, weights: Array, centered: bool) -> Array:
        """About the diagonal of X' diag(weights) X."""
        raise NotImplementedError

    @property
    def squared_lengths(self) -> Array:
        raise NotImplementedError

    def magnitudes(self, shares: Array) -> Array:
        """About the mean size of each feature."""
        raise NotImplementedError

    def batch_times(self, batch: Array, rows_of_w: Callable[[Any], Array], outputs: int) -> Array:
        """The scores of some examples. `rows_of_w(index)` gives w[index]."""
        raise NotImplementedError

    def batch_add(self, batch: Array, amounts: Array, target: Array) -> Array:
        """target, plus those examples' rows summed with these amounts."""
        raise NotImplementedError


class Dense(Design):
    matrix: Array

    @property
    def features(self) -> int:
        return self.matrix.shape[1]

    def times(self, w: Array) -> Array:
        # With the transpose folded in, a product with a few outputs takes three times as long.
        return fence(as_two_columns(functools.partial(product, self.matrix), w)).T

    def column(self, index: Array) -> Array:
        return self.matrix[None, :, index]

    @property
    def largest(self) -> Array:
        return largest_entry(self.matrix)

    def transposed(self, amounts: Array) -> Array:
        rows = self.matrix
        # Separate sums over runs of rows round less, and keep more cores busy.
        runs = math.gcd(len(rows) // RUN, 32) if len(rows) < 2**15 else len(rows) // 1024

        def multiply(columns: Array) -> Array:
            pieces = (
                columns.T.reshape(columns.shape[1], runs, -1),
                rows.reshape(runs, -1, self.features),
            )
            return einsum("krn,rnd->rkd", *pieces).sum(0).T

        return as_two_columns(multiply, amounts.T)

    @property
    def squared_lengths(self) -> Array:
        return jnp.square(self.matrix).sum(1)

    def magnitudes(self, shares: Array) -> Array:
        rows, weights = self._sample(shares, _SAMPLE // 4)
        return einsum("n,nd->d", weights, jnp.abs(rows))

    def variances(self, weights: Array, centered: bool) -> Array:
        sums = jnp.square(self.root(weights, _SAMPLE, centered)).sum(0)
        if len(self.matrix) <= _SAMPLE:
            return sums
        # A feature that the sample missed is rare, but not absent.
        return jnp.where(sums == 0, sums.mean() / _SAMPLE, sums)

    def root(self, weights: Array, count: int, centered: bool) -> Array:
        """At most `count` rows R such that R' R is about X' diag(weights) X."""
        rows, weights = self._sample(weights, count)
        if centered:
            rows -= einsum("n,nd->d", weights / nonzero(weights.sum()), rows)[None]
        return rows * jnp.sqrt(weights)[:, None]

    def _sample(self, weights: Array, count: int) -> tuple[Array, Array]:
        """At most `count` rows, with weights, that stand for all rows with these weights."""
        if count >= len(self.matrix):
            return self.matrix, weights
        # One draw from each stratum, at offsets that fall in step with no period of the data.
        strata = np.arange(count)
        positions = ((strata + strata * 0.6180339887 % 1) / count).astype(weights.dtype)
        ends = jnp.cumsum(weights)
        chosen = jnp.searchsorted(ends, positions * ends[-1], "right")
        return self.matrix.at[chosen].get(mode="clip"), jnp.full(count, ends[-1] / count)

    def batch_times(self, batch: Array, rows_of_w: Callable[[Any], Array], outputs: int) -> Array:
        return Dense(self.matrix[batch]).times(rows_of_w(...))

    def batch_add(self, batch: Array, amounts: Array, target: Array) -> Array:
        return target + einsum("kn,nd->dk", amounts, self.matrix[batch])


class Sparse(Design):
    """Rows cut into pieces of one width, so that a long row does not make the short ones dear."""

    values: Array  # [pieces, width]
    columns: Array
    owners: Array  # Each piece's row.
    starts: Array  # Each row's first piece, and the end of the last row.
    column_count: int

    @classmethod
    def of(cls, csr: Any, dtype: np.dtype, rows: int) -> "Sparse":
        lengths = np.diff(csr.indptr)
        counts = -(-lengths // _WIDTH)
        starts = np.concatenate([[0], np.cumsum(counts)])
        slots = padded(int(starts[-1])) * _WIDTH
        # Each row's nonzeros, then the gap up to the end of its last piece.
        runs = np.stack([lengths, counts * _WIDTH - lengths], 1).ravel()
        filled = np.repeat(np.tile([True, False], len(lengths)), runs)
        values, columns = np.zeros(slots, csr.dtype), np.zeros(slots, np.int32)
        values[: len(filled)][filled], columns[: len(filled)][filled] = csr.data, csr.indices
        owners = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
        return cls(
            to_device(values.reshape(-1, _WIDTH), dtype),
            to_device(columns.reshape(-1, _WIDTH)),
            to_device(owners, rows=slots // _WIDTH),
            to_device(np.pad(starts, (0, rows - len(counts)), "edge"), np.int32),
            csr.shape[1],
        )

    @property
    def features(self) -> int:
        return self.column_count

    @property
    def row_size(self) -> float:
        """The slots in a mean row."""
        return self.values.size / (len(self.starts) - 1)

    def times(self, w: Array) -> Array:
        return _scores(self.values, take(w, self.columns), self.owners, len(self.starts) - 1)

    def column(self, index: Array) -> Array:
        chosen = (self.columns == index)[..., None].astype(self.values.dtype)
        return _scores(self.values, chosen, self.owners, len(self.starts) - 1)

    @property
    def largest(self) -> Array:
        return largest_entry(self.values)

    def transposed(self, amounts: Array) -> Array:
        # A common feature's terms are added one by one, and float32 would lose a percent of them.
        with jax.enable_x64(True):
            zeros = jnp.zeros((self.features, len(amounts)), jnp.float64)
            return _added(zeros, self.values, self.columns, self.owners, amounts).astype(
                amounts.dtype
            )

    def variances(self, weights: Array, centered: bool) -> Array:
        squares = self.replace(values=self.values**2).transposed(weights[None])[:, 0]
        if not centered:
            return squares
        sums = self.transposed(weights[None])[:, 0]
        return jnp.maximum(squares - sums * sums / nonzero(weights.sum()), 1e-6 * squares)

    def magnitudes(self, shares: Array) -> Array:
        return self.replace(values=jnp.abs(self.values)).transposed(shares[None])[:, 0]

    @property
    def squared_lengths(self) -> Array:
        return _scores(self.values, self.values[..., None], self.owners, len(self.starts) - 1)[0]

    def batch_times(self, batch: Array, rows_of_w: Callable[[Any], Array], outputs: int) -> Array:
        def add(scores: Array, values: Array, columns: Array, owners: Array) -> Array:
            return scores + _scores(values, rows_of_w(columns), owners, len(batch))

        return self._over_pieces(batch, add, jnp.zeros((outputs, len(batch)), self.values.dtype))

    def batch_add(self, batch: Array, amounts: Array, target: Array) -> Array:
        return self._over_pieces(batch, functools.partial(_added, amounts=amounts), target)

    def _over_pieces(self, batch: Array, visit: Callable[..., T], carry: T) -> T:
        """Visit the pieces of some rows, in chunks of which one usually holds them all."""
        size = math.ceil(1.15 * len(batch) * self.row_size / _WIDTH) + 1
        counts = self.starts[batch + 1] - self.starts[batch]
        ends = jnp.cumsum(counts, dtype=jnp.int32)
        jumps = self.starts[batch + 1] - ends

        def visit_chunk(chunk: Array, carry: T) -> T:
            slots = chunk * size + jnp.arange(size, dtype=jnp.int32)
            passed = jnp.zeros(size, jnp.int32).at[jnp.maximum(ends[:-1] - chunk * size, 0)]
            owners = jnp.cumsum(passed.add(1, mode="drop"), dtype=jnp.int32)
            pieces = jnp.minimum(slots, ends[-1] - 1) + take(jumps, owners)
            values = jnp.where((slots < ends[-1])[:, None], take(self.values, pieces), 0)
            return visit(carry, values, take(self.columns, pieces), owners)

        return lax.fori_loop(jnp.int32(0), -(-ends[-1] // size), visit_chunk, carry)


def take(array: Array, index: Any) -> Array:
    return array.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _scores(values: Array, weights: Array, owners: Array, rows: int) -> Array:
    # Written out, the sum joins the gather in one kernel; as a reduction it is 20 times slower.
    pieces = sum(values[:, slot, None] * weights[:, slot] for slot in range(_WIDTH))
    return jax.ops.segment_sum(pieces, owners, rows).T


def _added(target: Array, values: Array, columns: Array, owners: Array, amounts: Array) -> Array:
    terms = values[..., None] * take(amounts.T, owners)[:, None]
    return target.at[columns].add(
        terms.astype(target.dtype), mode="promise_in_bounds", wrap_negative_indices=False
    )
