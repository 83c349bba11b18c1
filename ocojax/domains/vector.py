"""Sets of vectors with closed-form best points and projections."""

import math

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ocojax.core import checks
from ocojax.core.fences import max_of, sum_of
from ocojax.core.module import Numeric, Shape, is_traced
from ocojax.core.norms import divide, dual_exponent, inner, l2_norm, lp_dual_map, lp_norm, nonzero
from ocojax.domains.base import Domain, slack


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

    @property
    def symmetric(self) -> bool:
        return True

    @property
    def bounded(self) -> bool:
        return False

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

    @property
    def symmetric(self) -> bool:
        return True

    @property
    def fixed_sum(self) -> bool:
        return True

    def best_point(self, theta: Array) -> Array:
        return _vertex(theta)

    def support(self, theta: Array) -> Array:
        return max_of(theta)

    def contains(self, w: Array) -> Array:
        return jnp.all(w >= 0) & (jnp.abs(jnp.sum(w) - 1) <= slack(w))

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
    def symmetric(self) -> bool:
        ends = self.lower, self.upper
        return not (ends[0].ndim or ends[1].ndim) and (is_traced(ends) or ends[0] == -ends[1])

    @property
    def _nearest_zero(self) -> Array:
        return jnp.clip(0.0, self.lower, self.upper)

    def best_point(self, theta: Array) -> Array:
        return jnp.select([theta > 0, theta < 0], [self.upper, self.lower], self._nearest_zero)

    def contains(self, w: Array) -> Array:
        margin = slack(w) * jnp.maximum(jnp.abs(self.lower), jnp.abs(self.upper))
        return jnp.all((w >= self.lower - margin) & (w <= self.upper + margin))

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
    def symmetric(self) -> bool:
        return True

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
        return self._norm(w) <= self.radius * (1 + slack(w))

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
    @property
    def round(self) -> bool:
        return True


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
        return divide(theta, nonzero(l2_norm(theta)))

    def project(self, x: Array, divisor: Numeric = 1) -> Array:
        x = jnp.asarray(x) * 1.0
        return divide(x, jnp.maximum(divisor, l2_norm(x) / self.radius))


class QBall(_RoundBall):
    """||w||_q <= radius, for q > 1: the domain of `QNorm(q, radius=radius)`.

    >>> round(float(QBall(2, q=1.5).support([1.0, 0.0])), 5)
    2.0
    """

    q: Numeric = 2.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._store(q=checks.scalar("q", self.q, "above 1", lambda q: q > 1))

    @property
    def order(self) -> Numeric:
        return self.q

    def _unit_point(self, theta: Array) -> Array:
        point, size = lp_dual_map(theta, dual_exponent(self.q))
        return divide(point, nonzero(size))


def norm_ball(order: float, radius: Numeric) -> Domain:
    """||w||_order <= radius, for an order from 1 to inf."""
    if order == math.inf:
        return Box(-radius, radius)
    return {1: L1Ball, 2: Ball}[int(order)](radius) if order in (1, 2) else QBall(radius, order)


class Point(Domain):
    """A single point: the comparator that a user names."""

    point: Array

    def best_point(self, theta: Array) -> Array:
        return self.point
