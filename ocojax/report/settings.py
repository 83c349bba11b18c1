"""A run's settings as JSON, exact enough to tell it from another run."""

import functools
import hashlib
import inspect
import re
import types
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from ocojax.core.module import Module
from ocojax.core.sources import Source

_LONGEST_LISTED_ARRAY = 10_000
_ARRAYS = np.ndarray | np.generic | jax.Array


def describe(value: Any) -> Any:
    """JSON for a setting. Stored data and users' code are identified by a hash, not copied."""
    if isinstance(value, Module):
        methods = [
            getattr(member, "fget", member)
            for owner in type(value).__mro__
            if not _is_ours(owner)
            for name, member in vars(owner).items()
            if not name.startswith("__")
        ]
        return {"type": type(value).__name__, **value.fields, **_identity(methods)}
    if isinstance(value, Source):
        return value.describe()
    if isinstance(value, _ARRAYS):
        array = np.asarray(value)
        if array.size <= _LONGEST_LISTED_ARRAY:
            return array.tolist()
        digest = hashlib.sha256(np.ascontiguousarray(array).data.cast("B")).hexdigest()
        return {"shape": array.shape, "dtype": str(array.dtype), "sha256": digest}
    if isinstance(value, functools.partial):
        return {"function": value.func, "arguments": value.args, "keywords": value.keywords}
    if callable(value) and inspect.isfunction(function := inspect.unwrap(value)):
        return {"function": function.__qualname__, **_identity([function])}
    return getattr(value, "__qualname__", None) or re.sub(r" at 0x\w+", "", repr(value))


def _is_ours(thing: Any) -> bool:
    """Whether it comes with ocojax or what that stands on, and so may change with a release."""
    return str(thing.__module__).partition(".")[0] in (
        "ocojax",
        "jax",
        "optax",
        "numpy",
        "builtins",
    )


def _identity(things: list[Any]) -> dict[str, Any]:
    """A hash of users' functions and of those that they call, and the values that they use."""
    digest, held, seen = hashlib.sha256(), [], {}
    while things:
        thing = things.pop()
        thing = inspect.unwrap(thing) if callable(thing) else thing
        if isinstance(thing, int | float | str | _ARRAYS):
            held.append(thing)
        elif id(thing) not in seen:
            seen[id(thing)] = thing
            if inspect.isfunction(thing) and not _is_ours(thing):
                codes = list(_nested(thing.__code__))
                digest.update(repr([(code.co_code, code.co_names) for code in codes]).encode())
                things += _used(thing, codes)
            elif isinstance(thing, functools.partial):
                things += [thing.func, thing.args, thing.keywords]
            elif isinstance(thing, tuple | list | dict | Module):
                things += jax.tree.leaves(thing)
    return {"code": {"sha256": digest.hexdigest(), "values": held}} if held else {}


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _nested(constant)


def _used(function: types.FunctionType, codes: list[types.CodeType]) -> list[Any]:
    return [
        *(constant for code in codes for constant in code.co_consts),
        *(function.__globals__.get(name) for code in codes for name in code.co_names),
        *(function.__defaults__ or ()),
        *(function.__kwdefaults__ or {}).values(),
        *(cell.cell_contents for cell in function.__closure__ or ()),
    ]
