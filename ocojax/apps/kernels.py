"""Online learning with many kernels, of which few may matter."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ocojax.apps.structured import lipschitz_loss, near_l1
from ocojax.core import checks
from ocojax.core.module import Numeric, is_traced, working_dtype
from ocojax.core.norms import inner, l2_norm, nonzero, product
from ocojax.regularizers import QNorm, Regularizer
from ocojax.theory.rademacher import dual_norms


class KernelRun(NamedTuple):
    """`regret` is linearised, and so at least the true regret against every comparator."""

    predictions: Array  # Row t has seen only the rows before t.
    loss: Array
    regret: Array
    bound: Array
    coefficients: Array  # One for each example.
    kernel_weights: Array

    def predict(self, kernels: Numeric) -> Array:
        """Scores of new points, from [kernels, new points, examples]."""
        kernels, ends = (
            checks.rows("kernels", kernels),
            (len(self.kernel_weights), len(self.coefficients)),
        )
        if kernels.ndim != 3 or kernels.shape[::2] != ends:
            raise ValueError(
                f"kernels must have shape [{ends[0]}, new points, {ends[1]}], got {kernels.shape}"
            )
        return product(self.kernel_weights, product(kernels, self.coefficients))


def learn_kernels(loss: str, grams: Numeric, y: Numeric, radius: Numeric) -> KernelRun:
    """Group FTRL in which row j lives in the feature space of kernel j.

    The comparators are sums of one function for each kernel, whose norms add up to at most B. With
    p = max(2, 2 log kernels), and every k_j(x, x) <= X^2, the regret is at most
    B X sqrt((p - 1) kernels^(2 / p) n), which grows only as the root of the log of their number.

    Args:
        loss: "hinge" or "logistic", for labels -1 and +1, or "absolute".
        grams: [kernels, examples, examples], each positive semidefinite.

    >>> x = jnp.tile(jnp.array([1.0, -1.0]), 50)
    >>> run = learn_kernels("hinge", jnp.stack([jnp.outer(x, x), jnp.eye(100)]), x, radius=1)
    >>> bool(run.regret <= run.bound), bool((run.predictions[1:] * x[1:] > 0).all())
    (True, True)
    """
    lipschitz_loss(loss)
    grams = checks.rows("grams", grams)
    if grams.ndim != 3 or grams.shape[1] != grams.shape[2]:
        raise ValueError(f"grams must have shape [kernels, examples, examples], got {grams.shape}")
    grams = grams.astype(working_dtype(grams))
    y = jnp.asarray(checks.targets(y, grams.shape[1], signs=loss != "absolute"), grams.dtype)
    run = _learn(QNorm(near_l1(len(grams))), grams, y, checks.positive("radius", radius), loss)
    if not is_traced(run.regret) and not jnp.isfinite(run.regret):
        raise ValueError(
            "grams must be positive semidefinite, but one gives a function a negative squared norm"
        )
    return run


@functools.partial(jax.jit, static_argnames="name")
def _learn(h: Regularizer, grams: Array, y: Array, radius: Array, name: str) -> KernelRun:
    loss, diagonals = lipschitz_loss(name), jnp.diagonal(grams, axis1=1, axis2=2).T
    sizes = dual_norms(h, jnp.sqrt(diagonals))
    f = h.with_sigma(nonzero(l2_norm(sizes)) / (radius * jnp.sqrt(h.modulus)))

    def norms(squares: Array) -> Array:
        rounding = 1e-3 * diagonals.sum(0)
        return jnp.sqrt(jnp.where(squares > -rounding, jnp.maximum(squares, 0), squares))

    def weights(squares: Array) -> Array:
        return f.conjugate_grad(norms(squares)) / nonzero(norms(squares))

    def play(state: tuple[Array, Array], t: Array) -> tuple[tuple[Array, Array], Array]:
        coefficients, squares = state
        overlaps = product(grams[:, t], coefficients)
        prediction = inner(weights(squares), overlaps)
        push = -loss.slope(prediction, y[t], None)
        return (
            coefficients.at[t].set(push),
            squares + push * (2 * overlaps + push * diagonals[t]),
        ), prediction

    start = jnp.zeros_like(y), jnp.zeros_like(diagonals[0])
    (coefficients, squares), predictions = lax.scan(play, start, jnp.arange(len(y)))
    regret = radius * norms(squares).max() - inner(coefficients, predictions)
    bound = f.sigma * radius**2 / 2 + l2_norm(coefficients * sizes) ** 2 / (2 * f.modulus)
    rounded = bound * (1 + 64 * jnp.finfo(y.dtype).eps)
    return KernelRun(
        predictions,
        loss.value(predictions, y).sum(),
        regret,
        rounded,
        coefficients,
        weights(squares),
    )
