"""Bounds on the risk of a linear predictor, which hold for a whole set of them at once."""

import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from ocojax.core import checks
from ocojax.core.module import Numeric, Shape
from ocojax.domains import Lifted, Simplex
from ocojax.domains.base import checked_point
from ocojax.regularizers import Regularizer
from ocojax.theory.rademacher import bounded, complexity, dual_norms, examples

_LOSSES = {
    "ramp": lambda z, y: np.clip(1 - y * z, 0, 1),
    "hinge": lambda z, y: np.maximum(1 - y * z, 0),
    "logistic": lambda z, y: np.logaddexp(0, -y * z),
    "absolute": lambda z, y: np.abs(z - y),
}


class RiskBounds(NamedTuple):
    """Each bound holds by itself with probability 1 - delta, so choose one before looking."""

    empirical_risk: float
    from_sample: float  # With the features' size measured on the sample.
    in_advance: float  # With `feature_bound`; infinite without it.


def largest_point(f: Regularizer, shape: Shape) -> float:
    """A bound on f.norm over f's domain."""
    base = f.domain.base if isinstance(f.domain, Lifted) else f.domain
    if isinstance(base, Simplex):
        return float(
            f.norm(f.domain.best_point(jnp.arange(1.0, math.prod(shape) + 1).reshape(shape)))
        )
    if base.symmetric:
        return float(f.diameter(shape)) / 2
    return float(f.norm(f.conjugate_grad(jnp.zeros(shape))) + f.diameter(shape))


def generalization_bounds(
    f: Regularizer,
    w: Numeric,
    X: Numeric,
    y: Numeric,
    loss: str = "ramp",
    *,
    delta: float = 0.05,
    margin: float = 1.0,
    feature_bound: float | None = None,
    target_bound: float | None = None,
) -> RiskBounds:
    """Bartlett and Mendelson's two bounds on the expected loss of <w, x>, from an i.i.d. sample.

    f's domain must hold w, and must have been fixed before the sample was seen. With Rad from
    `rademacher_bound`, and a rho-Lipschitz loss whose values span c, the risk is at most

        in_advance  = empirical risk + 2 rho Rad / n + c sqrt(log(1 / delta) / (2 n)),
        from_sample = empirical risk + 2 rho Rad / n + 3 c sqrt(log(2 / delta) / (2 n)).

    Args:
        loss: "ramp", the hinge cut off at 1, whose risk bounds the chance of a mistake; "hinge" or
            "logistic". Those take labels -1 and +1. Or "absolute".
        margin: Scores are divided by this, which must be fixed in advance too.
        feature_bound: A bound on f.dual_norm(x) for every x that can occur. All but the ramp loss
            need it, to bound c.
        target_bound: Likewise on |y|, for the absolute loss.

    >>> from ocojax import Ball, Euclidean
    >>> X, y = np.tile([[1.0], [-1.0]], (5000, 1)), np.tile([1, -1], 5000)
    >>> found = generalization_bounds(Euclidean(domain=Ball(1)), [1.0], X, y, feature_bound=1)
    >>> print("{:.3f} {:.3f} {:.3f}".format(*found))
    0.000 0.061 0.032
    """
    X = examples(bounded(f), X)
    w = checked_point("w", w, f.domain, X.shape[1:])
    scores = np.asarray(X).reshape(len(X), -1) @ w.ravel()
    return risk_bounds(
        f,
        w.shape,
        scores,
        np.asarray(dual_norms(f, X)),
        y,
        loss,
        delta,
        margin,
        feature_bound,
        target_bound,
    )


def risk_bounds(
    f: Regularizer,
    shape: Shape,
    scores: np.ndarray,
    norms: np.ndarray,
    y: Numeric,
    loss: str,
    delta: float,
    margin: float = 1.0,
    feature_bound: float | None = None,
    target_bound: float | None = None,
) -> RiskBounds:
    """The same, from each example's score and dual norm."""
    if loss not in _LOSSES:
        raise ValueError(f"loss must be one of {', '.join(_LOSSES)}, got {loss!r}")
    delta, margin, count = (
        checks.chance("delta", delta),
        checks.positive("margin", margin),
        len(scores),
    )
    y = checks.targets(y, count, signs=loss != "absolute")
    if feature_bound is not None:
        limit = checks.positive("feature_bound", feature_bound) * (1 + 1e-5)
        checks.require("the dual norms of X", norms, norms <= limit, "at most feature_bound")
    elif loss != "ramp":
        raise ValueError(f"the {loss} loss is bounded only if the features are: pass feature_bound")
    reach = largest_point(f, shape) * (feature_bound or np.inf) / margin
    if loss == "absolute":
        if target_bound is None:
            raise ValueError("the absolute loss is bounded only if y is: pass target_bound")
        checks.require(
            "y",
            y,
            np.abs(y) <= checks.positive("target_bound", target_bound),
            "within target_bound",
        )
        span = reach + target_bound
    else:
        span = _LOSSES[loss](-reach, 1) - _LOSSES[loss](reach, 1)

    empirical = _LOSSES[loss](scores / margin, y).mean()
    price = 2 / margin * float(complexity(f, shape)) / math.sqrt(count)
    measured = math.sqrt(np.mean(np.square(norms, dtype=np.float64)))
    return RiskBounds(
        float(empirical),
        float(
            empirical + price * measured + 3 * span * math.sqrt(math.log(2 / delta) / (2 * count))
        ),
        float(
            empirical
            + (price * feature_bound if feature_bound else np.inf)
            + span * math.sqrt(math.log(1 / delta) / (2 * count))
        ),
    )
