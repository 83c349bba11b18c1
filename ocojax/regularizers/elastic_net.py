"""An l1 term beside a squared norm, for decisions with exact zeros."""

import math

import jax.numpy as jnp
from jax import Array

from ocojax.core import checks
from ocojax.core.module import Numeric, Shape
from ocojax.domains import Ball, Domain, Reals
from ocojax.regularizers.base import Regularizer
from ocojax.regularizers.euclidean import Euclidean
from ocojax.regularizers.qnorm import QNorm


class ElasticNet(Regularizer):
    """f(w) = sigma (l1 ||w||_1 + ||w||_q^2 / 2), on R^d or on ||w||_q <= radius.

    It has `QNorm`'s modulus, sigma (q - 1), and `QNorm`'s conjugate once every entry of theta has
    moved sigma * l1 towards zero. So entries no larger than that give exact zeros. By default
    q is 2, and no power is computed.

    >>> ElasticNet(l1=1).conjugate_grad([3.0, 0.5, -2.0]).tolist()
    [2.0, 0.0, -1.0]
    """

    l1: Numeric
    sigma: Numeric = 1.0
    q: Numeric | None = None
    radius: Numeric | None = None

    def __post_init__(self) -> None:
        l1 = checks.scalar("l1", self.l1, "finite and at least 0", lambda l1: l1 >= 0)
        checked = QNorm(2 if self.q is None else self.q, self.sigma, self.radius)
        self._store(**checked.fields | {"l1": l1, "q": None if self.q is None else checked.q})

    @property
    def _smooth(self) -> Regularizer:
        if self.q is not None:
            return QNorm(self.q, self.sigma, self.radius)
        return Euclidean(self.sigma, Reals() if self.radius is None else Ball(self.radius))

    def _shrunk(self, theta: Array) -> Array:
        threshold = self.sigma * self.l1
        return jnp.where(jnp.abs(theta) < threshold, 0, theta - jnp.sign(theta) * threshold)

    @property
    def domain(self) -> Domain:
        return self._smooth.domain

    @property
    def modulus(self) -> Numeric:
        return self._smooth.modulus

    def penalty(self, w: Array) -> Array:
        return self._smooth.penalty(w) + self.sigma * self.l1 * jnp.sum(jnp.sign(w) * w)

    def grad(self, w: Array) -> Array:
        return self._smooth.grad(w) + self.sigma * self.l1 * jnp.sign(w)

    def conjugate(self, theta: Array) -> Array:
        return self._smooth.conjugate(self._shrunk(theta))

    def conjugate_grad(self, theta: Array) -> Array:
        return self._smooth.conjugate_grad(self._shrunk(theta))

    def retract(self, theta: Array, w: Array) -> Array:
        # At a zero, the subgradient is theta itself: sign(w) would forget its way to the threshold.
        shrunk = self._shrunk(theta)
        retracted = self._smooth.retract(shrunk, w)
        return jnp.where(retracted == shrunk, theta, retracted + jnp.sign(w) * self.sigma * self.l1)

    def norm(self, w: Array) -> Array:
        return self._smooth.norm(w)

    def dual_norm(self, v: Array) -> Array:
        return self._smooth.dual_norm(v)

    def range(self, shape: Shape) -> Array:
        if self.radius is None:
            return jnp.asarray(jnp.inf)
        longest = self.radius * math.prod(checks.shape(shape)) ** (
            0.5 if self.q is None else 1 - 1 / self.q
        )
        return self._smooth.range(shape) + self.sigma * self.l1 * longest

    def diameter(self, shape: Shape) -> Array:
        return self._smooth.diameter(shape)

    def within(self, radius: Numeric) -> Regularizer:
        return self.replace(radius=radius)
