"""Regularizers of which only the conjugate has a formula."""

import jax.numpy as jnp
from jax import Array, lax

from ocojax.core.norms import inner
from ocojax.regularizers.base import Regularizer
from ocojax.regularizers.euclidean import Euclidean
from ocojax.regularizers.inner_solve import minimizer


class KnownConjugate(Regularizer):
    """f(w) = max over theta of <w, theta> - f*(theta), found by an inner solve."""

    @property
    def projects(self) -> bool:
        return False

    @property
    def has_height(self) -> bool:
        return False

    def retract(self, theta: Array, w: Array) -> Array:
        return theta

    def grad(self, w: Array) -> Array:
        def gradient(theta: Array) -> Array:
            excess = self.conjugate_grad(theta) - w
            # Otherwise the rounding of sum(w) would pull theta along a flat direction for ever.
            return excess - jnp.mean(excess) if self.domain.fixed_sum else excess

        return minimizer(gradient, Euclidean(), w, 1 / self.modulus, precondition=False)[0]

    def penalty(self, w: Array) -> Array:
        theta = lax.stop_gradient(self).grad(lax.stop_gradient(w))
        return inner(w, theta) - self.conjugate(theta)
