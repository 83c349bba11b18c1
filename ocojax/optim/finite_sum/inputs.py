"""From a user's arrays to a checked problem on the device."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ocojax.core import checks
from ocojax.core.module import Shape, is_traced, working_dtype
from ocojax.core.transfer import padded, to_device
from ocojax.optim.finite_sum.design import Dense, Design, Sparse
from ocojax.optim.finite_sum.losses import LOSSES
from ocojax.optim.finite_sum.problem import Problem

MAX_CLASSES = 10_000
# A sparse matrix is made dense up to this many entries, or from this density on.
_SMALL = 2**18
_DENSITY = 0.2


def is_sparse(X: Any) -> bool:
    return hasattr(X, "tocsr")


def as_array(name: str, value: Any) -> Any:
    """NumPy, unless the value is traced or on an accelerator."""
    on_device = isinstance(value, jax.Array) and (
        is_traced(value) or any(device.platform != "cpu" for device in value.devices())
    )
    return value if on_device else checks.real_array(name, value)


def features(X: Any) -> Any:
    X = X.tocsr() if is_sparse(X) else as_array("X", X)
    if X.ndim < 2 or 0 in X.shape:
        raise ValueError(
            f"X must have shape [examples, features], with some of each; got {X.shape}"
        )
    if is_sparse(X):
        checks.real_array("X", X.data)
        checks.integer("the number of features", X.shape[1], most=checks.MAX_ENTRIES)
    return X


def require_finite(name: str, value: Any, dtype: np.dtype) -> None:
    if is_traced(value):
        return
    with np.errstate(over="ignore"):
        if not is_sparse(value):
            value = np.asarray(value)
            checks.require(name, value, np.isfinite(value.astype(dtype)), f"finite in {dtype}")
        elif not (finite := np.isfinite(value.data.astype(dtype))).all():
            first = np.argmin(finite)
            where = f"{np.searchsorted(value.indptr, first, 'right') - 1}, {value.indices[first]}"
            raise ValueError(f"X must be finite in {dtype}, but X[{where}] is {value.data[first]}")


def on_device(array: Any, dtype: Any, rows: int) -> Array:
    if isinstance(array, np.ndarray):
        return to_device(array, dtype, rows)
    return jnp.pad(array.astype(dtype), [(0, rows - len(array))] + [(0, 0)] * (array.ndim - 1))


def per_example(name: str, value: Any, examples: int, dtype: np.dtype) -> Any:
    value = as_array(name, value)
    if value.shape[:1] != (examples,) or value.size == 0:
        raise ValueError(f"{name} has shape {value.shape}, but X has {examples} rows")
    require_finite(name, value, dtype)
    return value


def shares_of(sample_weight: Any, examples: int, dtype: np.dtype) -> Any:
    if sample_weight is None:
        return np.full(examples, 1 / examples, dtype)
    weights = per_example("sample_weight", sample_weight, examples, np.dtype(np.float64))
    if weights.ndim != 1:
        raise ValueError(f"sample_weight must have shape ({examples},), got {weights.shape}")
    if is_traced(weights):
        return jnp.where(weights >= 0, weights / weights.sum(), jnp.nan)
    weights = np.asarray(weights, np.float64)
    checks.require("sample_weight", weights, weights >= 0, "at least 0")
    if not weights.any():
        raise ValueError("sample_weight is zero for every example")
    weights = weights / weights.max()
    return weights / weights.sum()


def _targets(loss: str, y: Any, classes: int | None) -> Any:
    """y as [examples, ...]; one-hot for classes. A bad traced label becomes NaN."""
    if loss == "multinomial":
        if y.ndim != 1:
            raise ValueError(f"y must hold one class number for each example, got shape {y.shape}")
        if classes is None and is_traced(y):
            raise TypeError("y is traced, so pass classes, the number of them")
        limit = (
            MAX_CLASSES if classes is None else checks.integer("classes", classes, 2, MAX_CLASSES)
        )
        valid, requirement = (y % 1 == 0) & (y >= 0) & (y < limit), f"class numbers below {limit}"
    elif y.ndim > 2:
        raise ValueError(f"y must have shape [examples] or [examples, outputs], got {y.shape}")
    else:
        return checks.targets(y, y.shape, signs=loss in ("logistic", "hinge"))
    if is_traced(y):
        y = jnp.where(valid, y, jnp.nan)
    else:
        y = np.asarray(y)
        checks.require("y", y, np.asarray(valid), requirement)
    return (y[:, None] == np.arange(classes or max(int(y.max()) + 1, 2))[None]) + 0 * y[:, None]


def _design(X: Any, dtype: np.dtype, rows: int) -> Design:
    if is_sparse(X):
        if math.prod(X.shape) > max(_SMALL, X.nnz / _DENSITY):
            if not X.has_canonical_format:  # Repeated entries would spoil the squares.
                X = X.copy()
                X.sum_duplicates()
            return Sparse.of(X, dtype, rows)
        X = X.toarray()
    return Dense(on_device(X.reshape(len(X), -1), dtype, rows))


def make_problem(
    loss: str, X: Any, y: Any, sample_weight: Any, intercept: bool, classes: int | None
) -> tuple[Problem, Shape]:
    """The problem, and the shape of one example's scores. X comes from `features`.

    Whether X is finite is left to the first gradient, which reads it anyway.
    """
    if loss not in LOSSES:
        raise ValueError(f"loss must be one of {', '.join(LOSSES)}, or a function; got {loss!r}")
    examples, dtype = X.shape[0], working_dtype(X)
    rows = padded(examples)
    targets = _targets(loss, per_example("y", y, examples, dtype), classes)
    outputs, shares = targets.shape[1:], shares_of(sample_weight, examples, dtype)
    # Padding repeats a real target, at which every loss is finite.
    pad = jnp.pad if isinstance(targets, jax.Array) else np.pad
    columns = pad(targets.reshape(examples, -1).T, [(0, 0), (0, rows - examples)], "edge")
    problem = Problem(
        loss=LOSSES[loss],
        design=_design(X, dtype, rows),
        y=on_device(columns, dtype, len(columns)),
        shares=on_device(shares, dtype, rows),
        examples=np.int32(examples),  # type: ignore[arg-type]
        shape=(*X.shape[1:], *outputs),
        has_intercept=bool(intercept),
    )
    return problem, outputs


def require_every_class(problem: Problem) -> None:
    """With a free intercept, a class that never occurs has no best one."""
    if not is_traced((problem.y, problem.shares)):
        absent = np.flatnonzero(np.asarray(problem.y) @ np.asarray(problem.shares) == 0)
        if absent.size:
            raise ValueError(
                f"y has no example of class {absent[0]} with a positive weight, so its intercept "
                "has no best value: number the classes from 0, with no gaps"
            )
