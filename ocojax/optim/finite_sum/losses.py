"""Losses of a linear model's scores, with their conjugates.

Scores z, targets y and slopes are [outputs, examples]. `shares` are the examples' weights.
"""

import functools
from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
from jax import Array

from ocojax.core import linalg
from ocojax.core.fences import fence
from ocojax.core.module import Module
from ocojax.core.norms import nonzero, product
from ocojax.core.transfer import RUN

# Up to so many classes, XLA sums their rows several times as fast if the sum is written out.
_WRITTEN_OUT = 16


class Smoothing(NamedTuple):
    """(width / 2) (slope - center)^2, added to a kinked loss's conjugate.

    Moving the centre to the latest slopes removes the bias without a vanishing width: this is the
    augmented Lagrangian method.
    """

    center: Array
    width: Array


def means(values: Array, shares: Array) -> Array:
    """Each output's mean. Short runs keep the rounding from growing with the examples."""
    runs = fence(values * shares[None]).reshape(len(values), -1, RUN)
    return fence(runs.sum(2)).sum(1)


class Loss(Module):
    kinked: ClassVar[bool] = False
    # Whether one preconditioner serves all outputs.
    shares_curvature: ClassVar[bool] = False
    # A bound on the curvature; for a kink, that of rounding it off over a unit of the score.
    smoothness: ClassVar[float] = 1.0
    # The size of a term whose rounding shows in the loss, however small that is.
    floor: ClassVar[float] = 0.0

    def value(self, z: Array, y: Array) -> Array:
        raise NotImplementedError

    def slope(self, z: Array, y: Array, smoothing: Smoothing | None) -> Array:
        """A slope at which the conjugate is finite. Without smoothing it is a subgradient."""
        raise NotImplementedError

    def conjugate(self, slopes: Array, y: Array) -> Array:
        raise NotImplementedError

    def curvature(self, slopes: Array, y: Array, smoothing: Smoothing | None) -> Array:
        """The diagonal of the Hessian, where the slopes are these."""
        raise NotImplementedError

    def bent(self, slopes: Array, y: Array, smoothing: Smoothing | None, u: Array) -> Array:
        """The Hessian times a change u of the scores."""
        return self.curvature(slopes, y, smoothing) * u

    def shift(
        self, slopes: Array, y: Array, smoothing: Smoothing | None, shares: Array, force: Array
    ) -> Array:
        """Newton's step for the intercept, against a gradient `force`."""
        curvature = means(self.curvature(slopes, y, smoothing), shares)
        return -force / jnp.maximum(curvature, 1e-6 / (smoothing.width if smoothing else 1))

    def balanced(self, slopes: Array, y: Array, shares: Array) -> Array:
        """Nearby feasible slopes whose mean is zero, as the dual of a free intercept requires."""
        up, down = (means(jnp.maximum(side, 0), shares)[:, None] for side in (slopes, -slopes))
        return slopes * jnp.minimum(
            jnp.where(slopes > 0, down / nonzero(up), up / nonzero(down)), 1
        )


class Squared(Loss):
    shares_curvature = True

    def value(self, z: Array, y: Array) -> Array:
        return jnp.square(z - y) / 2

    def slope(self, z: Array, y: Array, smoothing: Smoothing | None) -> Array:
        return z - y

    def conjugate(self, slopes: Array, y: Array) -> Array:
        return slopes * (slopes / 2 + y)

    def curvature(self, slopes: Array, y: Array, smoothing: Smoothing | None) -> Array:
        return jnp.ones_like(slopes)


def _x_log_x(x: Array) -> Array:
    return x * jnp.log(jnp.where(x > 0, x, 1))


class Logistic(Loss):
    smoothness = 0.25
    floor = 0.5

    def value(self, z: Array, y: Array) -> Array:
        # log1p is not vectorised on a CPU. What log loses here is within the gap's allowance.
        return jnp.maximum(-y * z, 0) + jnp.log(1 + jnp.exp(-jnp.abs(z)))

    def slope(self, z: Array, y: Array, smoothing: Smoothing | None) -> Array:
        return -y / (1 + jnp.exp(y * z))

    def conjugate(self, slopes: Array, y: Array) -> Array:
        return _x_log_x(-slopes * y) + _x_log_x(1 + slopes * y)

    def curvature(self, slopes: Array, y: Array, smoothing: Smoothing | None) -> Array:
        return -slopes * y * (1 + slopes * y)


