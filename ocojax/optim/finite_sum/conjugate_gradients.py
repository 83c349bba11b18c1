"""For a quadratic regularizer: nonlinear conjugate gradients, preconditioned by a sampled Hessian.

On tall data the sample is cheap, and the steps are nearly Newton's whatever the features' scales.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ocojax.core import linalg
from ocojax.core.norms import inner, nonzero
from ocojax.optim.finite_sum.batch import Method, Move, View
from ocojax.optim.finite_sum.design import Dense, einsum
from ocojax.optim.finite_sum.problem import Point, Problem
from ocojax.regularizers import Regularizer

_MOST_HESSIAN_ENTRIES = 2**23
# Multiply-adds of a matrix product that take as long as reading one entry of the data.
_PRODUCT_SPEED = 24
_STEPS_PER_DIAGONAL = 16
# The scores are updated along with w, and computed anew this often.
_STEPS_PER_SCORING = 32


class _Memory(NamedTuple):
    direction: Array
    gradient: Array
    scales: Array  # [blocks, features]: the root of the Hessian's diagonal.
    factor: Array | None  # The Cholesky factors of the rest.


class _Plan(NamedTuple):
    blocks: int
    sample: int  # Rows in a Hessian; 0 where only its diagonal is affordable.
    period: int  # Steps that cost as much as one Hessian does.


def _plan(problem: Problem) -> _Plan:
    (outputs, rows), features = problem.y.shape, problem.design.features
    blocks = 1 if problem.loss.shares_curvature else outputs
    if not isinstance(problem.design, Dense) or blocks * features**2 > _MOST_HESSIAN_ENTRIES:
        return _Plan(blocks, 0, _STEPS_PER_DIAGONAL)
    sample = min(rows, max(_PRODUCT_SPEED * rows // (3 * features), 16 * features, 4096))
    sample = min(sample, max(256 * features, 4096))
    work = blocks * features**2 * (sample + 4 * features)
    return _Plan(blocks, sample, math.ceil(work / (_PRODUCT_SPEED * (rows * features + 1e6))))


class ConjugateGradients(Method):
    narrowing: float = 0.25

    def start(self, problem: Problem, f: Regularizer) -> Move:
        origin, plan, features = problem.origin, _plan(problem), problem.design.features
        scales = jnp.ones((plan.blocks, features), origin.w.dtype)
        factor = _identity(scales) if plan.sample else None
        zero = jnp.zeros((), scales.dtype)
        return Move(
            _Memory(origin.w, origin.w, scales, factor), origin, zero, origin, zero + jnp.inf
        )

    def move(self, problem: Problem, f: Regularizer, last: Move, view: View) -> Move:
        w, intercept, scores = view.query
        memory = _refreshed(problem, f, last.memory, view)
        gradient = view.gradient + f.sigma * w
        newton = -_solved(memory, problem.as_matrix(gradient)).reshape(w.shape)
        # Hestenes and Stiefel's rule, which allows the preconditioner to change.
        change = gradient - memory.gradient
        bend = inner(memory.direction, change)
        carry = jnp.maximum(-inner(newton, change) / nonzero(bend), 0)
        direction = newton + jnp.where(view.sharpened | (bend <= 0), 0, carry) * memory.direction

        u = problem.design.times(problem.as_matrix(direction))
        shift = problem.follower(view.slopes, u, view.smoothing)
        tilt, stiffness = f.sigma * inner(w, direction), f.sigma * inner(direction, direction)
        t, slope = problem.step_length(view.query.z, u + shift, view.smoothing, tilt, stiffness)
        point = Point(w + t * direction, intercept + t * shift, scores + t * u)
        point = lax.cond(
            view.step % _STEPS_PER_SCORING == 0, lambda: problem.point(*point[:2]), lambda: point
        )
        memory = memory._replace(direction=t * direction, gradient=gradient)
        # Only with a fresh Hessian does the gain that Newton's step promised tell how much is left.
        plan = _plan(problem)
        remaining = -jnp.maximum(t, 1) * slope / 2 * (1 if plan.sample and plan.period == 1 else 30)
        return Move(memory, point, f.penalty(point.w), point, remaining)


def _identity(scales: Array) -> Array:
    return jax.vmap(jnp.diag)(jnp.ones_like(scales))


def _refreshed(problem: Problem, f: Regularizer, memory: _Memory, view: View) -> _Memory:
    """The preconditioner. A dear one waits until the steps have cost as much as it will."""
    plan, design = _plan(problem), problem.design
    eps = jnp.finfo(memory.scales.dtype).eps

    def weights() -> Array:
        curvature = problem.loss.curvature(view.slopes, problem.y, view.smoothing)
        return curvature.reshape(plan.blocks, -1, curvature.shape[1]).mean(1) * problem.shares[None]

    def diagonal() -> _Memory:
        variances = lax.map(lambda w: design.variances(w, problem.has_intercept), weights())
        return memory._replace(scales=jnp.sqrt(variances + f.sigma))

    def factored(weights: Array) -> tuple[Array, Array]:
        assert isinstance(design, Dense)
        rows = design.root(weights, plan.sample, problem.has_intercept)
        hessian = einsum("nd,ne->de", rows, rows)
        scales, eye = jnp.sqrt(jnp.diagonal(hessian) + f.sigma), jnp.eye(len(hessian), dtype=bool)
        # The diagonal is raised by more than rounding can have taken from the least eigenvalue.
        lifted = 1 + 8 * eps * math.sqrt(len(hessian))
        factor = linalg.cholesky(jnp.where(eye, lifted, hessian / jnp.outer(scales, scales)))
        return scales, jnp.where(jnp.isfinite(factor).all(), factor, eye)

    def whole() -> _Memory:
        return _Memory(*memory[:2], *lax.map(factored, weights()))

    if not plan.sample:
        return lax.cond(view.step % plan.period == 1, diagonal, lambda: memory)
    if plan.period == 1:
        return whole()
    due = jnp.where(view.step == 1, 0, jnp.where(view.step % plan.period == 0, 1, 2))
    return lax.switch(due, [diagonal, whole, lambda: memory])


def _solved(memory: _Memory, gradient: Array) -> Array:
    """The inverse of the preconditioner, times a gradient of shape [features, outputs]."""
    scales = memory.scales[..., None]
    blocks = gradient.reshape(len(gradient), len(scales), -1).swapaxes(0, 1) / scales
    if memory.factor is not None:
        blocks = jax.vmap(linalg.cholesky_solve)(memory.factor, blocks)
    return (blocks / scales).swapaxes(0, 1).reshape(gradient.shape)
