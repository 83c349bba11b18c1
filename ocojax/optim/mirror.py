"""Greedy and lazy mirror descent as optax transforms."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from ocojax.core import checks
from ocojax.core.module import Numeric, PyTree, is_traced, working_dtype
from ocojax.core.total import Total
from ocojax.learners.update import carried, retracted, stepped
from ocojax.optim import leaves
from ocojax.regularizers import Regularizer
from ocojax.regularizers.ridge import is_euclidean, is_quadratic

# A weight that an edit sets to zero goes on from about this.
_EDIT_MARGIN = 1e-30


class MirrorState(NamedTuple):
    """Trees like the parameters, with None wherever a leaf tells all of its own dual point.

    Attributes:
        steps: The steps so far.
        dual: The dual point, in float32 or wider. It remembers a weight that has underflowed.
        dual_residual: What rounding dropped from `dual`.
        expected: The parameters as the last update left them, by which an edit shows.
    """

    steps: Array | None
    dual: PyTree
    dual_residual: PyTree
    expected: PyTree


def mirror_step(
    regularizer: PyTree, *, lazy: bool = False, weight_decay: optax.ScalarOrSchedule | None = None
) -> optax.GradientTransformation:
    """The last link of a chain, after a whole optimizer: add its updates to the dual point.

    Each leaf w, with its regularizer f, starts at theta = grad f(w). A step is

        theta <- theta + updates - weight_decay * theta,    w <- grad f*(theta).

    A zero update moves nothing. A leaf that was edited between steps goes on from its new value.
    `init` refuses a start that is infeasible or could never move; under `jit` it cannot, and that
    leaf's updates are NaN. Greedy `Euclidean` steps project such a start instead.

    Args:
        regularizer: As for `mirror_descent`.
        lazy: Whether theta is kept where a projection acts, or reset to grad f(w).
        weight_decay: The share of theta that a step removes: the optimizer's learning rate times
            the weight of f in the objective.

    >>> from ocojax import Entropy
    >>> optimizer = optax.chain(optax.sgd(0.5, momentum=0.9), mirror_step(Entropy()))
    >>> params = jnp.array([0.5, 0.5])
    >>> updates, _ = optimizer.update(jnp.array([0.0, 2.0]), optimizer.init(params), params)
    >>> print("{:.3f} {:.3f}".format(*optax.apply_updates(params, updates)))
    0.731 0.269
    """
    return _transform(regularizer, None, weight_decay, lazy)


def _transform(
    regularizer: PyTree,
    learning_rate: optax.ScalarOrSchedule | None,
    weight_decay: optax.ScalarOrSchedule | None,
    lazy: bool,
) -> optax.GradientTransformation:
    leaves.require_regularizers(regularizer)
    rates = {"learning_rate": learning_rate, "weight_decay": weight_decay}
    for name, rate in rates.items():
        if not (rate is None or callable(rate) or is_traced(rate)):
            checks.scalar(name, rate)

    def keeps_dual(f: Regularizer) -> bool:
        return not (is_quadratic(f) if lazy else is_euclidean(f))

    def init(params: PyTree) -> MirrorState:
        named = leaves.named_leaves(regularizer, params)
        for entry in named:
            leaves.check_start(*entry)

        def blank(wide: bool) -> PyTree:
            # Zeros, since a state that is computed from the parameters may share their buffers.
            return _like(
                params,
                [
                    jnp.zeros_like(leaf, working_dtype(leaf) if wide else None)
                    if keeps_dual(f)
                    else None
                    for _, f, leaf in named
                ],
            )

        counts = any(keeps_dual(f) for _, f, _ in named) or any(map(callable, rates.values()))
        return MirrorState(jnp.int32(0) if counts else None, blank(True), blank(True), blank(False))

    def update(updates: PyTree, state: MirrorState, params: PyTree = None) -> tuple[Any, Any]:
        leaves.require_params(params)
        rate, decay = (value(state.steps) if callable(value) else value for value in rates.values())
        if rate is None:  # The updates are steps already, and point downhill.
            rate, decay = -1.0, None if decay is None else -decay
        structure, kept = (
            jax.tree.structure(params),
            zip(*map(jax.tree.leaves, state[1:]), strict=True),
        )
        named = leaves.named_leaves(regularizer, params)
        answers = []
        for (name, f, leaf), gradient in zip(named, leaves.matching(params, updates), strict=True):
            if gradient is None:
                gradient = jnp.zeros_like(leaf)
            if jnp.shape(gradient) != leaf.shape:
                raise ValueError(
                    f"{name} has shape {leaf.shape}, its gradient {jnp.shape(gradient)}"
                )
            if keeps_dual(f):
                step = _lazy_step if lazy else _greedy_step
                answers.append(step(f, leaf, gradient, rate, decay, state.steps == 0, *next(kept)))
            else:
                answers.append((_euclidean_step(f, leaf, gradient, rate, decay), None, None, None))
        changes, *memory = ([answer[part] for answer in answers] for part in range(4))
        count = None if state.steps is None else optax.safe_increment(state.steps)
        return jax.tree.unflatten(structure, changes), MirrorState(
            count, *(_like(params, m) for m in memory)
        )

    return optax.GradientTransformation(init, update)


def _like(params: PyTree, values: list[Array | None]) -> PyTree:
    if all(value is None for value in values):
        return None
    return jax.tree.unflatten(jax.tree.structure(params), values)


def _descent(gradient: Array, rate: Numeric, decay: Numeric | None, theta: Array) -> Array:
    """What a step takes from theta. It is widened first: in float16 it could round to zero."""
    gradient = gradient.astype(theta.dtype)
    if decay is not None:
        gradient += jnp.asarray(decay, theta.dtype) * theta
    return jnp.asarray(rate, theta.dtype) * gradient


def _change(f: Regularizer, leaf: Array, point: Array, descent: Array) -> Array:
    """The update that takes a leaf to a point, as the leaf's own type will hold it."""
    precision = jnp.finfo(leaf.dtype)

    def rounded(x: Array) -> Array:  # XLA may skip the rounding of a cast.
        return lax.reduce_precision(x, jnp.finfo(x.dtype).nexp, precision.nmant)

    change = rounded(jnp.where(jnp.any(descent != 0), point - leaf, 0))
    if f.projects:
        # A long step down to a small bound cancels its digits. It must end short of it, not past.
        past = (jnp.sign(change) * (leaf + change - point) > 0) & (
            2 * jnp.abs(point) < jnp.abs(leaf)
        )
        change = jnp.where(past, rounded(change * (1 - float(precision.eps) / 2)), change)
    return change.astype(leaf.dtype)


