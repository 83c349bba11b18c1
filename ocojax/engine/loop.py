"""The one loop: blocks of rounds, with a reading at each checkpoint."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ocojax.core.total import Total
from ocojax.engine.game import Game
from ocojax.engine.rounds import Block, State, play_block


class Reading(NamedTuple):
    regret: Array
    bound: Array
    loss: Total
    finite: Array


class Diary(NamedTuple):
    """What `play` keeps of the single rounds, and a sweep does not."""

    decision_sum: Total
    first_fault: Array  # The first round with a loss or a gradient that is not finite, or -1.
    decisions: Array | None


class Progress(NamedTuple):
    state: State
    checkpoint: Array  # The index of the next one.
    readings: Reading
    diary: Diary | None


def block_count(checkpoints: np.ndarray, size: int) -> int:
    """Blocks up to the last checkpoint, none of which runs past one."""
    return int(np.sum(-(-np.diff(checkpoints, prepend=0) // size)))


def rounds_after(checkpoints: np.ndarray, size: int, blocks: int) -> int:
    """The rounds that so many blocks play."""
    gaps = np.diff(checkpoints.astype(np.int64), prepend=0)
    counts = -(-gaps // size)
    return int(np.clip((blocks - (np.cumsum(counts) - counts)) * size, 0, gaps).sum())


def begin(game: Game, state: State, checkpoints: int, diary: Diary | None = None) -> Progress:
    blank = jax.tree.map(lambda part: jnp.zeros(checkpoints, part.dtype), _blank(game))
    return Progress(state, jnp.int32(0), blank, diary)


def advance(
    game: Game, progress: Progress, checkpoints: Array, blocks: Array | int, size: int
) -> Progress:
    """Play `blocks` more blocks. `checkpoints` are absolute rounds.

    With a Python integer for `blocks` this is a `lax.scan`, and so can be differentiated. With an
    array it is a `while_loop` over the same body, and one compilation serves every horizon.
    """

    def play_next(_: Array, progress: Progress) -> Progress:
        before, index = progress.state, progress.checkpoint
        count = jnp.minimum(size, checkpoints[index] - before.rounds)
        state, block = play_block(game, before, count, size, watched=progress.diary is not None)
        due = state.rounds == checkpoints[index]
        reading = lax.cond(due, lambda: _read(game, state), lambda: _blank(game))
        readings = jax.tree.map(
            lambda all_, one: all_.at[index].set(one), progress.readings, reading
        )
        diary = (
            progress.diary
            and block
            and _write(progress.diary, block, before.rounds, checkpoints[-1])
        )
        return Progress(state, index + due, readings, diary)

    # Reverse mode then stores one state a block, and not every round's intermediates.
    return lax.fori_loop(0, blocks, jax.checkpoint(play_next, prevent_cse=False), progress)


def _read(game: Game, state: State) -> Reading:
    ledger, learner = state.ledger, game.learner
    regret = ledger.regret.value if ledger.tracks is None else ledger.tracks.value.max()
    if game.switches:
        bound = learner.switching_bound(state.learner, game.switches)
    elif learner.needs_curvature and (game.adversary.linear or game.regret_kind == "linearised"):
        bound = jnp.inf
    else:
        bound = learner.bound(state.learner, ledger.anchor)
    return Reading(regret, jnp.asarray(bound, regret.dtype), ledger.loss, ledger.finite)


def _blank(game: Game) -> Reading:
    zero = jnp.zeros((), game.adversary.dtype)
    return Reading(zero, zero, Total(zero, zero), jnp.zeros((), bool))


def _write(diary: Diary, block: Block, start: Array, end: Array) -> Diary:
    size = len(block.sound)
    first = jnp.min(jnp.where(block.sound, size, jnp.arange(size, dtype=jnp.int32)))
    fault = jnp.where(first < size, start + first, -1)
    decisions = diary.decisions
    if decisions is not None:
        # The buffer ends one block after the last round; later blocks overwrite unplayed rows.
        row = len(decisions) - size - (end - start)
        decisions = lax.dynamic_update_slice_in_dim(decisions, block.decisions, row, 0)
    return Diary(
        diary.decision_sum.add(block.decision_sum),
        jnp.where(diary.first_fault < 0, fault, diary.first_fault),
        decisions,
    )
