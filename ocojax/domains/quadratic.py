"""The minimum of a convex quadratic over any set that has a Euclidean projection."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from ocojax.core.norms import inner, product
from ocojax.domains.base import Domain

_STEPS = 100
_HALVINGS = 12


def bent(hessian: Array, x: Array) -> Array:
    """The Hessian, over the entries of a point, times a point."""
    return product(hessian, x.ravel()).reshape(x.shape)


def quadratic_minimum(domain: Domain, hessian: Array, gradient: Array, start: Array) -> Array:
    """argmin over the domain of <gradient, w - start> + <w - start, hessian (w - start)> / 2.

    A projected gradient step always descends, and shows which face the minimum is on. Newton's
    method on that step's fixed point then ends the search, however ill-conditioned the Hessian.
    """
    stiffness, eye = 2 * jnp.abs(hessian).sum(1).max(), jnp.eye(start.size, dtype=start.dtype)
    precision = 8 * jnp.finfo(start.dtype).eps

    def slope(w: Array) -> Array:
        return domain.relative(gradient + bent(hessian, w - start), w)

    def descended(w: Array) -> Array:
        return w - slope(w) / stiffness

    def improve(search: tuple[Array, Array, Array, Array]) -> tuple[Array, Array, Array, Array]:
        steps, w, safe, _ = search
        face = jax.jacfwd(domain.project)(descended(w)).reshape(eye.shape)
        # Multiplied by the step's own derivative, Newton's equations are symmetric.
        carry = eye - hessian / stiffness
        system = product(carry, eye - face + product(face, hessian) / stiffness)
        factor = jnp.linalg.cholesky(system + precision * jnp.diag(jnp.diagonal(system))), True
        newton = jax.scipy.linalg.cho_solve(factor, product(carry, (safe - w).ravel()))

        def shorten(trial: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            point = domain.project(w + trial[0] * newton.reshape(w.shape))
            return trial[0] / 2, point, inner(slope((point + safe) / 2), point - safe) <= 0

        _, point, better = lax.while_loop(
            lambda trial: ~trial[2] & (trial[0] > 0.5**_HALVINGS),
            shorten,
            (jnp.ones((), w.dtype), w, jnp.array(False)),
        )
        w = jnp.where(better, point, safe)
        safe = domain.project(descended(w))
        return steps + 1, w, safe, jnp.max(jnp.abs(safe - w)) > precision * jnp.max(jnp.abs(w))

    first = jnp.int32(0), start, domain.project(descended(start)), jnp.any(gradient != 0)
    return lax.while_loop(lambda search: search[3] & (search[0] < _STEPS), improve, first)[1]
