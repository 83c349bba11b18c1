"""A direct call of `conjugate_grad`, beside the compiled formula."""

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.contest import Peer, case, sized
from benchmarks.formulas import GEOMETRIES


def conjugate_grad(geometry, shape):
    theta = jnp.asarray(np.random.default_rng(0).standard_normal(shape, np.float32))
    f, formula = geometry.regularizer.with_sigma(2), jax.jit(lambda x, s: geometry.point(x / s))
    yield lambda: f.conjugate_grad(theta)
    name = "optax" if "optax" in geometry.point.__module__ else "jit"
    yield Peer(name, lambda: formula(theta, 2.0))


CASES = [
    case("conjugate_grad", name, sized(*f.shape(entries)), conjugate_grad, f, f.shape(entries))
    for name, f in GEOMETRIES.items()
    for entries in (47, 130_000)
]
