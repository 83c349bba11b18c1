"""A regularizer moved, stretched and tilted."""

from typing import Self

import jax.numpy as jnp
from jax import Array

from ocojax.core import checks
from ocojax.core.module import Numeric, Shape
from ocojax.core.norms import inner
from ocojax.domains import AffineImage, Domain
from ocojax.regularizers.base import Regularizer, require_regularizer


class Affine(Regularizer):
    """f(w) = g((w - center) / stretch) + <linear, w> + constant; made by `g.transformed(...)`.

    With x = theta - linear, f*(theta) = g*(stretch x) + <center, x> - constant. The modulus is g's
    over stretch^2, for the same norm. With a linear term, `range` is an upper bound.

    >>> from ocojax import Euclidean
    >>> Euclidean().transformed(center=[1.0, 2.0]).conjugate_grad([0.5, 0.0]).tolist()
    [1.5, 2.0]
    """

    regularizer: Regularizer
    center: Numeric = 0.0
    stretch: Numeric = 1.0
    linear: Numeric = 0.0
    constant: Numeric = 0.0

    def __post_init__(self) -> None:
        require_regularizer("regularizer", self.regularizer)
        self._store(
            center=checks.numbers("center", self.center),
            stretch=checks.positive("stretch", self.stretch),
            linear=checks.numbers("linear", self.linear),
            constant=checks.scalar("constant", self.constant),
        )

    @property
    def sigma(self) -> Numeric:
        return self.regularizer.sigma

    def with_sigma(self, sigma: Numeric) -> Self:
        scaled = self.regularizer.with_sigma(sigma)
        ratio = scaled.sigma / self.sigma
        return self.replace(
            regularizer=scaled, linear=ratio * self.linear, constant=ratio * self.constant
        )

    @property
    def domain(self) -> Domain:
        return AffineImage(self.regularizer.domain, self.center, self.stretch)

    @property
    def modulus(self) -> Numeric:
        return self.regularizer.modulus / self.stretch**2

    @property
    def projects(self) -> bool:
        return self.regularizer.projects

    @property
    def has_height(self) -> bool:
        return self.regularizer.has_height

    def _primal(self, w: Array) -> Array:
        return (w - self.center) / self.stretch

    def _dual(self, theta: Array) -> Array:
        return self.stretch * (theta - self.linear)

    def penalty(self, w: Array) -> Array:
        return self.regularizer.penalty(self._primal(w)) + inner(self.linear, w) + self.constant

    def grad(self, w: Array) -> Array:
        return self.regularizer.grad(self._primal(w)) / self.stretch + self.linear

    def bregman(self, u: Array, w: Array) -> Array:
        return self.regularizer.bregman(self._primal(u), self._primal(w))

    def conjugate(self, theta: Array) -> Array:
        moved = inner(self.center, theta - self.linear) - self.constant
        return self.regularizer.conjugate(self._dual(theta)) + moved

    def conjugate_grad(self, theta: Array) -> Array:
        return self.center + self.stretch * self.regularizer.conjugate_grad(self._dual(theta))

    def retract(self, theta: Array, w: Array) -> Array:
        dual = self._dual(theta)
        retracted = self.regularizer.retract(dual, self.regularizer.conjugate_grad(dual))
        return jnp.where(retracted == dual, theta, retracted / self.stretch + self.linear)

    def can_leave(self, w: Array) -> Array:
        return self.regularizer.can_leave(self._primal(w))

    def norm(self, w: Array) -> Array:
        return self.regularizer.norm(w)

    def dual_norm(self, v: Array) -> Array:
        return self.regularizer.dual_norm(v)

    def reduced_norm(self, v: Array) -> Array:
        return self.regularizer.reduced_norm(v)

    def range(self, shape: Shape) -> Array:
        g, zeros = self.regularizer, jnp.zeros(checks.shape(shape))
        tilt = self._dual(zeros)
        # max f <= max g + the linear term's max, and min f = -f*(0).
        return g.range(shape) - g.conjugate(zeros) + g.conjugate(tilt) + g.domain.support(-tilt)

    def diameter(self, shape: Shape) -> Array:
        return self.stretch * self.regularizer.diameter(shape)

    def within(self, radius: Numeric) -> Regularizer:
        return self.replace(regularizer=self.regularizer.within(radius / self.stretch))

    def check_shape(self, shape: Shape) -> None:
        self.regularizer.check_shape(shape)
        for name, term in (("center", self.center), ("linear", self.linear)):
            if term.shape not in ((), shape):
                raise ValueError(f"{name} has shape {term.shape}, but points have shape {shape}")
