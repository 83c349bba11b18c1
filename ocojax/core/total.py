"""Running sums that keep their digits over billions of terms."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import DTypeLike

from ocojax.core.module import Shape
from ocojax.core.norms import nonzero


class Total(NamedTuple):
    """A sum held as `high + low`, where `low` keeps what rounding dropped from `high`.

    >>> total = Total.zeros((), jnp.float32).add(1e8).add(1.0).add(-1e8)
    >>> float(total.value)
    1.0
    """

    high: Array
    low: Array

    @classmethod
    def zeros(cls, shape: Shape, dtype: DTypeLike) -> "Total":
        return cls(jnp.zeros(shape, dtype), jnp.zeros(shape, dtype))

    @property
    def value(self) -> Array:
        return self.high + self.low

    def add(self, term: Array) -> "Total":
        high, error = _two_sum(self.high, term)
        return Total(*_two_sum(high, self.low + error))

    def gathered(self, term: Array) -> "Total":
        """A cheaper `add`, which is as exact if `carried` follows within a few hundred terms."""
        return Total(self.high, self.low + term)

    def carried(self) -> "Total":
        return Total(*_two_sum(self.high, self.low))

    def subtract(self, other: "Total") -> "Total":
        high, error = _two_sum(self.high, -other.high)
        return Total(*_two_sum(high, (self.low - other.low) + error))


class Squares(NamedTuple):
    """Sums of squares, in units of the largest term so far, so that none overflows or vanishes."""

    unit: Array
    sums: Total

    @classmethod
    def like(cls, zeros: Array, unit: Array) -> "Squares":
        return cls(unit, Total(zeros, zeros))

    @property
    def root(self) -> Array:
        sums = self.sums.value
        return jnp.where(sums == 0, 0, self.unit * jnp.sqrt(nonzero(sums)))

    def gathered(self, terms: Array, largest: Array) -> "Squares":
        unit = jnp.maximum(self.unit, largest)
        shrink = jnp.where(unit > self.unit, jnp.square(self.unit / nonzero(unit)), 1)
        sums = Total(self.sums.high * shrink, self.sums.low * shrink)
        return Squares(unit, sums.gathered(jnp.square(terms / nonzero(unit))))


def exact_sum(terms: Array, axis: int) -> Total:
    """The sum of a few terms, to twice the working precision."""
    if terms.shape[axis] == 1:
        return Total(terms.squeeze(axis), jnp.zeros_like(terms.squeeze(axis)))
    # Parts rounded to the grid of a number well above their sum add up without error.
    grid = 4 * lax.stop_gradient(jnp.abs(terms).sum(axis, keepdims=True))
    coarse = (terms + grid) - grid
    return Total(coarse.sum(axis), (terms - coarse).sum(axis))


def _two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """The rounded sum and its exact error (Knuth)."""
    total = a + b
    b_taken = total - a
    return total, (a - (total - b_taken)) + (b - b_taken)
