"""Entropy on the l1 ball, through a weight for each sign of each coordinate."""

import math

import jax.numpy as jnp
from jax import Array, lax

from ocojax.core import checks
from ocojax.core.fences import max_of, sum_of
from ocojax.core.module import Numeric, Shape
from ocojax.core.roots import monotone_root
from ocojax.domains import Domain, L1Ball
from ocojax.regularizers.simplex import L1Regularizer


class SignedEntropy(L1Regularizer):
    """The least relative entropy to uniform, times sigma, of weights with radius (z+ - z-) = w.

    It lives on ||w||_1 <= radius, has modulus sigma / radius^2 for l1, and has range
    sigma log(2d). With x = radius theta / sigma, f*(theta) = sigma log mean_i cosh(x_i) and
    conjugate_grad(theta)_i = radius sinh(x_i) / sum_j cosh(x_j). FTRL with it is EG+-.

    >>> print("{:.3f} {:.3f}".format(*SignedEntropy(radius=2).conjugate_grad([-50.0, 0.0])))
    -2.000 0.000
    """

    radius: Numeric
    sigma: Numeric = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._store(radius=checks.positive("radius", self.radius))

    @property
    def domain(self) -> Domain:
        return L1Ball(self.radius)

    @property
    def modulus(self) -> Numeric:
        return self.sigma / self.radius**2

    def penalty(self, w: Array) -> Array:
        u = w / self.radius
        # On the boundary k is 0; the formula's limit there is reached well within rounding.
        slack = jnp.maximum(1 - jnp.sum(jnp.abs(u)), jnp.finfo(u.dtype).eps ** 2)
        k = monotone_root(_newton_step, jnp.asarray(1 / u.size, u.dtype), (u, slack), False)
        # The last term is zero at the root. It makes the sum stationary in k.
        terms = u * jnp.arcsinh(u / k) - jnp.sqrt(u * u + k * k)
        return self.sigma * (jnp.sum(terms) + 1 + jnp.log(u.size * k))

    def can_leave(self, w: Array) -> Array:
        return self.norm(w) < self.radius

    def _hyperbolic(self, theta: Array) -> tuple[Array, Array, Array]:
        """max |theta|, and 2 sinh(x) and 2 cosh(x) over the exponential of max |x|."""
        sign = jnp.where(theta < 0, -1, 1).astype(theta.dtype)  # Not 0 at 0, for the derivative.
        size = sign * theta
        top = lax.stop_gradient(max_of(size))
        large = jnp.exp((size - top) / self.sigma * self.radius)
        small = jnp.expm1(-2 * size / self.sigma * self.radius)
        return top, -sign * large * small, large * (2 + small)

    def conjugate(self, theta: Array) -> Array:
        top, _, cosh = self._hyperbolic(theta)
        far = self.radius * top + self.sigma * jnp.log(jnp.mean(cosh) / 2)
        # Near zero the mean is nearly 1, and the answer lies in its last digits.
        x = jnp.clip(theta / self.sigma * self.radius, -10, 10)
        near = self.sigma * jnp.log1p(2 * jnp.mean(jnp.sinh(x / 2) ** 2))
        return jnp.where(top * self.radius < 9 * self.sigma, near, far)

    def conjugate_grad(self, theta: Array) -> Array:
        _, sinh, cosh = self._hyperbolic(theta)
        return self.radius * (sinh / sum_of(cosh))

    def range(self, shape: Shape) -> Array:
        return jnp.asarray(self.sigma * math.log(2 * math.prod(checks.shape(shape))))


def _newton_step(k: Array, operands: tuple[Array, Array]) -> Array:
    """Towards sum sqrt(u^2 + k^2) = 1, which is convex in k. The sum of |u| is taken out first."""
    u, slack = operands
    lengths = jnp.sqrt(u * u + k * k)
    step = (slack - jnp.sum(k * k / (lengths + jnp.abs(u)))) / jnp.sum(k / lengths)
    # Where most entries are zero the sum is nearly linear, and a whole step could round past 0.
    return jnp.maximum(step, -0.999 * k)
