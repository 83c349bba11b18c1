"""A compiled training step, beside optax's and the formula that keeps its result in the set."""

import jax
import jax.numpy as jnp
import numpy as np
import optax

import ocojax as oco
from benchmarks.contest import Peer, case, sized
from benchmarks.formulas import GEOMETRIES

RATE = 1e-3


def training_step(optimizer, params, grads, move=optax.apply_updates):
    """A function that takes one more compiled step in place, and gives the parameters."""

    def step(params, state, grads):
        updates, state = optimizer.update(grads, state, params)
        return move(params, updates), state

    step = jax.jit(step, donate_argnums=(0, 1))
    carry = [jax.tree.map(jnp.copy, params), optimizer.init(params)]

    def call():
        carry[:] = step(*carry, grads)
        return carry[0]

    return call


def steps(name, make, shape):
    geometry, rng = GEOMETRIES[name], np.random.default_rng(0)
    grads = jnp.asarray(rng.standard_normal(shape, np.float32))
    f, point = geometry.regularizer, geometry.point
    params = f.conjugate_grad(jnp.zeros(shape))
    yield training_step(make(RATE, f), params, grads)
    if make is oco.optim.dual_averaging:  # Momentum of 1 is the sum of the gradients.
        peer = training_step(optax.sgd(RATE, 1.0), params, grads, lambda w, total: point(total))
    else:
        dual = jnp.log if "Entropy" in name else lambda w: w
        peer = training_step(optax.sgd(RATE), params, grads, lambda w, u: point(dual(w) + u))
    yield Peer("optax", peer)


_GREEDY = ("Euclidean", "Euclidean, box", "Euclidean, simplex", "Entropy", "Entropy.along")
_LAZY = ("QNorm", "ElasticNet", "GroupElasticNet", "NuclearElasticNet")
CASES = [
    case("The optimizer", f"{make.__name__}, {name}", sized(*shape), steps, name, make, shape)
    for make, names in [(oco.optim.mirror_descent, _GREEDY), (oco.optim.dual_averaging, _LAZY)]
    for name in names
    for shape in map(GEOMETRIES[name].shape, (47, 300_000))
]
