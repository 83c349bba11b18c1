"""Transforms that go in a chain with a mirror step."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from ocojax.core import checks
from ocojax.core.module import Numeric, PyTree, working_dtype
from ocojax.core.total import Total
from ocojax.optim import leaves
from ocojax.regularizers import Regularizer


@leaves.on_leaf
def _centered(f: Regularizer, leaf: Array, gradient: Array) -> Array:
    dtype = working_dtype(leaf)
    return f.domain.relative(gradient.astype(dtype), leaf.astype(dtype)).astype(gradient.dtype)


def center_gradients(regularizer: PyTree) -> optax.GradientTransformation:
    """On each simplex, replace the gradient g by g - <w, g>. Put it before Adam, or clipping.

    A mirror step ignores a constant added to g, but those transforms do not: Adam turns any
    gradient with entries of one sign into a constant, and nothing is learned. The centred gradient
    vanishes on the support of a minimiser, as an unconstrained one would.

    >>> from ocojax import Entropy
    >>> center, w = center_gradients(Entropy()), jnp.array([0.5, 0.5])
    >>> center.update(jnp.array([7.0, 9.0]), center.init(w), w)[0].tolist()
    [-1.0, 1.0]
    """
    leaves.require_regularizers(regularizer)

    def center(updates: PyTree, params: PyTree) -> PyTree:
        leaves.require_params(params)
        structure, named = jax.tree.structure(params), leaves.named_leaves(regularizer, params)
        pairs = zip(named, leaves.matching(params, updates), strict=True)
        return jax.tree.unflatten(structure, [_centered(f, leaf, g) for (_, f, leaf), g in pairs])

    return optax.stateless(center)


class AverageState(NamedTuple):
    steps: Array
    average: PyTree
    average_residual: PyTree


def average_iterates(power: Numeric = 0.0) -> optax.GradientTransformation:
    """Keep the mean of the parameters at which gradients were taken; updates pass through.

    It may stand anywhere in a chain. Step t moves the mean a share (power + 1) / (t + power) of
    the way to w_t: 0 gives the plain mean, which the guarantees are about, and 1 weights step t by
    t. The mean is held in two floats, so it keeps moving after ten million steps. For an
    exponential mean, use `optax.incremental_update`.

    >>> optimizer, w = optax.chain(optax.sgd(1.0), average_iterates()), jnp.array(0.0)
    >>> state = optimizer.init(w)
    >>> for _ in range(3):
    ...     update, state = optimizer.update(jnp.array(-1.0), state, w)
    ...     w += update
    >>> float(averaged_params(state))
    1.0
    """
    power = checks.scalar("power", power, "at least 0", lambda power: power >= 0)

    def init(params: PyTree) -> AverageState:
        def zeros() -> PyTree:
            return jax.tree.map(lambda w: jnp.zeros_like(w, working_dtype(jax.typeof(w))), params)

        return AverageState(jnp.int32(0), zeros(), zeros())

    def update(updates: PyTree, state: AverageState, params: PyTree = None) -> tuple[Any, Any]:
        leaves.require_params(params)
        count = optax.safe_increment(state.steps)

        def moved(w: Array, high: Array, low: Array) -> Total:
            share = jnp.asarray((power + 1) / (count + power), high.dtype)
            return Total(high, low).add(share * (w - high - low))

        means = jax.tree.map(moved, params, state.average, state.average_residual)
        parts = (
            jax.tree.transpose(jax.tree.structure(params), None, means)
            if jax.tree.leaves(params)
            else (params, params)
        )
        return updates, AverageState(count, *parts)

    return optax.GradientTransformation(init, update)


def averaged_params(state: PyTree) -> PyTree:
    """The mean that `average_iterates` holds within an optimizer's state, in float32 or wider."""
    nodes = jax.tree.leaves(state, lambda node: isinstance(node, AverageState))
    found = [node for node in nodes if isinstance(node, AverageState)]
    if len(found) != 1:
        raise ValueError(
            f"state must come from a chain with one average_iterates(), not {len(found)}"
        )
    return found[0].average
