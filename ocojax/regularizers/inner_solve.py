"""Minimise a smooth convex function to full precision, differentiably."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ocojax.core.norms import inner
from ocojax.regularizers.base import Regularizer

_MOST_STEPS = 3000
_CALM_STEPS = 3


class _Search(NamedTuple):
    theta: Array
    velocity: Array
    run: Array  # Steps since the momentum last pointed uphill.
    curvature: Array
    move: Array  # The last step's length, relative to the point's.
    calm: Array  # Steps in a row that rounding could explain.
    steps: Array


def minimizer(
    gradient: Callable[[Array], Array], prox: Regularizer, like: Array, curvature: Array
) -> tuple[Array, Array]:
    """The minimiser over prox's domain, and whether the search settled.

    The steps are accelerated mirror descent. Their size comes from gradients, as values would
    lose half the digits. The derivative is the implicit one, from a dense linear solve.
    """
    eps = float(jnp.finfo(like.dtype).eps)

    def point(theta: Array) -> Array:
        w = prox.conjugate_grad(theta)
        # The function may be infinitely steep at the boundary that entropy only approaches.
        return w if prox.projects or not prox.domain.bounded else jnp.maximum(w, 1e-30)

    def step(search: _Search) -> _Search:
        ahead = search.theta + search.run / (search.run + 3) * search.velocity
        probe = point(ahead)
        slope = prox.domain.centered(gradient(probe))
        start = prox.retract(ahead, probe)
        end = start - slope / search.curvature
        w, previous = point(end), point(search.theta)
        end = -prox.domain.centered(-prox.retract(end, w))
        bend = inner(prox.domain.centered(gradient(w)) - slope, w - probe)
        move = jnp.max(jnp.abs(w - probe)) / jnp.maximum(jnp.max(jnp.abs(w)), eps**2)
        calm = move <= 4 * eps
        accepted = (bend <= search.curvature * inner(end - start, w - probe)) | calm
        downhill = accepted & (inner(start - end, w - previous) <= 0)
        return _Search(
            theta=jnp.where(accepted, end, search.theta),
            velocity=jnp.where(accepted, end - search.theta, 0),
            run=jnp.where(downhill, search.run + 1, 0),
            curvature=search.curvature * jnp.where(accepted, 0.9, 2),
            move=jnp.where(accepted, move, search.move),
            calm=jnp.where(calm, search.calm + 1, 0),
            steps=search.steps + 1,
        )

    def solve(_residual: Callable[[Array], Array], start: Array) -> tuple[Array, Array]:
        zero, count = jnp.zeros((), like.dtype), jnp.int32(0)
        search = lax.while_loop(
            lambda search: (search.calm < _CALM_STEPS) & (search.steps < _MOST_STEPS),
            step,
            _Search(start, start, zero, zero + curvature, zero + 1, count, count),
        )
        return point(search.theta), search.move

    def residual(w: Array) -> Array:
        return w - prox.conjugate_grad(prox.grad(w) - gradient(w) / lax.stop_gradient(curvature))

    def solve_tangent(linear: Callable[[Array], Array], target: Array) -> Array:
        matrix = jax.jacfwd(linear)(jnp.zeros_like(target)).reshape(like.size, like.size)
        # Without a constraint, the function may be flat along some directions.
        inverse = jnp.linalg.inv(matrix) if prox.domain.bounded else jnp.linalg.pinv(matrix)
        return jnp.sum(inverse * target.reshape(1, -1), 1).reshape(like.shape)

    w, move = lax.custom_root(residual, jnp.zeros_like(like), solve, solve_tangent, has_aux=True)
    return w, move <= eps**0.75
