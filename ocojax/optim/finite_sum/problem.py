"""The mean loss of a linear model: its value, its dual, and exact searches along a line."""

import math
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from ocojax.core.module import Module, Shape
from ocojax.core.norms import inner, nonzero
from ocojax.optim.finite_sum.design import Design
from ocojax.optim.finite_sum.losses import Loss, Smoothing, means
from ocojax.regularizers import Regularizer

_SEARCH_STEPS = 40
_INTERCEPT_STEPS = 12
# Units in the last place that a gap allows for each term of the two objectives.
ULPS = 4


class Point(NamedTuple):
    w: Array
    intercept: Array  # [outputs, 1]; zero if there is none.
    scores: Array  # Without the intercept.

    @property
    def z(self) -> Array:
        return self.scores + self.intercept


class Dual(NamedTuple):
    """Feasible slopes, and what they prove."""

    slopes: Array
    gradient: Array
    lower: Array  # No w has an objective below this, less `rounding`.
    rounding: Array


class Problem(Module):
    loss: Loss
    design: Design
    y: Array
    shares: Array  # They sum to 1. Rows of padding have none.
    examples: Array  # How many rows come before the padding.
    shape: Shape
    has_intercept: bool

    def mean(self, values: Array) -> Array:
        return means(values, self.shares).sum()

    def as_matrix(self, w: Array) -> Array:
        return w.reshape(self.design.features, len(self.y))

    @property
    def rows_are_features(self) -> bool:
        """Whether w[j] is all that multiplies feature j; not so where an example is a matrix."""
        return self.shape[0] == self.design.features

    def point(self, w: Array, intercept: Array) -> Point:
        return Point(w, intercept, self.design.times(self.as_matrix(w)))

    @property
    def origin(self) -> Point:
        zeros = jnp.zeros_like(self.y)
        return Point(jnp.zeros(self.shape, zeros.dtype), zeros[:, :1], zeros)

    def value(self, point: Point) -> Array:
        return self.mean(self.loss.value(point.z, self.y))

    def slopes(self, z: Array, smoothing: Smoothing | None) -> Array:
        return self.loss.slope(z, self.y, smoothing)

    def reach(self, point: Point, magnitudes: Array) -> Array:
        """The size of the terms in each output's score, which sets its rounding."""
        terms = jnp.abs(self.as_matrix(point.w)) * magnitudes[:, None]
        return terms.sum(0) + jnp.abs(point.intercept[:, 0])

    def dual(self, f: Regularizer, slopes: Array, near: Point, magnitudes: Array) -> Dual:
        """-mean loss*(slopes) - f*(-gradient), which is at most the minimum."""
        if self.has_intercept:
            slopes = self.loss.balanced(slopes, self.y, self.shares)
        gradient = self.design.transposed(slopes * self.shares[None]).reshape(self.shape)
        conjugates, support = self.loss.conjugate(slopes, self.y), f.conjugate(-gradient)
        sizes, eps = means(jnp.abs(slopes), self.shares), jnp.finfo(slopes.dtype).eps
        terms = self.mean(jnp.abs(conjugates)) + jnp.abs(support)
        terms += inner(sizes, self.reach(near, magnitudes)) + self.loss.floor * len(self.y)
        blur = f.dual_norm(eps * jnp.outer(magnitudes, sizes).reshape(self.shape))
        # The master inequality's two prices for an error of that size in the gradient.
        price = jnp.minimum(blur / (2 * f.modulus), f.diameter(self.shape).astype(blur.dtype))
        rounding = ULPS * eps * terms + price * blur
        return Dual(slopes, gradient, -self.mean(conjugates) - support, rounding)

    def step_length(
        self, z: Array, u: Array, smoothing: Smoothing | None, tilt: Array, stiffness: Array
    ) -> tuple[Array, Array]:
        """The t >= 0 that nearly minimises mean loss(z + t u) + tilt t + stiffness t^2 / 2.

        It comes with the slope at 0. Slopes keep their digits where values would not.
        """

        def unfinished(search: _Search) -> Array:
            found = jnp.abs(search.slope) <= -0.02 * search.first
            open_ = (search.low < search.next) & (search.next < search.high)
            return (search.tries == 0) | (~found & open_ & (search.tries < _SEARCH_STEPS))

        def refine(search: _Search) -> _Search:
            t = search.next
            slopes = self.slopes(z + t * u, smoothing)
            slope = self.mean(slopes * u) + tilt + stiffness * t
            curvature = self.mean(self.loss.bent(slopes, self.y, smoothing, u) * u) + stiffness
            low, high = jnp.where(slope < 0, t, search.low), jnp.where(slope < 0, search.high, t)
            newton = t - slope / nonzero(curvature)
            # On a flat stretch Newton's step is far too long, so the bracket moves by factors.
            between = jnp.where(high > 64 * low, jnp.maximum(low, high / 16), (low + high) / 2)
            between = jnp.where(high == jnp.inf, jnp.maximum(8 * low, 1), between)
            trusted = (low < newton) & (newton < high) & (curvature > 0)
            first = jnp.where(search.tries == 0, slope, search.first)
            guess = jnp.where(trusted, newton, jnp.where(between > low, between, 4 * low))
            return _Search(search.tries + 1, t, guess, low, high, slope, first)

        zero = jnp.zeros((), z.dtype)
        start = _Search(jnp.int32(0), zero, zero, zero, zero + jnp.inf, zero, zero)
        search = lax.while_loop(unfinished, refine, start)
        found = jnp.abs(search.slope) <= -0.02 * search.first
        return jnp.where(found, search.t, search.low), search.first

    def follower(self, slopes: Array, u: Array, smoothing: Smoothing | None) -> Array:
        """How far the best intercept moves, to first order, as the scores move by u."""
        if not self.has_intercept:
            return jnp.zeros_like(u[:, :1])
        force = means(self.loss.bent(slopes, self.y, smoothing, u), self.shares)
        return self.loss.shift(slopes, self.y, smoothing, self.shares, force)[:, None]

    def with_best_intercept(self, point: Point, smoothing: Smoothing | None) -> Point:
        """Solvers then see a function of w alone, in which the features are centred."""
        if not self.has_intercept:
            return point
        precision = math.sqrt(jnp.finfo(self.y.dtype).eps) / 32

        def improve(search: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            count, intercept, _ = search
            z = point.scores + intercept
            slopes = self.slopes(z, smoothing)
            force = means(slopes, self.shares)
            done = jnp.all(jnp.abs(force) <= precision * means(jnp.abs(slopes), self.shares))
            step = self.loss.shift(slopes, self.y, smoothing, self.shares, force)[:, None]
            u, zero = jnp.broadcast_to(step, z.shape), jnp.zeros((), z.dtype)
            t = lax.cond(
                done, lambda: zero, lambda: self.step_length(z, u, smoothing, zero, zero)[0]
            )
            moved = intercept + t * step
            return count + 1, moved, jnp.any(moved != intercept)

        _, intercept, _ = lax.while_loop(
            lambda search: search[2] & (search[0] < _INTERCEPT_STEPS),
            improve,
            (jnp.int32(0), point.intercept, jnp.array(True)),
        )
        return point._replace(intercept=intercept)

    def first_smoothing(self) -> Smoothing | None:
        """As wide as a typical residual of a constant prediction."""
        if not self.loss.kinked:
            return None
        middle = means(self.y, self.shares)[:, None] * self.has_intercept
        spread = self.mean(jnp.abs(self.y - middle)) / len(self.y)
        return Smoothing(jnp.zeros_like(self.y), nonzero(spread))


class _Search(NamedTuple):
    tries: Array
    t: Array
    next: Array
    low: Array
    high: Array
    slope: Array
    first: Array


def gap_between(upper: Array, lower: Array, rounding: Array) -> Array:
    """The certified gap: what separates the two objectives, and what rounding may hide."""
    return (
        jnp.maximum(upper - lower, 0)
        + rounding
        + ULPS * jnp.finfo(upper.dtype).eps * jnp.abs(upper)
    )
