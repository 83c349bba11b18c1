"""Stored data, as adversaries that ignore the learner."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ocojax.adversaries.base import Adversary, largest_norm
from ocojax.adversaries.streamed import StreamedLosses
from ocojax.core import blocks, checks
from ocojax.core.contexts import Hint
from ocojax.core.module import Numeric, PyTree, Shape, is_traced, static, working_dtype
from ocojax.core.norms import l2_norm
from ocojax.core.sources import LARGEST_LOADED
from ocojax.regularizers import Regularizer


class _Stored(Adversary):
    random: ClassVar[bool] = False

    @property
    def _table(self) -> PyTree:
        """Arrays with one row a round."""
        raise NotImplementedError

    @property
    def length(self) -> int:
        return len(jax.tree.leaves(self._table)[0])

    @property
    def dtype(self) -> np.dtype:
        return working_dtype(*jax.tree.leaves(self._table))

    def draw(self, key: Array, t: Array) -> PyTree:
        return jax.tree.map(lambda column: jnp.take(column, t, 0, mode="clip"), self._table)

    def rows(self, key: Array, start: Array | int, count: int) -> PyTree:
        return jax.tree.map(lambda column: blocks.rows_from(column, start, count), self._table)


class LinearLosses(_Stored):
    """The losses l_t(w) = <array[t], w>, for an array of shape [rounds, *shape].

    The best fixed decision has a closed form, so the regret is exact. Row t of `hints` is shown
    before round t, for an optimistic learner. A memory-mapped array of over 128 MiB, or an iterator
    of chunks, gives `StreamedLosses` instead.

    >>> import ocojax as oco
    >>> run = oco.play(oco.FTRL(oco.Entropy()), LinearLosses([[0, 1], [0, 1]]))
    >>> print(f"{run.regret:.3f}")
    0.769
    """

    array: Numeric
    hints: Numeric | None = None

    def __new__(cls, array: Any = None, hints: Any = None, *_: Any, **__: Any) -> Any:
        mapped = isinstance(array, np.memmap) and array.nbytes > LARGEST_LOADED
        if cls is LinearLosses and hints is None and (mapped or isinstance(array, Iterator)):
            return StreamedLosses(array)
        return super().__new__(cls)

    def __post_init__(self) -> None:
        self._store(array=checks.rows("losses", self.array))
        if self.hints is not None:
            hints = checks.rows("hints", self.hints)
            if hints.shape != self.array.shape:
                raise ValueError(
                    f"hints has shape {hints.shape}, but losses have {self.array.shape}"
                )
            self._store(hints=hints)

    @property
    def _table(self) -> PyTree:
        return self.array if self.hints is None else (self.array, self.hints)

    def context(self, row: PyTree) -> Hint | None:
        return None if self.hints is None else Hint(row[1])

    def coefficients(self, row: PyTree) -> tuple[Array, float]:
        return row if self.hints is None else row[0], 0.0

    @property
    def shape(self) -> Shape:
        return self.array.shape[1:]

    def lipschitz(self, f: Regularizer, rounds: Array) -> Array:
        norms = blocks.map_rows(lambda g: f.reduced_norm(g.astype(self.dtype)), self.array)
        return l2_norm(jnp.where(jnp.arange(self.length) < rounds, norms, 0)) / jnp.sqrt(rounds)


class Losses(_Stored):
    """The losses l_t(w) = loss_fn(w, row t of data), for any JAX function that is convex in w.

    `data` is a pytree of arrays with the rounds first, and `shape` is the shape of w. The best
    fixed decision is solved for, and the regret comes with a certified interval. That certificate
    and the bound rest on convexity, which is not checked. `gradient_bound` is the V that
    `sigma="tuned"` needs: a bound on the gradients in the regularizer's dual norm.

    >>> import ocojax as oco
    >>> losses = Losses(lambda w, y: (w - y) ** 2, jnp.array([0.2, 0.8, 0.5]), shape=())
    >>> run = oco.play(oco.FTRL(oco.Euclidean(4, oco.Box(0, 1))), losses)
    >>> print("{:.3f} {:.3f} {:.3f}".format(*run.regret_interval, run.comparator))
    0.352 0.353 0.500
    """

    loss_fn: Callable[[Array, PyTree], Array] = static()
    data: PyTree
    shape: Shape = static()
    gradient_bound: Numeric | None = None

    def __post_init__(self) -> None:
        if not callable(self.loss_fn):
            raise TypeError(f"loss_fn must be a function of (w, row), got {self.loss_fn!r}")
        data = jax.tree.map_with_path(
            lambda path, column: checks.rows("data" + jax.tree_util.keystr(path), column),
            self.data,
            is_leaf=_is_list_of_numbers,
        )
        lengths = [len(column) for column in jax.tree.leaves(data)]
        if len(set(lengths)) != 1:
            raise ValueError(f"data needs arrays with the same number of rounds, got {lengths}")
        self._store(data=data, shape=checks.shape(self.shape))
        if self.gradient_bound is not None:
            self._store(gradient_bound=checks.positive("gradient_bound", self.gradient_bound))

    @property
    def _table(self) -> PyTree:
        return self.data

    def loss(self, w: Array, row: PyTree) -> Array:
        return self.loss_fn(w, row)

    def lipschitz(self, f: Regularizer, rounds: Array) -> Numeric | None:
        return self.gradient_bound


def _is_list_of_numbers(node: PyTree) -> bool:
    return isinstance(node, list) and all(np.isscalar(leaf) for leaf in jax.tree.leaves(node))


class BitPrediction(_Stored):
    """Guess each bit: a decision w in [0, 1] is the chance of saying 1, and loses |bit - w|.

    That loss is the chance of a mistake, so the regret is the expected number of mistakes beyond
    the better constant guess. Play it on `Box(0, 1)`, or call `predict_bits`.

    >>> float(BitPrediction([1, 0]).loss(jnp.array(0.75), 1))
    0.25
    """

    bits: Numeric

    def __post_init__(self) -> None:
        self._store(bits=_bits("bits", self.bits))

    @property
    def _table(self) -> Array:
        return self.bits

    @property
    def shape(self) -> Shape:
        return ()

    def coefficients(self, row: Array) -> tuple[Array, Array]:
        bit = jnp.asarray(row, self.dtype)
        return 1 - 2 * bit, bit

    def lipschitz(self, f: Regularizer, rounds: Array) -> Array:
        return largest_norm(f, self.shape, -1, 1)


class ExpertAdvice(_Stored):
    """Guess each bit from advice in [0, 1]^d, saying 1 with probability <w, advice>.

    The chance of a mistake is <w, |outcome - advice|>, so the regret is the expected number of
    mistakes beyond the best expert's. The advice is the round's context. Play it on the simplex,
    or call `predict_with_experts`.

    >>> game = ExpertAdvice([[1.0, 0.5]], [1])
    >>> float(game.loss(jnp.array([0.5, 0.5]), game.draw(None, 0)))
    0.25
    """

    advice: Numeric
    outcomes: Numeric

    def __post_init__(self) -> None:
        advice, outcomes = checks.rows("advice", self.advice), _bits("outcomes", self.outcomes)
        if advice.ndim != 2 or len(advice) != len(outcomes):
            raise ValueError(
                f"advice must have shape [{len(outcomes)}, experts] to match the outcomes, "
                f"got {advice.shape}"
            )
        if not is_traced(advice):
            values = np.asarray(advice)
            checks.require("advice", values, (values >= 0) & (values <= 1), "in [0, 1]")
        self._store(advice=advice, outcomes=outcomes)

    @property
    def _table(self) -> tuple[Array, Array]:
        return self.advice, self.outcomes

    @property
    def shape(self) -> Shape:
        return self.advice.shape[1:]

    def context(self, row: tuple[Array, Array]) -> Array:
        return row[0]

    def coefficients(self, row: tuple[Array, Array]) -> tuple[Array, float]:
        advice, outcome = (part.astype(self.dtype) for part in row)
        return jnp.abs(outcome - advice), 0.0

    def lipschitz(self, f: Regularizer, rounds: Array) -> Array:
        return largest_norm(f, self.shape, 0, 1)


def _bits(name: str, value: Numeric) -> Array:
    bits = checks.rows(name, value)
    if bits.ndim != 1:
        raise ValueError(f"{name} must have one entry a round, got shape {bits.shape}")
    if not is_traced(bits):
        values = np.asarray(bits)
        checks.require(name, values, (values == 0) | (values == 1), "0 or 1")
    return bits
