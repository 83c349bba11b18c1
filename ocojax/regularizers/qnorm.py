"""Half the squared q-norm, which spans the geometries from l2 to nearly l1."""

import jax.numpy as jnp
from jax import Array

from ocojax.core import checks
from ocojax.core.module import Numeric, Shape
from ocojax.core.norms import divide, dual_exponent, lp_dual_map, lp_gradient, lp_norm
from ocojax.domains import Domain, QBall, Reals
from ocojax.regularizers.base import Regularizer
from ocojax.regularizers.radial import radial_conjugate_grads


class QNorm(Regularizer):
    """f(w) = (sigma / 2) ||w||_q^2 for 1 < q <= 2, on R^d or on ||w||_q <= radius.

    It has modulus sigma (q - 1) for the q-norm, whose dual is the p-norm with p = q / (q - 1).
    With N = ||theta||_p and t = min(N / sigma, radius), f*(theta) = t N - sigma t^2 / 2 and
    conjugate_grad(theta)_i = t sign(theta_i) (|theta_i| / N)^(p - 1).

    >>> f = QNorm(q=1.5, radius=1)
    >>> round(float(f.norm(f.conjugate_grad([30.0, -40.0]))), 5)
    1.0
    """

    q: Numeric
    sigma: Numeric = 1.0
    radius: Numeric | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._store(q=checks.exponent(self.q))
        if self.radius is not None:
            self._store(radius=checks.positive("radius", self.radius))

    @property
    def domain(self) -> Domain:
        if self.radius is None:
            return Reals()
        return QBall(self.radius, self.q)

    @property
    def modulus(self) -> Numeric:
        return self.sigma * (self.q - 1)

    def penalty(self, w: Array) -> Array:
        size = self.norm(w)
        return self.sigma / 2 * size * size

    def grad(self, w: Array) -> Array:
        return self.sigma * self.norm(w) * lp_gradient(w, self.q)

    def conjugate(self, theta: Array) -> Array:
        size = self.dual_norm(theta)
        length = size / self._divisor(size)
        return length * (size - self.sigma * length / 2)

    def conjugate_grad(self, theta: Array) -> Array:
        point, size = self._dual_map(theta)
        return divide(point, self._divisor(size))

    def conjugate_grads(self, thetas: Array, vectors: Array, anchor: Array) -> tuple[Array, Array]:
        return radial_conjugate_grads(
            self._dual_map, self.q, self.sigma, self.radius, thetas, vectors, anchor
        )

    def _dual_map(self, theta: Array) -> tuple[Array, Array]:
        return lp_dual_map(theta, dual_exponent(self.q))

    def _divisor(self, size: Array) -> Array:
        """sigma, or what it takes to bring a point of this size back to the ball."""
        return self.sigma if self.radius is None else jnp.maximum(self.sigma, size / self.radius)

    def norm(self, w: Array) -> Array:
        return lp_norm(w, self.q)

    def dual_norm(self, v: Array) -> Array:
        return lp_norm(v, dual_exponent(self.q))

    def range(self, shape: Shape) -> Array:
        return jnp.asarray(jnp.inf if self.radius is None else self.sigma / 2 * self.radius**2)

    def diameter(self, shape: Shape) -> Array:
        return self.domain.diameter(checks.shape(shape), self.q)

    def within(self, radius: Numeric) -> Regularizer:
        return self.replace(radius=radius)

    def retract(self, theta: Array, w: Array) -> Array:
        _, size = self._dual_map(theta)
        return theta * (self.sigma / self._divisor(size))
