"""A block of conjugate gradients for half a squared norm, on R^d or on that norm's own ball."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

from ocojax.core import blocks
from ocojax.core.module import Numeric
from ocojax.core.norms import lp_gradient, nonzero


def radial_conjugate_grads(
    dual_map: Callable[[Array], tuple[Array, Array]],
    q: Numeric,
    sigma: Array,
    radius: Array | None,
    thetas: Array,
    vectors: Array,
    anchor: Array,
) -> tuple[Array, Array]:
    """`Regularizer.conjugate_grads`, where sigma sets a point's length and never its direction.

    So each further sigma costs a few operations a round, whatever the dimension.
    `dual_map(theta)` is the gradient of ||theta||_*^2 / 2, with ||theta||_*.
    """

    def per_round(values: Array) -> Array:
        return jnp.broadcast_to(values, thetas.shape)

    points, size = blocks.each_round(dual_map)(thetas)
    units = points / per_round(nonzero(size))
    slope = blocks.round_sums(points * vectors)
    inside = slope / sigma - blocks.inner_products(anchor, vectors)
    if radius is None:
        return points / sigma, inside

    divisor = jnp.maximum(sigma, size / radius)
    # A short chord of the sphere is perpendicular to the mean of the normals at its ends. What is
    # left along that mean is the rounding of the ends' lengths, which a drift would pile up.
    normals = thetas / per_round(nonzero(size)) + lp_gradient(anchor, q)[..., None]
    tilt = lax.stop_gradient(blocks.excess(radius * units, normals, anchor)) / 2
    rounding = jnp.where(jnp.abs(tilt) < 8 * jnp.finfo(tilt.dtype).eps * radius, tilt, 0)
    on_sphere = blocks.excess(radius * units, vectors, anchor) - rounding * slope / nonzero(size)
    return points / per_round(divisor), jnp.where(divisor > sigma, on_sphere, inside)
