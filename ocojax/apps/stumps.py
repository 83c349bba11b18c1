"""AdaBoost on decision stumps.

Each feature is sorted once, and cut into bins of equally many rows. A round sums the weights in
every bin, and then tries each split within the most promising ones.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ocojax.apps.boosting import Rule
from ocojax.core import threads
from ocojax.core.fences import fence
from ocojax.core.norms import nonzero
from ocojax.core.transfer import RUN, padded, to_device

BINS = RUN
_SEARCHED_BINS = 24
# Up to this many entries, every bin is searched.
_SMALL = 2**14
# Splits whose merits differ by less than this are ties, so that rounding chooses none of them.
_TIE = 1e-10


class Stumps(NamedTuple):
    """Stump t says below[t] where x[features[t]] <= thresholds[t], and above[t] elsewhere."""

    features: np.ndarray
    thresholds: np.ndarray
    below: np.ndarray
    above: np.ndarray
    steps: np.ndarray
    errors: np.ndarray


def boost_stumps(
    X: np.ndarray, labels: np.ndarray, shares: np.ndarray, classes: int, rounds: int, rate: float
) -> Stumps:
    """Labels are numbered from 0. It stops at a perfect stump, or before one as bad as a guess."""
    count, rows, workers = len(X), padded(len(X)), threads.cores()
    order = np.tile(np.arange(rows, dtype=np.int32), (X.shape[1], 1))
    ranks, cuts = order.copy(), np.zeros(order.shape, bool)

    def sort(features: np.ndarray) -> None:
        for feature in features:
            column = np.ascontiguousarray(X[:, feature])
            order[feature, :count] = sorting = np.argsort(column)
            ranks[feature, sorting] = np.arange(count, dtype=np.int32)
            cuts[feature, : count - 1] = np.diff(column[sorting]) > 0

    list(threads.pool(workers).map(sort, np.array_split(np.arange(X.shape[1]), workers)))
    cuts[0, count - 1] = True  # The stump that splits nothing.
    with jax.enable_x64(True):
        data = (
            *map(to_device, (order, ranks, cuts)),
            to_device(labels, np.int32, rows),
            to_device(shares, np.float64, rows),
        )
        features, places, *rest = jax.device_get(_boost(*data, rate, classes, rounds))
    low, high = (
        X[order[features, np.minimum(at, count - 1)], features].astype(np.float64)
        for at in (places, places + 1)
    )
    middles = low / 2 + high / 2
    thresholds = np.where(places == count - 1, np.inf, np.where(middles < high, middles, low))
    return Stumps(*(column[rest[2] > 0] for column in (features, thresholds, *rest)))


def _running(masses: Array) -> Array:
    """Sums along the first axis. This is one pass, where XLA's own takes several."""
    return lax.scan(lambda total, row: (total + row,) * 2, jnp.zeros_like(masses[0]), masses)[1]


def _purity(lower: Array, total: Array) -> Array:
    """1 less the Gini impurity of splits, from their masses as [splits, classes, more splits]."""
    sides = fence(lower), fence(total[None, :, None] - lower)
    return sum(fence(side * side).sum(1) / jnp.maximum(side.sum(1), _TIE) for side in sides)  # type: ignore[return-value]


def _first_best(values: Array) -> Array:
    return jnp.argmax(values >= values.max() - _TIE)


@functools.partial(jax.jit, static_argnames=("classes", "rounds"))
def _boost(
    order: Array,
    ranks: Array,
    cuts: Array,
    labels: Array,
    shares: Array,
    rate: Array,
    classes: int,
    rounds: int,
) -> tuple[Array, ...]:
    features, width = len(order), order.shape[1] // BINS
    # With the features innermost, one addition never waits for the one before.
    cells = (ranks.T // width * classes + labels[:, None]) * features + jnp.arange(
        features, dtype=jnp.int32
    )[None]
    members, cuts = order.reshape(-1, width), cuts.reshape(-1, width)
    splittable = cuts.any(1)

    def best_split(weights: Array) -> tuple[Array, ...]:
        slots = jnp.zeros(BINS * classes * features).at[cells]
        masses = slots.add(
            weights[:, None], mode="promise_in_bounds", wrap_negative_indices=False
        ).reshape(BINS, classes, features)
        ends = _running(masses)
        starts, total = ends - masses, ends[-1, :, 0]
        bins = jnp.arange(BINS * features, dtype=jnp.int32)
        if order.size > _SMALL:
            purity = _purity(ends, total)
            promise = jnp.maximum(purity, jnp.roll(purity, 1, 0)).T.ravel() - purity.max()
            promise = jnp.where(splittable, promise, -jnp.inf).astype(jnp.float32)
            bins = jnp.sort(lax.top_k(promise, _SEARCHED_BINS)[1])
        rows = members[bins].T
        own = labels[rows][:, None] == jnp.arange(classes)[None, :, None]
        lower = starts[bins % BINS, :, bins // BINS].T[None] + _running(
            own * weights[rows][:, None]
        )
        chosen, offset = jnp.divmod(
            _first_best(jnp.where(cuts[bins], _purity(lower, total).T, -1).ravel()), width
        )
        below, feature = lower[offset, :, chosen], bins[chosen] // BINS
        return (
            feature,
            bins[chosen] % BINS * width + offset,
            _first_best(below),
            _first_best(total - below),
        )

    def play(state: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], tuple[Array, ...]]:
        weights, going = state
        feature, place, below, above = stump = best_split(weights)
        wrong = jnp.where(ranks[feature] <= place, below, above) != labels
        error = fence(weights * wrong).sum()
        # AdaBoost's step, on the edge over guessing among all classes: Zhu and Hastie's SAMME.
        right = (1 - error) * (classes - 1)
        edge = (right - error) / (right + error)
        step = jnp.where(going & (edge > _TIE), rate * Rule("adaboost", 0).step(edge), 0)
        shrink = jnp.exp(-2 * step)
        weights *= jnp.where(wrong, 1, shrink) / nonzero(
            error + shrink * (fence(weights).sum() - error)
        )
        return (weights, (step > 0) & (error > 0)), (*stump, step, error)

    return lax.scan(play, (shares, jnp.array(True)), length=rounds)[1]
