"""Users' arrays on their way to the device."""

import math

import jax
import numpy as np
from jax.typing import DTypeLike

from ocojax.core import threads

# XLA's CPU backend takes over a buffer with this alignment, and copies any other.
_ALIGNMENT = 64
_ENTRIES_PER_THREAD = 2**20


def to_device(array: np.ndarray, dtype: DTypeLike | None = None, rows: int = 0) -> jax.Array:
    """A copy of the array, in a type that JAX has, with zeros after it to make up `rows` rows.

    NumPy asks for huge pages, so it copies a large array several times faster than JAX does.
    """
    dtype = np.dtype(jax.dtypes.canonicalize_dtype(dtype or array.dtype))
    shape = (max(rows, len(array)), *array.shape[1:]) if array.ndim else ()
    size = math.prod(shape) * dtype.itemsize
    buffer = np.empty(size + _ALIGNMENT, np.uint8)
    start = -buffer.ctypes.data % _ALIGNMENT
    copy = buffer[start : start + size].view(dtype).reshape(shape)
    source, target = np.atleast_1d(array, copy)
    target[len(source) :] = 0

    def fill(part: int) -> None:
        some = slice(len(source) * part // parts, len(source) * (part + 1) // parts)
        with np.errstate(over="ignore"):  # An overflow is inf, which callers then name.
            target[some] = source[some]

    parts = max(1, min(threads.cores(), array.size // _ENTRIES_PER_THREAD))
    list((threads.pool(threads.cores()).map if parts > 1 else map)(fill, range(parts)))
    return jax.device_put(copy)
