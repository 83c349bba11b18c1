"""The one update, on a dual point that keeps twice the working precision.

Learners and optimizers differ in what they store and when they call these, and in nothing else.
"""

import jax.numpy as jnp
from jax import Array

from ocojax.core.total import Total
from ocojax.domains import Domain
from ocojax.regularizers import Regularizer


def stepped(domain: Domain, theta: Total, gradient: Array) -> Total:
    """theta - gradient. It is exact once `carried`."""
    return theta.gathered(-domain.centered(gradient))


def carried(domain: Domain, theta: Total) -> Total:
    return domain.recentered(theta.carried())


def retracted(f: Regularizer, theta: Total, decision: Array) -> Total:
    """The greedy step: forget how far outside the domain theta pointed."""
    if not f.projects:
        return theta
    inside = f.retract(theta.value, decision)
    # Entries that the projection left alone keep the digits in `low`.
    moved = inside != theta.value
    return Total(jnp.where(moved, inside, theta.high), jnp.where(moved, 0, theta.low))
