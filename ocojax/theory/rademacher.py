"""Rademacher complexity: the master inequality with random signs in place of gradients."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ocojax.core import blocks, checks
from ocojax.core.module import Numeric, cast, working_dtype
from ocojax.core.norms import l2_norm, product
from ocojax.domains import Domain
from ocojax.regularizers.base import Regularizer, require_regularizer

_SIGNS_AT_ONCE = 2**22


class Estimate(NamedTuple):
    """A mean over random signs, with its standard error."""

    mean: Array
    standard_error: Array


def bounded(f: Regularizer) -> Regularizer:
    if not require_regularizer("f", f).domain.bounded:
        raise ValueError(f"the domain of {f!r} is unbounded: pass f.within(radius)")
    return f


def examples(f: Regularizer, X: Numeric) -> Array:
    X = checks.rows("X", X)
    f.check_shape(X.shape[1:])
    return X.astype(working_dtype(X))


@jax.jit
def dual_norms(f: Regularizer, X: Array) -> Array:
    return blocks.map_rows(f.dual_norm, X)


def complexity(f: Regularizer, shape: tuple[int, ...]) -> Array:
    """sqrt(2 D / m), in which sigma cancels."""
    return jnp.sqrt(2 * f.range(shape) / f.modulus)


def rademacher_bound(f: Regularizer, X: Numeric) -> Array:
    """A bound on E max_u sum_i sign_i <u, x_i>, over f's domain; it is not divided by n.

    It is X sqrt(2 D n / m), where X is the root mean square of the rows' dual norms, and D and m
    are the range and the modulus of f.

    >>> from ocojax import Ball, Euclidean
    >>> round(float(rademacher_bound(Euclidean(domain=Ball(2)), [[3.0, 0.0], [0.0, 4.0]])), 4)
    10.0
    """
    X = examples(bounded(f), X)
    return (l2_norm(dual_norms(f, X)) * complexity(f, X.shape[1:])).astype(X.dtype)


def rademacher_estimate(f: Regularizer, X: Numeric, key: Array, samples: int = 1000) -> Estimate:
    """The mean of max_u sum_i sign_i <u, x_i> over random signs, and its standard error.

    Each maximum is exact, so the mean is unbiased. Its expectation is at most `rademacher_bound`.

    >>> from ocojax import Entropy
    >>> found = rademacher_estimate(Entropy(), [[1.0, -1.0]], jax.random.key(0))
    >>> float(found.mean), float(found.standard_error)
    (1.0, 0.0)
    """
    X = examples(bounded(f), X)
    samples = checks.integer("samples", samples, 2, 10**7)
    return _estimate(cast(f.domain, X.dtype), X, checks.key(key), samples)


@functools.partial(jax.jit, static_argnames="samples")
def _estimate(domain: Domain, X: Array, key: Array, samples: int) -> Estimate:
    def supremum(key: Array) -> Array:
        words = jax.random.bits(key, (-(-len(X) // 32), 1), jnp.uint32)
        bits = (words >> jnp.arange(32, dtype=jnp.uint32)[None]).ravel()[: len(X)] & 1
        total = product(1 - 2 * bits.astype(X.dtype), X.reshape(len(X), -1))
        return domain.support(total.reshape(X.shape[1:]))

    at_once = max(1, min(samples, _SIGNS_AT_ONCE // max(len(X), X[0].size)))
    values = lax.map(supremum, jax.random.split(key, samples), batch_size=at_once)
    mean = values[0] + (values - values[0]).mean()
    return Estimate(mean, l2_norm(values - mean) / (samples * (samples - 1.0)) ** 0.5)
