"""The game behind `aggregate`: forecasts' errors on one side, and any learner of experts."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import DTypeLike

from ocojax.adversaries import Adversary
from ocojax.core.contexts import Awake
from ocojax.core.module import Module, Numeric, PyTree, Shape, select
from ocojax.core.norms import inner
from ocojax.domains import Domain
from ocojax.learners import Learner
from ocojax.learners.experts import ExpertLearner, normalised

LOSSES = ("squared", "absolute", "percentage", "pinball")


class ForecastLoss(Module):
    """A loss of the error, forecast - target. For "percentage" that is over |target|."""

    name: str
    quantile: Numeric = 0.5

    def slope(self, errors: Any) -> Any:
        if self.name == "squared":
            return 2 * errors
        slope = (errors > 0) * (1 - self.quantile) - (errors < 0) * self.quantile
        return slope if self.name == "pinball" else 2 * slope

    def value(self, errors: Any) -> Any:
        return errors * errors if self.name == "squared" else self.slope(errors) * errors

    @property
    def degree(self) -> int:
        """Scaling the errors by c scales the loss by c to this power."""
        return 2 if self.name == "squared" else 1

    @property
    def measure(self) -> str:
        names = {"squared": "RMSE", "absolute": "MAE", "percentage": "MAPE"}
        return names.get(self.name, "pinball loss")


class _Round(NamedTuple):
    awake: Array
    known: Array  # Whether there is a target to learn from.


class Forecasts(Adversary):
    """The loss, linearised at the mixture. A sleeping expert loses what the mixture does."""

    errors: Array  # [rounds, experts]; NaN where an expert is asleep.
    known: Array
    forecast_loss: ForecastLoss
    random = False

    @property
    def shape(self) -> Shape:
        return self.errors.shape[1:]

    @property
    def length(self) -> int:
        return len(self.errors)

    @property
    def dtype(self) -> Any:
        return self.errors.dtype

    def draw(self, key: Array, t: Array) -> tuple[Array, _Round]:
        errors, known = (
            jnp.take(column, t, 0, mode="clip") for column in (self.errors, self.known)
        )
        awake = ~jnp.isnan(errors)
        return jnp.where(awake & known, errors, 0), _Round(
            awake | ~awake.any(), known & awake.any()
        )

    def context(self, row: tuple[Array, _Round]) -> _Round:
        return row[1]

    def respond(self, memory: None, row: PyTree, decision: Array) -> tuple[None, Array]:
        errors, (awake, _) = row
        mixed = inner(decision, errors)
        slope = self.forecast_loss.slope(mixed).astype(mixed.dtype)
        return None, jnp.where(awake, slope * (errors - mixed), 0)


class Combiner(Learner):
    """A learner on the simplex, kept to the experts that are awake and the rounds with a target."""

    learner: Learner

    @property
    def domain(self) -> Domain:
        return self.learner.domain

    def init(self, shape: Shape, dtype: DTypeLike = float) -> PyTree:
        return self.learner.init(shape, dtype)

    def decide(self, state: PyTree, context: PyTree = None) -> Array:
        if context is None:
            return self.learner.decide(state)
        decision = self.learner.decide(state, Awake(context.awake))
        return decision if self._native else normalised(decision, context.awake)

    @property
    def _native(self) -> bool:
        return isinstance(self.learner, ExpertLearner)

    def step(self, state: PyTree, gradient: Array, decision: Array, context: PyTree) -> PyTree:
        # The gradient is zero at the mixture and on sleepers, so it is at the learner's own point.
        awake = Awake(context.awake)
        own = decision if self._native else self.learner.decide(state, awake)
        return select(context.known, self.learner.step(state, gradient, own, awake), state)

    def fold(self, state: PyTree, gradients: Array, count: Array | int) -> PyTree:
        return self.learner.fold(state, gradients, count)

    def bound(self, state: PyTree, comparator: Array) -> Array:
        if self.learner.needs_curvature:
            return super().bound(state, comparator)
        return self.learner.bound(state, comparator)
