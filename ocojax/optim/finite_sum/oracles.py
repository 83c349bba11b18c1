"""What stochastic mirror descent asks of a finite sum: minibatch steps, and a gap now and then."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ocojax.core import checks
from ocojax.core.module import Module, PyTree, Shape, static, working_dtype
from ocojax.core.norms import inner, nonzero
from ocojax.core.subgradients import value_and_subgradient
from ocojax.optim.finite_sum import inputs
from ocojax.optim.finite_sum.design import Sparse, take
from ocojax.optim.finite_sum.problem import Problem, gap_between
from ocojax.regularizers import Regularizer
from ocojax.regularizers.ridge import splits_by_row


class Verdict(NamedTuple):
    intercept: Array
    objective: Array
    gap: Array


class Oracle(Module):
    """Points are kept as [features, outputs], so that a sparse step can touch a few rows."""

    shape: Shape

    @property
    def examples(self) -> Any:
        raise NotImplementedError

    @property
    def zeros(self) -> Array:
        raise NotImplementedError

    @property
    def lazy_steps(self) -> int:
        """How many steps may pass before all of w is formed; 0 if each step forms it."""
        return 0

    def decide(self, f: Regularizer, theta: Array) -> Array:
        return f.conjugate_grad(theta.reshape(self.shape)).reshape(theta.shape)

    def prepared(self) -> "Oracle":
        """This oracle, with whatever its steps need computed once."""
        return self

    def notes(self) -> PyTree:
        """What the steps record for the certificate."""
        return None

    def step(
        self, f: Regularizer, turn: "Turn", w: Array | None, walk: "Walk"
    ) -> tuple["Walk", Array]:
        """Take turn.rate times a minibatch's gradient from theta; give its squared dual norm."""
        raise NotImplementedError

    def smoothness(self, f: Regularizer, batch_size: int) -> Array:
        """An L such that steps of 1 / L do not overshoot."""
        raise NotImplementedError

    def height(self, f: Regularizer) -> Array:
        """A bound on f(minimiser) - min f."""
        raise NotImplementedError

    def certify(self, f: Regularizer, w: Array, intercept: Array, notes: PyTree) -> Verdict:
        raise NotImplementedError


class Turn(NamedTuple):
    """One step's minibatch, and its numbers."""

    batch: Array
    weight: Array  # b_t
    rate: Array
    shrink: Array  # w = conjugate_grad(shrink * theta)
    intercept_rate: Array  # In units of the longest safe step.


class Walk(NamedTuple):
    theta: Array
    intercept: Array
    notes: PyTree


