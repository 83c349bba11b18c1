"""One block of rounds: who moves when, and what goes into the ledger."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ocojax.adversaries import Adversary
from ocojax.core import blocks
from ocojax.core.fences import difference, sum_of
from ocojax.core.module import PyTree
from ocojax.engine.game import Game
from ocojax.engine.ledger import Ledger


class State(NamedTuple):
    """Everything that a run has learned and counted so far. Its leaves are plain arrays."""

    rounds: Array
    key_data: Array
    learner: PyTree
    memory: PyTree
    ledger: Ledger

    @classmethod
    def start(cls, game: Game, key: Array) -> "State":
        learner = game.learner.init(game.zeros.shape, game.zeros.dtype)
        memory = game.adversary.init()
        return cls(jnp.int32(0), jax.random.key_data(key), learner, memory, Ledger.open(game))

    @property
    def key(self) -> Array:
        return jax.random.wrap_key_data(self.key_data)


class Block(NamedTuple):
    """What happened in a block, with zeros for the rounds that were not played."""

    decisions: Array  # [rounds, *shape]
    decision_sum: Array
    losses: Array
    gradient_sums: Array  # Finite exactly where a round's gradient is.


def play_block(game: Game, state: State, count: Array, size: int) -> tuple[State, Block]:
    """Play the next `count` rounds, in arrays that have room for `size`."""
    learner, adversary, anchor = game.learner, game.adversary, state.ledger.anchor
    rows = adversary.rows(state.key, state.rounds, size)
    learned, memory = state.learner, state.memory
    axis = -1 if game.plays_blocks else 0

    if not game.plays_blocks:
        (learned, memory), (decisions, rows, revealed) = _in_turn(game, state, rows, count, size)
    if adversary.linear:
        revealed = jax.vmap(lambda row: _coefficients(game, row))(rows)
    gradients, losses = (blocks.played(jnp.moveaxis(x, 0, axis), count, axis) for x in revealed)

    offsets = blocks.each_round(learner.domain.offset, axis)(gradients)
    if game.plays_blocks:
        centered = difference(gradients, offsets)
        learned, decisions, excess = learner.play_block(learned, centered, count, anchor)
    else:
        centered = jax.vmap(jnp.subtract)(gradients, offsets)
        learned = learner.fold(learned, gradients, count)
        if adversary.linear or game.regret_kind != "exact":
            excess = blocks.excess(decisions, centered, anchor, axis)
        else:
            excess = losses - jax.vmap(lambda row: loss(adversary, anchor, row))(rows)
    excess = blocks.played(excess, count)
    if adversary.linear:
        losses += excess + (blocks.inner_products(anchor, centered, axis) + offsets)

    ledger = state.ledger.record(game, blocks.total(centered, axis), sum_of(excess), sum_of(losses))
    decisions = blocks.played(decisions, count, axis)
    return State(state.rounds + count, state.key_data, learned, memory, ledger), Block(
        jnp.moveaxis(decisions, axis, 0),
        sum_of(decisions, axis),
        losses,
        blocks.round_sums(gradients, axis),
    )


def _in_turn(game: Game, state: State, rows: PyTree, count: Array, size: int) -> PyTree:
    """The rounds one by one: context, decision, loss, update."""
    learner, adversary = game.learner, game.adversary

    def play_round(players: PyTree, turn: PyTree) -> PyTree:
        (learned, memory), (row, live) = players, turn
        decision = learner.decide(learned, adversary.context(row))
        memory, row = adversary.respond(memory, row, decision)
        if adversary.linear:
            gradient, revealed = _coefficients(game, row)[0], None
        else:
            value, gradient = jax.value_and_grad(loss, 1)(adversary, decision, row)
            revealed = gradient, value
        moved = learner.step(learned, gradient, decision), memory
        players = jax.tree.map(
            lambda new, old: new if new is old else jnp.where(live, new, old), moved, players
        )
        return players, (decision, row if adversary.adaptive else None, revealed)

    played = jnp.arange(size) < count
    players, (decisions, responses, revealed) = lax.scan(
        play_round, (state.learner, state.memory), (rows, played)
    )
    return players, (decisions, responses if adversary.adaptive else rows, revealed)


def _coefficients(game: Game, row: PyTree) -> tuple[Array, Array]:
    gradient, constant = game.adversary.coefficients(row)
    zeros, found = game.zeros, getattr(gradient, "shape", type(gradient).__name__)
    if found != zeros.shape:
        raise ValueError(
            f"{type(game.adversary).__name__} must give a loss vector of shape {zeros.shape} "
            f"each round, but gave {found}"
        )
    return gradient.astype(zeros.dtype), jnp.asarray(constant, zeros.dtype)


def loss(adversary: Adversary, w: Array, row: PyTree) -> Array:
    value = jnp.asarray(adversary.loss(w, row), w.dtype)
    if value.shape:
        raise ValueError(f"the loss function must return one number, got shape {value.shape}")
    return value
