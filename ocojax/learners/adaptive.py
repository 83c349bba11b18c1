"""FTRL whose scale may grow, and which may act on a guess at the next gradient."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ocojax.core import blocks, checks
from ocojax.core.contexts import Hint
from ocojax.core.fences import sum_of
from ocojax.core.module import Numeric, PyTree
from ocojax.core.norms import l2_norm, nonzero
from ocojax.core.total import Squares, Total
from ocojax.learners.compiled import checked_context
from ocojax.learners.regularized import RegularizedLearner, start_price
from ocojax.learners.update import stepped
from ocojax.regularizers import Regularizer
from ocojax.regularizers.ridge import splits_by_entry


class VaryingState(NamedTuple):
    theta: Total
    last: Array  # The last gradient.
    errors: Squares  # Of e_t, the size of the gradient less the hint.
    rounds: Array
    stretch: Array  # The multiple of f that the bound has been charged for.
    stability: Total
    pace: Array  # 1 / sqrt(m D)
    diameter: Array


class _Past(NamedTuple):
    """What a round's scale depends on."""

    rounds: Array
    root: Array  # Of the sum of the squared errors.


class _VaryingFTRL(RegularizedLearner):
    """w_t = conjugate_grad((theta - hint) / s_t), for multiples s_t of f that never fall.

    Regret(u) <= s_n (f(u) - min f) + sum_t min(e_t^2 / (2 s_t f.modulus), diameter e_t).
    """

    @property
    def _uses_hints(self) -> bool:
        return False

    def _stretch(self, state: VaryingState, past: _Past, hint: Array) -> Array:
        raise NotImplementedError

    def _measure(self, function: Callable[..., Array], *points: Array) -> Array:
        return function(self.regularizer, *points)

    def _size(self, gradient: Array) -> Array:
        return self._measure(lambda f, g: f.reduced_norm(g), gradient)

    def _init(self, zeros: Array) -> VaryingState:
        def pace(f: Regularizer, zeros: Array) -> Array:
            h = f.with_sigma(1)
            spread = h.range(zeros.shape)
            # Without a finite range, the scale suits comparators of size 1.
            return (h.modulus * jnp.where((spread > 0) & (spread < jnp.inf), spread, 0.5)) ** -0.5

        diameter = self._measure(lambda f, zeros: 1.0 * f.diameter(zeros.shape), zeros)
        none = jnp.zeros(diameter.shape, zeros.dtype)
        return VaryingState(
            Total(zeros, zeros),
            zeros,
            Squares.like(none, none),
            jnp.int32(0),
            none,
            Total(none, none),
            self._measure(pace, zeros),
            diameter,
        )

    def _hint(self, last: Array, context: PyTree) -> Array:
        if not self._uses_hints:
            return jnp.zeros_like(last)
        if isinstance(context, Hint):
            return self.domain.centered(checked_context(context, last).gradient)
        return last

    def _dual(self, state: VaryingState, past: _Past, theta: Array, hint: Array) -> Array:
        theta, stretch = theta - hint, self._stretch(state, past, hint)
        if self._uses_hints:  # While no hint has erred, play the limit as the scale falls to 0.
            stretch = jnp.where(stretch > 0, stretch, 1e-12 * self._size(theta))
        # Centred before the division, the leader's entry is exactly 0 however small the scale.
        return -self.domain.centered(-theta) / nonzero(stretch)

    def _charge(
        self, state: VaryingState, past: _Past, error: Array, hint: Array
    ) -> tuple[Array, Array]:
        """The multiple of f that played a round, and what the round adds to the bound."""
        stretch, following = (
            self._stretch(state, each, hint) for each in (past, _Past(past.rounds + 1, error))
        )
        # With no diameter to pay, theta is still 0 at scale 0, so the next scale played this round.
        stretch = jnp.where((stretch == 0) & (state.diameter == jnp.inf), following, stretch)
        smooth = jnp.where(
            stretch > 0, error / nonzero(stretch) / (2 * self.regularizer.modulus), jnp.inf
        )
        return stretch, error * jnp.where(error > 0, jnp.minimum(smooth, state.diameter), 0)

    def _decide(self, state: VaryingState, context: PyTree) -> Array:
        past, hint = _Past(state.rounds, state.errors.root), self._hint(state.last, context)
        return self.regularizer.conjugate_grad(self._dual(state, past, state.theta.value, hint))

    def _step(
        self, state: VaryingState, gradient: Array, decision: Array, context: PyTree
    ) -> VaryingState:
        hint, gradient = self._hint(state.last, context), self.domain.centered(gradient)
        error = self._size(gradient - hint)
        stretch, price = self._charge(state, _Past(state.rounds, state.errors.root), error, hint)
        return state._replace(
            theta=stepped(self.domain, state.theta, gradient),
            last=gradient if self._uses_hints else state.last,
            errors=state.errors.gathered(error, error),
            rounds=state.rounds + 1,
            stretch=stretch,
            stability=state.stability.gathered(price),
        )

    @property
    def plays_blocks(self) -> bool:
        return True

    def play_block(
        self, state: VaryingState, gradients: blocks.Gradients, count: Array, anchor: Array
    ) -> tuple[VaryingState, Array, Array]:
        centered = gradients.centered
        lasts = jnp.concatenate([state.last[..., None], centered[..., :-1]], -1)
        hints = blocks.each_round(self._hint)(lasts, gradients.contexts)
        errors = blocks.played(blocks.each_round(self._size)(centered - hints), count)
        rounds = state.rounds + jnp.arange(centered.shape[-1], dtype=jnp.int32)
        pasts = _Past(rounds, blocks.norms_before(errors, state.errors.root))
        thetas = state.theta.value[..., None] - gradients.before
        duals = blocks.each_round(functools.partial(self._dual, state))(pasts, thetas, hints)
        stretches, prices = self._charge(state, pasts, errors, hints)
        error = l2_norm(errors)
        after = state._replace(
            theta=state.theta.subtract(gradients.total),
            last=centered[..., count - 1] if self._uses_hints else state.last,
            errors=state.errors.gathered(error, error),
            rounds=state.rounds + count,
            stretch=jnp.broadcast_to(stretches, errors.shape)[count - 1],
            stability=state.stability.add(sum_of(prices)),
        )
        decisions, excess = self.regularizer.conjugate_grads(duals, centered, anchor)
        return self._fold(after, centered), decisions, excess

    def _fold(self, state: VaryingState, gradients: Array) -> VaryingState:
        state = super()._fold(state, gradients)
        return state._replace(theta=self.domain.recentered(state.theta))

    def _bound(self, state: VaryingState, comparator: Array) -> Array:
        theta = state.theta.value / nonzero(state.stretch)
        starts = state.stretch * self._measure(start_price, comparator, theta)
        return jnp.sum(starts + state.stability.value)


