"""What the regularizers on the simplex share: the l1 norm, and no projection."""

import jax.numpy as jnp
from jax import Array

from ocojax.core import checks
from ocojax.core.fences import fence, max_of
from ocojax.core.module import Shape
from ocojax.domains import Domain, Simplex
from ocojax.regularizers.base import Regularizer


class L1Regularizer(Regularizer):
    """Strongly convex for l1, and so steep at its boundary that no step ever reaches it."""

    @property
    def projects(self) -> bool:
        return False

    def retract(self, theta: Array, w: Array) -> Array:
        # grad(w) would lose an underflowed weight for good.
        return theta

    def norm(self, w: Array) -> Array:
        return jnp.sum(jnp.abs(w))

    def dual_norm(self, v: Array) -> Array:
        return max_of(jnp.abs(v))

    def diameter(self, shape: Shape) -> Array:
        return self.domain.diameter(checks.shape(shape), 1)


class SimplexRegularizer(L1Regularizer):
    @property
    def domain(self) -> Domain:
        return Simplex()

    def reduced_norm(self, v: Array) -> Array:
        return fence(jnp.max(v)) / 2 - fence(jnp.min(v)) / 2
