"""Convex sets: where decisions live, and where the best one in hindsight is sought."""

import math
from typing import ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ocojax.core import checks
from ocojax.core.fences import fence, max_of, sum_of
from ocojax.core.module import Module, Numeric, Shape, compile_methods, is_traced
from ocojax.core.norms import dual_exponent, inner, l2_norm, lp_dual_map, lp_norm, nonzero
from ocojax.core.total import Total

_COMPILED = ("best_point", "support", "contains")


class Domain(Module):
    """A closed convex set S. A subclass gives `best_point`, `contains` and `diameter`.

    >>> float(Simplex().support([1.0, 3.0, 2.0]))
    3.0
    """

    bounded: ClassVar[bool] = True
    # Whether the entries of every point have the same sum, so that adding a constant to all
    # entries of a loss changes no comparison between points.
    fixed_sum: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        compile_methods(cls, _COMPILED)

    def best_point(self, theta: Array) -> Array:
        """A point of S that maximises <w, theta>."""
        raise NotImplementedError

    def support(self, theta: Array) -> Array:
        """The support function: the maximum over S of <w, theta>."""
        return inner(self.best_point(theta), theta)

    def contains(self, w: Array) -> Array:
        """Whether w is in S, up to rounding."""
        raise NotImplementedError

    def diameter(self, shape: Shape, order: Numeric = 2) -> Array:
        """The largest distance within S, in the l_order norm."""
        raise NotImplementedError

    def project(self, x: Array, divisor: Numeric = 1) -> Array:
        """The point of S nearest to x / divisor in l2, even where that quotient would overflow."""
        raise NotImplementedError(f"{type(self).__name__} has no Euclidean projection")

    def squared_norm_range(self, shape: Shape) -> Array:
        """The largest minus the smallest value of ||w||_2^2 on S."""
        raise NotImplementedError

    def lead(self, before: Array, after: Array, old: Array, new: Array) -> Array:
        """<new - old, after>, where `old` is the best point for `before` and `new` for `after`."""
        return inner(new - old, after)

    def offset(self, gradient: Array) -> Array:
        """A constant to take from all entries of a loss, so that those that matter stay small."""
        return fence(jnp.min(gradient)) if self.fixed_sum else jnp.zeros((), gradient.dtype)

    def centered(self, gradient: Array) -> Array:
        """A loss less its `offset`. It ranks the points of S as the loss does."""
        return gradient - self.offset(gradient) if self.fixed_sum else gradient

    def recentered(self, theta: Total) -> Total:
        """A sum of negated losses, centred likewise, with no digit lost."""
        return theta.add(self.offset(-theta.high)) if self.fixed_sum else theta

    def check_shape(self, shape: Shape) -> None:
        """Refuse points of a shape that this set cannot hold."""
        if 0 in shape:
            raise ValueError(f"a point needs at least one entry, got shape {shape}")


compile_methods(Domain, _COMPILED)


def _slack(x: Array) -> float:
    """The relative error that `contains` forgives: a few digits of x's type."""
    return 256 * float(jnp.finfo(x.dtype).eps)


def _vertex(scores: Array) -> Array:
    """1 at the first largest entry, and 0 elsewhere."""
    chosen = jnp.arange(scores.size, dtype=jnp.int32) == lax.argmax(scores.ravel(), 0, jnp.int32)
    return chosen.reshape(scores.shape).astype(scores.dtype)


def _project_simplex(x: Array, divisor: Numeric, total: Numeric) -> Array:
    """max(x / divisor - tau, 0) with sum `total`, found without a sort."""
    shifted = x - lax.stop_gradient(max_of(x))
    # Entries this low are never active; dropping them first keeps the quotient finite.
    x = jnp.maximum(shifted, -2 * total * divisor) / divisor
    values, mass = lax.stop_gradient((x, jnp.asarray(total, x.dtype)))

    def raise_threshold(search: tuple[Array, Array]) -> tuple[Array, Array]:
        tau = search[0]
        active = values > tau
        mean_excess = (sum_of(values * active) - mass) / sum_of(active.astype(x.dtype))
        return jnp.maximum(tau, mean_excess), tau

    tau, _ = lax.while_loop(lambda s: s[0] > s[1], raise_threshold, (-mass, -2 * mass))
    # One more step on the remainders restores the sum's digits and carries the derivative.
    active = values > tau
    excess = jnp.where(active, x - tau, 0)
    excess -= (sum_of(excess) - total) / sum_of(active.astype(x.dtype))
    return jnp.where(active & (excess > 0) | jnp.isnan(excess), excess, 0)


