"""The minimum of a convex quadratic over any set that has a Euclidean projection."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax

from ocojax.core import linalg
from ocojax.core.norms import inner, product
from ocojax.core.roots import dense_solve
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

    def newton(w: Array, safe: Array, along_face: Callable[[Array], Array]) -> Array:
        # With J the projection's derivative, the step is safe - w + J s. The equations for s are
        # symmetric; they are exact on a flat face, and to second order on a curved one.
        def on_rows(matrix: Array) -> Array:
            return jax.vmap(along_face)(matrix.reshape(-1, *w.shape)).reshape(eye.shape)

        system = eye - on_rows(eye - on_rows(hessian / stiffness).T)
        factor = linalg.cholesky(system * (1 + precision * eye))
        wanted = along_face(safe - w - bent(hessian, safe - w) / stiffness)
        further = along_face(linalg.cholesky_solve(factor, wanted.ravel()).reshape(w.shape))

        def shorten(trial: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            point = domain.project(safe + trial[0] * further)
            return trial[0] / 2, point, inner(slope((point + safe) / 2), point - safe) <= 0

        _, point, better = lax.while_loop(
            lambda trial: ~trial[2] & (trial[0] > 0.5**_HALVINGS),
            shorten,
            (jnp.ones((), w.dtype), w, jnp.array(False)),
        )
        return jnp.where(better, point, safe)

    def improve(search: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        steps, w, _ = search
        safe, along_face = jax.linearize(domain.project, w - slope(w) / stiffness)
        moves = (steps == 0) | (jnp.max(jnp.abs(safe - w)) > precision * jnp.max(jnp.abs(w)))
        return steps + 1, lax.cond(moves, lambda: newton(w, safe, along_face), lambda: w), moves

    def solve(_residual: Callable[[Array], Array], start: Array) -> Array:
        first = jnp.int32(0), start, jnp.any(gradient != 0)
        return lax.while_loop(lambda search: search[2] & (search[0] < _STEPS), improve, first)[1]

    def residual(w: Array) -> Array:
        return w - domain.project(w - slope(w) / stiffness)

    return lax.custom_root(residual, start, solve, dense_solve)
