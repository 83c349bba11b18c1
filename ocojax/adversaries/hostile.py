"""Deterministic adversaries built to hurt. Their losses lie in [-1/2, 1/2]."""

from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from ocojax.adversaries.base import VectorAdversary, largest_norm
from ocojax.core.module import PyTree
from ocojax.regularizers import Regularizer


class LeaderTrap(VectorAdversary):
    """What defeats follow-the-leader: v/2, -v, v, -v, ... with v = (1/2, -1/2, 0, ...).

    The leader changes every round and is always wrong, so its regret on the simplex is n / 2.

    >>> LeaderTrap(2).rows(None, 0, 3).tolist()
    [[0.25, -0.25], [-0.5, 0.5], [0.5, -0.5]]
    """

    random: ClassVar[bool] = False

    @property
    def _swing(self) -> Array:
        index = jnp.arange(self.dim)
        return jnp.select([index == 0, index == 1], [0.5, -0.5]).astype(self.dtype)

    def draw(self, key: Array, t: Array) -> Array:
        return jnp.where(t == 0, 0.5, jnp.where(t % 2 == 0, 1.0, -1.0)) * self._swing

    def lipschitz(self, f: Regularizer, rounds: Array) -> Array:
        return f.reduced_norm(self._swing)


class Attack(VectorAdversary):
    """An adaptive adversary: loss +1/2 on the decision's large entries, and -1/2 on the others.

    Large means above the midpoint of the entries' range; when all are equal it means the first
    half. The learner is thrown back and forth and pays the whole sum in its bound, so with tuned
    sigma its regret is about half of that bound.

    >>> Attack(3).respond(None, None, jnp.array([0.6, 0.3, 0.1]))[1].tolist()
    [0.5, -0.5, -0.5]
    """

    least_dim: ClassVar[int] = 2

    def respond(self, memory: PyTree, row: PyTree, decision: Array) -> tuple[PyTree, Array]:
        top, bottom = jnp.max(decision), jnp.min(decision)
        first_half = jnp.arange(self.dim) < self.dim // 2
        large = jnp.where(top == bottom, first_half, top - decision < decision - bottom)
        return memory, large.astype(decision.dtype) - 0.5

    def lipschitz(self, f: Regularizer, rounds: Array) -> Array:
        return largest_norm(f, self.shape, -0.5, 0.5)