class OptimisticFTRL(_VaryingFTRL):
    """FTRL that counts a hint a_t as seen: w_t = f.conjugate_grad(-(g_1 + ... + g_{t-1} + a_t)).

    The hint is the last gradient, unless the adversary shows a `Hint`. With e_t = ||g_t - a_t||_*,
    Regret(u) <= f(u) - min f + sum_t min(e_t^2 / (2 f.modulus), diameter e_t), so losses that
    change slowly cost little. `AdaptiveFTRL(f, optimistic=True)` finds the scale as well.

    >>> import ocojax as oco
    >>> run = oco.play(OptimisticFTRL(oco.Entropy(0.1)), oco.LinearLosses([[0.0, 1.0]] * 1000))
    >>> print(f"{run.regret:.2f} <= {run.bound:.2f}")
    0.50 <= 1.07
    """

    @property
    def _uses_hints(self) -> bool:
        return True

    def _stretch(self, state: VaryingState, past: _Past, hint: Array) -> Array:
        return jnp.ones_like(state.stretch)


class AnytimeFTRL(_VaryingFTRL):
    """FTRL that needs no horizon: its scale in round t is sigma V sqrt(t / (m D)).

    V is `gradient_bound`, m and D are the modulus and range of f / sigma, and an infinite D is read
    as 1/2. If ||g_t||_* <= V and sigma = 1, then Regret <= 2 V sqrt(D n / m) for all n at once. The
    bound of a run holds whatever V is.

    >>> import ocojax as oco
    >>> run = oco.play(AnytimeFTRL(oco.Entropy(), 0.5), oco.adversaries.Attack(2), 10_000)
    >>> bool(run.regret <= run.bound <= 2 * 0.5 * (10_000 * 0.6932) ** 0.5)
    True
    """

    gradient_bound: Numeric = 1.0

    @property
    def tunes_itself(self) -> bool:
        return True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._store(gradient_bound=checks.positive("gradient_bound", self.gradient_bound))

    def _stretch(self, state: VaryingState, past: _Past, hint: Array) -> Array:
        return (
            self.gradient_bound * state.pace * jnp.sqrt((past.rounds + 1).astype(state.pace.dtype))
        )


