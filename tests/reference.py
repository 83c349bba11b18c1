"""Independent answers: each geometry and learner in plain float64 NumPy, one round at a time."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr, softmax

import ocojax as oco

RADIUS, Q, LOWER, UPPER = 1.3, 1.4, -0.3, 0.7
P = Q / (Q - 1)


def project_simplex(x, total=1.0):
    tau = np.max((np.cumsum(np.sort(x)[::-1]) - total) / np.arange(1, x.size + 1))
    return np.maximum(x - tau, 0)


def project_l1(x):
    return x if np.abs(x).sum() <= RADIUS else np.sign(x) * project_simplex(np.abs(x), RADIUS)


def norm_map(x, order, radius=np.inf):
    size = np.linalg.norm(x, order)
    return min(size, radius) * np.sign(x) * (np.abs(x) / size) ** (order - 1) if size else x


def prior(d):
    return np.arange(1, d + 1) / (d * (d + 1) / 2)


def vertex(theta):
    return np.eye(theta.size)[theta.argmax()]


def sphere(theta, order):
    return norm_map(theta * 1e30, order, RADIUS)


class Geometry(NamedTuple):
    make: Callable  # (sigma, d) -> the regularizer under test
    h: Callable
    mirror: Callable  # grad h*
    grad: Callable  # grad h
    best: Callable  # a maximiser of <., theta> over the comparators
    size: Callable  # the norm of a gradient in the bound
    modulus: float = 1.0
    radius: float | None = None  # what play needs on an unbounded domain


def _euclidean(domain, project, best, size=np.linalg.norm, radius=None):
    def make(sigma, d):
        return oco.Euclidean(sigma, domain)

    return Geometry(make, lambda w: w @ w / 2, project, lambda w: w, best, size, 1.0, radius)


def _qnorm(radius):
    return Geometry(
        lambda sigma, d: oco.QNorm(Q, sigma, radius),
        lambda w: np.linalg.norm(w, Q) ** 2 / 2,
        lambda x: norm_map(x, P, radius or np.inf),
        lambda w: norm_map(w, Q),
        lambda theta: sphere(theta, P),
        lambda g: np.linalg.norm(g, P),
        Q - 1,
        None if radius else RADIUS,
    )


def _entropy(make, weights):
    return Geometry(
        make,
        lambda w: rel_entr(w, weights(w.size)).sum(),
        lambda x: softmax(x + np.log(weights(x.size))),
        lambda w: np.log(w / weights(w.size)),
        vertex,
        lambda g: np.ptp(g) / 2,
    )


GEOMETRIES = {
    "entropy": _entropy(lambda sigma, d: oco.Entropy(sigma), lambda d: np.full(d, 1 / d)),
    "entropy with a prior": _entropy(lambda sigma, d: oco.Entropy(sigma, prior(d)), prior),
    "euclidean": _euclidean(None, lambda x: x, lambda theta: sphere(theta, 2), radius=RADIUS),
    "ball": _euclidean(
        oco.Ball(RADIUS), lambda x: norm_map(x, 2, RADIUS), lambda theta: sphere(theta, 2)
    ),
    "box": _euclidean(
        oco.Box(LOWER, UPPER),
        lambda x: np.clip(x, LOWER, UPPER),
        lambda theta: np.where(theta > 0, UPPER, LOWER),
    ),
    "simplex": _euclidean(
        oco.Simplex(), project_simplex, vertex, lambda g: np.linalg.norm(g - g.mean())
    ),
    "l1 ball": _euclidean(
        oco.L1Ball(RADIUS), project_l1, lambda theta: RADIUS * np.sign(theta) * vertex(abs(theta))
    ),
    "qnorm": _qnorm(None),
    "qnorm ball": _qnorm(RADIUS),
}


def decisions(geometry, losses, sigma, greedy=False):
    """The n decisions played, and the next."""
    played = [geometry.mirror(np.zeros(losses.shape[1]))]
    for g, total in zip(losses, np.cumsum(losses, 0), strict=True):
        point = geometry.grad(played[-1]) - g / sigma if greedy else -total / sigma
        played.append(geometry.mirror(point))
    return np.array(played)


def regret_and_bound(geometry, losses, sigma, greedy=False):
    played, best = decisions(geometry, losses, sigma, greedy), geometry.best(-losses.sum(0))
    height = geometry.h(best) - geometry.h(played[0])
    squares = sum(geometry.size(g) ** 2 for g in losses)
    bound = sigma * height + squares / (2 * sigma * geometry.modulus)
    return np.sum((played[:-1] - best) * losses), bound


def hedge_regret(losses, sigma):
    """Hedge over many rounds, a chunk at a time."""
    total, paid = np.zeros(losses.shape[1]), 0.0
    for chunk in np.array_split(losses, max(1, len(losses) // 20_000)):
        chunk = chunk.astype(np.float64)
        sums = total + np.cumsum(chunk, 0)
        paid += np.sum(softmax((chunk - sums) / sigma, axis=1) * chunk)
        total = sums[-1]
    return paid - total.min()
