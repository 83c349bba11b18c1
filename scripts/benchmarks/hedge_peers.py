"""Sweeps as people write them without ocojax. Each returns regret as [sequence, sigma].

None of them computes a bound or keeps its sums exact, which ocojax's times include.
"""

import functools
import warnings

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax


def _hedge(sigma, rows, dim, loss_of):
    def step(carry, row):
        totals, paid = carry
        loss = loss_of(row)
        return (totals + loss, paid + jax.nn.softmax(-totals / sigma) @ loss), None

    (totals, paid), _ = lax.scan(step, (jnp.zeros(dim), 0.0), rows)
    return paid - totals.min()


def _over_grid(run):
    return jax.vmap(jax.vmap(run, (0, None)), (None, 0))


def _draw(kind, key, dim):
    if kind == "coins":
        return jax.random.bernoulli(key, 0.5, (dim,)).astype(float)
    return jax.random.normal(key, (dim,))


@jax.jit
def scan_once(sigma, losses):
    return _hedge(sigma, losses, losses.shape[1], lambda row: row)


scan_stored = jax.jit(_over_grid(scan_once))


@functools.partial(jax.jit, static_argnames=("kind", "rounds", "dim"))
def scan_drawn(sigmas, seeds, kind, rounds, dim):
    def run(sigma, seed):
        keys = jax.random.split(jax.random.key(seed), rounds)
        return _hedge(sigma, keys, dim, lambda key: _draw(kind, key, dim))

    return _over_grid(run)(sigmas, seeds)


@functools.cache
def _numba_kernel():
    import numba

    @numba.njit(parallel=True, fastmath=True)
    def kernel(rates, losses):
        sequences, _, dim = losses.shape
        regrets = np.empty((sequences, len(rates)))
        for run in numba.prange(regrets.size):
            sequence, setting = run // len(rates), run % len(rates)
            totals, paid = np.zeros(dim, np.float32), 0.0
            for loss in losses[sequence]:
                least, mass, moment = totals.min(), np.float32(0), np.float32(0)
                for i in range(dim):
                    weight = np.exp((least - totals[i]) * rates[setting])
                    mass += weight
                    moment += weight * loss[i]
                    totals[i] += loss[i]
                paid += moment / mass
            regrets[sequence, setting] = paid - totals.min()
        return regrets

    return kernel


def numba_stored(sigmas, losses):
    return _numba_kernel()(1 / np.float32(sigmas), losses)


@jax.jit
def jaxopt_stored(sigmas, losses):
    with warnings.catch_warnings(action="ignore"):  # It announces that it is unmaintained.
        from jaxopt import MirrorDescent

    step_on_simplex = MirrorDescent.make_projection_grad(lambda y, _: jax.nn.softmax(y), jnp.log)

    def run(sigma, rows):
        solver = MirrorDescent(jnp.dot, step_on_simplex, stepsize=1 / sigma)
        start = jnp.full(rows.shape[1], 1 / rows.shape[1])

        def step(carry, loss):
            weights, state, paid = carry
            return (*solver.update(weights, state, None, loss), paid + weights @ loss), None

        (*_, paid), _ = lax.scan(step, (start, solver.init_state(start, None, rows[0]), 0.0), rows)
        return paid - rows.sum(0).min()

    return _over_grid(run)(sigmas, losses)
