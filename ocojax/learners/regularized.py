"""What learners that hold a regularizer share."""

from typing import Self

import jax.numpy as jnp
from jax import Array

from ocojax.core.module import Numeric
from ocojax.core.norms import inner
from ocojax.domains import Domain
from ocojax.learners.compiled import CompiledLearner
from ocojax.regularizers.base import Regularizer, require_regularizer


class RegularizedLearner(CompiledLearner):
    regularizer: Regularizer

    def __post_init__(self) -> None:
        require_regularizer("regularizer", self.regularizer)

    @property
    def domain(self) -> Domain:
        return self.regularizer.domain

    @property
    def geometry(self) -> Regularizer:
        return self.regularizer

    def with_sigma(self, sigma: Numeric) -> Self:
        return self.replace(regularizer=self.regularizer.with_sigma(sigma))

    def tuned_sigma(self, lipschitz: Array, spread: Array, rounds: Array) -> Array:
        unit_modulus = self.regularizer.modulus / self.regularizer.sigma
        return lipschitz * jnp.sqrt(rounds / (2 * unit_modulus * spread))


def start_price(f: Regularizer, comparator: Array, theta: Array) -> Array:
    """The first term of a lazy learner's bound: f(comparator) - min f, where that is known."""
    if f.has_height:
        return f.height(comparator)
    # The master inequality one step earlier, before Fenchel-Young brings in f(comparator).
    terms = jnp.array([inner(comparator, theta), -f.conjugate(theta), f.conjugate(0 * theta)])
    return terms.sum() + 4 * jnp.finfo(theta.dtype).eps * jnp.abs(terms).sum()
