"""Loops of small steps, compiled as one kernel.

Before jax 0.12, XLA's CPU backend launches each operation of a loop's body by itself, which takes
several times as long as a round of a small game. It can compile a whole call as one kernel, and
from 0.12 on it does so unasked. On the earlier releases this module asks, through the attribute
that XLA's own pass sets, and only for bodies of the plain, small operations that such a kernel may
hold. No value changes.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import jax
from jax import lax
from jax.extend import core
from jax.interpreters import ad, batching, mlir

from ocojax.core.module import PyTree

# From about twice this size on, XLA hands a reduction to a library, which a kernel cannot call.
_MOST_ENTRIES = 2048
_PLAIN_NAMES = """
    abs add add_any and argmax argmin broadcast_in_dim clamp closed_call concatenate cond
    convert_element_type copy cos custom_jvp_call div eq exp exp2 expm1 ge gt integer_pow iota
    is_finite jit le log log1p logistic lt max min mul ne neg not or pow reduce_and reduce_max
    reduce_min reduce_or reduce_precision reduce_sum rem reshape rsqrt select_n sign sin slice
    sqrt square squeeze stop_gradient sub tanh transpose while
"""
_PLAIN = frozenset(_PLAIN_NAMES.split())


def small_scan(body: Callable[[PyTree, PyTree], PyTree], carry: PyTree, rows: PyTree) -> PyTree:
    """`lax.scan`."""
    if jax.__version_info__ >= (0, 12):
        return lax.scan(body, carry, rows)
    traced, shapes = jax.make_jaxpr(lambda: lax.scan(body, carry, rows), return_shape=True)()

    @jax.jit
    def small_loop(values: list[Any]) -> list[Any]:
        return jax.core.eval_jaxpr(traced.jaxpr, values)

    results = small_loop(traced.consts)
    equations = [each for loop in core.subjaxprs(traced.jaxpr) for each in _equations(loop)]
    if equations and all(each.primitive.name in _PLAIN for each in equations):
        values = (value for each in equations for value in (*each.invars, *each.outvars))
        results = _mark.bind(*results, entries=max(math.prod(value.aval.shape) for value in values))
    return jax.tree.unflatten(jax.tree.structure(shapes), results)


def _equations(jaxpr: Any) -> Iterator[Any]:
    yield from jaxpr.eqns
    for inner in core.subjaxprs(jaxpr):
        yield from _equations(inner)


def _batched(results: Any, axes: Any, *, entries: int) -> Any:
    lanes = next(x.shape[axis] for x, axis in zip(results, axes, strict=True) if axis is not None)
    return _mark.bind(*results, entries=entries * lanes), axes


def _lowered(_: Any, *results: Any, entries: int) -> Any:
    flags = {"xla_cpu_small_call": "true", "inlineable": "false"}
    attribute = mlir.ir.DictAttr.get({name: mlir.ir.StringAttr.get(flags[name]) for name in flags})
    # A result that the loop merely passes on comes from some other operation.
    for call in (result.owner for result in results if entries <= _MOST_ENTRIES):
        if getattr(call, "name", "") == "func.call" and "small_loop" in str(
            call.attributes["callee"]
        ):
            call.attributes["mhlo.frontend_attributes"] = attribute
    return results


# The identity on a call's results. `vmap` grows its size, and differentiation drops it.
_mark = core.Primitive("one_kernel")
_mark.multiple_results = True
_mark.def_impl(lambda *results, entries: results)
_mark.def_abstract_eval(lambda *results, entries: results)
ad.primitive_jvps[_mark] = lambda results, tangents, entries: (results, tangents)
batching.primitive_batchers[_mark] = _batched
mlir.register_lowering(_mark, lambda _, *results, entries: results)
mlir.register_lowering(_mark, _lowered, platform="cpu", cacheable=False)
