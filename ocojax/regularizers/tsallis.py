"""Tsallis entropy and its limit, the log barrier: one power law, normalised by one root."""

import math

import jax.numpy as jnp
from jax import Array, lax

from ocojax.core import checks
from ocojax.core.fences import fence, max_of, sum_of
from ocojax.core.module import Numeric, Shape
from ocojax.core.norms import nonzero
from ocojax.core.roots import monotone_root
from ocojax.regularizers.simplex import SimplexRegularizer


class _PowerLaw(SimplexRegularizer):
    @property
    def _power(self) -> Numeric:
        """1 - alpha."""
        raise NotImplementedError

    @property
    def modulus(self) -> Numeric:
        return self.sigma * 2**self._power

    def grad(self, w: Array) -> Array:
        return -self.sigma / self._power * w**-self._power

    def _weights(self, x: Array) -> Array:
        """(1 + x) ** (-1 / power). log1p is not vectorised on a CPU, so log is corrected."""
        whole = fence(1 + x)
        dropped = lax.stop_gradient(jnp.where(x < 1, x - (whole - 1), 0))
        return jnp.exp(-(jnp.log(whole) + dropped / whole) / self._power)

    def conjugate_grad(self, theta: Array) -> Array:
        behind = (lax.stop_gradient(max_of(theta)) - theta) / self.sigma * self._power
        level = monotone_root(_newton_step, jnp.zeros((), theta.dtype), (self, behind), True)
        weights = self._weights(level + behind)
        return weights / sum_of(weights)


def _newton_step(level: Array, operands: tuple[_PowerLaw, Array]) -> Array:
    """Towards (sum of the weights)^-power = 1. That is concave, and nearly linear, in the level."""
    f, behind = operands
    weights = f._weights(level + behind)
    mass = sum_of(weights)
    return mass * jnp.expm1(f._power * jnp.log(mass)) / sum_of(weights / (1 + level + behind))


class Tsallis(_PowerLaw):
    """f(w) = sigma (d^(1 - alpha) - sum_i w_i^alpha) / (alpha (1 - alpha)) on the simplex.

    For 0 < alpha < 1 it has modulus sigma 2^(1 - alpha) for l1. conjugate_grad(theta)_i is
    ((1 - alpha) (lam - theta_i) / sigma)^(-1 / (1 - alpha)), with lam set so that the sum is 1:
    weights fall as a power, where entropy's fall exponentially.

    >>> print("{:.3f} {:.3f}".format(*Tsallis(alpha=0.5).conjugate_grad([0.0, -10.0])))
    0.972 0.028
    """

    alpha: Numeric
    sigma: Numeric = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        alpha = checks.chance("alpha", self.alpha)
        self._store(alpha=alpha)

    @property
    def _power(self) -> Numeric:
        return 1 - self.alpha

    def penalty(self, w: Array) -> Array:
        # The linear term sums to zero, and keeps the rounding of sum(w) from being magnified.
        ratio, alpha = w.size * w, self.alpha
        bent = jnp.where(ratio == 0, -1, jnp.expm1(alpha * jnp.log(nonzero(ratio))))
        scale = self.sigma * w.size**-alpha / (alpha * self._power)
        return scale * jnp.sum(alpha * (ratio - 1) - bent)

    def range(self, shape: Shape) -> Array:
        spread = jnp.expm1(self._power * math.log(math.prod(checks.shape(shape))))
        return self.sigma * spread / (self.alpha * self._power)


class LogBarrier(_PowerLaw):
    """f(w) = -sigma sum_i log(d w_i) on the simplex, with modulus 2 sigma for l1.

    conjugate_grad(theta)_i = sigma / (lam - theta_i), with lam set so that the sum is 1. f is
    infinite at the boundary, so its range is too: to tune sigma, name a comparator.

    >>> print("{:.3f} {:.3f}".format(*LogBarrier().conjugate_grad([0.0, -1.5])))
    0.667 0.333
    """

    sigma: Numeric = 1.0

    @property
    def _power(self) -> Numeric:
        return 1.0

    def _weights(self, x: Array) -> Array:
        return 1 / (1 + x)

    @property
    def has_height(self) -> bool:
        return False

    def penalty(self, w: Array) -> Array:
        ratio = w.size * w
        return self.sigma * jnp.sum(ratio - 1 - jnp.log(ratio))

    def range(self, shape: Shape) -> Array:
        return jnp.asarray(jnp.inf if math.prod(checks.shape(shape)) > 1 else 0.0)
