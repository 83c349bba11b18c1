"""Many small steps, compiled as one kernel.

Before jax 0.12, XLA's CPU backend launches each operation by itself, which takes several times as
long as a round of a small game. From 0.12 on it joins them unasked. The earlier releases can be
asked, through the attribute that XLA's own pass sets, but they fail on any operation that they hand
to a library. So the request waits for the lowered program, in which `vmap` and `grad` have had
their effect, and is made only if all of that is small, plain and on one device.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import jax
from jax import Array, lax
from jax.extend.core import Primitive
from jax.extend.mlir import ir
from jax.interpreters import ad, batching, mlir

T = TypeVar("T")

_NEEDED = jax.__version_info__ < (0, 12)
# XLA hands a reduction of 4096 entries to a library, and keeps a constant of 10 kB apart.
_MOST_BYTES = 8192
_MOVES = "while return slice dynamic_slice dynamic_update_slice broadcast_in_dim reshape"
_ARITHMETIC = (
    "abs add and case clamp compare concatenate constant convert divide exponential "
    "exponential_minus_one iota is_finite log log_plus_one maximum minimum multiply negate not or "
    "pad power reduce reduce_precision rsqrt select sign sine sqrt square subtract tanh transpose"
)


def in_one_kernel(function: Callable[[], T]) -> T:
    """function(), within a compiled program. The request is lost if its first leaf is not used."""
    if not (_NEEDED and jax.default_backend() == "cpu"):
        return function()
    traced, like = jax.make_jaxpr(function, return_shape=True)()
    if any(jax.typeof(x).sharding.mesh.size > 1 for x in traced.consts):
        return function()

    @jax.jit
    def kernel(inputs: list[Array]) -> tuple[list[Array], list[Array]]:
        # XLA aborts the process if its optimizer leaves an input of the kernel unused.
        corners = [lax.slice(x, [0] * x.ndim, [min(n, 1) for n in x.shape]) for x in inputs]
        return jax.core.eval_jaxpr(traced.jaxpr, inputs), corners

    # The barrier keeps a constant input out of the kernel, which could not address a large one.
    (first, *others), corners = kernel(lax.optimization_barrier(list(traced.consts)))
    return jax.tree.unflatten(jax.tree.structure(like), [_request.bind(first, *corners), *others])


def _is_small_and_plain(operation: Any, functions: Any) -> bool:
    name = operation.name.partition(".")[2]
    if name == "call":
        operation = functions[operation.attributes["callee"].value].operation
    elif name not in _MOVES.split():
        values = *operation.operands, *operation.results
        shapes = [[n for n in getattr(x.type, "shape", ()) if n > 1] for x in values]
        # A product with a vector is written out; one of two matrices goes to a library.
        plain = name in _ARITHMETIC.split() or (
            name == "dot_general" and len(shapes[2]) < 2 and min(map(len, shapes[:2])) < 2
        )
        width = 8 if any(str(x.type).endswith("64>") for x in values) else 4
        if not plain or width * max(map(math.prod, shapes)) > _MOST_BYTES:
            return False
    return all(
        _is_small_and_plain(inner.operation, functions)
        for region in operation.regions
        for block in region
        for inner in block
    )


def _lower_request(context: Any, first: Any, *corners: Any) -> list[Any]:
    call: Any = getattr(first.owner, "operation", None)
    module = context.module_context
    if (
        tuple(module.platforms) == ("cpu",)
        and getattr(module.axis_context, "num_devices", None) == 1
        and getattr(call, "name", None) == "func.call"
        and len(call.operands) == len(corners)
        and all(corner.owner == first.owner and all(corner.type.shape) for corner in corners)
        and _is_small_and_plain(call, module.symbol_table)
    ):
        wish = {"xla_cpu_small_call": "true", "inlineable": "false"}
        call.attributes["mhlo.frontend_attributes"] = ir.DictAttr.get(
            {name: ir.StringAttr.get(text) for name, text in wish.items()}
        )
    return [first]


_request = Primitive("one_kernel")
if _NEEDED:
    _request.def_impl(lambda first, *corners: first)
    _request.def_abstract_eval(lambda first, *corners: first)
    batching.primitive_batchers[_request] = lambda values, axes: (_request.bind(*values), axes[0])
    # A derivative is another program, with other inputs, so it drops the request.
    ad.primitive_jvps[_request] = lambda values, tangents: (values[0], tangents[0])
    mlir.register_lowering(_request, _lower_request, cacheable=False)
