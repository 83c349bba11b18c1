"""Sums of regularizers over disjoint pieces of a point."""

from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import Array

from ocojax.core import checks
from ocojax.core.module import Numeric, PyTree, Shape, static
from ocojax.core.norms import l2_norm
from ocojax.core.partitions import Leaves, Partition, Slices
from ocojax.domains import Domain, Product
from ocojax.regularizers.base import Regularizer, require_regularizer


class _Separable(Regularizer):
    """A subclass gives the partition, a regularizer for each owner, and the modulus.

    The norm is sqrt(sum_j (mu_j / modulus) ||w_j||^2), where piece j has modulus mu_j.
    """

    @property
    def partition(self) -> Partition:
        raise NotImplementedError

    @property
    def parts(self) -> tuple[Regularizer, ...]:
        raise NotImplementedError

    @property
    def domain(self) -> Domain:
        return Product(self.partition, tuple(part.domain for part in self.parts))

    @property
    def projects(self) -> bool:
        return any(part.projects for part in self.parts)

    @property
    def has_height(self) -> bool:
        return all(part.has_height for part in self.parts)

    def _sum(self, method: str, *points: Array) -> Array:
        return self.partition.scalars(
            lambda f, *x: getattr(f, method)(*x), self.parts, *points
        ).sum()

    def _map(self, method: str, *points: Array) -> Array:
        return self.partition.map(lambda f, *x: getattr(f, method)(*x), self.parts, *points)

    def _weight(self, part: Regularizer) -> Array:
        return jnp.sqrt(part.modulus / self.modulus)

    def _norm(self, method: str, x: Array, power: int) -> Array:
        def weighted(part: Regularizer, piece: Array) -> Array:
            return self._weight(part) ** power * getattr(part, method)(piece)

        return l2_norm(self.partition.scalars(weighted, self.parts, x))

    def _pieces(self, shape: Shape) -> list[tuple[Regularizer, Shape, int]]:
        pieces = self.partition.pieces(checks.shape(shape))
        return [(part, *piece) for part, piece in zip(self.parts, pieces, strict=True)]

    def penalty(self, w: Array) -> Array:
        return self._sum("penalty", w)

    def grad(self, w: Array) -> Array:
        return self._map("grad", w)

    def bregman(self, u: Array, w: Array) -> Array:
        return self._sum("bregman", u, w)

    def conjugate(self, theta: Array) -> Array:
        return self._sum("conjugate", theta)

    def conjugate_grad(self, theta: Array) -> Array:
        return self._map("conjugate_grad", theta)

    def retract(self, theta: Array, w: Array) -> Array:
        return self._map("retract", theta, w)

    def can_leave(self, w: Array) -> Array:
        return self._sum("can_leave", w) == sum(count for *_, count in self._pieces(w.shape))

    def norm(self, w: Array) -> Array:
        return self._norm("norm", w, 1)

    def dual_norm(self, v: Array) -> Array:
        return self._norm("dual_norm", v, -1)

    def reduced_norm(self, v: Array) -> Array:
        return self._norm("reduced_norm", v, -1)

    def range(self, shape: Shape) -> Array:
        return jnp.array([n * part.range(piece) for part, piece, n in self._pieces(shape)]).sum()

    def diameter(self, shape: Shape) -> Array:
        pieces = self._pieces(shape)
        sizes = [n**0.5 * self._weight(part) * part.diameter(piece) for part, piece, n in pieces]
        return jnp.linalg.norm(jnp.array(sizes))

    def check_shape(self, shape: Shape) -> None:
        super().check_shape(shape)
        for part, piece, _ in self._pieces(shape):
            part.check_shape(piece)


