"""Users' arrays on their way to the device."""

import math

import jax
import numpy as np
from jax.typing import DTypeLike

from ocojax.core import threads

# XLA's CPU backend takes over a buffer with this alignment, and copies any other.
_ALIGNMENT = 64
_ENTRIES_PER_THREAD = 2**20
# Padded counts of rows are multiples of this, so sums can go in runs of it.
RUN = 128


def padded(count: int) -> int:
    """A count rounded up by a sixteenth at most, so that similar sizes share a compilation."""
    unit = max(RUN, 1 << max(count.bit_length() - 5, 0))
    return max(-(-count // unit) * unit, 2 * RUN)


def to_device(
    array: np.ndarray, dtype: DTypeLike | None = None, rows: int = 0, axis: int = 0
) -> jax.Array:
    """A copy of the array, in a type that JAX has, with zeros after it up to `rows` along an axis.

    NumPy asks for huge pages, so it copies a large array several times faster than JAX does.
    """
    dtype = np.dtype(jax.dtypes.canonicalize_dtype(dtype or array.dtype))
    shape = [max(size, rows * (at == axis)) for at, size in enumerate(array.shape)]
    size = math.prod(shape) * dtype.itemsize
    buffer = np.empty(size + _ALIGNMENT, np.uint8)
    start = -buffer.ctypes.data % _ALIGNMENT
    copy = buffer[start : start + size].view(dtype).reshape(shape)
    source, whole = np.atleast_1d(array, copy)
    before = (slice(None),) * axis
    target = whole[(*before, slice(source.shape[axis]))]
    whole[(*before, slice(source.shape[axis], None))] = 0

    def fill(part: int) -> None:
        some = slice(len(source) * part // parts, len(source) * (part + 1) // parts)
        with np.errstate(over="ignore"):  # An overflow is inf, which callers then name.
            target[some] = source[some]

    parts = max(1, min(threads.cores(), array.size // _ENTRIES_PER_THREAD))
    list((threads.pool(threads.cores()).map if parts > 1 else map)(fill, range(parts)))
    return jax.device_put(copy)
