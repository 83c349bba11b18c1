"""Conjugate pairs that are not strongly convex, and the Moreau envelope that smooths them."""

from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from ocojax.core import checks
from ocojax.core.module import Numeric, Shape
from ocojax.core.norms import dual_order, inner
from ocojax.core.pointwise import Pointwise
from ocojax.domains import Domain, norm_ball
from ocojax.regularizers.base import Regularizer
from ocojax.regularizers.convolution import InfimalConvolution
from ocojax.regularizers.euclidean import Euclidean


class _OfDomain(Pointwise):
    """A function with modulus 0, which no learner can take as its regularizer."""

    compiled_methods: ClassVar = ("value", "grad", "conjugate", "conjugate_grad")
    modulus: ClassVar[float] = 0.0
    set: Domain

    def __post_init__(self) -> None:
        if not (isinstance(self.set, Domain) and self.set.bounded):
            raise TypeError(f"set must be a bounded set such as Simplex(), got {self.set!r}")

    def check_shape(self, shape: Shape) -> None:
        self.set.check_shape(shape)

    def value(self, w: Array) -> Array:
        raise NotImplementedError

    def conjugate(self, theta: Array) -> Array:
        raise NotImplementedError

    def envelope_grad(self, w: Array, beta: Numeric) -> Array:
        """The gradient of the Moreau envelope."""
        raise NotImplementedError


class Indicator(_OfDomain):
    """0 on a set and +inf off it. Its conjugate is the set's `Support`: max, for the simplex.

    >>> from ocojax import Simplex
    >>> float(Indicator(Simplex()).conjugate([1.0, 3.0]))
    3.0
    """

    def value(self, w: Array) -> Array:
        return jnp.where(self.set.contains(w), 0.0, jnp.inf)

    def conjugate(self, theta: Array) -> Array:
        return self.set.support(theta)

    def conjugate_grad(self, theta: Array) -> Array:
        """A subgradient of the conjugate: a best point."""
        return self.set.best_point(theta)

    def envelope_grad(self, w: Array, beta: Numeric) -> Array:
        return beta * (w - self.set.project(w))


class Support(_OfDomain):
    """w -> max over a set of <w, x>. Its conjugate is the set's `Indicator`.

    >>> from ocojax import Box
    >>> float(Support(Box(-1, 1)).value([3.0, -4.0]))
    7.0
    """

    def value(self, w: Array) -> Array:
        return self.set.support(w)

    def grad(self, w: Array) -> Array:
        """A subgradient: a best point."""
        return self.set.best_point(w)

    def conjugate(self, theta: Array) -> Array:
        return Indicator(self.set).value(theta)

    def envelope_grad(self, w: Array, beta: Numeric) -> Array:
        return self.set.project(w, 1 / beta)


def norm_function(order: float, scale: Numeric = 1.0) -> Support:
    """scale * ||w||_order, whose conjugate is the indicator of the dual ball of radius `scale`.

    >>> f = norm_function(1)
    >>> float(f.conjugate([0.5, -1.0])), float(f.conjugate([0.5, 1.5]))
    (0.0, inf)
    """
    if not order >= 1:
        raise ValueError(f"order must be from 1 to inf, got {order}")
    return Support(norm_ball(dual_order(order), checks.positive("scale", scale)))


class Envelope(Pointwise):
    """The Moreau envelope of an `Indicator` or a `Support`: smooth, and still of modulus 0."""

    compiled_methods: ClassVar = _OfDomain.compiled_methods
    modulus: ClassVar[float] = 0.0
    function: _OfDomain
    beta: Numeric

    def value(self, w: Array) -> Array:
        slope = self.grad(w)
        return inner(w, slope) - self.conjugate(slope)

    def grad(self, w: Array) -> Array:
        return self.function.envelope_grad(w, self.beta)

    def conjugate(self, theta: Array) -> Array:
        return self.function.conjugate(theta) + inner(theta, theta) / (2 * self.beta)

    def check_shape(self, shape: Shape) -> None:
        self.function.check_shape(shape)


def moreau_envelope(f: Regularizer | Indicator | Support, beta: Numeric) -> Regularizer | Envelope:
    """w -> min over x of f(x) + (beta / 2) ||w - x||_2^2, which is beta-smooth.

    Its conjugate is f*(theta) + ||theta||_2^2 / (2 beta). A regularizer's envelope is a regularizer
    on all of R^d, with modulus 1 / (1 / mu + 1 / beta). A rho-Lipschitz function lies above its
    envelope by at most rho^2 / (2 beta). An `Indicator` or `Support` needs a set with a projection.

    >>> huber = moreau_envelope(norm_function(1), beta=1)
    >>> float(huber.value([0.5])), float(huber.value([3.0]))
    (0.125, 2.5)
    """
    beta = checks.positive("beta", beta)
    if isinstance(f, _OfDomain):
        return Envelope(f, beta)
    return InfimalConvolution(f, Euclidean(beta))
