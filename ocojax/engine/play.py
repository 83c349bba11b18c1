"""`play`: one learner against one adversary, as a pure function."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ocojax.adversaries import Adversary
from ocojax.adversaries.streamed import StreamedLosses
from ocojax.core import checks
from ocojax.core.module import Numeric, PyTree, is_traced
from ocojax.core.total import Total
from ocojax.engine import loop
from ocojax.engine.game import Game, make_game
from ocojax.engine.ledger import Ledger
from ocojax.engine.paths import PathName, block_size
from ocojax.engine.regret import SOLVER_STEPS, settle, warn_if_bound_fails
from ocojax.engine.result import Curve, Result, Resumable
from ocojax.engine.rounds import State
from ocojax.engine.streaming import play_windows
from ocojax.learners import Learner


def play(
    learner: Learner,
    adversary: Adversary,
    rounds: int | None = None,
    key: Array | None = None,
    *,
    comparator: Numeric | None = None,
    radius: Numeric | None = None,
    switches: int | None = None,
    checkpoints: Sequence[int] | np.ndarray | None = None,
    keep_decisions: bool = False,
    state: Resumable | None = None,
    solver_steps: int = SOLVER_STEPS,
    path: PathName = "auto",
) -> Result:
    """Run a learner against an adversary, and return its regret beside its bound.

    Regret is sum_t l_t(w_t) - min_u sum_t l_t(u), and `result.regret <= result.bound` on every
    run, up to the rounding of the decisions. `jit`, `vmap` and `grad` go through this function.
    Memory does not grow with the rounds.

    Args:
        learner: Such as `FTRL(Entropy(sigma))`.
        adversary: Stored losses, a built-in adversary, or your own.
        rounds: How many to play; by default, the rest of the stored data.
        key: Needed by random adversaries. `jax.random.key(s)` repeats seed s of a sweep.
        comparator: A fixed decision to measure against, in place of the best one.
        radius: On an unbounded domain, measure against the best decision in the ball of this
            radius, in the regularizer's norm.
        switches: On the simplex, measure against the best sequence of experts that switches at
            most so often. `best_switching` gives that sequence.
        checkpoints: Numbers of rounds of this call after which to add a point to `result.curve`.
        keep_decisions: Whether to return every decision in `result.decisions`.
        state: An earlier `result.state` to go on from. Pass the same learner and adversary, which
            for stored data means all rows from the first on. The state holds the key.
        solver_steps: The most steps spent on the comparator of losses that are not linear. More
            steps narrow `result.regret_interval`, which is valid for any number.
        path: How rounds are evaluated; by default, as suits the device and the game. "blocks" and
            "long-blocks" use prefix sums, and "rounds" and "unrolled" go one by one.

    >>> import ocojax as oco
    >>> learner, coins = oco.FTRL(oco.Entropy(sigma=8)), oco.adversaries.CoinFlips(dim=10)
    >>> run = play(learner, coins, rounds=1000, key=jax.random.key(0), checkpoints=[10, 100])
    >>> bool(run.regret <= run.bound), run.curve.regret.shape
    (True, (2,))
    """
    game = make_game(learner, adversary, comparator, radius, switches, path)
    key = None if key is None else checks.key(key)
    consistent: Array | bool = True
    streamed = isinstance(adversary, StreamedLosses)
    if state is not None and not streamed:
        consistent = _check_resumable(game, state, key)
    elif state is None and key is None and adversary.needs_key:
        raise ValueError(
            f"{type(adversary).__name__} draws random losses, so play needs a key: "
            "pass key=jax.random.key(0)"
        )
    rounds = _rounds_to_play(adversary, rounds, state)
    asked = None if checkpoints is None else checks.increasing("checkpoints", checkpoints, rounds)
    if isinstance(adversary, StreamedLosses):
        against: dict[str, Any] = {"comparator": comparator, "radius": radius, "switches": switches}
        on_window = functools.partial(
            play, learner, keep_decisions=keep_decisions, path=path, **against
        )
        return play_windows(on_window, adversary, rounds, asked, state)
    stops = np.array([rounds], np.int32) if asked is None else np.union1d(asked, np.int32(rounds))
    size = block_size(game, stops)
    result, first_fault = _play(
        game,
        key,
        state,
        stops,
        consistent,
        rounds=rounds,
        size=size,
        blocks=loop.block_count(stops, size),
        curve_points=0 if asked is None else len(asked),
        keep_decisions=bool(keep_decisions),
        solver_steps=checks.integer("solver_steps", solver_steps, least=0),
    )
    if not is_traced(result.failed) and result.failed:
        raise ValueError(
            f"the loss or its gradient is NaN or infinite in round {first_fault} (counted from 0)"
            if first_fault >= 0
            else f"the run's sums are not finite in {result.loss.dtype}"
            + ("" if adversary.linear else ", or the loss is not convex or not finite at the start")
        )
    if not is_traced(figures := (result.regret_interval[0], result.bound, result.loss)):
        warn_if_bound_fails(*figures)
    return result


def _rounds_to_play(adversary: Adversary, rounds: int | None, state: Resumable | None) -> int:
    length = adversary.length
    traced = state is not None and is_traced(state.run.rounds)
    done = 0 if state is None or traced else int(state.run.rounds)
    if rounds is None:
        if length is None or traced:
            reason = "the state is traced" if traced else f"{type(adversary).__name__} has no end"
            raise ValueError(f"{reason}, so play needs rounds: pass rounds=1000, say")
        if length <= done:
            raise ValueError(f"the state has played all {length} stored rounds")
        return length - done
    rounds = checks.integer("rounds", rounds, most=checks.MAX_ROUNDS - done)
    if length is not None and done + rounds > length:
        raise ValueError(f"rounds is {rounds}, but only {length - done} stored rounds are left")
    return rounds


def _check_resumable(game: Game, state: Resumable, key: Array | None) -> Array:
    if not isinstance(state, Resumable):
        raise TypeError(f"state must be an earlier result.state, got {type(state).__name__}")
    shape = checks.shape(game.adversary.shape)
    if state.run.ledger.anchor.shape != shape:
        raise ValueError(f"state has shape {state.run.ledger.anchor.shape}, not {shape}")
    consistent = _resumes(game, state, key)
    if not is_traced(consistent) and not consistent:
        raise ValueError(
            "state comes from a run with another learner, key, adversary or comparator; stored "
            "data must be passed whole, from its first row"
        )
    return consistent


@jax.jit
def _resumes(game: Game, state: Resumable, key: Array | None) -> Array:
    game, run = game.in_working_dtype(), state.run
    if jax.tree.map(jnp.shape, run.ledger) != jax.tree.map(jnp.shape, Ledger.open(game)):
        return jnp.array(False)
    expected = state.last_row, state.settings, run.ledger.anchor
    found = _last_row(game, run), game.learner, game.comparators.best_point(run.ledger.theta.high)
    if str(jax.tree.structure(expected)) != str(jax.tree.structure(found)):
        return jnp.array(False)
    same = jax.tree.leaves(
        jax.tree.map(functools.partial(jnp.allclose, rtol=1e-4), expected, found)
    )
    if key is not None and game.adversary.needs_key:
        same.append(jnp.array_equal(jax.random.key_data(key), run.key_data))
    return jnp.all(jnp.array(same))


def _last_row(game: Game, state: State) -> PyTree:
    return game.adversary.rows(state.key, state.rounds - 1, 1)


@functools.partial(
    jax.jit,
    static_argnames=("rounds", "size", "blocks", "curve_points", "keep_decisions", "solver_steps"),
)
def _play(
    game: Game,
    key: Array | None,
    resumed: Resumable | None,
    stops: Array,
    consistent: Array,
    *,
    rounds: int,
    size: int,
    blocks: int,
    curve_points: int,
    keep_decisions: bool,
    solver_steps: int,
) -> tuple[Result, Array]:
    game = game.in_working_dtype()
    zeros, length = game.zeros, game.adversary.length
    if resumed is None:
        state = State.start(game, jax.random.key(0) if key is None else key)
        decision_sum = Total(zeros, zeros)
    else:
        state, decision_sum = resumed.run, resumed.decision_sum
    stops += state.rounds
    buffer = jnp.zeros((rounds + size, *zeros.shape), zeros.dtype) if keep_decisions else None
    diary = loop.Diary(decision_sum, jnp.int32(-1), buffer)

    progress = loop.advance(game, loop.begin(game, state, len(stops), diary), stops, blocks, size)

    state, readings = progress.state, progress.readings
    assert progress.diary is not None
    decision_sum, first_fault, buffer = progress.diary
    # A traced state could not be checked on entry.
    possible = consistent & (stops <= (length or checks.MAX_ROUNDS))
    readings = readings._replace(finite=readings.finite & possible)
    most = rounds if resumed is None else length
    outcome, solved = settle(game, state.key, stops, readings, solver_steps, most)
    curve = Curve(
        stops, outcome.regret, (outcome.regret_lower, outcome.regret), outcome.bound, outcome.loss
    )
    result = Result(
        regret=outcome.regret[-1],
        bound=outcome.bound[-1],
        regret_kind=game.regret_kind,
        regret_interval=(outcome.regret_lower[-1], outcome.regret[-1]),
        comparator=state.ledger.anchor if solved is None else solved,
        loss=outcome.loss[-1],
        weights=game.learner.decide(state.learner),
        average=decision_sum.value / state.rounds.astype(zeros.dtype),
        failed=outcome.failed[-1],
        curve=jax.tree.map(lambda x: x[:curve_points], curve) if curve_points else None,
        decisions=None if buffer is None else buffer[:rounds],
        state=Resumable(state, decision_sum, _last_row(game, state), game.learner),
    )
    return result, first_fault
