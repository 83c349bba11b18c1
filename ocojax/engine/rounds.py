"""One block of rounds: who moves when, and what goes into the ledger."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ocojax.adversaries import Adversary
from ocojax.core import blocks
from ocojax.core.fences import sum_of
from ocojax.core.module import PyTree
from ocojax.core.norms import inner
from ocojax.core.small_loops import in_one_kernel
from ocojax.core.subgradients import value_and_subgradient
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
    sound: Array  # Whether each round's loss and gradient were finite.


class _Moves(NamedTuple):
    """A block as the players made it."""

    learner: PyTree
    memory: PyTree
    decisions: Array
    gradients: Array  # Centred.
    ledger: Ledger  # Moved, but not yet charged.
    excess: Array  # Each round's loss over the anchor's; linearised, unless that is a named point.
    losses: Array
    witness: Array  # For each round, a number that is finite only if its loss and gradient are.


def play_block(
    game: Game, state: State, count: Array, size: int, watched: bool
) -> tuple[State, Block | None]:
    """Play the next `count` rounds, in arrays that have room for `size`; if `watched`, tell how."""
    kept = watched or game.switches is not None
    rows = game.adversary.rows(state.key, state.rounds, size)
    if game.path.at_once:
        moves, axis = _at_once(game, state, rows, count), -1
    else:
        moves, axis = _in_turn(game, state, rows, count, size, kept), 0
    excess, losses, witness = (blocks.played(each, count) for each in moves[-3:])
    ledger = moves.ledger.charged(sum_of(excess), sum_of(losses))
    after = State(state.rounds + count, state.key_data, moves.learner, moves.memory, ledger)
    if not kept:
        return after, None
    decisions = blocks.played(moves.decisions, count, axis)
    if game.switches is not None:
        ledger = ledger.tracked(
            *(jnp.moveaxis(each, axis, 0) for each in (decisions, moves.gradients))
        )
    block = Block(jnp.moveaxis(decisions, axis, 0), sum_of(decisions, axis), jnp.isfinite(witness))
    return after._replace(ledger=ledger), block


def _at_once(game: Game, state: State, rows: PyTree, count: Array) -> _Moves:
    """Linear losses that ignore the learner, with the rounds on the last axis."""
    learner = game.learner
    vectors, constants = jax.vmap(lambda row: _coefficients(game, row))(rows)
    vectors = blocks.played(jnp.moveaxis(vectors, 0, -1), count)
    offsets = blocks.each_round(learner.domain.offset)(vectors)
    contexts = jax.vmap(game.adversary.context, out_axes=-1)(rows)
    gradients = blocks.Gradients.of(vectors, offsets, contexts)
    ledger = state.ledger.moved(game, gradients.total)
    learned, decisions, excess = learner.play_block(state.learner, gradients, count, ledger.anchor)
    # The learner may have formed the centred products already, and XLA then shares them.
    anchored = blocks.inner_products(ledger.anchor, gradients.centered) + constants
    uniform = offsets.ndim == 1
    anchored += (
        offsets * ledger.anchor.sum() if uniform else blocks.inner_products(ledger.anchor, offsets)
    )
    # The anchor and the excess depend on later rounds, which may be the ones at fault.
    losses, witness = anchored + excess, blocks.round_sums(vectors) + constants
    return _Moves(
        learned, state.memory, decisions, gradients.centered, ledger, excess, losses, witness
    )


def _in_turn(game: Game, state: State, rows: PyTree, count: Array, size: int, kept: bool) -> _Moves:
    """The rounds one by one, stacked on the first axis: context, decision, loss, update."""
    learner, adversary = game.learner, game.adversary
    against_point = game.regret_kind == "exact" and not adversary.linear

    def entered(gradients: Array) -> tuple[Array, Array, Ledger]:
        gradients = blocks.played(gradients, count, 0)
        centered = jax.vmap(learner.domain.centered)(gradients)
        return gradients, centered, state.ledger.moved(game, blocks.stacked_total(centered))

    def excess_of(decision: Array, centered: Array) -> Array:
        return inner(decision - ledger.anchor, centered)

    # Where the anchor is known in advance, no decision need be kept until the block ends.
    foreseen = None
    if adversary.foreseeable:
        gradients, losses = jax.vmap(lambda row: _coefficients(game, row))(rows)
        gradients, centered, ledger = entered(gradients)
        foreseen = gradients, centered

    def play_round(players: PyTree, turn: PyTree) -> PyTree:
        (learned, memory), (row, foreseen, live) = players, turn
        context = adversary.context(row)
        decision = learner.decide(learned, context)
        memory, row = _response(adversary, memory, row, decision)
        if foreseen is not None:
            gradient, value, excess = foreseen[0], None, excess_of(decision, foreseen[1])
        elif adversary.linear:
            (gradient, value), excess = _coefficients(game, row), None
        else:
            value, gradient = loss_and_gradient(adversary, decision, row)
            excess = value - loss(adversary, state.ledger.anchor, row) if against_point else None
        moved = learner.step(learned, gradient, decision, context), memory
        players = jax.tree.map(
            lambda new, old: new if new is old else jnp.where(live, new, old), moved, players
        )
        revealed = None if value is None else (gradient, value)
        return players, (decision if kept or excess is None else None, excess, revealed)

    players, turns = (state.learner, state.memory), (rows, foreseen, jnp.arange(size) < count)
    (learned, memory), (decisions, excess, revealed) = in_one_kernel(
        lambda: lax.scan(play_round, players, turns, unroll=game.path.unroll)
    )
    if revealed is not None:
        (gradients, centered, ledger), losses = entered(revealed[0]), revealed[1]
    if excess is None:
        excess = jax.vmap(excess_of)(decisions, centered)
    witness = losses + jax.vmap(sum_of)(gradients)
    if adversary.linear:
        losses += excess + jax.vmap(inner, (None, 0))(ledger.anchor, gradients)
    learned = learner.fold(learned, gradients, count)
    return _Moves(learned, memory, decisions, centered, ledger, excess, losses, witness)


def _response(adversary: Adversary, memory: PyTree, row: PyTree, decision: Array) -> PyTree:
    response = adversary.respond(memory, row, decision)
    if not (isinstance(response, tuple) and len(response) == 2):
        raise TypeError(f"{type(adversary).__name__}.respond must return the pair (memory, row)")
    return response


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


def loss_and_gradient(adversary: Adversary, w: Array, row: PyTree) -> tuple[Array, Array]:
    return value_and_subgradient(lambda w: loss(adversary, w, row), w)
