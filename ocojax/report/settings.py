"""A run's settings as JSON, exact enough to tell it from another run."""

import argparse
import functools
import hashlib
import inspect
import re
import sys
import types
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from ocojax.core.module import Module
from ocojax.core.sources import Source

_LONGEST_LISTED_ARRAY = 10_000
_LIBRARIES = ("ocojax", "jax", "jaxlib", "optax", "numpy", "ml_dtypes")
_ARRAYS = np.ndarray | np.generic | jax.Array


def describe(value: Any) -> Any:
    """JSON for a setting. Stored data and users' code are identified by a hash, not copied."""
    if isinstance(value, Module):
        return {"type": type(value).__name__, **value.fields, **_identity(type(value))}
    if isinstance(value, Source):
        return value.describe()
    if isinstance(value, _ARRAYS):
        is_key = jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key)
        array = np.asarray(jax.random.key_data(value) if is_key else value)  # type: ignore[arg-type]
        if array.size <= _LONGEST_LISTED_ARRAY:
            return array.tolist()
        digest = hashlib.sha256(np.ascontiguousarray(array).view(np.uint8).data).hexdigest()
        return {"shape": array.shape, "dtype": str(array.dtype), "sha256": digest}
    name = getattr(value, "__qualname__", None) or re.sub(r" at 0x\w+", "", repr(value))
    return {"function": name, **_identity(value)} if callable(value) else name


def _is_users(thing: Any) -> bool:
    """Not so for what comes with Python, ocojax or JAX, which may change with a release."""
    module = thing.__name__ if inspect.ismodule(thing) else str(thing.__module__)
    return module.partition(".")[0] not in {*_LIBRARIES, *sys.stdlib_module_names}


def _identity(root: Any) -> dict[str, Any]:
    """A hash of the users' code that can be reached from here, and the values that it uses."""
    digest, held, seen, things = hashlib.sha256(), [], {}, [root]
    while things:
        thing = things.pop()
        if isinstance(thing, int | float | str | _ARRAYS):
            held.append(thing)
        elif id(thing) not in seen:
            seen[id(thing)] = thing
            if inspect.isfunction(thing) and _is_users(thing):
                codes = list(_nested(thing.__code__))
                digest.update(repr([(code.co_code, code.co_names) for code in codes]).encode())
                things += _used(thing, codes)
            things += _parts(thing)
    nothing = not held and digest.digest() == hashlib.sha256().digest()
    return {} if nothing else {"code": {"sha256": digest.hexdigest(), "values": held}}


def _parts(thing: Any) -> list[Any]:
    """What an object holds that could change a loss."""
    if inspect.isclass(thing):
        members = (vars(owner).items() for owner in thing.__mro__ if _is_users(owner))
        return [
            member
            for each in members
            for name, member in each
            if name == "__call__" or name[:2] != "__"
        ]
    if isinstance(thing, property):
        return [thing.fget]
    if isinstance(thing, functools.partial):
        return [thing.func, thing.args, thing.keywords]
    if inspect.ismethod(thing):
        return [thing.__func__, thing.__self__]
    if isinstance(thing, tuple | list | dict):
        return list(thing.values() if isinstance(thing, dict) else thing)
    if isinstance(thing, Module | types.SimpleNamespace | argparse.Namespace) or _is_users(
        type(thing)
    ):
        return [type(thing), *getattr(thing, "__dict__", {}).values()]
    return (
        [getattr(thing, name, None) for name in ("__name__", "__wrapped__")]
        if callable(thing)
        else []
    )


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _nested(constant)


def _used(function: types.FunctionType, codes: list[types.CodeType]) -> list[Any]:
    names = [name for code in codes for name in code.co_names]
    found = [function.__globals__.get(name) for name in names]
    modules = [each for each in found if inspect.ismodule(each) and _is_users(each)]
    return [
        *found,
        *(vars(module).get(name) for module in modules for name in names),
        *(constant for code in codes for constant in code.co_consts),
        function.__defaults__,
        function.__kwdefaults__,
        *(cell.cell_contents for cell in function.__closure__ or ()),
    ]