def _over_classes(combine: Any, values: Array) -> Array:
    if len(values) > _WRITTEN_OUT:
        return fence(combine.reduce(fence(values), 0))[None]
    return functools.reduce(combine, values[:, None])


class Multinomial(Loss):
    """y is one-hot."""

    shares_curvature = True
    smoothness = 0.5
    floor = 0.25

    def value(self, z: Array, y: Array) -> Array:
        top = _over_classes(jnp.maximum, z)
        return jnp.log(_over_classes(jnp.add, jnp.exp(z - top))) + (
            top - _over_classes(jnp.add, y * z)
        )

    def slope(self, z: Array, y: Array, smoothing: Smoothing | None) -> Array:
        # Summing the wrong classes keeps the digits of a confident, right prediction.
        odds = jnp.exp(z - _over_classes(jnp.maximum, z))
        wrong = (1 - y) * odds / _over_classes(jnp.add, odds)
        return wrong - y * _over_classes(jnp.add, wrong)

    def conjugate(self, slopes: Array, y: Array) -> Array:
        return _x_log_x(slopes + y)

    def curvature(self, slopes: Array, y: Array, smoothing: Smoothing | None) -> Array:
        return (slopes + y) * (1 - y - slopes)

    def bent(self, slopes: Array, y: Array, smoothing: Smoothing | None, u: Array) -> Array:
        chances = slopes + y
        return chances * (u - _over_classes(jnp.add, chances * u))

    def shift(
        self, slopes: Array, y: Array, smoothing: Smoothing | None, shares: Array, force: Array
    ) -> Array:
        chances, eye = slopes + y, jnp.eye(len(y), dtype=y.dtype)
        links = product(chances * shares[None], chances.T)
        links *= 1 - eye
        damping = 1e-5 * links.sum(1) + 1e-12
        step = linalg.solve(jnp.diag(links.sum(1) + damping) - links, -force)
        return step - step.mean()

    def balanced(self, slopes: Array, y: Array, shares: Array) -> Array:
        # Mix in one distribution for all examples, tilted against the excess as far as it can be.
        excess, frequency = means(slopes, shares), means(y, shares)
        odds = jnp.maximum(jnp.max(excess / frequency), 0)
        return (slopes + (odds * frequency - excess)[:, None] - odds * y) / (1 + odds)


class _Kinked(Loss):
    """The largest a (z - y) for a between two limits."""

    kinked = True

    def _limits(self, y: Array) -> tuple[Array, Array]:
        raise NotImplementedError

    def value(self, z: Array, y: Array) -> Array:
        return self.slope(z, y, None) * (z - y)

    def slope(self, z: Array, y: Array, smoothing: Smoothing | None) -> Array:
        free = smoothing.center + (z - y) / smoothing.width if smoothing else jnp.sign(z - y)
        return jnp.clip(free, *self._limits(y))

    def conjugate(self, slopes: Array, y: Array) -> Array:
        return slopes * y

    def curvature(self, slopes: Array, y: Array, smoothing: Smoothing | None) -> Array:
        low, high = self._limits(y)
        between = ((low < slopes) & (slopes < high)).astype(y.dtype)
        return between / smoothing.width if smoothing else 0 * between


class Hinge(_Kinked):
    def _limits(self, y: Array) -> tuple[Array, Array]:
        return jnp.minimum(-y, 0), jnp.maximum(-y, 0)


class Absolute(_Kinked):
    def _limits(self, y: Array) -> tuple[Array, Array]:
        return -jnp.ones_like(y), jnp.ones_like(y)


LOSSES: dict[str, Loss] = {
    "logistic": Logistic(),
    "hinge": Hinge(),
    "squared": Squared(),
    "absolute": Absolute(),
    "multinomial": Multinomial(),
}
