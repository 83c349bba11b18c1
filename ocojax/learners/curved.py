"""Learners whose regret is logarithmic, on losses that are curved enough.

Their bounds are on the true regret and rest on that curvature, which is not checked. Against linear
losses, or where only the linearised regret is known, `play` gives them an infinite bound.
"""

from typing import ClassVar, NamedTuple

import jax.numpy as jnp
from jax import Array

from ocojax.core import checks, linalg
from ocojax.core.module import Numeric, PyTree
from ocojax.core.norms import inner, nonzero
from ocojax.core.total import Total
from ocojax.domains import Domain, Simplex
from ocojax.domains.quadratic import bent, quadratic_minimum
from ocojax.learners.compiled import CompiledLearner
from ocojax.learners.regularized import RegularizedLearner
from ocojax.learners.update import retracted

MAX_NEWTON_ENTRIES = 2000


class MeanState(NamedTuple):
    theta: Total
    rounds: Array
    stability: Total


class StronglyConvexFTRL(RegularizedLearner):
    """For losses l_t such that l_t - f is convex: follow the leader of their lower bounds.

    It plays f.conjugate_grad of the mean of f.grad(w_s) - g_s over s < t; with `Euclidean(sigma)`,
    gradient descent with step 1 / (sigma t). Regret <= sum_t ||g_t||_*^2 / (2 t f.modulus), which
    is at most V^2 (1 + log n) / (2 f.modulus).

    >>> import ocojax as oco
    >>> losses = oco.Losses(lambda w, y: (w - y) ** 2 / 2, jnp.arange(1000) % 2, shape=())
    >>> run = oco.play(StronglyConvexFTRL(oco.Euclidean(1, oco.Box(0, 1))), losses)
    >>> print(f"{run.regret:.2f} <= {run.bound:.2f}")
    1.05 <= 1.05
    """

    needs_curvature: ClassVar[bool] = True

    def tuned_sigma(self, lipschitz: Array, spread: Array, rounds: Array) -> Array:
        raise ValueError(
            "the sigma of StronglyConvexFTRL is the losses' curvature, and is not tuned"
        )

    def _init(self, zeros: Array) -> MeanState:
        return MeanState(Total(zeros, zeros), jnp.int32(0), Total.zeros((), zeros.dtype))

    def _decide(self, state: MeanState, context: PyTree) -> Array:
        return self.regularizer.conjugate_grad(state.theta.value)

    def _step(
        self, state: MeanState, gradient: Array, decision: Array, context: PyTree
    ) -> MeanState:
        f, rounds = self.regularizer, state.rounds + 1
        share, size = 1 / rounds.astype(gradient.dtype), f.reduced_norm(gradient)
        pull = retracted(f, state.theta, decision).subtract(state.theta).value
        theta = state.theta.gathered(share * self.domain.centered(pull - gradient))
        return MeanState(
            theta, rounds, state.stability.gathered(share * size / (2 * f.modulus) * size)
        )

    def _fold(self, state: MeanState, gradients: Array) -> MeanState:
        state = super()._fold(state, gradients)
        return state._replace(theta=self.domain.recentered(state.theta))

    def _bound(self, state: MeanState, comparator: Array) -> Array:
        return state.stability.value


class NewtonState(NamedTuple):
    point: Array
    hessian: Total
    own: Array


class _Newton(CompiledLearner):
    def _begun(self, zeros: Array, ridge: Numeric, own: Array) -> NewtonState:
        checks.integer("the size of a Newton step's decision", zeros.size, most=MAX_NEWTON_ENTRIES)
        eye = jnp.eye(zeros.size, dtype=zeros.dtype)
        return NewtonState(self.domain.project(zeros), Total(ridge * eye, 0 * eye), own)

    def _decide(self, state: NewtonState, context: PyTree) -> Array:
        return state.point

    def _bending(self, state: NewtonState, gradient: Array, weight: Numeric) -> Total:
        """The Hessian, with weight * g g' added. A constant in g would only spoil its condition."""
        flat = self.domain.relative(gradient, state.point).ravel()
        return state.hessian.gathered(jnp.outer(weight * flat, flat))


