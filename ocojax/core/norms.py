"""Norms that neither overflow nor underflow, with finite derivatives at zero."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax

from ocojax.core.fences import fence, max_of, sum_of
from ocojax.core.module import Numeric

_LARGE = 2**14


def nonzero(x: Array) -> Array:
    """A safe divisor: 1 in place of 0."""
    return jnp.where(x == 0, 1, x)


def divide(x: Array, divisor: Array) -> Array:
    """x / divisor, even where the reciprocal that XLA multiplies by would be flushed to 0."""
    shrink = jnp.where(divisor > 1e30, 0.125, 1).astype(x.dtype)
    return x * shrink / (divisor * shrink)


def power(x: Array, exponent: Numeric) -> Array:
    """x ** exponent for x >= 0 and exponent >= 0, with derivative 0 at x = 0."""
    # exp and log are vectorised on a CPU, and pow is not.
    return jnp.where(x == 0, exponent == 0, jnp.exp(exponent * jnp.log(nonzero(x))))


@jax.jit
def largest_entry(x: Array) -> Array:
    """max |x|, with no copy of x."""
    return jnp.maximum(x.max(), -x.min())


def l2_norm(x: Array) -> Array:
    if x.size == 1:
        return (x * lax.stop_gradient(jnp.sign(x))).reshape(())
    scale = lax.stop_gradient(max_of(jnp.abs(x)))
    return scale * jnp.sqrt(nonzero(sum_of(jnp.square(divide(x, nonzero(scale))))))


def lp_norm(x: Array, p: Numeric) -> Array:
    scale = lax.stop_gradient(max_of(jnp.abs(x)))
    return scale * power(sum_of(power(divide(jnp.abs(x), nonzero(scale)), p)), 1 / p)


def order_norm(x: Array, order: float) -> Array:
    """The norm of an order from 1 to inf that is known at compile time."""
    return max_of(jnp.abs(x)) if order == jnp.inf else lp_norm(x, order)


def lp_gradient(x: Array, p: Numeric) -> Array:
    """The gradient of ||x||_p, and 0 at 0."""
    return jnp.sign(x) * power(jnp.abs(x) / nonzero(lp_norm(x, p)), p - 1)


def lp_dual_map(theta: Array, p: Numeric) -> tuple[Array, Array]:
    """The gradient of ||theta||_p^2 / 2 for p >= 2, and ||theta||_p, which is its q-norm too."""
    scale = lax.stop_gradient(max_of(jnp.abs(theta)))
    ratio = divide(jnp.abs(theta), nonzero(scale))
    # The largest ratio is exactly 1, so a large p does not magnify the norm's rounding.
    stretch = power(ratio, p - 2)
    mass = nonzero(sum_of(stretch * ratio * ratio))
    return theta * stretch * power(1 / mass, 1 - 2 / p), scale * power(mass, 1 / p)


def dual_exponent(q: Numeric) -> Numeric:
    return q / (q - 1)


def dual_order(order: float) -> float:
    return jnp.inf if order == 1 else 1 / (1 - 1 / order)


def inner(a: Array, b: Array) -> Array:
    """The entrywise inner product, at full precision on every device."""
    return sum_of(a * b)


def product(a: Array, b: Array) -> Array:
    """The matrix product, at full precision: a GPU would otherwise keep only ten bits."""
    multiply = functools.partial(jnp.matmul, precision=lax.Precision.HIGHEST)
    if b.ndim == 1 < a.ndim and a.size > _LARGE:
        return as_two_columns(lambda columns: multiply(a, columns), b[:, None])[..., 0]
    return multiply(a, b)


def as_two_columns(multiply: Callable[[Array], Array], columns: Array) -> Array:
    """multiply(columns), by a matrix. From jax 0.12, a CPU takes five times as long for one."""
    if columns.shape[-1] > 1 or jax.__version_info__ < (0, 12) or jax.default_backend() != "cpu":
        return multiply(columns)
    return fence(multiply(fence(jnp.concatenate([columns, columns], -1))))[..., :1]
