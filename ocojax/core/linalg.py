"""Matrix factorisations that take a batch one matrix at a time on a CPU.

There jaxlib shares a batch out among XLA's threads, and blocks one of those threads until it is
done. Once there are as many batches at a time as cores, as in any sweep, all wait for ever.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp


def _unbatched(function: Callable[..., Any]) -> Callable[..., Any]:
    serial = jax.custom_jvp(jax.custom_batching.sequential_vmap(function))
    # A custom batching rule has no reverse derivative.
    serial.defjvp(lambda primals, tangents: jax.jvp(function, primals, tangents))
    return lambda *arrays: (serial if jax.default_backend() == "cpu" else function)(*arrays)


svd = _unbatched(lambda x: tuple(jnp.linalg.svd(x, full_matrices=False)))
singular_values = _unbatched(lambda x: jnp.linalg.svd(x, compute_uv=False))
eigh = _unbatched(lambda x: tuple(jnp.linalg.eigh(x)))
eigenvalues = _unbatched(lambda x: jnp.linalg.eigvalsh(x))
cholesky = _unbatched(lambda x: jnp.linalg.cholesky(x, symmetrize_input=False))
cholesky_solve = _unbatched(lambda factor, x: jax.scipy.linalg.cho_solve((factor, True), x))
solve = _unbatched(lambda matrix, x: jnp.linalg.solve(matrix, x))
inverse = _unbatched(lambda x: jnp.linalg.inv(x))
pseudo_inverse = _unbatched(lambda x: jnp.linalg.pinv(x))
