"""The one interface through which learners, bounds and solvers see a geometry."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Self

import jax
import jax.numpy as jnp
from jax import Array

from ocojax.core import blocks, checks
from ocojax.core.module import Numeric, Shape
from ocojax.core.norms import inner
from ocojax.core.pointwise import Pointwise
from ocojax.domains import Domain


def _with_known_gradient(conjugate: Callable[[Any, Array], Array]) -> Any:
    """Differentiate f* in theta by `conjugate_grad`, which holds at zeros and ties too."""
    function = jax.custom_jvp(conjugate)

    @function.defjvp
    def tangent(primals: tuple[Any, Array], tangents: tuple[Any, Array]) -> tuple[Array, Array]:
        f, theta = primals
        _, through_fields = jax.jvp(lambda f: conjugate(f, theta), (f,), (tangents[0],))
        return function(f, theta), through_fields + inner(f.conjugate_grad(theta), tangents[1])

    return functools.wraps(conjugate)(lambda self, theta: function(self, theta))


class Regularizer(Pointwise):
    """f = sigma * h on a domain S, strongly convex with `modulus` for `norm`.

    Its conjugate f*(theta) = max_S <w, theta> - f(w) is then (1 / modulus)-smooth for `dual_norm`,
    and every bound in the library follows from that. A point is an array of any shape, taken as
    one vector. Methods of points are compiled, and answer in the floating type of those points.

    A subclass has a `sigma` field and gives `domain`, `modulus`, `penalty`, `conjugate_grad`,
    `norm`, `dual_norm`, `range` and `diameter`. These are of f, so they include sigma. The other
    methods follow from those.

    >>> from ocojax import Entropy
    >>> f, theta = Entropy(sigma=2), jnp.array([1.0, 0.0, -1.0])
    >>> w = f.conjugate_grad(theta)
    >>> bool(jnp.isclose(f.value(w) + f.conjugate(theta), w @ theta))  # Fenchel-Young is tight
    True
    """

    if TYPE_CHECKING:  # Subclasses hold these as fields or as properties.

        @property
        def sigma(self) -> Numeric: ...

        @property
        def domain(self) -> Domain: ...

    compiled_methods: ClassVar = (
        *("value", "height", "grad", "bregman", "conjugate", "conjugate_grad", "retract"),
        *("norm", "dual_norm", "reduced_norm", "can_leave"),
    )

    def __init_subclass__(cls) -> None:
        if "conjugate" in vars(cls):
            cls.conjugate = _with_known_gradient(cls.conjugate)  # type: ignore[method-assign]
        super().__init_subclass__()

    def __post_init__(self) -> None:
        self._store(sigma=checks.positive("sigma", self.sigma))

    @property
    def modulus(self) -> Numeric:
        """The largest mu with B_f(u, w) >= (mu / 2) ||u - w||^2 on S. It includes sigma."""
        raise self._missing("modulus")

    def penalty(self, w: Array) -> Array:
        """The formula for f, without its constraint."""
        raise self._missing("penalty")

    def value(self, w: Array) -> Array:
        """f(w), which is +inf outside S."""
        return jnp.where(self.domain.contains(w), self.penalty(w), jnp.inf)

    def height(self, w: Array) -> Array:
        """f(w) - min f, for w in S."""
        return jnp.maximum(self.penalty(w) + self.conjugate(jnp.zeros_like(w)), 0)

    def grad(self, w: Array) -> Array:
        """The gradient of the formula for f, so that conjugate_grad(grad(w)) = w on S."""
        return jax.grad(self.penalty)(w)

    def bregman(self, u: Array, w: Array) -> Array:
        """B_f(u, w) = f(u) - f(w) - <grad f(w), u - w>, for u and w in S."""
        return self.penalty(u) - self.penalty(w) - inner(self.grad(w), u - w)

    @_with_known_gradient
    def conjugate(self, theta: Array) -> Array:
        """f*(theta) = max over S of <w, theta> - f(w)."""
        w, offset = self.conjugate_grad(theta), -self.domain.offset(-theta)
        return inner(w, offset) + (inner(w, theta - offset) - self.penalty(w))

    def conjugate_grad(self, theta: Array) -> Array:
        """The one point of S that maximises <w, theta> - f(w)."""
        raise self._missing("conjugate_grad")

    def norm(self, w: Array) -> Array:
        """The norm for which f is strongly convex."""
        raise self._missing("norm")

    def dual_norm(self, v: Array) -> Array:
        """The norm in which gradients are measured."""
        raise self._missing("dual_norm")

    def reduced_norm(self, v: Array) -> Array:
        """The dual norm of the part of v that tells points of S apart. Bounds use this one."""
        if not self.domain.fixed_sum:
            return self.dual_norm(v)
        centres = jnp.mean(v), jnp.max(v) / 2 + jnp.min(v) / 2
        return jnp.minimum(*(self.dual_norm(v - centre) for centre in centres))

    def range(self, shape: Shape) -> Array:
        """max f - min f over the points of S that have this shape."""
        raise self._missing("range")

    def diameter(self, shape: Shape) -> Array:
        """The diameter of S in `norm`."""
        raise self._missing("diameter")

    def scaled(self, c: Numeric) -> Self:
        """c * f, for c > 0."""
        return self.with_sigma(self.sigma * checks.positive("c", c))

    def with_sigma(self, sigma: Numeric) -> Self:
        """sigma * h."""
        return self.replace(sigma=sigma)

    def along(self, axis: int | tuple[int, ...]) -> "Regularizer":
        """The sum of f over the slices along an axis; see `Along`."""
        from ocojax.regularizers.separable import Along

        return Along(self, axis)

    def transformed(
        self,
        *,
        center: Numeric = 0.0,
        stretch: Numeric = 1.0,
        linear: Numeric = 0.0,
        constant: Numeric = 0.0,
    ) -> "Regularizer":
        """w -> f((w - center) / stretch) + <linear, w> + constant; see `Affine`."""
        from ocojax.regularizers.affine import Affine

        return Affine(self, center, stretch, linear, constant)

    @property
    def symmetric(self) -> bool:
        """Whether f ignores the order of its entries, and their signs unless on the simplex."""
        return self.domain.symmetric

    @property
    def has_height(self) -> bool:
        """Whether `height` is exact and finite on all of S. If not, bounds go through f*."""
        return True

    def within(self, radius: Numeric) -> "Regularizer":
        """f on the ball of its own norm, in place of an unbounded domain."""
        raise ValueError(
            f"{type(self).__name__} cannot be held to a radius here; name a comparator instead"
        )

    def ball(self, radius: Numeric) -> Domain:
        """The comparators that a radius names, where the domain is unbounded."""
        return self.within(radius).domain

    @property
    def projects(self) -> bool:
        """Whether grad(conjugate_grad(theta)) can differ from theta by more than an offset.

        If not, greedy and lazy mirror descent make the same decisions.
        """
        return self.domain.bounded

    def retract(self, theta: Array, w: Array) -> Array:
        """grad(w) for w = conjugate_grad(theta); theta to the bit where nothing was projected."""
        return self.grad(w)

    def can_leave(self, w: Array) -> Array:
        """Whether f has a finite slope at w. From anywhere else, no mirror step leads away."""
        return jnp.isfinite(self.grad(w)).all()

    def conjugate_grads(self, thetas: Array, vectors: Array, anchor: Array) -> tuple[Array, Array]:
        """For each t on the last axis: w_t = conjugate_grad(theta_t), and <w_t - anchor, v_t>.

        Sweeps read the second result alone, so an override can save forming the first.
        """
        points = blocks.each_round(self.conjugate_grad)(thetas)
        return points, blocks.excess(points, vectors, anchor)

    def check_shape(self, shape: Shape) -> None:
        """Refuse points of a shape that f is not defined on."""
        self.domain.check_shape(shape)


def require_regularizer(name: str, f: Any) -> Regularizer:
    if not isinstance(f, Regularizer):
        flat = ", which is not strongly convex" if getattr(f, "modulus", None) == 0 else ""
        raise TypeError(f"{name} must be a Regularizer, such as Entropy(), got {f!r}{flat}")
    return f
