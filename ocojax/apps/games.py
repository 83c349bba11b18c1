"""Zero-sum matrix games, solved by two optimistic learners that play each other."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ocojax.core import checks
from ocojax.core.convergence import warn_unless
from ocojax.core.fences import fence
from ocojax.core.module import Module, Numeric, select, working_dtype
from ocojax.core.norms import inner, l2_norm, nonzero, product
from ocojax.core.small_loops import in_one_kernel
from ocojax.core.total import Total
from ocojax.domains import Simplex

_ROUNDS_PER_CHECK = 16
# The step, times the stiffness of the game along the last moves. Above 1/2, play would diverge.
_SAFETY = 0.45
_GROWTH = 1.1


class Equilibrium(Module):
    """The value of the game lies between `lower` and `upper`, rounding included.

    Attributes:
        lower: What `row_strategy` earns at least, against any column.
        upper: What `column_strategy` pays at most, against any row.
        converged: Whether upper - lower <= tol.
        steps: The rounds of play.
    """

    lower: Array
    upper: Array
    row_strategy: Array
    column_strategy: Array
    converged: Array
    steps: Array


class _Player(NamedTuple):
    point: Array
    last: Array  # The strategy before, and the losses that it met.
    losses: Array
    mean: Total
    best: Array
    secured: Array  # The least that `best` makes the other player lose.


class _Play(NamedTuple):
    steps: Array
    rate: Array
    weight: Array  # Of the rounds in the mean.
    players: list[_Player]


def solve_game(A: Numeric, tol: Numeric = 1e-3, *, max_steps: int = 1_000_000) -> Equilibrium:
    """The value max_x min_y x' A y of a game in which the rows maximise, in a certified interval.

    Any strategies x and y prove min_j (x' A)_j <= value <= max_i (A y)_i. Both players run
    optimistic Euclidean mirror descent, at a rate that follows the stiffness that they meet. That
    is far above the theorem's rate, and the certificate holds for any. Play stops once the interval
    is within `tol`, and within a thousandth of the payoffs' spread, or `tol` of it if that is more.
    `jit` and `vmap` go through this function.

    >>> game = solve_game([[3, -1, 0], [-2, 1, 2]], tol=1e-4)
    >>> print(f"{game.lower:.3f} {game.upper:.3f} {game.row_strategy[0]:.3f}")
    0.143 0.143 0.429
    """
    A = checks.matrix("A", A)
    tol = checks.scalar("tol", tol, "at least 0", lambda tol: tol >= 0)
    game = _solve(A.astype(working_dtype(A)), tol, checks.integer("max_steps", max_steps))
    warn_unless(
        game.converged,
        lambda: (
            f"solve_game stopped at a gap of {game.upper - game.lower:.3g}, above tol={tol}: "
            "raise tol or max_steps, or use float64"
        ),
    )
    return game


@jax.jit
def _solve(A: Array, tol: Array, max_steps: Array) -> Equilibrium:
    low, high, eps = A.min(), A.max(), jnp.finfo(A.dtype).eps
    middle, half = low / 2 + high / 2, high / 2 - low / 2
    unit = (A - middle) / nonzero(half)
    rounding = eps * (8 * half + jnp.abs(middle))
    wanted = jnp.minimum(tol, 2 * half * jnp.maximum(tol, 1e-3)).astype(A.dtype) - 2 * rounding
    wanted = jnp.maximum(wanted / nonzero(half), 8 * eps)
    surely_safe = _SAFETY / nonzero(l2_norm(unit))
    # What each player's strategy makes the other lose.
    flipped = fence(unit.T)  # A product along stored rows is the faster one.
    inflicted = (lambda x: product(flipped, x), lambda y: -product(unit, y))

    def play_round(_: Array, game: _Play) -> _Play:
        points = [player.point for player in game.players]
        dealt = [inflict(point) for inflict, point in zip(inflicted, points, strict=True)]
        moves, answers = jnp.array(list(map(_changes, game.players, dealt[::-1]))).sum(0)
        safe = _SAFETY * jnp.sqrt(moves / nonzero(answers))
        longest = jnp.minimum(_GROWTH * game.rate, 1 / eps)
        rate = jnp.clip(jnp.where((moves > 0) & (answers > 0), safe, longest), surely_safe, longest)
        # Late rounds count for more, which forgets the first, wild ones.
        weight = rate * (game.steps + 1).astype(A.dtype)

        def moved(player: _Player, dealt: Array, taken: Array) -> _Player:
            # These losses are the hint for the next round, and the last hint is taken back.
            step = rate * taken + game.rate * (taken - player.losses) * (game.steps > 0)
            point, ahead = player.point, Simplex().project(player.point - Simplex().centered(step))
            mean = player.mean.gathered(
                (point - player.mean.value) * (weight / (game.weight + weight))
            )
            return _offered(_Player(ahead, point, taken, mean, *player[-2:]), point, dealt)

        players = list(map(moved, game.players, dealt, dealt[::-1]))
        return _Play(game.steps + 1, rate, game.weight + weight, players)

    def checked(player: _Player, inflict: Callable[[Array], Array]) -> _Player:
        player, mean = (
            player._replace(mean=player.mean.carried()),
            jnp.maximum(player.mean.value, 0),
        )
        return _offered(player, mean / mean.sum(), inflict(mean / mean.sum()))

    def play_some(game: _Play) -> _Play:
        game = in_one_kernel(
            functools.partial(lax.fori_loop, 0, _ROUNDS_PER_CHECK, play_round, game)
        )
        return game._replace(players=list(map(checked, game.players, inflicted)))

    def start(size: int) -> _Player:
        zeros = jnp.zeros(size, A.dtype)
        uniform = zeros + 1 / size
        return _Player(uniform, uniform, zeros, Total(zeros, zeros), uniform, zeros[0] - 2)

    steps, _, _, (rows, columns) = lax.while_loop(
        lambda game: (game.steps < max_steps) & (-sum(p.secured for p in game.players) > wanted),
        play_some,
        _Play(jnp.int32(0), surely_safe, 0 * surely_safe, [start(size) for size in A.shape]),
    )
    lower = jnp.maximum(middle + half * rows.secured - rounding, low - eps * jnp.abs(low))
    upper = jnp.minimum(middle - half * columns.secured + rounding, high + eps * jnp.abs(high))
    return Equilibrium(lower, upper, rows.best, columns.best, upper - lower <= tol, steps)


def _changes(player: _Player, losses: Array) -> tuple[Array, Array]:
    """How far the strategy has moved, and its losses along the face that it is on; both squared."""
    move, change = player.point - player.last, losses - player.losses
    face = (player.point + player.last > 0).astype(move.dtype)
    return inner(move, move), inner(face, jnp.square(change - inner(face, change) / face.sum()))


def _offered(player: _Player, point: Array, dealt: Array) -> _Player:
    best, secured = select(dealt.min() > player.secured, (point, dealt.min()), player[-2:])
    return player._replace(best=best, secured=secured)
