"""Modules whose methods take points, compiled so that they answer in the type of those points."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, ClassVar

import jax
import jax.numpy as jnp

from ocojax.core.module import Module, PyTree, Shape, cast, working_dtype


class Pointwise(Module):
    """Any override of a method in `compiled_methods` is compiled, and its points are checked."""

    compiled_methods: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for name in vars(cls).keys() & set(cls.compiled_methods):
            setattr(cls, name, _compiled(vars(cls)[name]))

    def check_shape(self, shape: Shape) -> None:
        """Refuse points of a shape that has no meaning here."""
        if 0 in shape:
            raise ValueError(f"a point needs at least one entry, got shape {shape}")

    def _on_containers(self, method: Callable[..., jax.Array], points: tuple[Any, ...]) -> PyTree:
        """Call a method on points that are not arrays."""
        return method(self, *map(jnp.asarray, points))


def _compiled(method: Callable[..., jax.Array]) -> Callable[..., PyTree]:
    @jax.jit
    @functools.wraps(method)
    def run(self: Pointwise, *points: jax.Array) -> jax.Array:
        shapes = [point.shape for point in points]
        if len(set(shapes)) > 1:
            raise ValueError(f"{method.__name__} needs arguments of one shape, got {shapes}")
        self.check_shape(shapes[0])
        dtype = working_dtype(*points)
        answer = method(cast(self, dtype), *(point.astype(dtype) for point in points))
        return cast(answer, jnp.result_type(1.0, *points))

    @functools.wraps(method)
    def call(self: Pointwise, *points: Any, **named: Any) -> PyTree:
        if named:
            points = inspect.signature(method).bind(self, *points, **named).args[1:]
        if all(hasattr(point, "dtype") for point in points):
            return run(self, *points)
        return self._on_containers(run, points)

    return call
