"""What `aggregate` returns, and how it compares with the experts in hindsight."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ocojax.apps.forecasting import ForecastLoss
from ocojax.apps.hindsight import least_pinball_mixture, least_squares_mixture
from ocojax.core.module import Module


class Mixture(Module):
    """Combined forecasts. A batch of series adds its axes in front of every figure.

    An error is the RMSE, MAE, MAPE or mean pinball loss, over the rows that have a target and a
    forecast. In the errors of experts and of fixed mixtures, an expert that is asleep counts as
    forecasting the mean of those awake. They are computed when first read.

    Attributes:
        predictions: One for each row; NaN where every expert was asleep.
        weights: [rounds, experts]. Row t has seen only the targets before t.
        next_weights: For the row after the last, if all who have taken part are awake.
        regret: The most by which an expert's total linearised loss is below the mixture's, over
            the rounds in which it was awake. If none sleeps, no fixed mixture does better by more.
        bound: The learner's guarantee on `regret`.
    """

    predictions: Any
    weights: Any
    next_weights: Any
    regret: Any
    bound: Any
    forecasts: Any
    target: Any
    loss: ForecastLoss

    def _errors(self, forecasts: Any) -> np.ndarray:
        """[..., rounds, columns], with NaN in the rows that do not count."""
        target = np.asarray(self.target, np.float64)[..., None]
        errors = np.asarray(forecasts, np.float64) - target
        return errors / np.abs(target) if self.loss.name == "percentage" else errors

    def _score(self, errors: np.ndarray) -> np.ndarray:
        return _mean(self.loss.value(errors), -2) ** (1 / self.loss.degree)

    @functools.cached_property
    def _own(self) -> np.ndarray:
        return self._errors(np.asarray(self.predictions)[..., None])

    @functools.cached_property
    def _filled(self) -> np.ndarray:
        """The experts' errors; NaN throughout for one that never forecast a known target."""
        errors = self._errors(self.forecasts)
        filled = np.where(np.isnan(errors), _mean(errors, -1)[..., None], errors)
        return np.where(np.isnan(errors).all(-2, keepdims=True), np.nan, filled)

    @property
    def error(self) -> Any:
        return self._score(self._own)[..., 0][()]

    @property
    def expert_errors(self) -> np.ndarray:
        return self._score(self._filled)

    @property
    def best_expert(self) -> Any:
        """Its position; with a DataFrame, its name."""
        best = np.nan_to_num(self.expert_errors, nan=np.inf).argmin(-1)
        return self.weights.columns[best] if hasattr(self.weights, "columns") else best

    @property
    def best_expert_error(self) -> Any:
        return np.fmin.reduce(self.expert_errors, -1)

    @property
    def mean_error(self) -> Any:
        """Of the plain mean of the experts that are awake."""
        return self._score(_mean(self._filled, -1)[..., None])[..., 0][()]

    @functools.cached_property
    def best_mixture_weights(self) -> np.ndarray:
        """The fixed weights with the least error."""
        solve: Callable[[np.ndarray], np.ndarray] = least_squares_mixture
        if self.loss.name != "squared":
            solve = functools.partial(
                least_pinball_mixture, quantile=float(np.ravel(self.loss.quantile)[0])
            )
        weights = np.zeros(self._filled.shape[:-2] + self._filled.shape[-1:])
        for series in np.ndindex(weights.shape[:-1]):
            known = ~np.isnan(self._filled[series])
            if known.any():
                weights[series][known.any(0)] = solve(
                    self._filled[series][np.ix_(known.any(1), known.any(0))]
                )
        return weights

    @property
    def best_mixture_error(self) -> Any:
        mixed = np.nan_to_num(self._filled) @ self.best_mixture_weights[..., None]
        return self._score(np.where(np.isnan(self._own), np.nan, mixed))[..., 0][()]

    def cumulative_regret(self) -> np.ndarray:
        """[rounds, experts]: the mixture's loss so far less each expert's, while that was awake."""
        excess = self.loss.value(self._own) - self.loss.value(self._errors(self.forecasts))
        return np.nancumsum(excess, -2)

    def __repr__(self) -> str:
        return f"Mixture(weights of shape {np.shape(self.weights)}, {self.loss.name} loss)"


def _mean(values: np.ndarray, axis: int) -> np.ndarray:
    """Over the entries that are not NaN; NaN, with no warning, if there are none."""
    counts = (~np.isnan(values)).sum(axis)
    return np.nansum(values, axis) / np.where(counts == 0, np.nan, counts)
