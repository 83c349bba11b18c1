"""Perceptron, the p-norm Perceptron and Winnow: FTRL that learns only from its mistakes."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from ocojax.core import checks
from ocojax.core.module import Module, Numeric, PyTree, cast, is_traced, working_dtype
from ocojax.core.norms import inner, largest_entry, nonzero, product
from ocojax.core.small_loops import in_one_kernel
from ocojax.domains.base import checked_point
from ocojax.learners import FTRL
from ocojax.regularizers import (
    Entropy,
    Euclidean,
    GroupNorm,
    QNorm,
    Regularizer,
    Schatten,
    SignedEntropy,
)
from ocojax.regularizers.base import require_regularizer
from ocojax.theory.rademacher import dual_norms, examples

_MARGINS_TRIED = 64


class Mistakes(Module):
    """A run that updated on its mistakes.

    Attributes:
        weights: The last ones. They are right on every example if `separated`.
        mistakes: How many were made in all; a score of 0 counts as one.
        bound: The theorem's bound on that, for the comparator and `margin`.
        counts: The mistakes on each example.
    """

    weights: Array
    mistakes: Array
    bound: Array
    margin: Array
    counts: Array
    passes: Array
    separated: Array


def perceptron(
    X: Numeric,
    y: Numeric,
    regularizer: Regularizer | None = None,
    *,
    passes: int = 1,
    comparator: Numeric | None = None,
    margin: Numeric | None = None,
) -> Mistakes:
    """Predict by w = f.conjugate_grad(theta), and add y x to theta after each mistake.

    `Euclidean()`, the default, gives the Perceptron, `QNorm(q)` the p-norm Perceptron, and entropy
    Winnow. For any u and margin g, let Q sum max(0, 1 - y <u, x> / g) over the mistakes, so the
    data need not be separable, and let X be their largest dual norm. Then

        mistakes <= (f(u) - min f + g Q) / (g - X^2 / (2 f.modulus)).

    For half a squared norm, whose scale changes nothing, that improves to
    Q + C / 2 + sqrt(C^2 / 4 + C Q), with C = (p - 1) X^2 ||u||^2 / g^2.

    Args:
        y: Labels -1 and +1.
        passes: The most passes over the rows, in order. It stops after one without a mistake.
        comparator: u; by default, the mean of the weights that were used.
        margin: g; by default, the one of a range that gives the least bound.

    >>> X, y = [[1, 0], [0, 1], [-1, -1]], [1, 1, -1]
    >>> run = perceptron(X, y, passes=9, comparator=[1, 1], margin=1)
    >>> print(f"{run.mistakes} <= {run.bound:.0f}, {run.separated}")
    2 <= 2, True
    """
    f = Euclidean() if regularizer is None else require_regularizer("regularizer", regularizer)
    X = examples(f, X)
    largest, limit = largest_entry(X), float(jnp.finfo(X.dtype).max) ** 0.35
    if not is_traced(largest) and largest and not 1 / limit < float(largest) < limit:
        raise ValueError(
            f"the largest entry of X is {largest:g}, whose products {X.dtype} cannot hold"
        )
    signs = checks.targets(y, len(X), signs=True)
    if comparator is not None:
        comparator = checked_point("comparator", comparator, f.domain, X.shape[1:])
    margin = None if margin is None else checks.positive("margin", margin)
    passes = checks.integer("passes", passes, most=checks.MAX_ROUNDS // len(X))
    return _run(*cast((f, comparator, margin), X.dtype), X, signs, passes)


def winnow(
    X: Numeric,
    y: Numeric,
    margin: Numeric,
    *,
    signed: bool = True,
    passes: int = 1,
    comparator: Numeric | None = None,
) -> Mistakes:
    """`perceptron` with entropy at sigma = X^2 / margin, where X is the largest |entry|.

    For u with ||u||_1 <= 1, mistakes <= 2 X^2 log(2 d) / margin^2 + 2 Q, with Q as there. Unless
    `signed`, the weights and u lie on the simplex, and log d replaces log(2 d).

    >>> run = winnow([[1, -1, -1], [1, -1, 1]], [1, 1], margin=1, passes=9, comparator=[1, 0, 0])
    >>> print(f"{run.mistakes} <= {run.bound:.2f}")
    1 <= 3.58
    """
    X, margin = checks.rows("X", X), checks.positive("margin", margin)
    sigma = nonzero(largest_entry(X.astype(working_dtype(X)))) ** 2 / margin
    f = SignedEntropy(1, sigma) if signed else Entropy(sigma)
    return perceptron(X, y, f, passes=passes, comparator=comparator, margin=margin)


@jax.jit
def _run(
    f: Regularizer,
    comparator: Array | None,
    margin: Array | None,
    X: Array,
    signs: Array,
    passes: Array,
) -> Mistakes:
    learner, zeros, signs = FTRL(f), jnp.zeros_like(X[0]), signs.astype(X.dtype)

    def see(carry: tuple[PyTree, Array], example: PyTree) -> tuple[tuple[PyTree, Array], Array]:
        w, row = learner.decide(carry[0]), example[0] * example[1]
        # A tie may come out as rounding of either sign.
        wrong = inner(w, row) <= 2 * jnp.finfo(w.dtype).eps * inner(jnp.abs(w), jnp.abs(row))
        return (learner.step(carry[0], -row * wrong, w, None), carry[1] + w), wrong

    def one_pass(run: tuple[PyTree, ...]) -> tuple[PyTree, ...]:
        done, state, mean, counts, _ = run
        (state, total), wrong = in_one_kernel(lambda: lax.scan(see, (state, zeros), (X, signs)))
        mean += (total / len(X) - mean) / (done + 1).astype(mean.dtype)
        return done + 1, learner.fold(state, zeros[None], 0), mean, counts + wrong, wrong.any()

    start = (
        jnp.int32(0),
        learner.init(zeros.shape, zeros.dtype),
        zeros,
        jnp.zeros(len(X), jnp.int32),
    )
    done, state, mean, counts, _ = lax.while_loop(
        lambda run: run[-1] & (run[0] < passes), one_pass, (*start, jnp.array(True))
    )

    def scores(w: Array) -> Array:
        return signs * product(X.reshape(len(X), -1), w.ravel())

    u, weights = mean if comparator is None else comparator, learner.decide(state)
    margins = scores(u)
    price = jnp.max(jnp.where(counts > 0, dual_norms(f, X), 0)) ** 2 / (2 * f.modulus)

    def bound(margin: Array) -> Array:
        slack = inner(counts.astype(u.dtype), jnp.maximum(1 - margins / margin, 0))
        if isinstance(f, Euclidean | QNorm | Schatten | GroupNorm) and not f.domain.bounded:
            c = 4 * f.height(u) / margin * price / margin
            return slack + c / 2 + jnp.sqrt(c * (c / 4 + slack))
        return jnp.where(margin > price, (f.height(u) + margin * slack) / (margin - price), jnp.inf)

    widest = nonzero(4 * jnp.maximum(jnp.abs(margins).max(), price))
    tried = widest * 0.8 ** jnp.arange(_MARGINS_TRIED, dtype=u.dtype)
    tried = jnp.append(tried, nonzero(jnp.abs(margins.min()))) if margin is None else margin[None]
    bounds = lax.map(bound, tried) * (1 + 64 * jnp.finfo(u.dtype).eps)
    least = jnp.nanargmin(bounds)
    return Mistakes(
        weights,
        counts.sum(),
        bounds[least],
        tried[least],
        counts,
        done,
        (scores(weights) > 0).all(),
    )
