"""Infimal convolution, under which conjugates add."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from ocojax.core.module import Numeric, Shape
from ocojax.core.norms import inner, l2_norm, nonzero
from ocojax.domains import Domain, MinkowskiSum, Reals
from ocojax.regularizers.base import Regularizer, require_regularizer
from ocojax.regularizers.known_conjugate import KnownConjugate


class InfimalConvolution(KnownConjugate):
    """f(w) = sigma * min over x of first(x) + second(w - x), whose conjugate is the sum of theirs.

    The modulus is sigma / (1 / mu_1 + 1 / mu_2), for the norm that the two share. If their norms
    differ, the squared dual norm is the mean of theirs weighted by 1 / mu, and `norm` is a lower
    bound on its dual. `range` and `diameter` are upper bounds. Values come from an inner solve.

    >>> from ocojax import Euclidean
    >>> f = InfimalConvolution(Euclidean(sigma=2), Euclidean(sigma=2))
    >>> float(f.modulus), round(float(f.value([3.0])), 4)
    (1.0, 4.5)
    """

    first: Regularizer
    second: Regularizer
    sigma: Numeric = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require_regularizer("first", self.first)
        require_regularizer("second", self.second)

    @property
    def _parts(self) -> tuple[Regularizer, Regularizer]:
        return self.first.scaled(self.sigma), self.second.scaled(self.sigma)

    @property
    def domain(self) -> Domain:
        first, second = self.first.domain, self.second.domain
        return MinkowskiSum(first, second) if first.bounded and second.bounded else Reals()

    @property
    def modulus(self) -> Numeric:
        return self.sigma / (1 / self.first.modulus + 1 / self.second.modulus)

    def conjugate(self, theta: Array) -> Array:
        return jnp.add(*(f.conjugate(theta) for f in self._parts))

    def conjugate_grad(self, theta: Array) -> Array:
        return jnp.add(*(f.conjugate_grad(theta) for f in self._parts))

    def _mean_norm(self, method: str, v: Array) -> Array:
        terms = [jnp.sqrt(self.modulus / f.modulus) * getattr(f, method)(v) for f in self._parts]
        return l2_norm(jnp.stack(terms))

    def dual_norm(self, v: Array) -> Array:
        return self._mean_norm("dual_norm", v)

    def reduced_norm(self, v: Array) -> Array:
        return self._mean_norm("reduced_norm", v)

    def norm(self, w: Array) -> Array:
        normals = [jax.grad(f.norm)(lax.stop_gradient(w)) for f in (self.first, self.second)]
        return jnp.maximum(*(inner(v, w) / nonzero(self.dual_norm(v)) for v in normals))

    def ball(self, radius: Numeric) -> Domain:
        return (self.second if self.first.domain.bounded else self.first).ball(radius)

    def range(self, shape: Shape) -> Array:
        return jnp.add(*(f.range(shape) for f in self._parts))

    def diameter(self, shape: Shape) -> Array:
        # Each part's norm, weighted, is at least this one.
        return jnp.add(
            *(jnp.sqrt(f.modulus / self.modulus) * f.diameter(shape) for f in self._parts)
        )

    def check_shape(self, shape: Shape) -> None:
        self.first.check_shape(shape)
        self.second.check_shape(shape)
