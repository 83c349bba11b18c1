"""Half the squared l2 norm, whose conjugate gradient is a projection."""

import jax.numpy as jnp
from jax import Array

from ocojax.core import checks
from ocojax.core.module import Numeric, Shape
from ocojax.core.norms import inner, l2_norm
from ocojax.domains import Ball, Domain, QBall, Reals
from ocojax.regularizers.base import Regularizer
from ocojax.regularizers.radial import radial_conjugate_grads


class Euclidean(Regularizer):
    """f(w) = (sigma / 2) ||w||_2^2 on all of R^d, or on a `Ball`, `Box`, `Simplex` or `L1Ball`.

    It has modulus sigma for l2. conjugate_grad(theta) is the projection of theta / sigma on the
    domain, so mirror descent with it is projected gradient descent with step 1 / sigma.

    >>> from ocojax import Box
    >>> Euclidean(sigma=2, domain=Box(0, 1)).conjugate_grad([1.0, 5.0, -1.0]).tolist()
    [0.5, 1.0, 0.0]
    """

    sigma: Numeric = 1.0
    domain: Domain = None  # type: ignore[assignment]  # None stands for Reals().

    def __post_init__(self) -> None:
        super().__post_init__()
        domain = Reals() if self.domain is None else self.domain
        if not isinstance(domain, Domain) or isinstance(domain, QBall):
            raise TypeError(
                f"domain must be Ball(...), Box(...), Simplex(), L1Ball(...) or None, "
                f"got {domain!r}"
            )
        self._store(domain=domain)

    @property
    def modulus(self) -> Numeric:
        return self.sigma

    def penalty(self, w: Array) -> Array:
        return inner(self.sigma / 2 * w, w)

    def bregman(self, u: Array, w: Array) -> Array:
        return self.penalty(u - w)

    def conjugate_grad(self, theta: Array) -> Array:
        return self.domain.project(theta, self.sigma)

    def conjugate_grads(self, thetas: Array, vectors: Array, anchor: Array) -> tuple[Array, Array]:
        if not isinstance(self.domain, Ball | Reals):
            return super().conjugate_grads(thetas, vectors, anchor)
        radius = getattr(self.domain, "radius", None)
        return radial_conjugate_grads(
            lambda theta: (theta, l2_norm(theta)), 2, self.sigma, radius, thetas, vectors, anchor
        )

    def norm(self, w: Array) -> Array:
        return l2_norm(w)

    def dual_norm(self, v: Array) -> Array:
        return l2_norm(v)

    def reduced_norm(self, v: Array) -> Array:
        return l2_norm(v - jnp.mean(v) if self.domain.fixed_sum else v)

    def range(self, shape: Shape) -> Array:
        return self.sigma / 2 * self.domain.squared_norm_range(checks.shape(shape))

    def diameter(self, shape: Shape) -> Array:
        return self.domain.diameter(checks.shape(shape), 2)

    def within(self, radius: Numeric) -> Regularizer:
        return self.replace(domain=Ball(radius))

    def retract(self, theta: Array, w: Array) -> Array:
        return jnp.where(w == theta / self.sigma, theta, self.sigma * w)