class OnlineNewtonStep(_Newton):
    """For losses with exp(-exp_concavity * loss) concave: Hazan, Agarwal and Kale's method.

    w_{t+1} minimises <g_t, w> + ||w - w_t||^2 / 2 over the domain, in the norm of the matrix
    A_t = A_0 + sum_s beta_s g_s g_s'. It sets A_0 = 2 sigma / (exp_concavity diameter^2) and
    2 beta_t = min(exp_concavity, 1 / max_u |<g_t, u - w_t>|) itself. Then
    Regret <= sigma / exp_concavity + log(det A_n / det A_0) / (2 min beta), which is O(d log n).
    The log loss has exp_concavity 1, and a squared error of at most B has 1 / (2 B^2).

    >>> import ocojax as oco
    >>> losses = oco.Losses(lambda w, x: -jnp.log(w @ x), [[1.0, 2.0], [1.0, 0.5]] * 500, shape=2)
    >>> run = oco.play(OnlineNewtonStep(), losses)
    >>> bool(run.regret <= run.bound < 10)
    True
    """

    domain: Domain = Simplex()
    exp_concavity: Numeric = 1.0
    sigma: Numeric = 1.0
    needs_curvature: ClassVar[bool] = True

    @property
    def tunes_itself(self) -> bool:
        return True

    def __post_init__(self) -> None:
        if not (isinstance(self.domain, Domain) and self.domain.bounded):
            raise ValueError(f"domain must be a bounded set, got {self.domain!r}")
        self._store(
            exp_concavity=checks.positive("exp_concavity", self.exp_concavity),
            sigma=checks.positive("sigma", self.sigma),
        )

    def _ridge(self, like: Array) -> Array:
        diameter = jnp.asarray(self.domain.diameter(like.shape), like.dtype)
        return 2 * self.sigma / (self.exp_concavity * nonzero(diameter) ** 2)

    def _init(self, zeros: Array) -> NewtonState:
        return self._begun(zeros, self._ridge(zeros), self.exp_concavity / 2)

    def _step(
        self, state: NewtonState, gradient: Array, decision: Array, context: PyTree
    ) -> NewtonState:
        gradient = self.domain.relative(gradient, decision)
        paid = inner(gradient, decision)
        reach = jnp.maximum(
            self.domain.support(gradient) - paid, self.domain.support(-gradient) + paid
        )
        beta = self.exp_concavity / (2 * jnp.maximum(self.exp_concavity * reach, 1))
        hessian = self._bending(state, gradient, beta)
        point = quadratic_minimum(self.domain, hessian.value, gradient, decision)
        return NewtonState(point, hessian, jnp.minimum(state.own, beta))

    def _bound(self, state: NewtonState, comparator: Array) -> Array:
        growth = linalg.eigenvalues(state.hessian.value) / self._ridge(comparator)
        return self.sigma / self.exp_concavity + jnp.log(jnp.maximum(growth, 1)).sum() / (
            2 * state.own
        )


class PortfolioNewtonStep(_Newton):
    """The Online Newton Step of Agarwal, Hazan, Kale and Schapire (2006), for `portfolio`.

    With x_t the relatives over the portfolio's return, A = I + sum x x' and
    b = (1 + 1 / beta) sum x, it plays the point of the simplex nearest to delta A^-1 b in the norm
    of A. The defaults are that paper's experimental ones, and have no guarantee: while
    delta (1 + 1 / beta) < 1 it leans towards the assets that have lost. `OnlineNewtonStep` has one.

    >>> import ocojax as oco
    >>> run = oco.portfolio([[1.0, 2.0], [1.0, 1.0]], PortfolioNewtonStep())
    >>> print("{:.3f} {:.3f}".format(*run.weights[1]))
    0.705 0.295
    """

    beta: Numeric = 1.0
    delta: Numeric = 0.125

    def __post_init__(self) -> None:
        self._store(
            beta=checks.positive("beta", self.beta), delta=checks.positive("delta", self.delta)
        )

    @property
    def domain(self) -> Domain:
        return Simplex()

    def _init(self, zeros: Array) -> NewtonState:
        return self._begun(zeros, 1, zeros)

    def _step(
        self, state: NewtonState, gradient: Array, decision: Array, context: PyTree
    ) -> NewtonState:
        # On the simplex <x, w> = 1 - <g, w - w_t>, so a round adds a square that vanishes at w_t,
        # and a slope. `own` is the gradient of the whole quadratic at the last point.
        hessian = self._bending(state, gradient, 1)
        gain = self.delta * (1 + 1 / self.beta) - 1
        slope = self.domain.relative(state.own + gain * self.domain.centered(gradient), decision)
        point = quadratic_minimum(self.domain, hessian.value, slope, decision)
        return NewtonState(point, hessian, slope + bent(hessian.value, point - decision))

    def _bound(self, state: NewtonState, comparator: Array) -> Array:
        return jnp.full((), jnp.inf, comparator.dtype)
