"""Regret, summed so that float32 keeps its digits.

Regret is a small difference of two huge sums, so neither sum is formed. Each block is measured
against its *anchor*, the best decision on the blocks before it. Regret grows by the learner's
excess loss over the anchor, and by the lead of the new anchor over the old one.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from ocojax.core.norms import inner
from ocojax.core.total import Total
from ocojax.engine.game import Game


class Ledger(NamedTuple):
    theta: Total  # Minus the sum of the gradients, centred.
    anchor: Array
    regret: Total  # Linearised, unless the comparator is one named point.
    loss: Total

    @classmethod
    def open(cls, game: Game) -> "Ledger":
        zeros = game.zeros
        nothing = Total.zeros((), zeros.dtype)
        return cls(Total(zeros, zeros), game.comparators.best_point(zeros), nothing, nothing)

    def record(self, game: Game, gradient: Total, excess: Array, loss: Array) -> "Ledger":
        """Enter a block by its sums: of gradients, of losses over the anchor's, and of losses."""
        theta = game.learner.domain.recentered(self.theta.subtract(gradient))
        anchor = game.comparators.best_point(theta.high)
        lead = game.comparators.lead(self.theta.high, theta.high, self.anchor, anchor)
        lead += inner(anchor - self.anchor, theta.low)
        return Ledger(theta, anchor, self.regret.add(excess + lead), self.loss.add(loss))

    @property
    def finite(self) -> Array:
        sums = self.theta.high, self.regret.high, self.loss.high
        return jnp.all(jnp.array([jnp.all(jnp.isfinite(total)) for total in sums]))
