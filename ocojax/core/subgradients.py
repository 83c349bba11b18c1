"""Subgradients of users' convex functions."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array


def value_and_subgradient(function: Callable[[Array], Array], w: Array) -> tuple[Array, Array]:
    """The value at w, and a subgradient taken a hair away from w's zeros.

    Learners start at zero, and autodiff is unsound exactly there: it is NaN for a norm, and no
    subgradient where two kinks cancel, as in max(z, 0) + log1p(exp(-|z|)).
    """
    hair = 1e-15 * (1.5 + jnp.sin(jnp.arange(w.size, dtype=w.dtype)) / 2).reshape(w.shape)
    return function(w), jax.grad(function)(w + (w == 0) * hair)
