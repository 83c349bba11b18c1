"""How far a vector or matrix martingale can stray.

Y_t sums martingale differences whose norms are at most the constants `steps`, and b^2 is the sum of
their squares. The norm is the p-norm of a vector, of a matrix's singular values, or of the l2 norms
of its rows, for p from 2 to inf. For p = inf, `size` is the number of those values.
"""

import math

import numpy as np

from ocojax.core import checks
from ocojax.core.module import Numeric, Shape
from ocojax.regularizers import Regularizer
from ocojax.theory.generalization import largest_point
from ocojax.theory.rademacher import bounded, complexity


def near_max_exponent(size: int) -> float:
    """A p whose norm of so many entries is within sqrt(e) of their largest."""
    return max(2.0, 2 * math.log(checks.integer("size", size)))


def smoothness_constant(p: float = 2.0, size: int | None = None) -> float:
    """The kappa of the tail bounds: p - 1, for which half the squared norm is kappa-smooth.

    For p = inf it is K(size) = (p' - 1) size^(2 / p'), at p' = max(2, 2 log size).

    >>> smoothness_constant(4), smoothness_constant(math.inf, size=2)
    (3.0, 2.0)
    """
    if p != math.inf:
        return float(checks.scalar("p", p, "at least 2", lambda p: p >= 2)) - 1
    if size is None:
        raise ValueError("p=inf needs size: the number of entries, singular values or rows")
    p = near_max_exponent(size)
    return (p - 1) * size ** (2 / p)


def _spread(steps: Numeric) -> float:
    steps = checks.numbers("steps", steps, "at least 0", lambda c: c >= 0)
    if steps.ndim != 1 or steps.size == 0:
        raise ValueError(f"steps must list a bound for each difference, got shape {steps.shape}")
    return float(np.hypot.reduce(steps))


def martingale_moment(steps: Numeric, p: float = 2.0, size: int | None = None) -> float:
    """kappa b^2, which bounds E ||Y_n||^2. For this, `steps` may be root mean squares.

    >>> martingale_moment([3.0, 4.0], p=3)
    50.0
    """
    return smoothness_constant(p, size) * _spread(steps) ** 2


def martingale_tail(
    radius: Numeric, steps: Numeric, p: float = 2.0, size: int | None = None
) -> Numeric:
    """Pinelis's bound, 2 exp(-radius^2 / (2 kappa b^2)), on the chance that any ||Y_t|| >= radius.

    >>> print(f"{martingale_tail(30, [1.0] * 100):.4f}")
    0.0222
    """
    radius = checks.numbers("radius", radius, "at least 0", lambda r: r >= 0)
    kappa, spread = smoothness_constant(p, size), _spread(steps)
    if not spread:
        return 1.0 * (radius == 0)
    with np.errstate(over="ignore"):
        return np.minimum(2 * np.exp(-((radius / spread) ** 2) / (2 * kappa)), 1)


def martingale_radius(
    delta: float, steps: Numeric, p: float = 2.0, size: int | None = None
) -> float:
    """sqrt(2 kappa b^2 log(2 / delta)): with probability 1 - delta, no ||Y_t|| is above this.

    >>> print(f"{martingale_radius(0.0222, [1.0] * 100):.1f}")
    30.0
    """
    odds = math.log(2 / checks.chance("delta", delta))
    return _spread(steps) * math.sqrt(2 * smoothness_constant(p, size) * odds)


def support_radius(delta: float, steps: Numeric, f: Regularizer, shape: Shape) -> float:
    """With probability 1 - delta, a bound on <u, Y_n> for every u in f's domain.

    It is b sqrt(2 D / m) + b max ||u|| sqrt(2 log(1 / delta)), with `steps` in f's dual norm.

    >>> from ocojax import Entropy
    >>> print(f"{support_radius(0.05, [1.0] * 100, Entropy(), shape=1000):.1f}")
    61.6
    """
    shape, delta = checks.shape(shape), checks.chance("delta", delta)
    bounded(f).check_shape(shape)
    deviation = largest_point(f, shape) * math.sqrt(2 * math.log(1 / delta))
    return _spread(steps) * (float(complexity(f, shape)) + deviation)
