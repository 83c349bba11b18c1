"""Minimise a smooth convex function to full precision, differentiably."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ocojax.core import linalg
from ocojax.core.norms import inner, nonzero
from ocojax.core.roots import dense_solve
from ocojax.domains import Box, Reals
from ocojax.regularizers.base import Regularizer

_MOST_STEPS = 3000
_CALM_STEPS = 3


class _Search(NamedTuple):
    theta: Array
    velocity: Array
    run: Array  # Steps since the momentum last pointed uphill.
    curvature: Array  # As a multiple of the metric.
    steepest: Array
    calm: Array  # Steps in a row that rounding could explain.
    steps: Array


def minimizer(
    gradient: Callable[[Array], Array],
    prox: Regularizer,
    like: Array,
    curvature: Array,
    precondition: bool,
) -> tuple[Array, Array]:
    """The minimiser over prox's domain, and whether it passes a test of optimality.

    The steps are accelerated mirror descent. Their size comes from gradients, as values would
    lose half the digits. The derivative is the implicit one, from a dense linear solve.
    """
    eps = float(jnp.finfo(like.dtype).eps)

    def point(theta: Array) -> Array:
        w = prox.conjugate_grad(theta)
        # The function may be infinitely steep at the boundary that entropy only approaches.
        return w if prox.projects or not prox.domain.bounded else jnp.maximum(w, 1e-30)

    def bent(w: Array, direction: Array) -> Array:
        return jax.jvp(gradient, (w,), (direction,))[1]

    def metric(w: Array) -> Array:
        """On a box, each entry can take its own step: Newton's, if the function is separable."""
        if not (precondition and isinstance(prox.domain, Box | Reals)):
            return curvature
        return jnp.maximum(jnp.nan_to_num(jnp.abs(bent(w, jnp.ones_like(w))), posinf=0), curvature)

    def step(search: _Search) -> _Search:
        ahead = search.theta + search.run / (search.run + 3) * search.velocity
        probe = point(ahead)
        slope = prox.domain.centered(gradient(probe))
        start = prox.retract(ahead, probe)
        stiffness = search.curvature * metric(probe)
        end = start - slope / stiffness
        w, previous = point(end), point(search.theta)
        end = -prox.domain.centered(-prox.retract(end, w))
        new_slope = prox.domain.centered(gradient(w))
        bend, steepness = inner(new_slope - slope, w - probe), jnp.max(jnp.abs(new_slope))
        move = jnp.max(jnp.abs(w - probe)) / jnp.maximum(jnp.max(jnp.abs(w)), eps**2)
        calm = move <= 4 * eps
        allowed = inner(stiffness * (end - start), w - probe)
        # A sudden steepness is a barrier, at which gradients are all rounding.
        accepted = ((jnp.abs(bend) <= allowed) | calm) & (steepness <= 100 * search.steepest)
        downhill = accepted & (inner(start - end, w - previous) <= 0)
        return _Search(
            theta=jnp.where(accepted, end, search.theta),
            velocity=jnp.where(accepted, end - search.theta, 0),
            run=jnp.where(downhill, search.run + 1, 0),
            curvature=search.curvature * jnp.where(accepted, 0.9, 2),
            steepest=jnp.maximum(search.steepest, jnp.where(accepted, steepness, 0)),
            calm=jnp.where(calm, search.calm + 1, 0),
            steps=search.steps + 1,
        )

    def solve(_residual: Callable[[Array], Array], start: Array) -> tuple[Array, Array]:
        zero, count = jnp.zeros((), like.dtype), jnp.int32(0)
        steepness = jnp.max(jnp.abs(gradient(point(start)))) + curvature
        search = lax.while_loop(
            lambda search: (search.calm < _CALM_STEPS) & (search.steps < _MOST_STEPS),
            step,
            _Search(start, start, zero, zero + 1, steepness, count, count),
        )
        w = point(search.theta)
        # Short steps prove nothing. The error is about one step at the true curvature here.
        direction = residual(w, search.curvature * metric(w))
        unit = inner(jax.jvp(prox.grad, (w,), (direction,))[1], direction)
        here = jnp.nan_to_num(inner(bent(w, direction), direction) / nonzero(unit), posinf=0)
        stiffness = metric(w) if jnp.ndim(metric(w)) else jnp.maximum(here, curvature)
        return w, jnp.max(jnp.abs(residual(w, stiffness)))

    def residual(w: Array, stiffness: Array = curvature) -> Array:
        return w - prox.conjugate_grad(prox.grad(w) - gradient(w) / lax.stop_gradient(stiffness))

    # Without a constraint, the function may be flat along some directions.
    invert = linalg.inverse if prox.domain.bounded else linalg.pseudo_inverse
    solve_tangent = functools.partial(dense_solve, invert=invert)
    w, error = lax.custom_root(residual, jnp.zeros_like(like), solve, solve_tangent, has_aux=True)
    return w, error <= eps**0.5 * jnp.max(jnp.abs(w)) + 8 * eps
