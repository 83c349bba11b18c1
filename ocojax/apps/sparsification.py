"""Predictors with few nonzero weights that are nearly as good as any of the same l1 norm."""

import functools
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ocojax.core import checks
from ocojax.core.module import Numeric, is_traced, working_dtype
from ocojax.domains import L1Ball

if TYPE_CHECKING:
    from ocojax.optim.finite_sum.problem import Problem

_LOSSES = ("logistic", "squared", "hinge", "absolute")


class SparseFit(NamedTuple):
    """Weights with few nonzeros.

    Attributes:
        objective: The mean loss.
        gap: No weights within the radius have a mean loss lower by more than this.
        bound: The theorem's bound on that excess, known before the run.
    """

    weights: Array
    objective: Array
    gap: Array
    bound: Array


def sparsify(w: Numeric, k: int, key: Array) -> Array:
    """Maurey's sampling: k draws of an index, by |w|, each of which gets sign(w) ||w||_1 / k.

    The result has at most k nonzeros and w's l1 norm, and its mean is w. `sparsify_bound` bounds
    the mean rise in loss; one draw may be worse. Zero stays zero.

    >>> sparsify([0.0, -3.0, 0.0], k=2, key=jax.random.key(0)).tolist()
    [0.0, -3.0, 0.0]
    """
    w = checks.rows("w", w)
    return _sampled(
        w.astype(working_dtype(w)), checks.key(key), checks.integer("k", k, most=checks.MAX_ENTRIES)
    )


@functools.partial(jax.jit, static_argnames="k")
def _sampled(w: Array, key: Array, k: int) -> Array:
    sizes = jnp.abs(w).ravel()
    # In float32 a running sum, and a uniform number, would not resolve the small entries.
    coarse, fine = jax.random.uniform(key, (2, k), jnp.float32)
    with jax.enable_x64(True):
        ends = jnp.cumsum(sizes.astype(jnp.float64))
        targets = ends[-1] * (1 - coarse.astype(jnp.float64) - 2.0**-23 * fine.astype(jnp.float64))
        drawn = jnp.searchsorted(ends, targets).astype(jnp.int32)
    amounts = jnp.bincount(drawn, length=w.size).astype(w.dtype) * (sizes.sum() / k)
    return jnp.sign(w) * amounts.reshape(w.shape)


def sparsify_bound(
    w: Numeric,
    k: int,
    feature_bound: Numeric,
    *,
    smoothness: Numeric | None = None,
    lipschitz: Numeric | None = None,
) -> Numeric:
    """A bound on the mean rise in a convex loss of <w, x>, when w is replaced by `sparsify(w, k)`.

    With B = ||w||_1 and every |x_j| <= X, it is smoothness B^2 X^2 / (2 k), or, through the loss's
    Moreau envelope, lipschitz B X / sqrt(k). Give either constant, or both for the lesser bound.

    >>> float(sparsify_bound([1.0, -1.0], k=8, feature_bound=1, smoothness=1))
    0.25
    """
    reach = abs(checks.numbers("w", w)).sum() * checks.positive("feature_bound", feature_bound)
    k, bounds = checks.integer("k", k), []
    if smoothness is not None:
        bounds.append(checks.positive("smoothness", smoothness) * reach**2 / (2 * k))
    if lipschitz is not None:
        bounds.append(checks.positive("lipschitz", lipschitz) * reach / k**0.5)
    if not bounds:
        raise ValueError("pass the loss's smoothness, or its lipschitz constant")
    return functools.reduce(jnp.minimum, bounds)


def sparse_fit(
    loss: str, X: Any, y: Any, radius: Numeric, k: int, *, sample_weight: Numeric | None = None
) -> SparseFit:
    """At most k nonzero weights, by k steps of Frank-Wolfe on the l1 ball. Nothing is random.

    With B the radius and X the largest |entry|, the mean loss is within 8 beta B^2 X^2 / (k + 2) of
    the best on the ball, where beta is 1 for "squared" and 1/4 for "logistic". "hinge" and
    "absolute" are first smoothed, and are within 4 B X / sqrt(k + 2). X and y are as in `minimize`.

    >>> fit = sparse_fit("squared", [[1.0, 0.0], [0.0, 1.0]], [0.0, 2.0], radius=2, k=1)
    >>> fit.weights.tolist(), float(fit.objective)
    ([0.0, 2.0], 0.0)
    """
    from ocojax.optim.finite_sum import inputs

    if loss not in _LOSSES:
        raise ValueError(f"loss must be one of {', '.join(_LOSSES)}, got {loss!r}")
    X = inputs.features(X)
    problem, outputs = inputs.make_problem(loss, X, y, sample_weight, False, None)
    if outputs:
        raise ValueError(f"y must have one entry for each example, got {outputs} of them")
    fit = _frank_wolfe(problem, L1Ball(radius), checks.integer("k", k))
    if not is_traced(fit.gap) and not jnp.isfinite(fit.gap):
        inputs.require_finite("X", X, problem.y.dtype)
        raise ValueError(f"the loss is not finite in {problem.y.dtype}: rescale X and y")
    return fit


@jax.jit
def _frank_wolfe(problem: "Problem", ball: L1Ball, k: Array) -> SparseFit:
    from ocojax.optim.finite_sum.losses import Smoothing
    from ocojax.optim.finite_sum.problem import ULPS, gap_between

    origin, dtype = problem.origin, problem.y.dtype
    reach, steps = (ball.radius * problem.design.largest).astype(dtype), (k + 2).astype(dtype)
    bound, smoothing = 8 * problem.loss.smoothness * reach**2 / steps, None
    if problem.loss.kinked:
        bound = 4 * reach / jnp.sqrt(steps)
        smoothing = Smoothing(origin.scores, jnp.where(bound > 0, bound, 1))

    def step(t: Array, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        w, scores, lower = carry
        slopes = problem.slopes(scores, smoothing)
        descent = -problem.design.transposed(slopes * problem.shares[None]).reshape(w.shape)
        proven = -problem.mean(problem.loss.conjugate(slopes, problem.y)) - ball.support(descent)
        # The last pass only certifies.
        share = jnp.where(t < k, 2 / (t + 2), 0).astype(dtype)
        corner = ball.best_point(descent)
        column = corner.sum() * problem.design.column(jnp.argmax(jnp.abs(corner)))
        w, scores = (
            (1 - share) * old + share * new for old, new in ((w, corner), (scores, column))
        )
        return w, scores, jnp.maximum(lower, proven)

    start = origin.w, origin.scores, jnp.zeros((), dtype)
    w, _, lower = lax.fori_loop(0, k + 1, step, start)
    objective = problem.value(problem.point(w, origin.intercept))
    rounding = (
        ULPS
        * jnp.finfo(dtype).eps
        * (problem.value(origin) + reach * (1 + reach * (not problem.loss.kinked)))
    )
    return SparseFit(w, objective, gap_between(objective, lower, rounding), bound)
