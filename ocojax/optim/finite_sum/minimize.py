"""`minimize`: check the arguments, choose a method, and say if the tolerance was missed."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ocojax.core import checks
from ocojax.core.convergence import warn_unless
from ocojax.core.module import Numeric, Shape, cast, is_traced, working_dtype
from ocojax.optim.finite_sum import batch, inputs, stochastic
from ocojax.optim.finite_sum.accelerated import MirrorSteps, ProximalSteps
from ocojax.optim.finite_sum.conjugate_gradients import ConjugateGradients
from ocojax.optim.finite_sum.fit import Fit
from ocojax.optim.finite_sum.oracles import AnyLoss, LinearModel, Oracle
from ocojax.optim.finite_sum.problem import Problem
from ocojax.regularizers import Regularizer
from ocojax.regularizers.base import require_regularizer
from ocojax.regularizers.ridge import has_ridge, is_quadratic, splits_by_row

BATCH_STEPS = 20_000
BATCH_SIZE = 32
_SMD_STEPS, _SMD_PASSES = 100_000, 20


def minimize(
    loss: str | Callable[[Array, Array, Array], Array],
    X: Any,
    y: Any,
    regularizer: Regularizer,
    tol: Numeric = 1e-4,
    *,
    sigma: Numeric | Sequence[float] | None = None,
    sample_weight: Numeric | None = None,
    intercept: bool = False,
    method: Literal["auto", "smd"] = "auto",
    max_steps: int | None = None,
    batch_size: int | None = None,
    key: Array | None = None,
    shape: Shape | None = None,
    classes: int | None = None,
) -> Fit:
    """Minimise f(w) + mean_i loss(<w, x_i> + intercept, y_i), to a certified gap.

    Any slopes a_i prove the lower bound -mean_i loss*(a_i) - f*(-mean_i a_i x_i). The solver stops
    once the objective is within `tol` of such a bound, and `fit.gap` is never below the true
    excess. If it stops for another reason, `fit.converged` is False, and it warns.

    Args:
        loss: "logistic" or "hinge", for labels -1 and +1; "squared", which is (z - y)^2 / 2;
            "absolute"; or "multinomial", for classes numbered from 0. With method="smd" it may be
            any JAX function loss(w, x, y) of one example that is convex in w.
        X: An array [examples, *shape], or a SciPy sparse matrix.
        y: [examples]; or [examples, outputs], whose losses are summed. Outputs and classes add a
            last axis to w.
        regularizer: f. Its domain constrains w.
        tol: The gap to reach, in the units of the loss.
        sigma: Replaces the regularizer's scale. A list is a path, solved as one batch.
        sample_weight: The mean is weighted by these.
        intercept: Whether to fit a constant that f does not act on.
        method: "auto" takes full gradients. "smd" is stochastic mirror descent with weights t and
            averaging, whose expected excess after T steps is about 2 V^2 / (f.modulus T).
        max_steps: By default 20,000; for "smd", 100,000 or 20 passes, whichever is more.
        batch_size: The examples in a step of "smd"; by default 32.
        key: For the draws of "smd"; by default `jax.random.key(0)`.
        shape: Of w; by default that of a row of X. With a named loss it only reshapes.
        classes: How many there are; by default, one more than the largest in y.

    >>> from ocojax import Euclidean
    >>> fit = minimize("squared", [[1.0], [2.0]], [1.0, 2.0], Euclidean(sigma=2.5))
    >>> print(f"{fit.weights[0]:.3f} {fit.objective:.3f} {fit.converged}")
    0.500 0.625 True
    """
    f = require_regularizer("regularizer", regularizer)
    if method not in ("auto", "smd"):
        raise ValueError(f"method must be 'auto' or 'smd', got {method!r}")
    unused: dict[str, dict[str, Any]] = {
        "method='smd'": {} if method == "smd" else {"batch_size": batch_size},
        "the multinomial loss": {} if loss == "multinomial" else {"classes": classes},
    }
    for purpose, arguments in unused.items():
        for name in (name for name, value in arguments.items() if value is not None):
            raise ValueError(f"{name} is only for {purpose}")
    X = inputs.features(X)
    dtype, examples = working_dtype(X), X.shape[0]
    tolerance = jnp.asarray(checks.scalar("tol", tol, "at least 0", lambda tol: tol >= 0), dtype)
    size = checks.integer(
        "batch_size", BATCH_SIZE if batch_size is None else batch_size, most=2**20
    )
    if max_steps is None:
        max_steps = (
            max(_SMD_STEPS, _SMD_PASSES * examples // size) if method == "smd" else BATCH_STEPS
        )
    steps = np.int32(checks.integer("max_steps", max_steps))

    oracle: Oracle
    outputs: Shape
    if callable(loss):
        if method != "smd" or intercept or inputs.is_sparse(X):
            raise ValueError(
                "a loss that is a function needs method='smd', dense X and no intercept"
            )
        oracle, outputs = AnyLoss.of(loss, X, y, sample_weight, shape), ()
    else:
        problem, outputs = inputs.make_problem(loss, X, y, sample_weight, intercept, classes)
        if intercept and loss == "multinomial":
            inputs.require_every_class(problem)
        if shape is not None:
            if math.prod(checks.shape(shape)) != math.prod(problem.shape):
                raise ValueError(f"shape must have the entries of {problem.shape}, got {shape}")
            problem = problem.replace(shape=checks.shape(shape))
        oracle = LinearModel.of(problem, f, size)
    try:
        f.check_shape(oracle.shape)
    except ValueError as error:
        raise ValueError(f"regularizer does not suit w, of shape {oracle.shape}: {error}") from None

    path = cast(_path(f, sigma), dtype)
    if method == "smd":
        key = jax.random.key(0) if key is None else checks.key(key)
        fit = stochastic.solve(oracle, path, key, tolerance, steps, size)
    else:
        fit = batch.solve(_method(problem, f), problem, path, tolerance, steps)
    fit = fit.replace(intercept=fit.intercept.reshape(*fit.gap.shape, *outputs))
    if not is_traced(fit.gap) and not np.isfinite(fit.gap).all():
        inputs.require_finite("X", X, dtype)
        raise ValueError(f"the loss or its gradient is not finite in {dtype}: rescale X and y")
    warn_unless(fit.converged, lambda: _shortfall(fit, tol, int(steps)))
    return fit


def _path(f: Regularizer, sigma: Numeric | None) -> Regularizer:
    """f, or a stack of it at each sigma."""
    if sigma is None:
        return f
    sigmas = checks.numbers("sigma", sigma, "positive and finite", lambda sigma: sigma > 0)
    if sigmas.ndim > 1 or sigmas.size == 0:
        raise ValueError(f"sigma must be a number or a list of them, got shape {sigmas.shape}")
    return jax.vmap(f.with_sigma)(jnp.asarray(sigmas)) if sigmas.ndim else f.with_sigma(sigmas)


def _method(problem: Problem, f: Regularizer) -> batch.Method:
    if is_quadratic(f):
        return ConjugateGradients()
    if has_ridge(f):
        return ProximalSteps(by_row=splits_by_row(f) and problem.rows_are_features)
    return MirrorSteps()


def _shortfall(fit: Fit, tol: float, max_steps: int) -> str:
    if (np.asarray(fit.steps)[~np.asarray(fit.converged)] >= max_steps).any():
        cause = f"it ran out of steps: raise max_steps from {max_steps:,}, or scale the features"
    else:
        cause = (
            f"{fit.gap.dtype} cannot prove less here: raise tol, rescale the data, or use float64"
        )
    return (
        f"minimize stopped at a gap of {np.max(np.asarray(fit.gap)):.3g}, above tol={tol}; {cause}"
    )
