"""The lifts of a vector regularizer to matrices: through singular values, eigenvalues or rows."""

from collections.abc import Sequence
from typing import Any, Self

import jax.numpy as jnp
from jax import Array

from ocojax.core import checks
from ocojax.core.lifts import Eigenvalues, Lift, Rows, SingularValues
from ocojax.core.module import Numeric, Shape, static
from ocojax.domains import Domain, Lifted
from ocojax.regularizers.base import Regularizer, require_regularizer


class LiftedRegularizer(Regularizer):
    """f(W) = vector(values of W). A subclass gives those two."""

    @property
    def vector(self) -> Regularizer:
        raise NotImplementedError

    @property
    def lift(self) -> Lift:
        raise NotImplementedError

    def __post_init__(self) -> None:
        checked = self.vector.fields | self.lift.fields
        self._store(**{name: checked[name] for name in self.fields.keys() & checked.keys()})

    @property
    def domain(self) -> Domain:
        return Lifted(self.lift, self.vector.domain)

    @property
    def modulus(self) -> Numeric:
        return self.vector.modulus

    @property
    def projects(self) -> bool:
        return self.vector.projects

    @property
    def has_height(self) -> bool:
        return self.vector.has_height

    def _scalar(self, method: str, x: Array) -> Array:
        return self.lift.scalar(lambda f, values: getattr(f, method)(values), self.vector, x)

    def _map(self, method: str, x: Array) -> Array:
        return self.lift.map(lambda f, values: getattr(f, method)(values), self.vector, x)

    def _on_values(self, method: str) -> Any:
        """A method of points, on values that rounding may have taken just below zero."""
        floor = 0 if self.vector.domain.fixed_sum else -jnp.inf
        return lambda f, values: getattr(f, method)(jnp.where(values < floor, 0, values))

    def penalty(self, w: Array) -> Array:
        return self.lift.scalar(self._on_values("penalty"), self.vector, w)

    def grad(self, w: Array) -> Array:
        return self.lift.map(self._on_values("grad"), self.vector, w)

    def conjugate(self, theta: Array) -> Array:
        return self._scalar("conjugate", theta)

    def conjugate_grad(self, theta: Array) -> Array:
        return self._map("conjugate_grad", -self.domain.centered(-theta))

    def retract(self, theta: Array, w: Array) -> Array:
        def retracted(f: Regularizer, values: Array) -> Array:
            return f.retract(values, f.conjugate_grad(values))

        change = self.lift.map(lambda f, values: retracted(f, values) - values, self.vector, theta)
        return jnp.where(jnp.any(change != 0), self.lift.map(retracted, self.vector, theta), theta)

    def can_leave(self, w: Array) -> Array:
        return self.vector.can_leave(self.lift.values(w))

    def norm(self, w: Array) -> Array:
        return self._scalar("norm", w)

    def dual_norm(self, v: Array) -> Array:
        return self._scalar("dual_norm", v)

    def reduced_norm(self, v: Array) -> Array:
        return self._scalar("reduced_norm", v)

    def range(self, shape: Shape) -> Array:
        return self.vector.range(self.lift.value_shape(checks.shape(shape)))

    def diameter(self, shape: Shape) -> Array:
        return self.vector.diameter(self.lift.value_shape(checks.shape(shape)))

    def within(self, radius: Numeric) -> Regularizer:
        return self.replace(radius=radius)

    def check_shape(self, shape: Shape) -> None:
        super().check_shape(shape)
        self.vector.check_shape(self.lift.value_shape(shape))


class _Wrapping(LiftedRegularizer):
    regularizer: Regularizer

    def __post_init__(self) -> None:
        require_regularizer("regularizer", self.regularizer)
        if not self.regularizer.symmetric:
            raise ValueError(
                f"only a regularizer that ignores the order of its entries can be lifted, "
                f"and {self.regularizer!r} does not"
            )

    @property
    def vector(self) -> Regularizer:
        return self.regularizer

    @property
    def sigma(self) -> Numeric:
        return self.regularizer.sigma

    def with_sigma(self, sigma: Numeric) -> Self:
        return self.replace(regularizer=self.regularizer.with_sigma(sigma))

    def within(self, radius: Numeric) -> Regularizer:
        return self.replace(regularizer=self.regularizer.within(radius))


class Spectral(_Wrapping):
    """f(W) = g(singular values of W); or, if g is on the simplex, g(eigenvalues of W).

    g must ignore the order of its entries, and their signs unless it is on the simplex; for a
    function of your own that is not checked. f* and its gradient are g's, applied in the same way,
    for one decomposition. The norm is lifted too, and the modulus is g's: that is a theorem for
    q-norms and entropy. For another g, run `check_regularizer`.

    >>> from ocojax import Euclidean, L1Ball
    >>> Spectral(Euclidean(domain=L1Ball(1))).conjugate_grad([[2.0, 0], [0, 1]]).tolist()
    [[1.0, 0.0], [0.0, 0.0]]
    """

    @property
    def lift(self) -> Lift:
        return Eigenvalues() if self.regularizer.domain.fixed_sum else SingularValues()


class RowGroups(_Wrapping):
    """f(W) = g(l2 norms of the rows of W), or of the groups of rows that share a label in `groups`.

    g must ignore the order and the signs of its entries. The modulus is g's, as for `Spectral`.

    >>> from ocojax import Euclidean, L1Ball
    >>> f = RowGroups(Euclidean(domain=L1Ball(5)), groups=["a", "a", "b"])
    >>> f.conjugate_grad([6.0, 8.0, 1.0]).round(4).tolist()
    [3.0, 4.0, 0.0]
    """

    groups: Sequence[Any] | None = static(default=None)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.regularizer.domain.fixed_sum:
            raise ValueError(
                "the norms of rows have no sign, so regularizer cannot be on a simplex"
            )
        self._store(groups=self.lift.fields["groups"])

    @property
    def lift(self) -> Lift:
        return Rows(self.groups)
