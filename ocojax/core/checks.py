"""Checks of users' arguments. A bad traced value becomes NaN: raising would abort a `vmap`."""

import math
import operator
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ocojax.core.module import Numeric, Shape, brief, is_traced
from ocojax.core.transfer import to_device

# Rounds are counted in int32, with room for one block past the end.
MAX_ROUNDS = 2_000_000_000
MAX_ENTRIES = 100_000_000


def numbers(
    name: str,
    value: Any,
    requirement: str = "finite",
    holds: Callable[[Any], Any] = lambda _: True,
) -> Numeric:
    """`value` in NumPy float64, so that 1, 1.0 and float32(1) share one compilation."""
    # The usual case, ten times as fast.
    if type(value) in (int, float, np.float64) and 1e-30 < value < 1e30:
        number = np.float64(value)
        if holds(number) and holds(np.float32(value)):
            return number
    if is_traced(value):
        value = jnp.asarray(value, float)
        return jnp.where(holds(value), value, jnp.nan)
    if np.asarray(value).dtype.kind in "OSUc":
        raise TypeError(f"{name} must be a real number or an array of them, got {value!r}")
    array = np.array(value, np.float64)
    if not (np.isfinite(array).all() and np.all(holds(array))):
        raise ValueError(f"{name} must be {requirement}, got {brief(array)}")
    precision = jnp.result_type(float)
    with np.errstate(over="ignore"):
        rounded = array.astype(precision)
    # XLA reads subnormal numbers as zero.
    rounded[np.abs(rounded) < np.finfo(precision).tiny] = 0
    if not (np.isfinite(rounded).all() and np.all(holds(rounded))):
        raise ValueError(f"{name} must be {requirement} in {precision}, got {array.tolist()}")
    return array[()]


def scalar(name: str, value: Any, *condition: Any) -> Numeric:
    """One number that meets a condition, given as to `numbers`."""
    checked = numbers(name, value, *condition)
    if checked.ndim:
        raise ValueError(
            f"{name} must be one number, got shape {checked.shape}; use sweep or vmap for several"
        )
    return checked


def positive(name: str, value: Any) -> Numeric:
    return scalar(name, value, "positive and finite", lambda x: x > 0)


def chance(name: str, value: Any) -> Numeric:
    return scalar(name, value, "in (0, 1)", lambda x: (x > 0) & (x < 1))


def exponent(value: Any) -> Numeric:
    return scalar("q", value, "in (1, 2]", lambda q: (q > 1) & (q <= 2))


def integer(name: str, value: Any, least: int = 1, most: int = MAX_ROUNDS) -> int:
    """A whole number in a range. 1e6 counts as one."""
    if is_traced(value):
        raise TypeError(f"{name} fixes the compiled program, so it cannot be a traced value")
    try:
        whole = int(value) if isinstance(value, float) and value.is_integer() else value
        whole = operator.index(whole)
    except TypeError:
        hint = ": round it" if isinstance(value, float) and math.isfinite(value) else ""
        raise ValueError(f"{name} must be a whole number, got {value!r}{hint}") from None
    if not least <= whole <= most:
        raise ValueError(f"{name} must be between {least:,} and {most:,}, got {whole:,}")
    return whole


def dimension(value: Any, least: int = 1) -> int:
    return integer("dim", value, least, MAX_ENTRIES)


def shape(value: Any) -> Shape:
    """The shape of a decision; a bare number means a vector."""
    sizes = value if isinstance(value, tuple | list) else (value,)
    return tuple(integer("each size in shape", size, most=MAX_ENTRIES) for size in sizes)


def increasing(name: str, values: Any, most: int = MAX_ROUNDS) -> np.ndarray:
    """Round numbers in strictly increasing order."""
    rounds = np.array([integer(name, n, most=most) for n in np.ravel(values).tolist()], np.int32)
    if rounds.size == 0:
        raise ValueError(f"{name} is empty")
    if (np.diff(rounds) <= 0).any():
        raise ValueError(f"{name} must be strictly increasing, got {brief(rounds)}")
    return rounds


def real_array(name: str, value: Any, gaps: bool = False) -> np.ndarray:
    """Data on the host, as real numbers that the device can take. `gaps` become NaN."""
    if gaps and np.ma.is_masked(value):
        value = value.astype(float).filled(np.nan)
    elif gaps and np.asarray(value).dtype == object:
        value = np.asarray(value, float)
    if np.ma.is_masked(value):
        require(name, value, ~np.ma.getmaskarray(value), "complete")
    array = np.asarray(value)
    if array.dtype.kind in "OSUMmc":
        raise TypeError(f"{name} must hold real numbers, got {array.dtype} data")
    # Whole numbers past int32 would wrap around on the device.
    wide = array.dtype.kind in "iu" and array.size and np.abs(array).max() >= 2**31
    return array.astype(np.float64 if wide else array.dtype.newbyteorder("="), copy=False)


def rows(name: str, value: Any) -> jax.Array:
    """Stored data on the device: at least one round, and every entry finite."""
    if not isinstance(value, jax.Array) and not is_traced(value):
        value = real_array(name, value)
    array = to_device(value) if isinstance(value, np.ndarray) else jnp.asarray(value)
    if array.ndim == 0:
        raise ValueError(f"{name} must have one row a round, got a single number")
    if array.size == 0:
        raise ValueError(f"{name} is empty: its shape is {array.shape}")
    if not is_traced(array):
        stored = np.asarray(array)
        require(name, np.asarray(value), np.isfinite(stored), f"finite in {array.dtype}")
    return array


def matrix(name: str, value: Any) -> jax.Array:
    array = rows(name, value)
    if array.ndim != 2:
        raise ValueError(f"{name} must be a matrix, got shape {array.shape}")
    return array


def targets(value: Any, count: int | Shape, signs: bool, name: str = "y") -> Any:
    """One finite number for each example; with `signs`, each is -1 or +1."""
    array: Any = jnp.asarray(value) if is_traced(value) else real_array(name, value)
    if array.shape != shape(count):
        raise ValueError(
            f"{name} must have shape {shape(count)} to match the examples, got {array.shape}"
        )
    valid = (array == 1) | (array == -1) if signs else abs(array) < np.inf
    if is_traced(array):
        return jnp.where(valid, array, jnp.nan)
    requirement = "-1 or +1 (2 * y - 1 turns 0 and 1 into those)" if signs else "finite"
    require(name, np.asarray(array), np.asarray(valid), requirement)
    return array


def require(name: str, values: np.ndarray, valid: np.ndarray, requirement: str) -> None:
    """Name the first entry that is not valid."""
    if not valid.all():
        index = np.unravel_index(np.argmin(valid), valid.shape)
        where = ", ".join(map(str, index))
        raise ValueError(f"{name} must be {requirement}, but {name}[{where}] is {values[index]}")


def key(value: Any) -> jax.Array:
    """One typed random key, of the default kind, from a key of any kind."""
    dtype = getattr(value, "dtype", None)
    if dtype == np.uint32 and value.shape == (2,):
        return jax.random.wrap_key_data(value)
    if dtype is None or not jnp.issubdtype(dtype, jax.dtypes.prng_key) or value.shape:
        raise TypeError(f"key must be one JAX random key, such as jax.random.key(0), got {value!r}")
    if str(jax.random.key_impl(value)) == "threefry2x32":
        return value
    return jax.random.wrap_key_data(jax.random.bits(value, (2,), jnp.uint32), impl="threefry2x32")
