"""Boosting: Hedge over the examples, against a weak learner that answers its weights."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ocojax.core import checks
from ocojax.core.module import Module, Numeric, is_traced, static, working_dtype
from ocojax.core.norms import inner, nonzero, product
from ocojax.core.total import Total
from ocojax.regularizers import Entropy

MAX_BOOSTING_ROUNDS = 10_000_000
WeakLearner = Callable[[np.ndarray], tuple[Any, Numeric]]


class Boosted(Module):
    """A vote of weak hypotheses.

    Attributes:
        weights: On the simplex: one for each column of A, or for each of `hypotheses`.
        margin: min_i (A weights)_i. The vote makes no mistake if this is positive.
        margin_upper_bound: No vote has a margin above this: the least of the best edges.
        training_error: The share of examples whose margin is not positive.
        error_bound: The theorem's bound on that, exp(-sum_t (step_t edge_t - step_t^2 / 2)); for
            AdaBoost's step, the product of sqrt(1 - edge_t^2).
        edges, steps: Each round's. The step is 0 once boosting has stopped.
        hypotheses: What the weak learner returned, if there was one.
    """

    weights: Array
    margin: Array
    margin_upper_bound: Array
    training_error: Array
    error_bound: Array
    edges: Array
    steps: Array
    hypotheses: tuple[Any, ...] | None = static(default=None)


class Rule(Module):
    """How long a step to take on a hypothesis with some edge."""

    name: str
    length: Numeric  # Of a constant step.

    def step(self, edge: Array) -> Array:
        if self.name == "margin":
            return self.length + 0 * edge
        below_one = jnp.minimum(edge, 1 - jnp.finfo(edge.dtype).eps)
        lengths = {
            "known": self.length + 0 * edge,
            "edge": edge,
            "adaboost": jnp.arctanh(below_one),
        }
        return jnp.where(edge > 16 * jnp.finfo(edge.dtype).eps, lengths[self.name], 0)

    def log_error_bound(self, edges: Array, steps: Array) -> Array:
        if self.name == "adaboost":
            return jnp.log(jnp.cosh(steps) * (1 - jnp.minimum(edges, 1) * jnp.tanh(steps))).sum()
        return -jnp.sum(steps * (edges - steps / 2))


class _Rounds(NamedTuple):
    margins: Array
    weights: Array
    edges: Array
    steps: Array


def boost(
    A: Numeric | WeakLearner,
    rounds: int,
    step: str | Numeric = "margin",
    *,
    examples: int | None = None,
    best: bool = False,
) -> Boosted:
    """Each round, weight the examples by softmax(-margins) and add the hypothesis of best edge.

    The best margin of any vote equals the least, over weightings, of the best edge; call it gamma.
    It lies between `margin` and `margin_upper_bound`. Every step below separates N examples once
    rounds > 2 log(N) / gamma^2.

    Args:
        A: A[i, j] = y_i h_j(x_i), in [-1, 1]; append -A to allow negative weights. Or a weak
            learner: a function from the examples' weights to a hypothesis and its column of A.
        step: "margin" is sqrt(2 log(N) / rounds), and leaves an interval no wider than that.
            "edge" is each round's edge, "adaboost" its arctanh, and a number is an edge known in
            advance. Those three stop when no edge is positive.
        examples: N, for a weak learner.
        best: Whether the weak learner always finds the best edge. If not, the upper bound is 1.

    >>> vote = boost([[1, 1, -1], [1, -1, 1], [-1, 1, 1]], rounds=300)
    >>> print(f"{vote.margin:.3f} {vote.margin_upper_bound:.3f}")
    0.333 0.333
    """
    rounds = checks.integer("rounds", rounds, most=MAX_BOOSTING_ROUNDS)
    if callable(A):
        if examples is None:
            raise ValueError("a weak learner needs examples, the number of them")
        count = checks.integer("examples", examples, most=checks.MAX_ENTRIES)
        return _with_learner(A, rounds, _rule(step, count, rounds), count, best)
    A = _in_range("A", checks.matrix("A", A))
    return _on_matrix(A, _rule(step, len(A), rounds), rounds)


def _rule(step: str | Numeric, examples: int, rounds: int) -> Rule:
    if not isinstance(step, str):
        return Rule("known", checks.scalar("step", step, "in (0, 1]", lambda a: (a > 0) & (a <= 1)))
    if step not in ("margin", "edge", "adaboost"):
        raise ValueError(f"step must be 'margin', 'edge', 'adaboost' or a number, got {step!r}")
    return Rule(step, math.sqrt(2 * math.log(max(examples, 2)) / rounds))


def _in_range(name: str, values: Array) -> Array:
    values = values.astype(working_dtype(values))
    if is_traced(values):
        return jnp.where(jnp.abs(values) <= 1, values, jnp.nan)
    checks.require(name, np.asarray(values), np.abs(np.asarray(values)) <= 1, "in [-1, 1]")
    return values


def example_weights(margins: Total) -> Array:
    # The parts are centred first, so that large margins keep their small differences.
    return Entropy().conjugate_grad(margins.high.min() - margins.high - margins.low)


@functools.partial(jax.jit, static_argnames="rounds")
def _on_matrix(A: Array, rule: Rule, rounds: int) -> Boosted:
    def play(sums: tuple[Total, Total], _: None) -> tuple[tuple[Total, Total], tuple[Array, ...]]:
        edges = product(example_weights(sums[0]), A)
        chosen = jnp.argmax(edges)
        step = rule.step(edges[chosen]).astype(A.dtype)
        picked = jnp.arange(A.shape[1]) == chosen
        return (sums[0].add(step * A[:, chosen]), sums[1].add(step * picked)), (
            edges[chosen],
            step,
        )

    start = Total.zeros(A.shape[:1], A.dtype), Total.zeros(A.shape[1:], A.dtype)
    (_, total), (edges, steps) = lax.scan(play, start, length=rounds)
    # If no edge was ever positive, the vote is the best single hypothesis.
    single = jnp.arange(A.shape[1]) == jnp.argmax(A.min(0))
    weights = jnp.where(steps[0] > 0, total.value / nonzero(total.value.sum()), single)
    return _summed_up(rule, _Rounds(product(A, weights), weights, edges, steps), True)


def _summed_up(rule: Rule, rounds: _Rounds, best: bool) -> Boosted:
    margins, weights, edges, steps = rounds
    rounding = 4 * jnp.finfo(margins.dtype).eps
    return Boosted(
        weights=weights,
        margin=margins.min() - rounding,
        margin_upper_bound=jnp.minimum(edges.min() + rounding, 1)
        if best
        else jnp.ones_like(edges[0]),
        training_error=jnp.mean(margins <= 0),
        error_bound=jnp.exp(jnp.minimum(rule.log_error_bound(edges, steps), 0)),
        edges=edges,
        steps=steps,
    )


@jax.jit
def _answered(rule: Rule, margins: Total, column: Array) -> tuple[Total, Array, Array, Array]:
    edge = inner(example_weights(margins), column)
    step = rule.step(edge).astype(edge.dtype)
    margins = margins.add(step * column)
    return margins, example_weights(margins), edge, step


def _with_learner(learner: WeakLearner, rounds: int, rule: Rule, count: int, best: bool) -> Boosted:
    margins, hypotheses, history = Total.zeros((count,), working_dtype()), [], []
    chances = example_weights(margins)
    for _ in range(rounds):
        hypothesis, column = learner(
            np.asarray(chances, np.float64) / np.sum(np.asarray(chances, np.float64))
        )
        column = _in_range(
            "the weak learner's column", checks.rows("the weak learner's column", column)
        )
        if column.shape != (count,):
            raise ValueError(f"the weak learner's column has shape {column.shape}, not ({count},)")
        margins, chances, edge, step = _answered(rule, margins, column.astype(chances.dtype))
        hypotheses.append(hypothesis)
        history.append((float(edge), float(step)))
        if step == 0:
            break
    edges, steps = jnp.asarray(np.transpose(history), chances.dtype)
    found = (margins.value / steps.sum(), steps / steps.sum()) if steps[0] else (column, steps + 1)
    return _summed_up(rule, _Rounds(*found, edges, steps), best).replace(
        hypotheses=tuple(hypotheses)
    )