class Reals(Domain):
    """All of R^d. Regret here needs a comparator or a radius."""

    bounded: ClassVar[bool] = False

    def best_point(self, theta: Array) -> Array:
        raise ValueError("an unbounded domain has no best point")

    def support(self, theta: Array) -> Array:
        return jnp.where(jnp.any(theta != 0), jnp.inf, 0.0)

    def contains(self, w: Array) -> Array:
        return jnp.all(jnp.isfinite(w))

    def diameter(self, shape: Shape, order: Numeric = 2) -> Array:
        return jnp.asarray(jnp.inf)

    def project(self, x: Array, divisor: Numeric = 1) -> Array:
        return jnp.asarray(x) / divisor

    def squared_norm_range(self, shape: Shape) -> Array:
        return jnp.asarray(jnp.inf)


class Simplex(Domain):
    """The probability simplex: w >= 0 and sum w = 1.

    >>> Simplex().project([1e6 + 0.25, 1e6, 1e6]).tolist()
    [0.5, 0.25, 0.25]
    """

    fixed_sum: ClassVar[bool] = True

    def best_point(self, theta: Array) -> Array:
        return _vertex(theta)

    def support(self, theta: Array) -> Array:
        return max_of(theta)

    def contains(self, w: Array) -> Array:
        return jnp.all(w >= 0) & (jnp.abs(jnp.sum(w) - 1) <= _slack(w))

    def diameter(self, shape: Shape, order: Numeric = 2) -> Array:
        return jnp.asarray(2 ** (1 / order) * (math.prod(shape) > 1))

    def project(self, x: Array, divisor: Numeric = 1) -> Array:
        return _project_simplex(jnp.asarray(x) * 1.0, divisor, 1)

    def squared_norm_range(self, shape: Shape) -> Array:
        return jnp.asarray(1 - 1 / math.prod(shape))


class Box(Domain):
    """lower <= w <= upper, entry by entry. Each end is a number or an array.

    >>> Box(0, 1).best_point([2.0, -3.0]).tolist()
    [1.0, 0.0]
    """

    lower: Numeric
    upper: Numeric

    def __post_init__(self) -> None:
        lower, upper = checks.numbers("lower", self.lower), checks.numbers("upper", self.upper)
        if lower.ndim and upper.ndim and lower.shape != upper.shape:
            raise ValueError(f"lower has shape {lower.shape} but upper has shape {upper.shape}")
        if not is_traced((lower, upper)) and np.any(lower > upper):
            raise ValueError(f"lower must not exceed upper, got {self!r}")
        self._store(lower=lower, upper=upper)

    @property
    def _nearest_zero(self) -> Array:
        return jnp.clip(0.0, self.lower, self.upper)

    def best_point(self, theta: Array) -> Array:
        return jnp.select([theta > 0, theta < 0], [self.upper, self.lower], self._nearest_zero)

    def contains(self, w: Array) -> Array:
        slack = _slack(w) * jnp.maximum(jnp.abs(self.lower), jnp.abs(self.upper))
        return jnp.all((w >= self.lower - slack) & (w <= self.upper + slack))

    def diameter(self, shape: Shape, order: Numeric = 2) -> Array:
        return lp_norm(jnp.broadcast_to(self.upper - self.lower, shape), order)

    def project(self, x: Array, divisor: Numeric = 1) -> Array:
        return jnp.clip(jnp.asarray(x) / divisor, self.lower, self.upper)

    def squared_norm_range(self, shape: Shape) -> Array:
        spread = jnp.maximum(self.lower**2, self.upper**2) - self._nearest_zero**2
        return jnp.sum(jnp.broadcast_to(spread, shape))

    def check_shape(self, shape: Shape) -> None:
        super().check_shape(shape)
        for end in (self.lower, self.upper):
            if end.shape not in ((), shape):
                raise ValueError(f"the box has shape {end.shape}, but points have shape {shape}")


