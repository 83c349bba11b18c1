"""Sets made from other sets."""

import jax.numpy as jnp
from jax import Array, lax

from ocojax.core.lifts import Lift
from ocojax.core.module import Numeric, Shape
from ocojax.core.norms import inner, nonzero
from ocojax.core.partitions import Partition
from ocojax.domains.base import Domain, slack

_SEPARATION_STEPS = 300


class Lifted(Domain):
    """The matrices whose values lie in a set of vectors: Schatten and group balls, the spectraplex.

    Distances are in the lifted norms.
    """

    lift: Lift
    base: Domain

    @property
    def bounded(self) -> bool:
        return self.base.bounded

    @property
    def round(self) -> bool:
        return self.base.round

    def best_point(self, theta: Array) -> Array:
        return self.lift.map(lambda base, x: base.best_point(x), self.base, -self.centered(-theta))

    def support(self, theta: Array) -> Array:
        return self.lift.scalar(lambda base, x: base.support(x), self.base, theta)

    def contains(self, w: Array) -> Array:
        values = self.lift.values(w)
        # A value that is zero comes out of a decomposition as rounding of either sign.
        values = jnp.where(jnp.abs(values) <= slack(w) * jnp.abs(values).max(), abs(values), values)
        return self.lift.admits(w, slack(w)) & self.base.contains(values)

    def diameter(self, shape: Shape, order: Numeric = 2) -> Array:
        return self.base.diameter(self.lift.value_shape(shape), order)

    def project(self, x: Array, divisor: Numeric = 1) -> Array:
        x = jnp.asarray(x) * 1.0
        owner = self.base, jnp.asarray(divisor, x.dtype)
        return self.lift.map(lambda o, v: o[0].project(v, o[1]), owner, -self.centered(-x))

    def squared_norm_range(self, shape: Shape) -> Array:
        return self.base.squared_norm_range(self.lift.value_shape(shape))

    def offset(self, gradient: Array) -> Array:
        return self.lift.constant(gradient) if self.base.fixed_sum else super().offset(gradient)

    def check_shape(self, shape: Shape) -> None:
        super().check_shape(shape)
        self.base.check_shape(self.lift.value_shape(shape))


class Product(Domain):
    """Each piece of a point lies in its own set."""

    partition: Partition
    parts: tuple[Domain, ...]

    @property
    def bounded(self) -> bool:
        return all(part.bounded for part in self.parts)

    @property
    def fixed_sum(self) -> bool:
        return all(part.fixed_sum for part in self.parts)

    def best_point(self, theta: Array) -> Array:
        return self.partition.map(lambda part, x: part.best_point(x), self.parts, theta)

    def support(self, theta: Array) -> Array:
        return self.partition.scalars(lambda part, x: part.support(x), self.parts, theta).sum()

    def contains(self, w: Array) -> Array:
        return self.partition.scalars(lambda part, x: part.contains(x), self.parts, w).all()

    def diameter(self, shape: Shape, order: Numeric = 2) -> Array:
        pieces = zip(self.parts, self.partition.pieces(shape), strict=True)
        powers = [count * part.diameter(piece, order) ** order for part, (piece, count) in pieces]
        return jnp.array(powers).sum() ** (1 / order)

    def project(self, x: Array, divisor: Numeric = 1) -> Array:
        return self.partition.map(
            lambda part, x: part.project(x, divisor), self.parts, jnp.asarray(x)
        )

    def squared_norm_range(self, shape: Shape) -> Array:
        pieces = zip(self.parts, self.partition.pieces(shape), strict=True)
        return jnp.array([n * part.squared_norm_range(piece) for part, (piece, n) in pieces]).sum()

    def lead(self, before: Array, after: Array, old: Array, new: Array) -> Array:
        points = before, after, old, new
        return self.partition.scalars(lambda part, *x: part.lead(*x), self.parts, *points).sum()

    def offset(self, gradient: Array) -> Array:
        def offset(part: Domain, piece: Array) -> Array:
            return jnp.broadcast_to(part.offset(piece), piece.shape)

        return self.partition.map(offset, self.parts, gradient)

    def relative(self, gradient: Array, w: Array) -> Array:
        return self.partition.map(lambda part, *x: part.relative(*x), self.parts, gradient, w)

    def check_shape(self, shape: Shape) -> None:
        super().check_shape(shape)
        for part, (piece, _) in zip(self.parts, self.partition.pieces(shape), strict=True):
            part.check_shape(piece)


class AffineImage(Domain):
    """center + stretch * S."""

    base: Domain
    center: Numeric
    stretch: Numeric

    @property
    def bounded(self) -> bool:
        return self.base.bounded

    @property
    def fixed_sum(self) -> bool:
        return self.base.fixed_sum

    def best_point(self, theta: Array) -> Array:
        return self.center + self.stretch * self.base.best_point(theta)

    def support(self, theta: Array) -> Array:
        return inner(self.center, theta) + self.stretch * self.base.support(theta)

    def contains(self, w: Array) -> Array:
        # Adding the centre rounds a point by more than the base forgives, so pull it in a little.
        x = (w - self.center) / self.stretch
        if not self.bounded:
            return self.base.contains(x)
        middle = (self.base.best_point(x) + self.base.best_point(-x)) / 2
        pull = jnp.minimum(slack(w) * jnp.max(jnp.abs(self.center)) / self.stretch, 0.5)
        return self.base.contains(x) | self.base.contains(x + pull * (middle - x))

    def diameter(self, shape: Shape, order: Numeric = 2) -> Array:
        return self.stretch * self.base.diameter(shape, order)

    def lead(self, before: Array, after: Array, old: Array, new: Array) -> Array:
        points = self.base.best_point(before), self.base.best_point(after)
        return self.stretch * self.base.lead(before, after, *points)

    def offset(self, gradient: Array) -> Array:
        return self.base.offset(gradient)

    def relative(self, gradient: Array, w: Array) -> Array:
        return self.base.relative(gradient, (w - self.center) / self.stretch)

    def check_shape(self, shape: Shape) -> None:
        self.base.check_shape(shape)


class MinkowskiSum(Domain):
    """The sums of a point of one bounded set and a point of another."""

    first: Domain
    second: Domain

    def best_point(self, theta: Array) -> Array:
        return self.first.best_point(theta) + self.second.best_point(theta)

    def contains(self, w: Array) -> Array:
        """True unless Frank-Wolfe steps towards w find a plane that separates it from the set."""

        def approach(_: Array, search: tuple[Array, Array]) -> tuple[Array, Array]:
            point, separated = search
            direction = w - point
            far = self.best_point(direction)
            margin = slack(w) * inner(jnp.abs(direction), jnp.abs(w) + jnp.abs(far))
            share = inner(direction, far - point) / nonzero(inner(far - point, far - point))
            moved = point + jnp.clip(share, 0, 1) * (far - point)
            return moved, separated | (inner(direction, w - far) > margin)

        start = self.best_point(w), jnp.array(False)
        return ~lax.fori_loop(0, _SEPARATION_STEPS, approach, start)[1]

    def diameter(self, shape: Shape, order: Numeric = 2) -> Array:
        """A bound: the sum of the two diameters."""
        return self.first.diameter(shape, order) + self.second.diameter(shape, order)

    def check_shape(self, shape: Shape) -> None:
        self.first.check_shape(shape)
        self.second.check_shape(shape)
