"""Relative entropy on the simplex, whose conjugate gradient is a softmax."""

import math

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ocojax.core import blocks, checks
from ocojax.core.fences import difference, fence, max_of, sum_of
from ocojax.core.module import Numeric, Shape, is_traced
from ocojax.core.norms import inner, nonzero
from ocojax.regularizers.simplex import SimplexRegularizer


class Entropy(SimplexRegularizer):
    """f(w) = sigma * sum_i w_i log(w_i / prior_i) on the simplex; the prior defaults to uniform.

    It has modulus sigma for l1 (Pinsker's inequality) and range sigma log(1 / min prior).
    f*(theta) = sigma log sum_i prior_i exp(theta_i / sigma), and conjugate_grad(theta) is
    proportional to those terms, so FTRL with it is Hedge with rate 1 / sigma.

    >>> print("{:.3f} {:.3f}".format(*Entropy().conjugate_grad([-1e4, -1e4 - 1])))
    0.731 0.269
    """

    sigma: Numeric = 1.0
    prior: Numeric | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.prior is not None:
            prior = checks.numbers("prior", self.prior, "positive", lambda p: p > 0)
            if not is_traced(prior) and not np.isclose(prior.sum(), 1, rtol=0, atol=1e-4):
                raise ValueError(f"prior must sum to 1, but sums to {prior.sum():g}")
            self._store(prior=prior / prior.sum())

    @property
    def modulus(self) -> Numeric:
        return self.sigma

    @property
    def symmetric(self) -> bool:
        return self.prior is None

    def _prior(self, shape: Shape) -> Numeric:
        return 1 / math.prod(shape) if self.prior is None else self.prior

    def _logits(self, theta: Array) -> Array:
        """The log weights up to a constant. The max goes first, so theta / sigma cannot round."""
        logits = (theta - lax.stop_gradient(max_of(theta))) / self.sigma
        return logits if self.prior is None else logits + jnp.log(self.prior)

    def penalty(self, w: Array) -> Array:
        return self.sigma * _relative_entropy(w, self._prior(w.shape))

    def grad(self, w: Array) -> Array:
        return self.sigma * (1 + jnp.log(w / self._prior(w.shape)))

    def bregman(self, u: Array, w: Array) -> Array:
        return self.sigma * (_relative_entropy(u, w) + jnp.sum(w - u))

    def conjugate(self, theta: Array) -> Array:
        top, prior = lax.stop_gradient(max_of(theta)), self._prior(theta.shape)
        x = (theta - top) / self.sigma
        # For a large sigma the mean is nearly 1, and the answer lies in its last digits.
        deficit = jnp.sum(prior * jnp.expm1(x))
        near = jnp.log1p(jnp.maximum(deficit, -0.75))
        far = jnp.log(jnp.sum(prior * jnp.exp(x)))
        return top + self.sigma * jnp.where(deficit > -0.5, near, far)

    def conjugate_grad(self, theta: Array) -> Array:
        weights = jnp.exp(self._logits(theta))
        return weights / sum_of(weights)

    def conjugate_grads(self, thetas: Array, vectors: Array, anchor: Array) -> tuple[Array, Array]:
        # Without a prior, all that precedes the exponential is shared by every sigma.
        logits = _below_zero(blocks.as_matrix(thetas))
        if self.prior is not None:
            logits = _below_zero(logits + self.sigma * jnp.log(self.prior).reshape(-1, 1))
        # The weights sum to 1, so the anchor's loss can be taken off first. A learner that has
        # settled on the anchor then adds exact zeros.
        excess = difference(blocks.as_matrix(vectors), blocks.inner_products(anchor, vectors))
        weights, means = blocks.softmax_means(logits, 1 / self.sigma, excess)
        return weights.reshape(thetas.shape), means

    def range(self, shape: Shape) -> Array:
        shape = checks.shape(shape)
        self.check_shape(shape)
        return self.sigma * jnp.log(1 / jnp.min(self._prior(shape)))

    def check_shape(self, shape: Shape) -> None:
        super().check_shape(shape)
        if self.prior is not None and self.prior.shape != shape:
            raise ValueError(f"prior has shape {self.prior.shape}, but points have shape {shape}")


def _below_zero(columns: Array) -> Array:
    columns = fence(columns)
    return difference(columns, lax.stop_gradient(fence(columns.max(0))))


def _relative_entropy(u: Array, w: Numeric) -> Array:
    """sum u log(u / w), with 0 log 0 = 0."""
    return inner(u, jnp.log(nonzero(u) / jnp.where(u == 0, 1, w)))