@leaves.on_leaf
def _euclidean_step(
    f: Regularizer, leaf: Array, gradient: Array, rate: Numeric, decay: Numeric | None
) -> Array:
    theta = f.sigma * leaf.astype(working_dtype(leaf))
    descent = _descent(gradient, rate, decay, theta)
    if is_quadratic(f):
        return (-descent / f.sigma).astype(leaf.dtype)
    return _change(f, leaf, f.conjugate_grad(theta - descent), descent)


def _seeded(f: Regularizer, leaf: Array, first: Array, theta: Total, expected: Array) -> Total:
    """The kept dual point, unless this is the first step or the leaf has been edited."""
    w, expected = leaf.astype(theta.high.dtype), expected.astype(theta.high.dtype)
    unedited = jnp.abs(w - expected) <= float(jnp.finfo(leaf.dtype).eps) * jnp.abs(expected)
    unedited &= ~first

    def seed() -> Total:
        # The dual point knows the unedited entries to more digits than the leaf does.
        implied = f.conjugate_grad(theta.value)
        points = jnp.stack([implied, jnp.where(unedited, implied, w)])
        old, plain = lax.map(lambda point: leaves.dual_near(f, point, _EDIT_MARGIN), points)
        # They also keep what no point shows, such as an underflow, unless that would undo the edit.
        kept = plain - jnp.where(unedited, f.domain.centered(old - theta.value), 0)
        wanted, found = lax.map(f.conjugate_grad, jnp.stack([plain, kept]))
        harmless = jnp.abs(found - wanted) <= 1e-4 * jnp.abs(wanted) + 1e-7 * jnp.abs(wanted).max()
        dual = jnp.where(harmless.all(), kept, plain)
        return Total(jnp.where(first & ~leaves.is_start(f, leaf), jnp.nan, dual), jnp.zeros_like(w))

    return lax.cond(unedited.all(), lambda: theta, seed)


