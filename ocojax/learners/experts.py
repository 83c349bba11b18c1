"""Learners on the simplex that need no tuning, and allow experts to sleep.

They learn from the regrets r_t = <w_t, g_t> - g_t, which are zero for an expert that is asleep.
Multiplying all losses by a constant changes none of their decisions.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ocojax.core import checks
from ocojax.core.contexts import Awake
from ocojax.core.fences import fence, max_of, sum_of
from ocojax.core.module import Numeric, PyTree
from ocojax.core.norms import inner, nonzero
from ocojax.core.total import Squares, Total
from ocojax.domains import Domain, Simplex
from ocojax.learners.compiled import CompiledLearner, rounded_up


class ExpertState(NamedTuple):
    regrets: Total
    seen: Array  # Whether each expert has ever been awake. The others change nothing.
    own: PyTree


class ExpertLearner(CompiledLearner):
    @property
    def tunes_itself(self) -> bool:
        return True

    @property
    def domain(self) -> Domain:
        return Simplex()

    def _start(self, zeros: Array) -> PyTree:
        raise NotImplementedError

    def _scores(self, state: ExpertState, awake: Array) -> Array:
        """Weights of any sum. Those of sleeping experts are not read."""
        raise NotImplementedError

    def _learn(self, state: ExpertState, regrets: Array, w: Array, awake: Array) -> PyTree:
        """`state.own` after this round. `state.seen` counts the round already."""
        raise NotImplementedError

    def _init(self, zeros: Array) -> ExpertState:
        return ExpertState(Total(zeros, zeros), zeros.astype(bool), self._start(zeros))

    def _decide(self, state: ExpertState, context: PyTree) -> Array:
        awake = _awake(state, context)
        return normalised(self._scores(state, awake), awake)

    def _step(
        self, state: ExpertState, gradient: Array, decision: Array, context: PyTree
    ) -> ExpertState:
        awake = _awake(state, context)
        # Taking off the least loss first makes equal losses give exact zeros.
        losses = jnp.where(awake, gradient - fence(jnp.min(jnp.where(awake, gradient, jnp.inf))), 0)
        regrets = jnp.where(awake, inner(decision, losses) - losses, 0)
        state = state._replace(seen=state.seen | awake)
        own = self._learn(state, regrets, decision, awake)
        return ExpertState(state.regrets.gathered(regrets), state.seen, own)


def normalised(scores: Array, awake: Array) -> Array:
    """Weights on the experts that are awake; equal ones if none of those has a score."""
    scores = jnp.where(awake, scores, 0)
    mass = sum_of(scores)
    return jnp.where(mass == 0, awake / sum_of(awake.astype(mass.dtype)), scores / nonzero(mass))


def _awake(state: ExpertState, context: PyTree) -> Array:
    return context.experts != 0 if isinstance(context, Awake) else jnp.ones_like(state.seen)


def _log_count(state: ExpertState) -> Array:
    return jnp.log(jnp.maximum(sum_of(state.seen.astype(state.regrets.high.dtype)), 2))


@jax.custom_jvp
def _largest(values: Array) -> Array:
    return max_of(values)


# JAX finds the largest by equality, which fails if XLA computes the values twice, a bit apart.
_largest.defjvps(lambda tangent, _, values: tangent.ravel()[jnp.argmax(values)])


def _behind(values: Array, awake: Array) -> Array:
    """Each value less the largest that is awake; 0 for the rest."""
    return jnp.where(awake, values - _largest(jnp.where(awake, values, -jnp.inf)), 0)


def _exponentials(behind: Array, temperature: Array) -> Array:
    """exp(behind / temperature), with its limit at temperature 0."""
    return jnp.where(temperature > 0, jnp.exp(behind / nonzero(temperature)), behind == 0)


def _mixability_gap(
    w: Array, behind: Array, regrets: Array, temperature: Array, awake: Array
) -> Array:
    """temperature * log <w, exp(regrets / temperature)>, for w proportional to exp(behind / it)."""

    def soft_max(values: Array) -> Array:
        mass = sum_of(awake * _exponentials(_behind(values, awake), temperature))
        return _largest(jnp.where(awake, values, -jnp.inf)) + temperature * jnp.log(nonzero(mass))

    # Late in a run the gap is of second order, and a difference of logarithms would be all noise.
    small = max_of(jnp.abs(regrets)) < temperature
    x = jnp.where(small, regrets, 0) / nonzero(temperature)
    near = temperature * jnp.log1p(inner(w, jnp.expm1(x) - x))
    return jnp.maximum(jnp.where(small, near, soft_max(behind + regrets) - soft_max(behind)), 0)


class _Gaps(NamedTuple):
    total: Total
    temperature: Total


class AdaHedge(ExpertLearner):
    """Hedge at temperature sigma * Delta / log d, where Delta sums the mixability gaps so far.

    A round's gap is its loss less -temperature * log <w, exp(-g / temperature)>. Regret is at most
    (1 + sigma) Delta: for sigma = 1, under sqrt(n log d) + 16 (log d) / 3 + 2 on losses in [0, 1],
    and a constant once one expert leads. It is due to de Rooij, van Erven, Grunwald and Koolen.

    >>> import ocojax as oco
    >>> run = oco.play(AdaHedge(), oco.LinearLosses([[0.0, 1.0]] * 1000))
    >>> print(f"{run.regret:.2f} <= {run.bound:.2f}")
    0.84 <= 1.27
    """

    sigma: Numeric = 1.0

    def __post_init__(self) -> None:
        self._store(sigma=checks.positive("sigma", self.sigma))

    def _start(self, zeros: Array) -> _Gaps:
        return _Gaps(Total.zeros((), zeros.dtype), Total.zeros((), zeros.dtype))

    def _scores(self, state: ExpertState, awake: Array) -> Array:
        return _exponentials(_behind(state.regrets.value, awake), state.own.temperature.value)

    def _learn(self, state: ExpertState, regrets: Array, w: Array, awake: Array) -> _Gaps:
        total, temperature = state.own
        behind = _behind(state.regrets.value, awake)
        gap = _mixability_gap(w, behind, regrets, temperature.value, awake)
        return _Gaps(
            total.gathered(gap), temperature.gathered(self.sigma * gap / _log_count(state))
        )

    def _bound(self, state: ExpertState, comparator: Array) -> Array:
        return state.own.total.value + state.own.temperature.value * _log_count(state)


class _Shares(NamedTuple):
    masses: Array  # They start at 1.
    rounds: Array
    temperature: Total
    cost: Total
    switch_cost: Array


class FixedShare(ExpertLearner):
    """Hedge that hands a share of its weight back to all experts each round, and so can switch.

    Its temperature is AdaHedge's, or `sigma` itself unless `adaptive`. `share` is by default
    1 / (t + 1). With both fixed, the regret against any sequence with k switches is at most
    sigma (log d + k log(d / share) + n log(1 / (1 - share))), plus the mixability gaps, which for
    losses in [0, 1] sum to n / (8 sigma) at most. Pass `switches=k` to `play` to measure that.

    >>> import ocojax as oco
    >>> losses = oco.LinearLosses([[0.0, 1.0]] * 500 + [[1.0, 0.0]] * 500)
    >>> run = oco.play(FixedShare(), losses, switches=1)
    >>> bool(run.regret <= run.bound < 100)
    True
    """

    sigma: Numeric = 1.0
    share: Numeric | None = None
    adaptive: bool = True

    def __post_init__(self) -> None:
        self._store(sigma=checks.positive("sigma", self.sigma))
        if self.share is not None:
            share = checks.chance("share", self.share)
            self._store(share=share)

    @property
    def tunes_itself(self) -> bool:
        return self.adaptive

    def _start(self, zeros: Array) -> _Shares:
        none = Total.zeros((), zeros.dtype)
        temperature = none if self.adaptive else none.add(self.sigma)
        cost = none.add(temperature.value * jnp.log(zeros.size))
        return _Shares(zeros + 1, jnp.int32(0), temperature, cost, none.high)

    def _scores(self, state: ExpertState, awake: Array) -> Array:
        return state.own.masses

    def _learn(self, state: ExpertState, regrets: Array, w: Array, awake: Array) -> _Shares:
        masses, rounds, temperature, cost, _ = state.own
        heat = temperature.value
        gap = _mixability_gap(w, _behind(heat * jnp.log(masses), awake), regrets, heat, awake)
        moved = normalised(masses * _exponentials(_behind(regrets, awake), heat), awake)
        masses = jnp.where(awake, moved * sum_of(awake * masses), masses)
        share = 1 / (rounds + 2).astype(w.dtype) if self.share is None else self.share
        warming = self.sigma * gap / _log_count(state) if self.adaptive else 0 * gap
        cost = cost.gathered(gap - heat * jnp.log1p(-share) + warming * jnp.log(w.size / share))
        masses += share * (1 - masses)
        return _Shares(
            masses, rounds + 1, temperature.gathered(warming), cost, heat * jnp.log(w.size / share)
        )

    def _bound(self, state: ExpertState, comparator: Array) -> Array:
        return state.own.cost.value

    def switching_bound(self, state: ExpertState, switches: int) -> Array:
        return rounded_up(state.own.cost.value + switches * state.own.switch_cost)


class _Polynomial(NamedTuple):
    squares: Squares
    potential: Total  # Each expert's part.


class MLPoly(ExpertLearner):
    """Weights proportional to max(R_i, 0) / V_i, or equal ones if no R_i is positive.

    R_i sums expert i's regrets, and V_i is the sum of their squares plus the largest square of any
    expert so far. Then R_i <= sqrt(C V_i), where C sums every r_i^2 / V_i and so grows as d log n.
    It is due to Gaillard, Stoltz and van Erven, and is the default of `aggregate`.

    >>> import ocojax as oco
    >>> run = oco.play(MLPoly(), oco.LinearLosses([[0.0, 1.0, 5.0]]))
    >>> print("{:.3f} {:.3f} {:.3f}".format(*run.weights))
    0.606 0.394 0.000
    """

    def _start(self, zeros: Array) -> _Polynomial:
        return _Polynomial(Squares.like(zeros, zeros.sum()), Total(zeros, zeros))

    def _scores(self, state: ExpertState, awake: Array) -> Array:
        unit, sums = state.own.squares
        return jnp.maximum(state.regrets.value, 0) / nonzero(unit) / (sums.value + 1)

    def _learn(self, state: ExpertState, regrets: Array, w: Array, awake: Array) -> _Polynomial:
        before = state.own.squares
        after = before.gathered(regrets, max_of(jnp.abs(regrets)))
        # An expert without weight had no part in this round, so its new rate may stand for the old.
        old, new = (
            jnp.square(regrets / nonzero(s.unit)) / (s.sums.value + 1) for s in (before, after)
        )
        return _Polynomial(
            after, state.own.potential.gathered(jnp.where(state.regrets.value > 0, old, new))
        )

    def _bound(self, state: ExpertState, comparator: Array) -> Array:
        (unit, sums), potential = state.own
        return (
            unit
            * inner(comparator, jnp.sqrt(sums.value + 1))
            * jnp.sqrt(nonzero(potential.value.sum()))
        )


class _Bernstein(NamedTuple):
    squares: Squares
    temperatures: Array
    leaks: Total  # What has been taken off each expert's regret.
    drift: Total


class BOA(ExpertLearner):
    """Bernstein online aggregation: w_i is proportional to exp((R_i - L_i) / T_i) / T_i.

    It follows Wintenberger. R_i sums expert i's regrets r_i, and
    L_i sums r_i^2 / T_i. The temperature T_i starts at twice the first round's largest regret, and
    rises to stay above 2 |r_i| and sqrt(sum r_i^2 / log d). A round in which some |r_i| exceeds
    T_i / 2 is scaled down until none does, and the rest goes into L. Then
    R_i <= L_i + T_i log(d + the sum of all relative rises), which is about sqrt(sum r_i^2 log d).

    >>> import ocojax as oco
    >>> print("{:.3f} {:.3f}".format(*oco.play(BOA(), oco.LinearLosses([[0.0, 1.0]])).weights))
    0.731 0.269
    """

    def _start(self, zeros: Array) -> _Bernstein:
        nothing = Total(zeros, zeros)
        return _Bernstein(Squares.like(zeros, zeros.sum()), zeros, nothing, nothing)

    def _scores(self, state: ExpertState, awake: Array) -> Array:
        temperatures = nonzero(state.own.temperatures)
        relative = temperatures / nonzero(state.own.squares.unit)
        logits = state.regrets.subtract(state.own.leaks).value / temperatures - jnp.log(relative)
        return jnp.exp(_behind(logits, awake))

    def _learn(self, state: ExpertState, regrets: Array, w: Array, awake: Array) -> _Bernstein:
        squares, temperatures, leaks, drift = state.own
        largest = max_of(jnp.abs(regrets))
        # Until a round tells the experts apart, every temperature has played the same weights.
        old = jnp.where(temperatures == 0, 2 * largest, temperatures)
        kept = regrets / jnp.maximum(2 * max_of(jnp.abs(regrets) / nonzero(old)), 1)
        squares = squares.gathered(regrets, largest)
        new = jnp.maximum(
            old, jnp.maximum(2 * jnp.abs(regrets), squares.root / jnp.sqrt(_log_count(state)))
        )
        leaks = leaks.gathered(kept / nonzero(old) * kept + (regrets - kept))
        return _Bernstein(squares, new, leaks, drift.gathered((new - old) / nonzero(new)))

    def _bound(self, state: ExpertState, comparator: Array) -> Array:
        _, temperatures, leaks, drift = state.own
        return inner(
            comparator, leaks.value + temperatures * jnp.log(drift.value.sum() + comparator.size)
        )
