"""Roots that are found by a loop, with their implicit derivatives."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax

from ocojax.core import linalg
from ocojax.core.module import PyTree


def monotone_root(
    step: Callable[[Array, PyTree], Array], start: Array, operands: PyTree, rising: bool
) -> Array:
    """Iterate x + step(x, operands) until rounding stops it from moving on.

    A `while_loop` has no reverse derivative. A last Newton step, at the root, has the implicit one.
    """
    fixed, sign = lax.stop_gradient(operands), 1 if rising else -1
    root, _ = lax.while_loop(
        lambda search: sign * search[1] > sign * search[0],
        lambda search: (search[1], search[1] + step(search[1], fixed)),
        (jnp.full_like(start, -sign * jnp.inf), lax.stop_gradient(start)),
    )
    return root + step(root, operands)


def dense_solve(
    linear: Callable[[Array], Array], target: Array, invert: Callable = linalg.inverse
) -> Array:
    """The x with linear(x) = target: the tangent solve of `lax.custom_root`."""
    matrix = jax.jacfwd(linear)(jnp.zeros_like(target)).reshape(target.size, target.size)
    return jnp.sum(invert(matrix) * target.reshape(1, -1), 1).reshape(target.shape)
