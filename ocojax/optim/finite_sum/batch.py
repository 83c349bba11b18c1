"""The loop of the full-gradient methods: move, take slopes, and stop on the gap that they prove."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ocojax.core.module import Module, PyTree, select
from ocojax.optim.finite_sum.fit import Fit
from ocojax.optim.finite_sum.losses import Smoothing
from ocojax.optim.finite_sum.problem import ULPS, Point, Problem, gap_between
from ocojax.regularizers import Regularizer

# A gap near its rounding has stalled once this many steps have not lowered it by a hundredth.
_PATIENCE = 200


class Move(NamedTuple):
    memory: PyTree
    candidate: Point  # A feasible point, whose objective is the upper end of the gap.
    penalty: Array  # f at the candidate.
    query: Point  # Where the next gradient is wanted.
    remaining: Array  # A guess at how far the smoothed objective is above its minimum.


class View(NamedTuple):
    """What a method is shown at each step."""

    step: Array
    query: Point
    slopes: Array
    gradient: Array
    smoothing: Smoothing | None
    sharpened: Array  # Whether the smoothing has changed since the last move.
    magnitudes: Array


class Method(Module):
    # The factor by which each sharpening narrows a kink.
    narrowing: Any

    def start(self, problem: Problem, f: Regularizer) -> Move:
        raise NotImplementedError

    def move(self, problem: Problem, f: Regularizer, last: Move, view: View) -> Move:
        raise NotImplementedError


class _Run(NamedTuple):
    move: Move
    gradient: Array
    smoothing: Smoothing | None
    sharpened: Array
    smoothed_gap: Array
    best: tuple[Array, Array, Array, Array]  # The objective, w, the intercept and f(w).
    proof: tuple[Array, Array]  # The best lower end, and its rounding.
    mark: tuple[Array, Array]  # The gap when it last fell by a hundredth, and the step.
    steps: Array
    done: Array


def over_path(function: Callable[..., PyTree], f: Regularizer) -> Callable[..., PyTree]:
    """function(f, ...), for each regularizer of a stack if f is one."""
    return jax.vmap(function) if jnp.ndim(f.sigma) else function


@jax.jit
def solve(method: Method, problem: Problem, f: Regularizer, tol: Array, max_steps: Array) -> Fit:
    magnitudes = problem.design.magnitudes(problem.shares)
    smoothing = problem.first_smoothing()
    origin = problem.origin
    infinite = jnp.full((), jnp.inf, origin.w.dtype)

    def start(f: Regularizer) -> _Run:
        least = -f.conjugate(origin.w)  # No loss is negative.
        return _Run(
            move=method.start(problem, f),
            gradient=origin.w,
            smoothing=smoothing,
            sharpened=jnp.array(True),
            smoothed_gap=infinite,
            best=(infinite, origin.w, origin.intercept, infinite),
            proof=(least, ULPS * jnp.finfo(least.dtype).eps * jnp.abs(least)),
            mark=(infinite, jnp.int32(0)),
            steps=jnp.int32(0),
            done=jnp.array(False),
        )

    def step(count: Array, f: Regularizer, run: _Run) -> _Run:
        query, kink = run.move.query, run.smoothing
        view = View(
            count,
            query,
            problem.slopes(query.z, kink),
            run.gradient,
            kink,
            run.sharpened,
            magnitudes,
        )
        move = lax.cond(
            count == 0, lambda: run.move, lambda: method.move(problem, f, run.move, view)
        )
        sharpened = jnp.array(False)
        if kink is not None and smoothing is not None:
            slopes = problem.slopes(move.query.z, kink)
            bias = _bias(problem, move.query, slopes)
            sharpened = (bias > tol / 2) & (jnp.minimum(move.remaining, run.smoothed_gap) < bias)
            # Any narrower, and the rounding of the scores would show in the slopes.
            least = smoothing.width * jnp.finfo(bias.dtype).eps ** 0.5
            narrower = Smoothing(slopes, jnp.maximum(kink.width * method.narrowing, least))
            kink = select(sharpened, narrower, kink)
        query = problem.with_best_intercept(move.query, kink)
        dual = problem.dual(f, problem.slopes(query.z, kink), query, magnitudes)

        candidate = move.candidate
        upper = problem.value(candidate) + move.penalty
        found = upper, candidate.w, candidate.intercept, move.penalty
        best = select(upper <= run.best[0], found, run.best)
        proves_more = dual.lower - dual.rounding >= run.proof[0] - run.proof[1]
        proof = select(proves_more, (dual.lower, dual.rounding), run.proof)
        gap, floor = (
            gap_between(best[0], *proof),
            gap_between(best[0], best[0], jnp.where(count > 0, dual.rounding, 0)),
        )
        mark = select(gap < 0.99 * run.mark[0], (gap, count), run.mark)
        stalled = (gap < 2 * floor) & (floor > tol) & (count > mark[1]) | (
            count > 4 * mark[1] + _PATIENCE
        ) & (gap < 1000 * floor)
        # The last pass over the data may move the objective by some of its rounding.
        done = (
            (gap + jnp.minimum(floor, gap) / 4 <= tol)
            | stalled
            | ~jnp.isfinite(dual.gradient).all()
        )
        smoothed_gap = upper - dual.lower - (_bias(problem, query, dual.slopes) if kink else 0)
        moved = move._replace(query=query)
        return _Run(
            moved, dual.gradient, kink, sharpened, smoothed_gap, best, proof, mark, count, done
        )

    def advance(state: tuple[Array, _Run]) -> tuple[Array, _Run]:
        # One counter for the whole path keeps work that is due only now and then a true branch.
        count, runs = state
        stepped = over_path(functools.partial(step, count), f)(f, runs)
        if jnp.ndim(f.sigma):
            stepped = jax.vmap(select)(runs.done, runs, stepped)
        return count + 1, stepped

    def finish(_: Regularizer, run: _Run) -> Fit:
        w, intercept, penalty = run.best[1:]
        objective = problem.value(problem.point(w, intercept)) + penalty
        gap = gap_between(objective, *run.proof)
        gap = jnp.where(jnp.isfinite(run.gradient).all(), gap, jnp.nan)
        return Fit(w, intercept[:, 0], objective, gap, gap <= tol, run.steps, None)

    _, runs = lax.while_loop(
        lambda state: ~state[1].done.all() & (state[0] <= max_steps),
        advance,
        (jnp.int32(0), over_path(start, f)(f)),
    )
    return over_path(finish, f)(f, runs)


def _bias(problem: Problem, point: Point, slopes: Array) -> Array:
    """The part of the gap that comes from slopes which are not the loss's own."""
    return problem.mean((problem.slopes(point.z, None) - slopes) * (point.z - problem.y))
