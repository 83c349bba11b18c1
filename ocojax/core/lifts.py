"""Lifts: ways to read a matrix as a vector of values, and to act on it through them.

The vector function must ignore the order of the values, and (but for `Eigenvalues`) their signs.
Its lift then keeps its conjugate, its modulus and its range, with the norm lifted likewise.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.tree_util import Partial

from ocojax.core import linalg
from ocojax.core.module import Module, PyTree, Shape, static
from ocojax.core.norms import divide, inner, nonzero, product

# A function of a module, whose fields may be differentiated, and of a vector of values.
OfValues = Callable[[Any, Array], Array]


class Lift(Module):
    def value_shape(self, shape: Shape) -> Shape:
        """The shape of a point's values. A shape that this lift cannot read is refused."""
        raise NotImplementedError

    def scalar(self, function: OfValues, owner: PyTree, x: Array) -> Array:
        """function(owner, values of x)."""
        raise NotImplementedError

    def map(self, function: OfValues, owner: PyTree, x: Array) -> Array:
        """x with its values replaced by function(owner, values)."""
        raise NotImplementedError

    def values(self, x: Array) -> Array:
        raise NotImplementedError

    def admits(self, x: Array, slack: float) -> Array:
        """Whether x is of the kind that `map` returns."""
        return jnp.array(True)

    def constant(self, x: Array) -> Array:
        """A part of x that moves all its values alike."""
        raise ValueError(f"{type(self).__name__} have no sign, so they cannot lie on a simplex")


class Rows(Lift):
    """The l2 norm of each row; or, given a label for each row, of each group of rows."""

    groups: Any = static(default=None)

    def __post_init__(self) -> None:
        if self.groups is not None:
            labels = np.asarray(self.groups)
            if labels.ndim != 1 or labels.size == 0:
                raise ValueError(f"groups must list one label a row, got shape {labels.shape}")
            self._store(groups=tuple(np.unique(labels, return_inverse=True)[1].tolist()))

    def value_shape(self, shape: Shape) -> Shape:
        if not shape or (self.groups is not None and len(self.groups) != shape[0]):
            rows = "rows" if self.groups is None else f"{len(self.groups)} rows, as groups has"
            raise ValueError(f"points must have {rows}, got shape {shape}")
        return (shape[0] if self.groups is None else max(self.groups) + 1,)

    def _gathered(self, combine: Callable[..., Array], by_row: Array) -> Array:
        if self.groups is None:
            return by_row
        return combine(by_row, np.array(self.groups), max(self.groups) + 1)

    def _spread(self, by_group: Array, like: Array) -> Array:
        by_row = by_group if self.groups is None else by_group[np.array(self.groups)]
        return by_row.reshape(-1, *[1] * (like.ndim - 1))

    def values(self, x: Array) -> Array:
        rows = x.reshape(len(x), -1)
        scale = self._gathered(jax.ops.segment_max, lax.stop_gradient(jnp.abs(rows)).max(1))
        squares = jnp.square(divide(rows, self._spread(nonzero(scale), rows))).sum(1)
        return scale * jnp.sqrt(nonzero(self._gathered(jax.ops.segment_sum, squares)))

    def scalar(self, function: OfValues, owner: PyTree, x: Array) -> Array:
        return function(owner, self.values(x))

    def map(self, function: OfValues, owner: PyTree, x: Array) -> Array:
        lengths = self.values(x)
        empty = lengths == 0
        # At an empty row, new length over old length becomes a slope.
        new, slope = jax.jvp(Partial(function, owner), (lengths,), (empty.astype(x.dtype),))
        units = divide(x, self._spread(nonzero(lengths), x))
        return units * self._spread(jnp.where(empty, slope, new), x)


class _Decomposition(Lift):
    """x = left diag(values) right, with derivatives that are right at ties.

    Autodiff of the decomposition divides by the gaps between values. The lifted function depends
    only on divided differences across those gaps, and they tend to slopes as a gap closes.
    """

    def factors(self, x: Array) -> tuple[Array, Array, Array]:
        raise NotImplementedError

    def turned(self, factors: tuple[Array, ...], new: Array, jacobian: Array, dx: Array) -> Array:
        """The part of the derivative of `map` along dx that comes from the vectors turning."""
        raise NotImplementedError

    def scalar(self, function: OfValues, owner: PyTree, x: Array) -> Array:
        return _scalar(self, function, owner, x)

    def map(self, function: OfValues, owner: PyTree, x: Array) -> Array:
        return _map(self, function, owner, x)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _scalar(lift: _Decomposition, function: OfValues, owner: PyTree, x: Array) -> Array:
    return function(owner, lift.values(x))


