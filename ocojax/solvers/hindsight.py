"""Minimise a convex function, smooth or not, over a bounded domain, and certify the answer.

Points come from Nesterov's universal accelerated method, restarted whenever the gap has fallen
fourfold. The certificate does not rest on that method: every mixture of tangent planes lies under
the function, and its minimum over the domain is one call of the support function.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ocojax.core.module import PyTree, select
from ocojax.core.norms import inner, nonzero
from ocojax.core.total import Total
from ocojax.domains import Domain
from ocojax.regularizers.natural import natural_regularizer


class Evaluation(NamedTuple):
    value: Total
    gradient: Array
    magnitude: Array  # The sum of the sizes of the value's terms, which bounds its rounding.


class Solution(NamedTuple):
    point: Array
    slope: Array  # Of the plane that certifies the gap.
    gap: Array  # The minimum is at least the value at `point`, less this. NaN if not convex.
    rounding: Array  # How far rounding may have moved that value.


class _Plane(NamedTuple):
    """x -> height + <slope, x - origin>, with heights counted from the value at the origin."""

    height: Array
    slope: Array


class _Epoch(NamedTuple):
    """The accelerated method since its last restart."""

    point: Array
    theta: Array
    weight: Array
    mean_plane: _Plane
    gap: Array


class _Search(NamedTuple):
    steps: Array
    curvature: Array
    epoch: _Epoch
    best: Array
    upper: Array
    floor: _Plane
    lower: Array
    rounding: Array


def minimize_with_gap(
    evaluate: Callable[[Array], Evaluation], domain: Domain, like: Array, max_steps: int
) -> Solution:
    """Stop once the gap is down to rounding, or after `max_steps` steps of two evaluations."""
    f = natural_regularizer(domain)
    origin = f.conjugate_grad(jnp.zeros_like(like))
    first = evaluate(origin)
    # Below this, float64 gaps take long to close and tell nobody anything.
    precision = max(2 * float(jnp.finfo(like.dtype).eps), 1e-11)

    def tangent(x: Array, at_x: Evaluation) -> tuple[Array, _Plane]:
        value, slope = at_x.value.subtract(first.value).value, domain.centered(at_x.gradient)
        return value, _Plane(value - inner(slope, x - origin), slope)

    def rounding(x: Array, at_x: Evaluation) -> Array:
        return precision * (at_x.magnitude + jnp.sum(jnp.abs(at_x.gradient * x)))

    def lowest(plane: _Plane) -> Array:
        return plane.height + inner(plane.slope, domain.best_point(-plane.slope) - origin)

    def best_mixture(floor: _Plane, plane: _Plane) -> _Plane:
        small = 0.5 ** jnp.arange(1, 12, 2, dtype=like.dtype)
        shares = jnp.concatenate([jnp.array([0, 1], like.dtype), small, 1 - small])
        lows = jax.vmap(lambda share: lowest(_mix(floor, plane, share)))(shares)
        return _mix(floor, plane, shares[jnp.nanargmax(lows)])

    def step(search: _Search) -> _Search:
        epoch, curvature = search.epoch, search.curvature
        # Weights and curvature are in multiples of `unit`, so they are free of scale.
        weight = (1 + jnp.sqrt(1 + 4 * curvature * epoch.weight)) / (2 * curvature)
        share = weight / (epoch.weight + weight)
        anchor = f.conjugate_grad(epoch.theta)
        probe = _mix(epoch.point, anchor, share)
        _, plane = tangent(probe, evaluate(probe))
        theta = f.retract(epoch.theta, anchor) - weight * (plane.slope / unit)
        point = _mix(epoch.point, f.conjugate_grad(theta), share)
        at_point = evaluate(point)
        value, new_plane = tangent(point, at_point)

        # Gradients measure curvature down to steps at which values would be all rounding.
        bend = inner(new_plane.slope - plane.slope, point - probe)
        allowed = curvature * unit * f.modulus * f.norm(point - probe) ** 2
        accepted = bend <= allowed + share * (search.upper - search.lower) / 2
        accepted &= _finite((plane, new_plane))
        mean_plane = _mix(epoch.mean_plane, plane, share)
        moved = _Epoch(point, theta, epoch.weight + weight, mean_plane, epoch.gap)
        epoch = select(accepted, moved, epoch)

        # A trial may land where the function is infinite. It is then rejected, and gives no plane.
        floor, _ = lax.scan(
            lambda floor, plane: (best_mixture(floor, select(_finite(plane), plane, floor)), None),
            search.floor,
            jax.tree.map(lambda *parts: jnp.stack(parts), plane, new_plane, mean_plane),
        )
        best, upper, error = select(
            value <= search.upper,
            (point, value, rounding(point, at_point)),
            (search.best, search.upper, search.rounding),
        )
        gap = upper - lowest(floor)
        restarted = _Epoch(epoch.point, f.grad(epoch.point), 0 * weight, floor, gap)
        return _Search(
            steps=search.steps + 1,
            curvature=curvature * jnp.where(accepted, 0.7, 3.0),
            epoch=select(gap <= epoch.gap / 4, restarted, epoch),
            best=best,
            upper=upper,
            floor=floor,
            lower=lowest(floor),
            rounding=error,
        )

    zero, floor = tangent(origin, first)
    gap = -lowest(floor)
    unit = nonzero(gap) / nonzero(f.range(like.shape).astype(like.dtype))
    epoch = _Epoch(origin, f.grad(origin), zero, floor, gap)
    search = lax.while_loop(
        lambda search: (search.steps < max_steps) & (search.upper - search.lower > search.rounding),
        step,
        _Search(jnp.int32(0), zero + 1, epoch, origin, zero, floor, -gap, rounding(origin, first)),
    )
    # Only a function that is not convex has a tangent plane well above one of its values.
    gap = search.upper - search.lower
    gap = jnp.where(gap < -1e-3 * first.magnitude - search.rounding, jnp.nan, jnp.maximum(gap, 0))
    return Solution(search.best, search.floor.slope, gap, search.rounding)


def _finite(tree: PyTree) -> Array:
    return jnp.array([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(tree)]).all()


def _mix(a: PyTree, b: PyTree, share: Array) -> PyTree:
    return jax.tree.map(lambda a, b: (1 - share) * a + share * b, a, b)