def _dual_step(lazy: bool) -> Any:
    @leaves.on_leaf
    def step(
        f: Regularizer,
        leaf: Array,
        gradient: Array,
        rate: Numeric,
        decay: Numeric | None,
        first: Array,
        dual: Array,
        residual: Array,
        expected: Array,
    ) -> tuple[Array, ...]:
        theta = _seeded(f, leaf, first, Total(dual, residual), expected)
        descent = _descent(gradient, rate, decay, theta.value)
        theta = carried(f.domain, stepped(f.domain, theta, descent))
        point = f.conjugate_grad(theta.value)
        change = _change(f, leaf, point, descent)
        return change, *(theta if lazy else retracted(f, theta, point)), leaf + change

    return step


_greedy_step, _lazy_step = _dual_step(lazy=False), _dual_step(lazy=True)


def mirror_descent(
    learning_rate: optax.ScalarOrSchedule,
    regularizer: PyTree,
    weight_decay: optax.ScalarOrSchedule | None = None,
) -> optax.GradientTransformation:
    """Greedy mirror descent on each leaf: w <- grad f*(grad f(w) - learning_rate * gradient).

    With `Euclidean()` this is `optax.sgd`, and with a domain it is projected SGD. For a convex loss
    and a constant rate r, the mean of T iterates has an expected excess loss over any u of at most
    B_f(u, w_1) / (r T) + r V^2 / (2 f.modulus), where V bounds the gradients' dual norm.
    `mirror_step` describes starts and edits.

    Args:
        learning_rate: A number or a schedule.
        regularizer: One for every leaf; or a tree of them with the keys of the parameters, in which
            one may stand for a whole subtree, and None means `Euclidean()`.
        weight_decay: With it, the steps minimise loss + weight_decay * f.

    >>> from ocojax import Entropy
    >>> optimizer, params = mirror_descent(1.0, Entropy()), {"mix": jnp.array([0.5, 0.5])}
    >>> state = optimizer.init(params)
    >>> updates, state = optimizer.update({"mix": jnp.array([0.0, 1.0])}, state, params)
    >>> print("{:.3f} {:.3f}".format(*optax.apply_updates(params, updates)["mix"]))
    0.731 0.269
    """
    return _transform(regularizer, learning_rate, weight_decay, lazy=False)


def dual_averaging(
    learning_rate: optax.ScalarOrSchedule,
    regularizer: PyTree,
    weight_decay: optax.ScalarOrSchedule | None = None,
) -> optax.GradientTransformation:
    """Lazy mirror descent on each leaf: w <- grad f*(grad f(w_1) - the sum of rate * gradient).

    It has the guarantee of `mirror_descent`, and takes the same steps until a projection acts. Then
    it remembers how far outside the domain the gradients led, so noise does not pull it off a face.

    >>> from ocojax import Box, Euclidean
    >>> optimizer, w = dual_averaging(1.0, Euclidean(domain=Box(0, 1))), jnp.array([0.5])
    >>> state = optimizer.init(w)
    >>> for gradient in (-5.0, 0.5):
    ...     update, state = optimizer.update(jnp.array([gradient]), state, w)
    ...     w += update
    >>> w.tolist()
    [1.0]
    """
    return _transform(regularizer, learning_rate, weight_decay, lazy=True)