class LinearModel(Oracle):
    problem: Problem
    interval: int
    # Once `prepared`: the rows' squared lengths, and the loss's curvature.
    lengths: Any = None
    curvature: Any = None

    @classmethod
    def of(cls, problem: Problem, f: Regularizer, batch_size: int) -> "LinearModel":
        design, interval = problem.design, 0
        if isinstance(design, Sparse) and splits_by_row(f) and problem.rows_are_features:
            # Forming w then costs about as much as the steps between.
            interval = int(design.features / (batch_size * design.row_size))
            interval = min(interval, max(len(problem.shares) // (8 * batch_size), 4))
        return cls(problem.shape, problem, interval if interval >= 4 else 0)

    @property
    def examples(self) -> Array:
        return self.problem.examples

    @property
    def zeros(self) -> Array:
        return self.problem.as_matrix(self.problem.origin.w)

    @property
    def lazy_steps(self) -> int:
        return self.interval

    def prepared(self, spread: Array | None = None) -> "LinearModel":
        """A kink counts as rounded off over `spread`, by default that of the targets."""
        loss, smoothing = self.problem.loss, self.problem.first_smoothing()
        width = (smoothing.width if spread is None else nonzero(spread)) if smoothing else 1
        return self.replace(
            lengths=self.problem.design.squared_lengths, curvature=loss.smoothness / width
        )

    def notes(self) -> Array:
        """Each example's slopes, summed over its visits with their weights, and those weights."""
        outputs, rows = self.problem.y.shape
        return jnp.zeros((rows, outputs + 1), self.problem.y.dtype)

    def step(self, f: Regularizer, turn: Turn, w: Array | None, walk: Walk) -> tuple[Walk, Array]:
        problem, design, batch = self.problem, self.problem.design, turn.batch

        def rows_of_w(index: Any) -> Array:
            if w is not None:
                return take(w, index)
            rows = turn.shrink * take(walk.theta, index)
            return f.conjugate_grad(rows.reshape(-1, rows.shape[-1])).reshape(rows.shape)

        z = design.batch_times(batch, rows_of_w, len(problem.y)) + walk.intercept
        slopes = problem.loss.slope(z, problem.y[:, batch], None)
        amounts = (
            slopes * (problem.shares[batch] * (problem.examples / len(batch)).astype(z.dtype))[None]
        )
        intercept, notes = walk.intercept, walk.notes
        if problem.has_intercept:
            intercept -= turn.intercept_rate / (2 * self.curvature) * amounts.sum(1, keepdims=True)
        if notes is not None:
            notes = notes.at[batch].add(turn.weight * jnp.concatenate([slopes, 1 + 0 * z[:1]]).T)
        if w is None:
            theta = design.batch_add(batch, -turn.rate * amounts, walk.theta)
            # By convexity, since the gradient itself is never formed.
            size = len(batch) * inner(jnp.square(amounts).sum(0), self.lengths[batch])
        else:
            gradient = design.batch_add(batch, amounts, jnp.zeros_like(w))
            theta = walk.theta - turn.rate * gradient
            size = jnp.square(f.reduced_norm(gradient.reshape(self.shape)))
        return Walk(theta, intercept, notes), size

    def smoothness(self, f: Regularizer, batch_size: int) -> Array:
        problem, design = self.problem, self.problem.design
        lengths = self.lengths * problem.shares

        def norm_ratio(row: Array) -> Array:
            x = design.batch_add(row[None], jnp.ones_like(problem.y[:, :1]), self.zeros)
            return f.dual_norm(x.reshape(self.shape)) ** 2 / nonzero(inner(x, x))

        rows = jnp.arange(8, dtype=jnp.int32) * (problem.examples // 8)
        ratio = lax.map(norm_ratio, jnp.append(rows, jnp.argmax(lengths).astype(jnp.int32))).max()
        worst = lengths.max() * (problem.examples / batch_size).astype(ratio.dtype)
        return self.curvature * ratio * (lengths.sum() + worst) * (1 + problem.has_intercept)

    def height(self, f: Regularizer) -> Array:
        # No loss is negative, so the minimiser cannot pay more in f than the start does in loss.
        origin = self.problem.origin
        return self.problem.value(self.problem.point(f.conjugate_grad(origin.w), origin.intercept))

    def certify(self, f: Regularizer, w: Array, intercept: Array, notes: Array) -> Verdict:
        problem = self.problem
        point = problem.point(w.reshape(self.shape), intercept)
        slopes, visits = problem.slopes(point.z, None), notes[:, -1:].T
        # The slopes at w prove most for a smooth loss, and their means over the run at a kink.
        met = jnp.where(visits > 0, notes[:, :-1].T / nonzero(visits), slopes)
        objective = problem.value(point) + f.penalty(point.w)
        magnitudes = problem.design.magnitudes(problem.shares)
        duals = lax.map(
            lambda a: problem.dual(f, a, point, magnitudes)[2:], jnp.stack([slopes, met])
        )
        return Verdict(intercept[:, 0], objective, gap_between(objective, *duals).min())


class AnyLoss(Oracle):
    loss: Callable[..., Array] = static()
    rows: PyTree
    shares: Array

    @classmethod
    def of(
        cls, loss: Callable[..., Array], X: Any, y: Any, sample_weight: Any, shape: Shape | None
    ) -> "AnyLoss":
        examples, dtype = len(X), working_dtype(X)
        inputs.require_finite("X", X, dtype)
        y = None if y is None else jnp.asarray(inputs.per_example("y", y, examples, dtype))
        shares = inputs.on_device(inputs.shares_of(sample_weight, examples, dtype), dtype, examples)
        shape = X.shape[1:] if shape is None else checks.shape(shape)
        return cls(
            shape,
            loss,
            (inputs.on_device(X, X.dtype if X.dtype.kind in "iu" else dtype, examples), y),
            shares,
        )

    @property
    def examples(self) -> int:
        return len(self.shares)

    @property
    def zeros(self) -> Array:
        return jnp.zeros((math.prod(self.shape), 1), self.shares.dtype)

    def _term(self, w: Array, row: PyTree, share: Array) -> Array:
        value = jnp.asarray(self.loss(w.reshape(self.shape), *row), w.dtype)
        if value.shape:
            raise ValueError(f"loss must return one number, got shape {value.shape}")
        return share * value

    def _batch_gradient(self, w: Array, batch: Array) -> Array:
        rows, shares = jax.tree.map(lambda column: column[batch], (self.rows, self.shares))
        terms = jax.vmap(self._term, (None, 0, 0))
        return value_and_subgradient(lambda w: terms(w, rows, shares).mean() * self.examples, w)[1]

    def _terms(self, w: Array) -> Array:
        term = jax.checkpoint(lambda row: self._term(w, *row))
        return lax.map(term, (self.rows, self.shares), batch_size=min(1024, self.examples))

    def _gradient(self, w: Array) -> Array:
        return value_and_subgradient(lambda w: self._terms(w).sum(), w)[1]

    def step(self, f: Regularizer, turn: Turn, w: Array | None, walk: Walk) -> tuple[Walk, Array]:
        assert w is not None
        gradient = self._batch_gradient(w, turn.batch)
        size = jnp.square(f.reduced_norm(gradient.reshape(self.shape)))
        return walk._replace(theta=walk.theta - turn.rate * gradient), size

    def smoothness(self, f: Regularizer, batch_size: int) -> Array:
        """Halve a first step until, on each of some minibatches, it ends still going downhill."""
        start, size = self.decide(f, self.zeros), max(batch_size, 16)

        def shortening(batch: Array) -> Array:
            gradient = self._batch_gradient(start, batch)

            def overshoots(factor: Array) -> Array:
                w = self.decide(f, -gradient / factor)
                return ~(inner(self._batch_gradient(w, batch), w - start) <= 0) & (factor < 1e12)

            return lax.while_loop(overshoots, lambda factor: 2 * factor, jnp.ones((), start.dtype))

        batches = jax.random.randint(jax.random.key(0), (16, size), 0, self.examples, jnp.int32)
        factors = lax.map(shortening, batches)
        # A minibatch whose best point is the start, on a kink, says nothing of the curvature.
        factor = jnp.where(factors < 1e12, factors, 1).max()
        return jnp.where(factor > 1, 4 * factor * size / batch_size * f.modulus, 0)

    def height(self, f: Regularizer) -> Array:
        gradient = self._gradient(self.decide(f, self.zeros)).reshape(self.shape)
        return 2 * f.reduced_norm(gradient) ** 2 / f.modulus

    def certify(self, f: Regularizer, w: Array, intercept: Array, notes: None) -> Verdict:
        """The tangent plane at w lies under the loss, and f plus a plane has a known minimum."""
        terms, point = self._terms(w), w.reshape(self.shape)
        gradient = self._gradient(w).reshape(self.shape)
        support, eps = f.conjugate(-gradient), jnp.finfo(w.dtype).eps
        sizes = jnp.abs(terms).sum() + jnp.abs(gradient * point).sum() + jnp.abs(support)
        objective, lower = terms.sum() + f.penalty(point), terms.sum() - inner(gradient, point)
        return Verdict(
            intercept[:, 0], objective, gap_between(objective, lower - support, 8 * eps * sizes)
        )
