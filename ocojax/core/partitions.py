"""Ways to cut a point into disjoint pieces, each of which has an owner: a set or a regularizer."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from ocojax.core.module import Module, PyTree, Shape, static


class Partition(Module):
    def pieces(self, shape: Shape) -> list[tuple[Shape, int]]:
        """For each owner, the shape of its pieces and how many there are."""
        raise NotImplementedError

    def scalars(
        self, function: Callable[..., Array], owners: Sequence[Any], *points: Array
    ) -> Array:
        """A vector of function(owner, *pieces), one number for each piece."""
        raise NotImplementedError

    def map(self, function: Callable[..., Array], owners: Sequence[Any], *points: Array) -> Array:
        """The point whose pieces are function(owner, *pieces)."""
        raise NotImplementedError


class Slices(Partition):
    """One owner, for every slice that runs along `axes`."""

    axes: tuple[int, ...] = static()

    def pieces(self, shape: Shape) -> list[tuple[Shape, int]]:
        if not all(-len(shape) <= axis < len(shape) for axis in self.axes):
            raise ValueError(f"points of shape {shape} have no axis {self.axes}")
        piece = tuple(shape[axis] for axis in self.axes)
        return [(piece, math.prod(shape) // math.prod(piece))]

    def _apply(self, function: Callable[..., Array], owner: Any, points: Sequence[Array]) -> Array:
        """The answers, with the other axes first and in their order."""
        moved = [jnp.moveaxis(point, self.axes, range(-len(self.axes), 0)) for point in points]
        others = moved[0].shape[: -len(self.axes)]
        stacks = (point.reshape(-1, *point.shape[len(others) :]) for point in moved)
        answers = jax.vmap(lambda *pieces: function(owner, *pieces))(*stacks)
        return answers.reshape(others + answers.shape[1:])

    def scalars(
        self, function: Callable[..., Array], owners: Sequence[Any], *points: Array
    ) -> Array:
        return self._apply(function, owners[0], points).ravel()

    def map(self, function: Callable[..., Array], owners: Sequence[Any], *points: Array) -> Array:
        answers = self._apply(function, owners[0], points)
        return jnp.moveaxis(answers, range(-len(self.axes), 0), self.axes)


class Leaves(Partition):
    """One owner for each leaf of a pytree, whose entries lie end to end in one vector."""

    structure: Any = static()
    shapes: tuple[Shape, ...] = static()

    @property
    def size(self) -> int:
        return sum(map(math.prod, self.shapes))

    def pieces(self, shape: Shape) -> list[tuple[Shape, int]]:
        if shape != (self.size,):
            raise ValueError(f"a packed point has shape ({self.size},), got {shape}")
        return [(piece, 1) for piece in self.shapes]

    def pack(self, tree: PyTree) -> Array:
        leaves = [jnp.asarray(leaf) for leaf in self.structure.flatten_up_to(tree)]
        shapes = tuple(leaf.shape for leaf in leaves)
        if shapes != self.shapes:
            raise ValueError(f"the leaves must have shapes {self.shapes}, got {shapes}")
        return jnp.concatenate([leaf.ravel() for leaf in leaves])

    def unpack(self, point: Array) -> PyTree:
        return jax.tree.unflatten(self.structure, self._split(point))

    def _split(self, point: Array) -> list[Array]:
        ends = list(itertools.accumulate(map(math.prod, self.shapes)))
        return list(map(jnp.reshape, jnp.split(point, ends[:-1]), self.shapes))

    def scalars(
        self, function: Callable[..., Array], owners: Sequence[Any], *points: Array
    ) -> Array:
        return jnp.stack(list(map(function, owners, *map(self._split, points))))

    def map(self, function: Callable[..., Array], owners: Sequence[Any], *points: Array) -> Array:
        answers = map(function, owners, *map(self._split, points))
        return jnp.concatenate([answer.ravel() for answer in answers])
