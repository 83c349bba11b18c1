"""Each regularizer beside its formulas as people write them, with no guard on overflow or ties."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from optax.projections import projection_l1_ball, projection_simplex

import ocojax as oco


class Geometry(NamedTuple):
    regularizer: oco.Regularizer
    point: Callable  # conjugate_grad, at sigma = 1.
    support: Callable  # Of the domain; or of the unit ball, where there is none.
    matrices: bool = False

    def shape(self, entries):
        side = round(entries**0.5)
        return (side, side) if self.matrices else (entries,)


def norm(order):
    return lambda x: jnp.linalg.norm(x.ravel(), order)


def on_ball(x):
    return x / jnp.maximum(1, norm(2)(x))


def on_q_ball(x, p=3.3):
    size = jnp.sum(jnp.abs(x) ** p) ** (1 / p) + 1e-30
    return jnp.minimum(size, 1) * jnp.sign(x) * (jnp.abs(x) / size) ** (p - 1)


def shrunk(x):
    return on_ball(jnp.sign(x) * jnp.maximum(jnp.abs(x) - 0.1, 0))


def signed_softmax(x):
    up, down = jnp.split(jax.nn.softmax(jnp.concatenate([x, -x])), 2)
    return up - down


def power_law(power):
    """Newton's method for the normalising constant, as Zimmert and Seldin give it."""

    def point(x):
        behind = power * (x.max() - x)

        def newton(search):
            level, _ = search
            w = (level + behind) ** (-1 / power)
            return level + power * (w.sum() - 1) / jnp.sum(w / (level + behind)), w.sum()

        level, _ = lax.while_loop(lambda search: search[1] > 1 + 1e-4, newton, (1.0, 2.0))
        return (level + behind) ** (-1 / power)

    return point


def of_rows(function):
    def point(x):
        lengths = jnp.linalg.norm(x, axis=1)
        return x * (function(lengths) / (lengths + 1e-30))[:, None]

    return point


def of_singular_values(function):
    def point(x):
        left, values, right = jnp.linalg.svd(x, full_matrices=False)
        return left * function(values) @ right

    return point


def density_matrix(x):
    values, vectors = jnp.linalg.eigh(x)
    return vectors * jax.nn.softmax(values) @ vectors.T


def penalty(w):
    return jnp.sum(jnp.cosh(w))


def solved_for(x):
    """Projected gradient descent on the penalty, until it stops moving."""

    def descend(search):
        return jnp.clip(search[0] - (jax.grad(penalty)(search[0]) - x) / 1.6, -1, 1), search[0]

    start = jnp.zeros_like(x), jnp.ones_like(x)
    return lax.while_loop(lambda s: jnp.abs(s[0] - s[1]).max() > 1e-6, descend, start)[0]


def geometries():
    """By the names in the table. It is a function so that importing this starts no backend."""
    q, box = 3.3 / 2.3, oco.Box(-1, 1)
    rows = lambda order: lambda x: norm(order)(jnp.linalg.norm(x, axis=1))  # noqa: E731
    values = lambda order: lambda x: norm(order)(jnp.linalg.svdvals(x))  # noqa: E731
    top = lambda x: jnp.linalg.eigvalsh(x)[-1]  # noqa: E731
    table = {
        "Entropy": (oco.Entropy(), jax.nn.softmax, jnp.max),
        "Euclidean": (oco.Euclidean(), lambda x: x, norm(2)),
        "Euclidean, ball": (oco.Euclidean(1, oco.Ball(1)), on_ball, norm(2)),
        "Euclidean, box": (oco.Euclidean(1, box), lambda x: jnp.clip(x, -1, 1), norm(1)),
        "Euclidean, simplex": (oco.Euclidean(1, oco.Simplex()), projection_simplex, jnp.max),
        "Euclidean, l1 ball": (oco.Euclidean(1, oco.L1Ball(1)), projection_l1_ball, norm(jnp.inf)),
        "QNorm": (oco.QNorm(q, radius=1), on_q_ball, norm(3.3)),
        "ElasticNet": (oco.ElasticNet(0.1, radius=1), shrunk, norm(2)),
        "SignedEntropy": (oco.SignedEntropy(1), signed_softmax, norm(jnp.inf)),
        "Tsallis": (oco.Tsallis(0.4), power_law(0.6), jnp.max),
        "LogBarrier": (oco.LogBarrier(), power_law(1), jnp.max),
        "from_conjugate": (
            oco.from_conjugate(jax.nn.logsumexp, oco.Simplex(), norm=1, modulus=1),
            jax.grad(jax.nn.logsumexp),
            jnp.max,
        ),
        "from_penalty": (oco.from_penalty(penalty, box, norm=2, modulus=1), solved_for, norm(1)),
    }
    matrices = {
        "Entropy.along": (oco.Entropy().along(-1), jax.nn.softmax, lambda x: x.max(1).sum()),
        "GroupNorm": (oco.GroupNorm(q, radius=1), of_rows(on_q_ball), rows(3.3)),
        "GroupElasticNet": (oco.GroupElasticNet(0.1, radius=1), of_rows(shrunk), rows(2)),
        "Schatten": (oco.Schatten(q, radius=1), of_singular_values(on_q_ball), values(3.3)),
        "NuclearElasticNet": (
            oco.NuclearElasticNet(0.1, radius=1),
            of_singular_values(shrunk),
            values(2),
        ),
        "VonNeumann": (oco.VonNeumann(), density_matrix, top),
    }
    return {name: Geometry(*entry, name in matrices) for name, entry in (table | matrices).items()}


GEOMETRIES = geometries()
