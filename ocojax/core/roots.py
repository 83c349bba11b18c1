"""A scalar root by Newton steps that approach it from one side."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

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
