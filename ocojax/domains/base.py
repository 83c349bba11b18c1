"""What learners, solvers and the loop ask of a convex set."""

from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from ocojax.core import checks
from ocojax.core.fences import fence
from ocojax.core.module import Numeric, Shape, is_traced
from ocojax.core.norms import inner, nonzero
from ocojax.core.pointwise import Pointwise
from ocojax.core.total import Total


class Domain(Pointwise):
    """A closed convex set S. A subclass gives `best_point`, `contains` and `diameter`.

    >>> from ocojax import Simplex
    >>> float(Simplex().support([1.0, 3.0, 2.0]))
    3.0
    """

    compiled_methods: ClassVar = ("best_point", "support", "contains")

    @property
    def bounded(self) -> bool:
        return True

    @property
    def fixed_sum(self) -> bool:
        """Whether all points have one sum, so that a constant added to a loss changes no regret."""
        return False

    @property
    def symmetric(self) -> bool:
        """Whether S ignores the order of entries, and their signs unless `fixed_sum`."""
        return False

    @property
    def round(self) -> bool:
        """Whether this is a smooth ball, on which the best point moves a little with every loss."""
        return False

    def best_point(self, theta: Array) -> Array:
        """A point of S that maximises <w, theta>."""
        raise self._missing("best_point")

    def support(self, theta: Array) -> Array:
        """The support function: the maximum over S of <w, theta>."""
        return inner(self.best_point(theta), theta)

    def contains(self, w: Array) -> Array:
        """Whether w is in S, up to rounding."""
        raise self._missing("contains")

    def diameter(self, shape: Shape, order: Numeric = 2) -> Array:
        """The largest distance within S, in the l_order norm."""
        raise self._missing("diameter")

    def project(self, x: Array, divisor: Numeric = 1) -> Array:
        """The point of S nearest to x / divisor in l2, even where that quotient would overflow."""
        raise NotImplementedError(f"{type(self).__name__} has no Euclidean projection")

    def squared_norm_range(self, shape: Shape) -> Array:
        """The largest minus the smallest value of ||w||_2^2 on S."""
        raise self._missing("squared_norm_range")

    def lead(self, before: Array, after: Array, old: Array, new: Array) -> Array:
        """<new - old, after>, where `old` is the best point for `before` and `new` for `after`."""
        lead = inner(new - old, after)
        if not self.round:
            return lead
        # A short chord is perpendicular to the mean of the normals at its ends. Using that
        # removes the rounding of the points' lengths, which the long `after` would magnify.
        size = inner(new, after)
        turn = after - before * (size / nonzero(inner(old, before)))
        short = lead < 64 * jnp.finfo(lead.dtype).eps * size
        return jnp.where(short, inner(new - old, turn) / 2, lead)

    def offset(self, gradient: Array) -> Array:
        """A part of a loss that costs all points alike; without it, what matters stays small."""
        return fence(jnp.min(gradient)) if self.fixed_sum else jnp.zeros((), gradient.dtype)

    def centered(self, gradient: Array) -> Array:
        """A loss less its `offset`. It ranks the points of S as the loss does."""
        return gradient - self.offset(gradient)

    def relative(self, gradient: Array, w: Array) -> Array:
        """A loss less the part that costs all points alike, chosen so that w then pays nothing."""
        unit = self.offset(jnp.ones_like(gradient))
        gradient = self.centered(gradient)
        return gradient - unit * inner(gradient, w) / nonzero(inner(unit, w))

    def recentered(self, theta: Total) -> Total:
        """A sum of negated losses, centred likewise, with no digit lost."""
        return theta.add(self.offset(-theta.high))


def checked_point(name: str, value: Numeric, domain: Domain, shape: Shape) -> Numeric:
    """A user's point of a set. A traced one that lies outside becomes NaN."""
    point = checks.numbers(name, value)
    if point.shape != shape:
        raise ValueError(f"{name} has shape {point.shape}, but decisions have shape {shape}")
    # In float32, since a point that was computed in float32 is not on the boundary in float64.
    inside = domain.contains(point.astype(jnp.float32))
    if is_traced(inside):
        return jnp.where(inside, point, jnp.nan)
    if not inside:
        raise ValueError(f"{name} lies outside the domain, {domain!r}")
    return point


def slack(x: Array) -> float:
    """The relative error that `contains` forgives: a few digits of x's type."""
    return 256 * float(jnp.finfo(x.dtype).eps)
