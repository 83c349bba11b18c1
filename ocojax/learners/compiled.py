"""What the built-in learners share: one compiled, checked round for those who step by hand."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import DTypeLike

from ocojax.core import checks
from ocojax.core.contexts import Awake, Hint
from ocojax.core.module import PyTree, Shape, cast, is_traced
from ocojax.core.total import Total
from ocojax.learners.base import Learner

# A bound can hold with equality, so it is rounded up by this many units in the last place.
_ROUND_UP = 64


class CompiledLearner(Learner):
    """A subclass gives the underscored methods. The first leaf of its state is like a decision."""

    def _init(self, zeros: Array) -> PyTree:
        raise NotImplementedError

    def _decide(self, state: PyTree, context: PyTree) -> Array:
        raise NotImplementedError

    def _step(self, state: PyTree, gradient: Array, decision: Array, context: PyTree) -> PyTree:
        raise NotImplementedError

    def _fold(self, state: PyTree, gradients: Array) -> PyTree:
        return jax.tree.map(
            lambda part: part.carried() if isinstance(part, Total) else part,
            state,
            is_leaf=lambda part: isinstance(part, Total),
        )

    def _bound(self, state: PyTree, comparator: Array) -> Array:
        raise NotImplementedError

    def init(self, shape: Shape, dtype: DTypeLike = float) -> PyTree:
        shape, dtype = checks.shape(shape), jnp.result_type(dtype, jnp.float32)
        (self.geometry or self.domain).check_shape(shape)
        return cast(cast(self, dtype)._init(jnp.zeros(shape, dtype)), dtype)

    @jax.jit
    def decide(self, state: PyTree, context: PyTree = None) -> Array:
        like = jax.tree.leaves(state)[0]
        return cast(self, like.dtype)._decide(state, checked_context(context, like))

    def update(self, state: PyTree, gradient: Array, context: PyTree = None) -> PyTree:
        """The state after a round. `context` is the one that `decide` was given."""
        if is_traced(gradient):
            return self._update(state, jnp.asarray(gradient), context)
        values = np.asarray(gradient)
        checks.require("gradient", values, np.isfinite(values), "finite")
        return self._update(state, values, context)

    @jax.jit
    def _update(self, state: PyTree, gradient: Array, context: PyTree) -> PyTree:
        like = jax.tree.leaves(state)[0]
        learner, gradient = cast(self, like.dtype), _like("gradient", gradient, like)
        context = checked_context(context, like)
        state = learner._step(state, gradient, learner._decide(state, context), context)
        return learner._fold(state, gradient[None])

    def step(self, state: PyTree, gradient: Array, decision: Array, context: PyTree) -> PyTree:
        return self._step(state, gradient, decision, checked_context(context, decision))

    def fold(self, state: PyTree, gradients: Array, count: Array | int) -> PyTree:
        return self._fold(state, gradients)

    def bound(self, state: PyTree, comparator: Array) -> Array:
        dtype = jax.tree.leaves(state)[0].dtype
        return rounded_up(cast(self, dtype)._bound(state, jnp.asarray(comparator, dtype)))


def rounded_up(bound: Array) -> Array:
    return bound + jnp.abs(bound) * (_ROUND_UP * float(jnp.finfo(bound.dtype).eps))


def _like(name: str, value: PyTree, like: Array) -> Array:
    array = jnp.asarray(value, like.dtype)
    if array.shape != like.shape:
        raise ValueError(f"{name} has shape {array.shape}, but decisions have shape {like.shape}")
    return array


def checked_context(context: PyTree, like: Array) -> PyTree:
    if isinstance(context, Hint | Awake):
        return type(context)(_like(type(context).__name__, context[0], like))
    return context
