"""Learners that sum negative gradients into a dual point, and map that point to a decision."""

from typing import NamedTuple

import jax
from jax import Array

from ocojax.core import blocks
from ocojax.core.fences import sum_of
from ocojax.core.module import Numeric, PyTree
from ocojax.core.total import Total
from ocojax.domains import Domain, Simplex
from ocojax.learners.compiled import CompiledLearner
from ocojax.learners.regularized import RegularizedLearner, start_price
from ocojax.learners.update import carried, retracted, stepped


class DualState(NamedTuple):
    theta: Total  # Steps gather in `low`, and `fold` carries them into `high`.
    stability: Total  # The sum in the learner's bound.


class _DualLearner(CompiledLearner):
    """The one update, theta -= gradient. A subclass maps theta to a decision, and prices a step."""

    def _decision(self, theta: Array) -> Array:
        raise NotImplementedError

    def _price(self, gradient: Array) -> Array:
        """What one round adds to the bound."""
        raise NotImplementedError

    def _start_price(self, comparator: Array, theta: Array) -> Numeric:
        """The bound before the first round."""
        return 0

    def _init(self, zeros: Array) -> DualState:
        return DualState(Total(zeros, zeros), Total.zeros((), zeros.dtype))

    def _decide(self, state: DualState, context: PyTree) -> Array:
        return self._decision(state.theta.value)

    def _step(
        self, state: DualState, gradient: Array, decision: Array, context: PyTree
    ) -> DualState:
        return state._replace(theta=stepped(self.domain, state.theta, gradient))

    def _fold(self, state: DualState, gradients: Array) -> DualState:
        prices = jax.vmap(self._price)(gradients)
        return DualState(carried(self.domain, state.theta), state.stability.add(sum_of(prices)))

    def _bound(self, state: DualState, comparator: Array) -> Array:
        return self._start_price(comparator, state.theta.value) + state.stability.value

    @property
    def plays_blocks(self) -> bool:
        return True

    def play_block(
        self, state: DualState, gradients: blocks.Gradients, count: Array, anchor: Array
    ) -> tuple[DualState, Array, Array]:
        thetas = state.theta.value[..., None] - gradients.before
        prices = blocks.each_round(self._price)(gradients.each)
        theta = self.domain.recentered(state.theta.subtract(gradients.total))
        state = DualState(theta, state.stability.add(sum_of(prices)))
        return state, *self._decisions(thetas, gradients.centered, anchor)

    def _decisions(self, thetas: Array, gradients: Array, anchor: Array) -> tuple[Array, Array]:
        decisions = blocks.each_round(self._decision)(thetas)
        return decisions, blocks.excess(decisions, gradients, anchor)


class FollowTheLeader(_DualLearner):
    """Play the best decision on the past: w_t = argmin over S of <g_1 + ... + g_{t-1}, w>.

    This is the baseline that fails. All it guarantees is
    Regret <= sum_t (max_S <g_t, w> - min_S <g_t, w>), which is linear in n, and
    `adversaries.LeaderTrap` forces half of that. Ties go to the first coordinate.

    >>> import ocojax as oco
    >>> round(float(oco.play(FollowTheLeader(), oco.adversaries.LeaderTrap(2), 1000).regret))
    500
    """

    domain: Domain = Simplex()

    def __post_init__(self) -> None:
        if not (isinstance(self.domain, Domain) and self.domain.bounded):
            raise ValueError(f"domain must be a bounded set, got {self.domain!r}")

    def _decision(self, theta: Array) -> Array:
        return self.domain.best_point(theta)

    def _price(self, gradient: Array) -> Array:
        return self.domain.support(gradient) + self.domain.support(-gradient)


class _FixedScale(RegularizedLearner, _DualLearner):
    def _decision(self, theta: Array) -> Array:
        return self.regularizer.conjugate_grad(theta)

    def _decisions(self, thetas: Array, gradients: Array, anchor: Array) -> tuple[Array, Array]:
        return self.regularizer.conjugate_grads(thetas, gradients, anchor)

    def _price(self, gradient: Array) -> Array:
        size = self.regularizer.reduced_norm(gradient)
        return size / (2 * self.regularizer.modulus) * size

    def _start_price(self, comparator: Array, theta: Array) -> Array:
        f = self.regularizer
        return start_price(f, comparator, theta) if self.plays_blocks else f.height(comparator)


class FTRL(_FixedScale):
    """Follow the regularized leader: w_t = f.conjugate_grad(-(g_1 + ... + g_{t-1})).

    For every u in the domain, Regret(u) <= f(u) - min f + sum_t ||g_t||_*^2 / (2 f.modulus).
    If ||g_t||_* <= V and f = sigma h, where h has modulus m and range D, then
    sigma = V sqrt(n / (2 m D)) makes this V sqrt(2 D n / m).

    >>> import ocojax as oco
    >>> run = oco.play(FTRL(oco.Entropy(sigma=10)), oco.adversaries.Attack(2), rounds=1000)
    >>> print(f"{run.regret:.1f} <= {run.bound:.1f}")
    12.5 <= 19.4
    """


class MirrorDescent(_FixedScale):
    """Greedy mirror descent: w_{t+1} = f.conjugate_grad(f.grad(w_t) - g_t), from the minimum of f.

    It has the bound of `FTRL`, and makes the same decisions unless a projection acts. Then it
    forgets how far outside the domain it was. With `Euclidean` it is projected gradient descent.

    >>> import ocojax as oco
    >>> f, losses = oco.Euclidean(1, oco.Box(0, 1)), oco.LinearLosses([[-5.0], [0.5]])
    >>> [oco.play(learner(f), losses).weights.tolist() for learner in (MirrorDescent, FTRL)]
    [[0.5], [1.0]]
    """

    @property
    def plays_blocks(self) -> bool:
        return not self.regularizer.projects

    def _step(
        self, state: DualState, gradient: Array, decision: Array, context: PyTree
    ) -> DualState:
        state = state._replace(theta=retracted(self.regularizer, state.theta, decision))
        return super()._step(state, gradient, decision, context)
