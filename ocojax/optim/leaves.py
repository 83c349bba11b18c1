"""Each leaf of the parameters with its regularizer: where it may start, and how to get it there."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from ocojax.core.module import PyTree, cast, is_traced, working_dtype
from ocojax.core.small_loops import in_one_kernel
from ocojax.domains import Box
from ocojax.regularizers import Euclidean, Regularizer
from ocojax.regularizers.base import require_regularizer
from ocojax.regularizers.natural import natural_regularizer
from ocojax.regularizers.ridge import is_quadratic
from ocojax.regularizers.separable import PerLeaf

# The share of the domain's centre that `into_domain` mixes into a point on a steep boundary.
_MARGIN = 1e-2
# What counts as feasible: a decomposition's rounding; or on a simplex, weights with four digits.
_TOLERANCES = (3e-5, 2e-4)


def _is_regularizer(node: Any) -> bool:
    return isinstance(node, Regularizer)


def require_regularizers(regularizer: PyTree) -> None:
    if regularizer is None:
        require_regularizer("regularizer", regularizer)
    for f in jax.tree.leaves(regularizer, _is_regularizer):
        require_regularizer("regularizer", f)


def named_leaves(regularizer: PyTree, params: PyTree) -> list[tuple[str, Regularizer, Any]]:
    """Each leaf of `params`, in order, with its name and the regularizer that acts on it."""
    if isinstance(regularizer, PerLeaf) and getattr(params, "shape", None) != regularizer.shape:
        regularizer = jax.tree.unflatten(regularizer.leaves.structure, regularizer.parts)
    # Keys are matched by name, so that a dict serves for Flax's own containers too.
    chosen = {
        _keys(path): Euclidean() if f is None else f
        for path, f in jax.tree.leaves_with_path(
            regularizer, lambda f: f is None or _is_regularizer(f)
        )
    }
    # Within `optax.partition` a subtree may be empty, and its entry is then no mistake.
    nodes = jax.tree.leaves_with_path(params, lambda node: not jax.tree.leaves(node))
    present = [_keys(path) for path, _ in nodes]
    for keys in chosen:
        if not any(keys[: len(each)] == each[: len(keys)] for each in present):
            raise ValueError(f"the tree of regularizers has {'/'.join(keys)!r}, but params has not")
    found = []
    for path, leaf in jax.tree.leaves_with_path(params):
        name, keys = "params" + jax.tree_util.keystr(path), _keys(path)
        f = next((chosen[keys[:end]] for end in range(len(keys) + 1) if keys[:end] in chosen), None)
        if f is None:
            raise ValueError(
                f"the tree of regularizers has no entry for {name}: give it one, or None to leave "
                "it free"
            )
        leaf = leaf if hasattr(leaf, "dtype") else jnp.asarray(leaf)
        if not jnp.issubdtype(leaf.dtype, jnp.floating):
            raise TypeError(f"{name} must hold real floating numbers, got {leaf.dtype}")
        try:
            if leaf.size:
                f.check_shape(leaf.shape)
        except ValueError as error:
            raise ValueError(
                f"{name} does not suit {f!r}: {error}. "
                "Give it another optimizer with optax.partition"
            ) from None
        found.append((name, f if leaf.size else Euclidean(), leaf))
    return found


def _keys(path: tuple[Any, ...]) -> tuple[str, ...]:
    return tuple(jax.tree_util.keystr((key,), simple=True) for key in path)


def matching(params: PyTree, updates: PyTree) -> list[Any]:
    """What `updates` holds for each leaf of `params`, which may be None."""
    structure: Any = jax.tree.structure(params)
    return structure.flatten_up_to(updates)


def on_leaf(function: Callable[..., PyTree]) -> Callable[..., PyTree]:
    """Compile function(f, leaf, ...), with f in the leaf's working type.

    It returns arrays like the leaf, or numbers. On a mesh with explicit axes, XLA is left to shard
    what lies between, since a decomposition or a reshape has no rule there.
    """

    @jax.jit
    @functools.wraps(function)
    def run(f: Regularizer, leaf: Array, *others: PyTree) -> PyTree:
        operands = cast(f, working_dtype(leaf)), leaf, *others
        sharding = jax.typeof(leaf).sharding
        if not sharding.mesh.explicit_axes:
            return in_one_kernel(lambda: function(*operands))
        with jax.sharding.use_abstract_mesh(sharding.mesh):
            answer = jax.eval_shape(
                jax.sharding.auto_axes(function, out_sharding=jax.P()), *operands
            )
            specs = jax.tree.map(lambda x: sharding.spec if x.ndim else jax.P(), answer)
            return jax.sharding.auto_axes(function, out_sharding=specs)(*operands)

    return run


def _projected(f: Regularizer, w: Array) -> Array:
    plain = natural_regularizer(f.domain)
    return plain.conjugate_grad(plain.grad(w))


def is_feasible(f: Regularizer, leaf: Array) -> Array:
    """Whether a leaf is in the domain, up to the rounding of its own type."""
    w = leaf.astype(working_dtype(leaf))
    distances, sizes = jnp.abs(_projected(f, w) - w), jnp.abs(w)
    tolerance = max(2 * float(jnp.finfo(leaf.dtype).eps), _TOLERANCES[f.domain.fixed_sum])
    if isinstance(f.domain, Box):
        return jnp.all(distances <= tolerance * sizes)
    # A fault may be in one entry among many, or spread thinly over all.
    return (distances.max() <= tolerance * sizes.max()) & (
        distances.sum() <= tolerance * sizes.sum()
    )


def is_start(f: Regularizer, leaf: Array) -> Array:
    return is_feasible(f, leaf) & f.can_leave(leaf.astype(working_dtype(leaf)))


def check_start(name: str, f: Regularizer, leaf: Any) -> None:
    """Refuse a leaf from which no step leads, where its values can be read."""
    if is_quadratic(f) or isinstance(leaf, jax.ShapeDtypeStruct) or is_traced((f, leaf)):
        return
    with jax.core.eval_context():
        if _is_start(f, leaf):
            return
        feasible = _is_feasible(f, leaf)
    fault = (
        f"is on the boundary of the domain of {f!r}, where it could never move (a zero weight, say)"
        if feasible
        else f"is outside the domain of {f!r}"
    )
    raise ValueError(
        f"{name} {fault}. Set it to ocojax.optim.into_domain({name}, regularizer), "
        "or give it another optimizer with optax.partition"
    )


_is_start, _is_feasible = on_leaf(is_start), on_leaf(is_feasible)


def dual_near(f: Regularizer, w: Array, margin: float) -> Array:
    """grad f(w), or where that is not finite, the gradient at a point nearby.

    That point is the first from which a step leads: w with a `margin` of the domain's centre mixed
    in; its projection with that margin; the same with a wide one.
    """
    center, projected = f.conjugate_grad(jnp.zeros_like(w)), _projected(f, w)
    shares = jnp.array([0, margin, max(margin, 1e-6), _MARGIN], w.dtype)

    def candidate(attempt: Array) -> Array:
        return (1 - shares[attempt]) * jnp.where(attempt < 2, w, projected) + shares[
            attempt
        ] * center

    attempt = lax.while_loop(
        lambda attempt: (attempt < len(shares) - 1) & ~f.can_leave(candidate(attempt)),
        lambda attempt: attempt + 1,
        jnp.int32(0),
    )
    return f.grad(candidate(attempt))


@on_leaf
def _moved_in(f: Regularizer, leaf: Array) -> Array:
    point = f.conjugate_grad(dual_near(f, leaf.astype(working_dtype(leaf)), _MARGIN))
    moved = point.astype(leaf.dtype)
    # Rounding to a short type can put a point back on the boundary.
    inner = f.conjugate_grad(dual_near(f, moved.astype(point.dtype), _MARGIN)).astype(leaf.dtype)
    # A weight that even then rounds to zero becomes the least that the type holds.
    least = jnp.where(inner == 0, jnp.finfo(leaf.dtype).smallest_subnormal, inner)
    inner = jnp.where(is_start(f, inner), inner, least)
    return jnp.where(is_start(f, leaf), leaf, jnp.where(is_start(f, moved), moved, inner))


def into_domain(params: PyTree, regularizer: PyTree) -> PyTree:
    """The parameters, with each leaf moved to a point from which its optimizer can start.

    A leaf that is such a point is returned as it is. Any other gets the Bregman projection,
    argmin over the domain of B_f(w, leaf): positive weights under entropy are normalised. Where f
    is infinitely steep at the leaf, or not defined there, the leaf or else its Euclidean projection
    is first mixed with 1% of the domain's centre.

    >>> from ocojax import Entropy
    >>> into_domain({"mix": jnp.array([1.0, 3.0])}, Entropy())["mix"].round(4).tolist()
    [0.25, 0.75]
    """
    require_regularizers(regularizer)
    moved = []
    for name, f, leaf in named_leaves(regularizer, params):
        finite = jnp.isfinite(leaf).all()
        if not is_traced(finite) and not finite:
            raise ValueError(f"{name} holds NaN or an infinite number")
        moved.append(leaf if is_quadratic(f) else _moved_in(f, leaf))
    return jax.tree.unflatten(jax.tree.structure(params), moved)


def require_params(params: PyTree) -> None:
    if params is None:
        raise ValueError("this optimizer needs the parameters: pass params to update(...)")
