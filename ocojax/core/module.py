"""The pytree base class of regularizers, domains, learners, adversaries and results."""

import dataclasses
import inspect
from typing import Any, Self, TypeVar, dataclass_transform

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

Shape = tuple[int, ...]
Numeric = Any  # A number or array as the user gives it; NumPy float64 or a tracer once stored.
PyTree = Any
T = TypeVar("T")

_STATIC_ANNOTATIONS = (
    int,
    bool,
    str,
    tuple,
    Shape,
    "int",
    "bool",
    "str",
    "tuple",
    "tuple[int, ...]",
)


def static(**options: Any) -> Any:
    """Declare a field that is part of the compiled program, such as a shape or a function."""
    return dataclasses.field(metadata={"static": True}, **options)


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(static,))
class Module:
    """A frozen dataclass that is a pytree.

    Fields annotated `int`, `bool`, `str` or `tuple[int, ...]`, or declared with `static()`, are
    fixed at compile time.
    Every other field is traced, so changing it compiles nothing again. `__post_init__`
    checks what a user passes; JAX rebuilds the tree without it, so gradients and `in_axes` may
    take its shape.

    >>> class Step(Module):
    ...     dim: int
    ...     rate: float
    >>> jax.tree.leaves(Step(3, 0.5))
    [0.5]
    """

    def __init_subclass__(cls) -> None:
        for name in vars(cls).keys() & {"domain", "modulus", "shape"}:
            if inspect.isfunction(vars(cls)[name]):
                raise TypeError(f"{cls.__name__}.{name} must be a field or a @property")
        dataclasses.dataclass(cls, frozen=True, eq=False, repr=False)
        fields = _fields(cls)
        fixed = [
            field.name
            for field in fields
            if field.metadata.get("static") or field.type in _STATIC_ANNOTATIONS
        ]
        traced = [field.name for field in fields if field.name not in fixed]
        keys = [jax.tree_util.GetAttrKey(name) for name in traced]

        def flatten(module: Module) -> tuple[list[Any], tuple[Any, ...]]:
            values = vars(module)
            children = [_fresh(values[name]) for name in traced]
            return children, tuple([values[name] for name in fixed])

        def flatten_with_keys(module: Module) -> tuple[list[Any], tuple[Any, ...]]:
            children, constants = flatten(module)
            return list(zip(keys, children, strict=True)), constants

        def unflatten(constants: tuple[Any, ...], children: Any) -> Module:
            module = object.__new__(cls)
            vars(module).update(zip(fixed + traced, (*constants, *children), strict=True))
            return module

        jax.tree_util.register_pytree_with_keys(cls, flatten_with_keys, unflatten, flatten)

    def _store(self, **values: Any) -> None:
        """Set checked fields from `__post_init__`."""
        vars(self).update(values)

    def _missing(self, member: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__} must define {member}")

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed, checked as a new one would be."""
        return dataclasses.replace(self, **changes)  # type: ignore[type-var]

    @property
    def fields(self) -> dict[str, Any]:
        """The constructor's arguments, by name."""
        return {field.name: getattr(self, field.name) for field in _fields(self)}

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={brief(value)}" for name, value in self.fields.items())
        return f"{type(self).__name__}({arguments})"


def _fresh(value: Any) -> Any:
    # JAX remembers a NumPy array's type by its identity, even after `enable_x64` has changed it.
    return value.view() if type(value) is np.ndarray else value


def _fields(module: Any) -> tuple[dataclasses.Field[Any], ...]:
    return dataclasses.fields(module)


def brief(value: Any) -> str:
    """A field's value in a few characters: large arrays show their shape alone."""
    if isinstance(value, np.ndarray | np.generic | jax.Array) and not is_traced(value):
        if value.size > 6:
            return f"{value.dtype}{list(value.shape)}"
        return np.array2string(
            np.asarray(value), separator=", ", formatter={"float_kind": "{:.7g}".format}
        )
    return getattr(value, "__name__", None) or repr(value)


def is_traced(tree: PyTree) -> bool:
    """Whether any leaf is under `jit`, `vmap` or `grad`, where its value cannot be read."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def working_dtype(*arrays: Any) -> np.dtype:
    """The floating type in which to compute on these arrays: theirs, but float32 at least."""
    sizes = [array.dtype.itemsize for array in arrays if jnp.issubdtype(array.dtype, jnp.floating)]
    return jax.dtypes.canonicalize_dtype(np.float32 if max(sizes, default=8) < 8 else np.float64)


def cast(tree: T, dtype: DTypeLike) -> T:
    """Bring the floating leaves to one type."""

    def convert(leaf: Any) -> Any:
        floating = jnp.issubdtype(jnp.result_type(leaf), jnp.floating)
        return jnp.asarray(leaf, dtype) if floating else leaf

    return jax.tree.map(convert, tree)


def select(condition: Any, chosen: T, other: T) -> T:
    """`jnp.where` on every leaf."""
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), chosen, other)
