"""Regret, summed so that float32 keeps its digits.

Regret is a small difference of two huge sums, so neither sum is formed. Each block is measured
against its *anchor*, the best decision up to its end. Regret grows by the learner's excess loss
over the anchor, and falls by the lead that the old anchor had before the block. An outlier on
any other decision then enters neither term.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from ocojax.core.norms import inner
from ocojax.core.total import Total
from ocojax.engine.game import Game
from ocojax.solvers.switching import empty_table, extended


class Ledger(NamedTuple):
    theta: Total  # Minus the sum of the gradients, centred.
    anchor: Array
    regret: Total  # Linearised, unless the comparator is one named point.
    loss: Total
    tracks: Total | None  # The linearised regret against sequences that switch, as in `extended`.

    @classmethod
    def open(cls, game: Game) -> "Ledger":
        zeros = game.zeros
        nothing = Total.zeros((), zeros.dtype)
        tracks = None if game.switches is None else empty_table(game.switches, zeros)
        return cls(
            Total(zeros, zeros), game.comparators.best_point(zeros), nothing, nothing, tracks
        )

    def moved(self, game: Game, gradient: Total) -> "Ledger":
        """Enter the sum of a block's gradients, which sets the block's anchor."""
        theta = game.learner.domain.recentered(self.theta.subtract(gradient))
        anchor = game.comparators.best_point(theta.high)
        lead = game.comparators.lead(theta.high, self.theta.high, anchor, self.anchor)
        lead += inner(self.anchor - anchor, self.theta.low)
        return self._replace(theta=theta, anchor=anchor, regret=self.regret.add(-lead))

    def charged(self, excess: Array, loss: Array) -> "Ledger":
        """Enter the learner's loss in the block: over the anchor's, and in all."""
        return self._replace(regret=self.regret.add(excess), loss=self.loss.add(loss))

    def tracked(self, decisions: Array, gradients: Array) -> "Ledger":
        """Enter a block's rounds, one by one, against the sequences of experts."""

        def enter(tracks: Total, round_: tuple[Array, Array]) -> tuple[Total, None]:
            return extended(tracks, inner(*round_) - round_[1])[0], None

        assert self.tracks is not None
        return self._replace(tracks=lax.scan(enter, self.tracks, (decisions, gradients))[0])

    @property
    def finite(self) -> Array:
        sums = self.theta.high, self.regret.high, self.loss.high
        return jnp.all(jnp.array([jnp.all(jnp.isfinite(total)) for total in sums]))