class Along(_Separable):
    """The sum of a regularizer over the slices along an axis, or along several for matrices.

    It keeps the regularizer's modulus, for the l2 norm of the slices' norms. A radius applies to
    each slice.

    >>> from ocojax import Entropy
    >>> Entropy().along(-1).conjugate_grad(jnp.zeros((2, 2))).tolist()
    [[0.5, 0.5], [0.5, 0.5]]
    """

    regularizer: Regularizer
    axis: int | tuple[int, ...] = static()

    def __post_init__(self) -> None:
        require_regularizer("regularizer", self.regularizer)
        axes = self.axis if isinstance(self.axis, tuple | list) else (self.axis,)
        self._store(axis=tuple(checks.integer("axis", axis, -64, 63) for axis in axes))

    @property
    def partition(self) -> Partition:
        return Slices(self.axis)  # type: ignore[arg-type]

    @property
    def parts(self) -> tuple[Regularizer, ...]:
        return (self.regularizer,)

    @property
    def sigma(self) -> Numeric:
        return self.regularizer.sigma

    @property
    def modulus(self) -> Numeric:
        return self.regularizer.modulus

    def with_sigma(self, sigma: Numeric) -> Self:
        return self.replace(regularizer=self.regularizer.with_sigma(sigma))

    def within(self, radius: Numeric) -> Regularizer:
        return self.replace(regularizer=self.regularizer.within(radius))


class PerLeaf(_Separable):
    """What `per_leaf` returns."""

    leaves: Leaves
    regularizers: tuple[Regularizer, ...]
    sigma: Numeric = 1.0

    @property
    def partition(self) -> Partition:
        return self.leaves

    @property
    def parts(self) -> tuple[Regularizer, ...]:
        return tuple(part.scaled(self.sigma) for part in self.regularizers)

    @property
    def modulus(self) -> Numeric:
        return self.sigma

    @property
    def shape(self) -> Shape:
        """The shape of a packed point."""
        return (self.leaves.size,)

    def pack(self, tree: PyTree) -> Array:
        """A pytree as the one vector that learners and adversaries work on."""
        return self.leaves.pack(tree)

    def unpack(self, point: Array) -> PyTree:
        return self.leaves.unpack(point)

    def within(self, radius: Numeric) -> Regularizer:
        parts = (f if f.domain.bounded else f.within(radius) for f in self.regularizers)
        return self.replace(regularizers=tuple(parts))

    def _on_containers(self, method: Callable[..., Array], points: tuple[Any, ...]) -> PyTree:
        answer = method(self, *map(self.pack, points))
        if not answer.ndim:
            return answer
        leaves = self.unpack(answer)
        return jax.tree.map(
            lambda new, old: new.astype(jnp.result_type(1.0, jnp.asarray(old))), leaves, points[0]
        )


def per_leaf(regularizers: PyTree, like: PyTree, sigma: Numeric = 1.0) -> PerLeaf:
    """sigma times the sum of a regularizer for each leaf of pytrees shaped as `like`.

    One regularizer in `regularizers` may stand for a whole subtree. The sum has modulus sigma for
    the norm sqrt(sum_j mu_j ||w_j||^2). Its methods take pytrees, or the vectors that `pack` makes
    of them; learners and adversaries work on those vectors, of shape `shape`.

    >>> from ocojax import Entropy, Euclidean
    >>> theta = {"mix": jnp.zeros(2), "bias": jnp.array([3.0])}
    >>> f = per_leaf({"mix": Entropy(), "bias": Euclidean(sigma=2)}, like=theta)
    >>> jax.tree.map(lambda w: w.tolist(), f.conjugate_grad(theta))
    {'bias': [1.5], 'mix': [0.5, 0.5]}
    """
    structure: Any
    arrays, structure = jax.tree.flatten(like)
    if not arrays:
        raise ValueError("like has no leaves")
    chosen = jax.tree.broadcast(regularizers, like, is_leaf=lambda f: isinstance(f, Regularizer))
    parts = tuple(require_regularizer("each leaf", f) for f in structure.flatten_up_to(chosen))
    f = PerLeaf(Leaves(structure, tuple(map(jnp.shape, arrays))), parts, sigma)
    f.check_shape(f.shape)
    return f