class _NormBall(Domain):
    """||w||_q <= radius. A subclass gives q, the norm, and the best point of the unit ball."""

    radius: Numeric = 1.0

    def __post_init__(self) -> None:
        self._store(radius=checks.positive("radius", self.radius))

    @property
    def order(self) -> Numeric:
        raise NotImplementedError

    def _norm(self, w: Array) -> Array:
        return lp_norm(w, self.order)

    def _unit_point(self, theta: Array) -> Array:
        raise NotImplementedError

    def best_point(self, theta: Array) -> Array:
        return self.radius * self._unit_point(theta)

    def contains(self, w: Array) -> Array:
        return self._norm(w) <= self.radius * (1 + _slack(w))

    def diameter(self, shape: Shape, order: Numeric = 2) -> Array:
        return 2 * self.radius * math.prod(shape) ** jnp.maximum(1 / order - 1 / self.order, 0)

    def squared_norm_range(self, shape: Shape) -> Array:
        return jnp.square(self.radius)


class L1Ball(_NormBall):
    """||w||_1 <= radius.

    >>> L1Ball(1).project([2.0, 1.0]).tolist()
    [1.0, 0.0]
    """

    @property
    def order(self) -> Numeric:
        return 1

    def _norm(self, w: Array) -> Array:
        return sum_of(jnp.abs(w))

    def _unit_point(self, theta: Array) -> Array:
        return jnp.sign(theta) * _vertex(jnp.abs(theta))

    def lead(self, before: Array, after: Array, old: Array, new: Array) -> Array:
        # Two large, nearly equal entries are subtracted before the radius rounds them.
        return self.radius * inner(jnp.sign(new) - jnp.sign(old), after)

    def project(self, x: Array, divisor: Numeric = 1) -> Array:
        x = jnp.asarray(x) * 1.0
        inside = self._norm(x) <= self.radius * divisor
        shrunk = jnp.sign(x) * _project_simplex(jnp.abs(x), divisor, self.radius)
        return jnp.where(inside, jnp.where(inside, x, 0) / divisor, shrunk)


class _RoundBall(_NormBall):
    """A ball with a smooth surface, on which the best point moves a little with every loss."""

    def lead(self, before: Array, after: Array, old: Array, new: Array) -> Array:
        old_size, size = inner(old, before), inner(new, after)
        lead = inner(new - old, after)
        # A short chord is perpendicular to the mean of the normals at its ends. Using that
        # removes the rounding of the points' lengths, which the long `after` would magnify.
        turn = after - before * (size / nonzero(old_size))
        short = lead < 64 * jnp.finfo(lead.dtype).eps * size
        return jnp.where(short, inner(new - old, turn) / 2, lead)


class Ball(_RoundBall):
    """||w||_2 <= radius.

    >>> Ball(1).project([3e19, 4e19]).round(6)
    Array([0.6, 0.8], dtype=float32)
    """

    @property
    def order(self) -> Numeric:
        return 2

    def _norm(self, w: Array) -> Array:
        return l2_norm(w)

    def _unit_point(self, theta: Array) -> Array:
        return theta / nonzero(l2_norm(theta))

    def project(self, x: Array, divisor: Numeric = 1) -> Array:
        x = jnp.asarray(x) * 1.0
        return x / jnp.maximum(divisor, l2_norm(x) / self.radius)


class QBall(_RoundBall):
    """||w||_q <= radius, for 1 < q <= 2: the domain of `QNorm(q, radius=radius)`.

    >>> round(float(QBall(2, q=1.5).support([1.0, 0.0])), 5)
    2.0
    """

    q: Numeric = 2.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._store(q=checks.exponent(self.q))

    @property
    def order(self) -> Numeric:
        return self.q

    def _unit_point(self, theta: Array) -> Array:
        point, size = lp_dual_map(theta, dual_exponent(self.q))
        return point / nonzero(size)


class Point(Domain):
    """A single point: the comparator that a user names."""

    point: Array

    def best_point(self, theta: Array) -> Array:
        return self.point