class AdaptiveFTRL(_VaryingFTRL):
    """Scale-free FTRL: its scale in round t is sigma sqrt(sum_{s<t} ||g_s||_*^2 / (m D)).

    m and D are the modulus and range of f / sigma, and an infinite D is read as 1/2. Multiplying
    all losses by a constant changes no decision. With sigma = 1 on a bounded domain, Regret is
    O(sqrt(D sum_t ||g_t||_*^2 / m)), as if the scale had been tuned in hindsight.

    With `per_coordinate`, each entry has a scale of its own: that is AdaGrad, and f must be a sum
    over the entries. With `optimistic`, it uses hints as `OptimisticFTRL` does, and their errors
    set the scale.

    >>> import ocojax as oco
    >>> losses = jnp.array([[1.0, 0.0], [0.0, 2.0], [1.0, 0.0]])
    >>> for unit in (1e-9, 1e9):
    ...     run = oco.play(AdaptiveFTRL(oco.Entropy()), oco.LinearLosses(unit * losses))
    ...     print(f"{run.regret / unit:.3f} <= {run.bound / unit:.3f}")
    0.860 <= 2.856
    0.860 <= 2.856
    """

    per_coordinate: bool = False
    optimistic: bool = False

    @property
    def tunes_itself(self) -> bool:
        return True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.per_coordinate and not splits_by_entry(self.regularizer):
            raise ValueError(
                "per_coordinate needs a sum over the entries: Euclidean, alone or on a Box, "
                f"or ElasticNet with q=2 and no radius; got {self.regularizer!r}"
            )

    @property
    def _uses_hints(self) -> bool:
        return self.optimistic

    @property
    def plays_blocks(self) -> bool:
        # With a scale for each entry, the prefix sums cost more than they save.
        return not self.per_coordinate and (self.domain.bounded or not self.optimistic)

    def _stretch(self, state: VaryingState, past: _Past, hint: Array) -> Array:
        stretch = state.pace * past.root
        if self.domain.bounded or not self.optimistic:
            return stretch
        # Nothing else would keep the answer to a hint finite.
        return jnp.maximum(jnp.maximum(stretch, state.stretch), state.pace * self._size(hint))

    def _measure(self, function: Callable[..., Array], *points: Array) -> Array:
        if not self.per_coordinate:
            return super()._measure(function, *points)
        shape = points[0].shape
        entries = jax.tree.map(
            lambda x: jnp.broadcast_to(x, shape).ravel(), (self.regularizer, *points)
        )
        return jax.vmap(function)(*entries).reshape(shape)