@_scalar.defjvp
def _scalar_jvp(lift: _Decomposition, function: OfValues, primals: Any, tangents: Any) -> Any:
    owner, x = primals
    values = lift.values(x)
    answer, through_owner = jax.jvp(lambda o: function(o, values), (owner,), (tangents[0],))
    return answer, through_owner + inner(_map(lift, jax.grad(function, 1), owner, x), tangents[1])


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _map(lift: _Decomposition, function: OfValues, owner: PyTree, x: Array) -> Array:
    left, values, right = lift.factors(x)
    return product(left * function(owner, values)[None], right)


@_map.defjvp
def _map_jvp(lift: _Decomposition, function: OfValues, primals: Any, tangents: Any) -> Any:
    (owner, x), (d_owner, dx) = primals, tangents
    left, values, right = factors = lift.factors(x)
    d_values = jnp.sum(left * product(dx, right.T), 0)
    new, d_new = jax.jvp(function, (owner, values), (d_owner, d_values))
    turn = lift.turned(factors, new, jax.jacfwd(function, 1)(owner, values), dx)
    return product(left * new[None], right), product(left * d_new[None], right) + turn


def _divided_differences(values: Array, new: Array, jacobian: Array, sign: int) -> Array:
    """(new_i - sign new_j) / (values_i - sign values_j) off the diagonal, and 0 on it."""
    rise, run = (x[:, None] - sign * x[None] for x in (new, values))
    slopes = jnp.diagonal(jacobian)[:, None] - sign * jacobian
    eps = jnp.finfo(values.dtype).eps
    # The mean of two slopes errs by the gap squared, and the quotient by eps over the gap.
    close = jnp.abs(rise) <= eps ** (1 / 3) * jnp.maximum(abs(new)[:, None], abs(new)[None])
    close |= jnp.abs(run) <= 8 * eps * jnp.abs(values).max()
    quotients = jnp.where(close, (slopes + slopes.T) / 2, rise / nonzero(run))
    return jnp.where(np.eye(len(values), dtype=bool), 0, quotients)


class SingularValues(_Decomposition):
    def value_shape(self, shape: Shape) -> Shape:
        if len(shape) != 2:
            raise ValueError(f"points must be matrices, got shape {shape}")
        return (min(shape),)

    def values(self, x: Array) -> Array:
        return linalg.singular_values(x)

    def factors(self, x: Array) -> tuple[Array, Array, Array]:
        return linalg.svd(x)

    def turned(self, factors: tuple[Array, ...], new: Array, jacobian: Array, dx: Array) -> Array:
        left, values, right = factors
        rows, columns = product(left.T, dx), product(dx, right.T)
        core = product(rows, right.T)
        same, opposite = (_divided_differences(values, new, jacobian, sign) for sign in (1, -1))
        within = same * (core + core.T) / 2 + opposite * (core - core.T) / 2
        # A rectangular matrix can also turn out of the span of its vectors.
        ratio = jnp.where(values == 0, jnp.diagonal(jacobian), new / nonzero(values))
        if len(left) > len(values):
            return product(
                product(left, within - core * ratio[None]) + columns * ratio[None], right
            )
        outward = ratio[:, None] * (rows - product(core, right))
        return product(left, product(within, right) + outward)


class Eigenvalues(_Decomposition):
    """The eigenvalues of a square matrix's symmetric part."""

    def value_shape(self, shape: Shape) -> Shape:
        if len(shape) != 2 or shape[0] != shape[1]:
            raise ValueError(f"points must be square matrices, got shape {shape}")
        return shape[:1]

    def values(self, x: Array) -> Array:
        return linalg.eigenvalues(x)

    def factors(self, x: Array) -> tuple[Array, Array, Array]:
        values, vectors = linalg.eigh(x)
        return vectors, values, vectors.T

    def turned(self, factors: tuple[Array, ...], new: Array, jacobian: Array, dx: Array) -> Array:
        left, values, right = factors
        core = product(right, product(dx + dx.T, left)) / 2
        return product(left, product(_divided_differences(values, new, jacobian, 1) * core, right))

    def admits(self, x: Array, slack: float) -> Array:
        return jnp.max(jnp.abs(x - x.T)) <= slack * jnp.max(jnp.abs(x))

    def constant(self, x: Array) -> Array:
        return jnp.min(jnp.diagonal(x)) * jnp.eye(len(x), dtype=x.dtype)
