"""Loops of small steps, compiled as one kernel.

Before jax 0.12, XLA's CPU backend launches each operation of a loop's body by itself, which takes
several times as long as a round of a small game. From 0.12 on it makes such a loop one kernel
unasked. The earlier releases can be asked, through the attribute that XLA's own pass sets, but they
abort the process on some bodies. So only a fixed program may ask, once
`scripts/check_small_loops.py` has compiled it in all its forms.
"""

from collections.abc import Callable

import jax
from jax import lax
from jax.experimental.xla_metadata import set_xla_metadata

from ocojax.core.module import PyTree

# From a few times this size on, XLA hands a reduction to a library, which a kernel cannot call.
_MOST_ENTRIES = 512


def worth_asking(entries: int) -> bool:
    old = jax.__version_info__ < (0, 12) and jax.default_backend() == "cpu"
    return old and 1 < entries <= _MOST_ENTRIES


def scan_in_one_kernel(
    body: Callable[[PyTree, PyTree], PyTree], carry: PyTree, rows: PyTree
) -> PyTree:
    """`lax.scan`, for a body whose first stacked result is computed in it."""
    carry, (first, *others) = jax.jit(lambda: lax.scan(body, carry, rows))()
    first = set_xla_metadata(first, xla_cpu_small_call="true", inlineable="false")
    return carry, (first, *others)
