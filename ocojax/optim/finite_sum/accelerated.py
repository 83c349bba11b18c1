"""For any regularizer: proximal steps through `conjugate_grad`, with momentum that restarts itself.

The step adapts to the curvature that it meets, so it needs no constant from the user.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ocojax.core.norms import inner, nonzero
from ocojax.optim.finite_sum.batch import Method, Move, View
from ocojax.optim.finite_sum.problem import Point, Problem
from ocojax.regularizers import Regularizer
from ocojax.regularizers.ridge import with_ridge

_BACKTRACKS = 40
_RELAXATION = 0.9


class _Memory(NamedTuple):
    dual: Array  # Of the last candidate. Momentum acts on these.
    query_dual: Array
    metric: Array
    stiffness: Array  # One over the step.
    streak: Array  # Steps since the last restart.


class _Trial(NamedTuple):
    tries: Array
    stiffness: Array
    dual: Array
    point: Point
    accepted: Array


class _Accelerated(Method):
    """A subclass says how distance is measured, and so what the dual of a point is."""

    narrowing: float = 0.5

    def _first(self, problem: Problem, f: Regularizer) -> tuple[Array, Array]:
        """The dual of the minimiser of f, and the metric."""
        raise NotImplementedError

    def _step(
        self, f: Regularizer, memory: _Memory, gradient: Array, stiffness: Array
    ) -> tuple[Array, Array]:
        """argmin <gradient, w> + f(w) + stiffness * distance from the query, after its dual."""
        raise NotImplementedError

    def _ahead(self, problem: Problem, f: Regularizer, dual: Array, extrapolated: Point) -> Point:
        """The point that has this dual."""
        raise NotImplementedError

    def _penalty(self, f: Regularizer, dual: Array, w: Array) -> Array:
        raise NotImplementedError

    def start(self, problem: Problem, f: Regularizer) -> Move:
        origin, (dual, metric) = problem.origin, self._first(problem, f)
        point = problem.point(f.conjugate_grad(origin.w), origin.intercept)
        one = jnp.ones((), dual.dtype)
        memory = _Memory(dual, dual, metric, one, 0 * one)
        return Move(memory, point, self._penalty(f, dual, point.w), point, jnp.inf * one)

    def move(self, problem: Problem, f: Regularizer, last: Move, view: View) -> Move:
        memory, query, smoothing = last.memory, view.query, view.smoothing
        slopes = view.slopes
        blur = 8 * jnp.finfo(slopes.dtype).eps * problem.reach(query, view.magnitudes)

        def pull(dual: Array) -> Array:
            return f.domain.relative(dual - memory.query_dual, query.w)

        def attempt(trial: _Trial) -> _Trial:
            dual, w = self._step(f, memory, view.gradient, trial.stiffness)
            point = problem.point(w, query.intercept)
            u = point.scores - query.scores
            shift = problem.follower(slopes, u, smoothing)
            point, u = point._replace(intercept=point.intercept + shift), u + shift
            bend = problem.mean((problem.slopes(point.z, smoothing) - slopes) * u)
            needed = bend / nonzero(jnp.abs(inner(pull(dual), w - query.w)))
            accepted = (needed <= trial.stiffness) | (problem.mean(u * u) <= inner(blur, blur))
            stiffer = jnp.clip(
                jnp.nan_to_num(needed, nan=jnp.inf), 2 * trial.stiffness, 1e3 * trial.stiffness
            )
            stiffness = jnp.where(accepted, trial.stiffness, stiffer)
            return _Trial(trial.tries + 1, stiffness, dual, point, accepted)

        relaxed = jnp.maximum(_RELAXATION * memory.stiffness, 1e-6)
        _, stiffness, dual, point, _ = lax.while_loop(
            lambda trial: ~trial.accepted & (trial.tries < _BACKTRACKS),
            attempt,
            _Trial(jnp.int32(0), relaxed, memory.dual, query, jnp.array(False)),
        )
        uphill = inner(pull(dual), point.w - last.candidate.w) < 0
        streak = jnp.where(uphill, 0, memory.streak + 1)
        momentum = streak / (streak + 3)
        query_dual, extrapolated = jax.tree.map(
            lambda new, old: new + momentum * (new - old),
            (dual, point),
            (memory.dual, last.candidate),
        )
        return Move(
            _Memory(dual, query_dual, memory.metric, stiffness, streak),
            point,
            self._penalty(f, dual, point.w),
            self._ahead(problem, f, query_dual, extrapolated),
            last.remaining,
        )


class MirrorSteps(_Accelerated):
    """Distance is the Bregman divergence of f itself, and w = conjugate_grad(dual)."""

    def _first(self, problem: Problem, f: Regularizer) -> tuple[Array, Array]:
        return problem.origin.w, jnp.ones((), problem.y.dtype)

    def _step(
        self, f: Regularizer, memory: _Memory, gradient: Array, stiffness: Array
    ) -> tuple[Array, Array]:
        dual = memory.query_dual
        dual -= (dual + gradient) / (1 + stiffness)
        dual = -f.domain.centered(-dual)
        return dual, f.conjugate_grad(dual)

    def _ahead(self, problem: Problem, f: Regularizer, dual: Array, extrapolated: Point) -> Point:
        return problem.point(f.conjugate_grad(dual), extrapolated.intercept)

    def _penalty(self, f: Regularizer, dual: Array, w: Array) -> Array:
        # Fenchel-Young is an equality here, and some f have a formula only for their conjugate.
        return f.penalty(w) if f.has_height else inner(w, dual) - f.conjugate(dual)


class ProximalSteps(_Accelerated):
    """Distance is Euclidean, so that an l1 term or a constraint does not slow the steps.

    Where f acts on each feature's row by itself, each row gets a step that suits its scale.
    """

    by_row: bool = False

    def _first(self, problem: Problem, f: Regularizer) -> tuple[Array, Array]:
        variances = problem.design.variances(problem.shares, problem.has_intercept)[:, None]
        metric = (variances if self.by_row else variances.mean()) + f.sigma
        if self.by_row:
            metric = jnp.broadcast_to(metric, problem.as_matrix(problem.origin.w).shape)
            metric = metric.reshape(problem.shape)
        return metric * f.conjugate_grad(problem.origin.w), metric

    def _step(
        self, f: Regularizer, memory: _Memory, gradient: Array, stiffness: Array
    ) -> tuple[Array, Array]:
        def proximal(ridge: Array, theta: Array) -> Array:
            return with_ridge(f, ridge).conjugate_grad(theta)

        ridge, theta = stiffness * memory.metric, stiffness * memory.query_dual - gradient
        if self.by_row:
            w = jax.vmap(proximal)(ridge.reshape(len(ridge), -1)[:, 0], theta[:, None])[:, 0]
        else:
            w = proximal(ridge, theta)
        return memory.metric * w, w

    def _ahead(self, problem: Problem, f: Regularizer, dual: Array, extrapolated: Point) -> Point:
        return extrapolated

    def _penalty(self, f: Regularizer, dual: Array, w: Array) -> Array:
        return f.penalty(w)
