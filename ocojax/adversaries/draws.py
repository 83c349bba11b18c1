"""Random numbers in bulk, as a pure function of the key, the round and the coordinate.

Rounds lie on the last axis, as in the blocks that they feed, so the two transposes cancel.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ocojax.core.fences import stored
from ocojax.core.module import Numeric

_WORD = 32
_DIGITS = 31
_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
_UNIFORM_STREAM = 0  # The binary digits of coins take the streams from 1 on.


def threefry(key: tuple[Array, ...], x: Numeric, y: Numeric) -> tuple[Array, Array]:
    """JAX's own generator, Threefry-2x32, as one fused kernel. On a CPU, JAX runs it as a loop."""
    keys = (*key, key[0] ^ key[1] ^ np.uint32(0x1BD11BDA))
    x, y = jnp.uint32(x) + keys[0], jnp.uint32(y) + keys[1]
    for group in range(1, 6):
        for rotation in _ROTATIONS[1 - group % 2]:
            x += y
            y = x ^ ((y << rotation) | (y >> (_WORD - rotation)))
        x, y = x + keys[group % 3], y + keys[(group + 1) % 3] + group
    return x, y


@jax.jit(static_argnames=("count", "dim"))
def _words(key: Array, stream: Numeric, first: Numeric, count: int, dim: int) -> list[Array]:
    """Two random words for each index from `first` on, as [dim, count]."""
    # One flat axis fills the vector lanes, however short either axis is.
    coordinates, indices = jnp.divmod(jnp.arange(dim * count, dtype=jnp.uint32), np.uint32(count))
    # Streams use the counter's top bits, which no coordinate reaches.
    counter = indices + jnp.uint32(first), coordinates | jnp.uint32(stream) << 27
    return [
        word.reshape(dim, count) for word in threefry(tuple(jax.random.key_data(key)), *counter)
    ]


def uniforms(key: Array, start: Numeric, count: int, dim: int) -> list[Array]:
    """Two [dim, count] arrays of float32 numbers in (0, 1), for the rounds from `start` on."""
    words = _words(key, _UNIFORM_STREAM, start, count, dim)
    return [((word >> 9).astype(jnp.int32).astype(jnp.float32) + 0.5) * 2.0**-23 for word in words]


def normals(key: Array, start: Numeric, count: int, dim: int) -> Array:
    """By Box and Muller's method. The sine is its series, as XLA's is not vectorised on a CPU."""
    length, turn = uniforms(key, start, count, dim)
    angle, sine = math.pi * (turn - 0.5), jnp.ones_like(turn)
    for n in range(12, 0, -2):
        sine = 1 - sine * angle * angle * (1 / (n * (n + 1)))
    return jnp.sqrt(-2 * jnp.log(length)) * angle * sine


def flips(key: Array, start: Numeric, count: int, dim: int, p: Numeric) -> Array:
    """[dim, count] independent bits, each 1 with probability p. A word serves 32 rounds."""
    first, shift = jnp.divmod(jnp.uint32(start), _WORD)
    words = _words_below(key, first, -(-count // _WORD) + 1, dim, p)
    # Fused into what follows, a word would be drawn again for each of its bits.
    aligned = stored(lambda: (words[:, :-1] >> shift) | (words[:, 1:] << (_WORD - shift)))
    bits = (aligned[:, :, None] >> lax.broadcasted_iota(jnp.uint32, (1, 1, _WORD), 2)) & 1
    return bits.astype(jnp.int32).reshape(dim, -1)[:, :count]


def _words_below(key: Array, first: Array, count: int, dim: int, p: Numeric) -> Array:
    """Words whose bits say whether a uniform number is below p, to 31 binary digits.

    The two are compared a digit at a time, from p's last one up. So a fair coin costs one bit.
    """
    # Rounding p to float32 gives the same coins in either precision.
    digits = jnp.uint32(lax.stop_gradient(jnp.float32(p)) * 2.0**_DIGITS)
    last = _DIGITS - lax.population_count(~digits & (digits - 1)).astype(jnp.int32)

    def compare_digit(step: Array, below: Array) -> Array:
        place = last - step
        zeros = _words(key, place, first, count, dim)[0]
        one = (digits >> jnp.uint32(_DIGITS - place)) & 1
        return jnp.where(one == 1, zeros | below, zeros & below)

    certain = jnp.where(digits >> _DIGITS == 1, ~jnp.uint32(0), jnp.uint32(0))
    return lax.fori_loop(jnp.int32(0), last, compare_digit, jnp.full((dim, count), certain))
