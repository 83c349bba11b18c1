"""A user's own regularizer, from a formula for one side. The other side is solved for."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from ocojax.core import checks
from ocojax.core.module import Numeric, Shape, static
from ocojax.core.norms import dual_order, inner, order_norm
from ocojax.domains import Domain, Reals, Simplex, norm_ball
from ocojax.regularizers.base import Regularizer
from ocojax.regularizers.entropy import Entropy
from ocojax.regularizers.inner_solve import minimizer
from ocojax.regularizers.known_conjugate import KnownConjugate
from ocojax.regularizers.natural import natural_regularizer

Norm = Callable[[Array], Array]
# Axes to search from, where a value is a formula and where it is solved for.
_RANGE_STARTS = {True: 2048, False: 64}
_RANGE_CLIMBS = 8


class _Claimed(Regularizer):
    """A user's function h, with the norm and the modulus that they claim for it."""

    function: Callable[[Array], Array] = static()
    domain: Domain = Reals()
    norms: Any = static(default=2.0)
    unit_modulus: Numeric = 1.0
    sigma: Numeric = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not callable(self.function):
            raise TypeError(f"the first argument must be a function, got {self.function!r}")
        if not isinstance(self.domain, Domain):
            raise TypeError(f"domain must be a set such as Simplex(), or None, got {self.domain!r}")
        pair = isinstance(self.norms, tuple) and [*map(callable, self.norms)] == [True, True]
        if not (pair or (isinstance(self.norms, int | float) and self.norms >= 1)):
            raise ValueError(
                f"norm must be an order from 1 to inf, or (norm, dual_norm), got {self.norms!r}"
            )
        self._store(unit_modulus=checks.positive("modulus", self.unit_modulus))

    @property
    def modulus(self) -> Numeric:
        return self.sigma * self.unit_modulus

    def _call(self, x: Array) -> Array:
        value = jnp.asarray(self.function(x), x.dtype)
        if value.shape:
            raise ValueError(f"the function must return one number, got shape {value.shape}")
        return value

    def _slope(self, x: Array) -> Array:
        """The gradient, taken a hair away where autodiff fails, as it does for a norm at zero."""
        fails = ~jnp.isfinite(lax.stop_gradient(jax.grad(self._call)(lax.stop_gradient(x))))
        hair = jnp.finfo(x.dtype).eps
        nudge = lax.stop_gradient(jnp.where(fails & (jnp.abs(x) < hair), hair - x, 0))
        return jax.grad(self._call)(x + nudge)

    def norm(self, w: Array) -> Array:
        return self.norms[0](w) if isinstance(self.norms, tuple) else order_norm(w, self.norms)

    def dual_norm(self, v: Array) -> Array:
        if isinstance(self.norms, tuple):
            return self.norms[1](v)
        return order_norm(v, dual_order(self.norms))

    def ball(self, radius: Numeric) -> Domain:
        return (
            super().ball(radius) if isinstance(self.norms, tuple) else norm_ball(self.norms, radius)
        )

    def _highest(self, function: Callable[[Array], tuple[Array, Array]], shape: Shape) -> Array:
        """The maximum of a convex function of best points, by climbing from those on the axes."""
        if not self.domain.bounded:
            return jnp.asarray(jnp.inf)
        size = math.prod(checks.shape(shape))
        axes = jnp.eye(min(size, _RANGE_STARTS[self.has_height]), size) + 1e-3 / size

        def climb(direction: Array, _: None) -> tuple[Array, Array]:
            height, slope = function(direction)
            return jnp.nan_to_num(slope, posinf=1e30, neginf=-1e30), height

        starts = jnp.concatenate([axes, -axes]).reshape(-1, *checks.shape(shape))
        heights = jax.vmap(lambda start: lax.scan(climb, start, length=_RANGE_CLIMBS)[1])(starts)
        return jnp.nanmax(heights)

    def range(self, shape: Shape) -> Array:
        def at_best_point(direction: Array) -> Any:
            w = self.domain.best_point(direction)
            return self.height(w), self.grad(w)

        return self._highest(at_best_point, shape)

    def diameter(self, shape: Shape) -> Array:
        def across(direction: Array) -> Any:
            chord = self.domain.best_point(direction) - self.domain.best_point(-direction)
            return jax.value_and_grad(self.norm)(chord)

        return self._highest(across, shape)


class FromConjugate(_Claimed, KnownConjugate):
    """What `from_conjugate` returns."""

    def conjugate(self, theta: Array) -> Array:
        offset = lax.stop_gradient(-self.domain.offset(-theta))
        moved = inner(self.conjugate_grad(theta), offset)
        return moved + self.sigma * self._call((theta - offset) / self.sigma)

    def conjugate_grad(self, theta: Array) -> Array:
        return self._slope(-self.domain.centered(-theta) / self.sigma)


class FromPenalty(_Claimed):
    """What `from_penalty` returns."""

    def penalty(self, w: Array) -> Array:
        value = self._call(w)
        # 0 log 0 is NaN as people write it, and its limit is what they mean.
        limit = self._call(jnp.where(w == 0, 1e-30, w))
        return self.sigma * jnp.where(jnp.isnan(value), limit, value)

    def grad(self, w: Array) -> Array:
        return self.sigma * self._slope(w)

    def conjugate_grad(self, theta: Array) -> Array:
        prox = Entropy() if isinstance(self.domain, Simplex) else natural_regularizer(self.domain)
        pull = -self.domain.centered(-theta) / self.sigma
        w, settled = minimizer(
            lambda w: self._slope(w) - pull, prox, theta, self.unit_modulus, precondition=True
        )
        return w * jnp.where(settled, 1, jnp.nan)


def from_conjugate(
    conjugate: Callable[[Array], Array],
    domain: Domain | None = None,
    *,
    norm: float | tuple[Norm, Norm],
    modulus: Numeric,
    sigma: Numeric = 1.0,
) -> Regularizer:
    """The regularizer sigma * h, from h* alone. Its gradient, the decision, comes by autodiff.

    `domain` is the set on which h is finite. h is claimed to have this `modulus` for this `norm`:
    an order p for the lp norm, or a pair of functions (norm, dual_norm). Every bound rests on that
    claim, so test it with `check_regularizer`. Values of h itself come from an inner solve.

    >>> f = from_conjugate(jax.nn.logsumexp, Simplex(), norm=1, modulus=1)
    >>> print(f"{f.value([0.5, 0.5]):.4f}")
    -0.6931
    """
    return FromConjugate(conjugate, domain or Reals(), norm, modulus, sigma)


def from_penalty(
    penalty: Callable[[Array], Array],
    domain: Domain | None = None,
    *,
    norm: float | tuple[Norm, Norm],
    modulus: Numeric,
    sigma: Numeric = 1.0,
) -> Regularizer:
    """The regularizer sigma * h on a domain, from a formula for h that is differentiable inside it.

    `norm` and `modulus` are claims, as in `from_conjugate`. Each decision comes from an inner
    solve, which can be differentiated, and is NaN if it fails a test of optimality.

    >>> from ocojax import Ball
    >>> f = from_penalty(lambda w: jnp.sum(jnp.cosh(w)), Ball(5), norm=2, modulus=1)
    >>> print(f"{f.conjugate_grad([1.0])[0]:.4f}")  # asinh(1)
    0.8814
    """
    return FromPenalty(penalty, domain or Reals(), norm, modulus, sigma)
