"""`aggregate`: combine experts' forecasts, one row at a time."""

import contextlib
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ocojax.apps.forecasting import LOSSES, Combiner, ForecastLoss, Forecasts
from ocojax.apps.mixture import Mixture
from ocojax.core import checks
from ocojax.core.contexts import Awake
from ocojax.core.module import Numeric, is_traced, working_dtype
from ocojax.core.transfer import padded, to_device
from ocojax.domains import Simplex
from ocojax.engine import play
from ocojax.learners import BOA, AdaHedge, FixedShare, Learner, MLPoly
from ocojax.learners.experts import normalised

METHODS: dict[str, Callable[[], Learner]] = {
    "mlpoly": MLPoly,
    "boa": BOA,
    "adahedge": AdaHedge,
    "fixed-share": FixedShare,
}


def aggregate(
    forecasts: Any,
    target: Any,
    method: str | Learner = "mlpoly",
    *,
    loss: str = "squared",
    quantile: Numeric | None = None,
) -> Mixture:
    """Forecast each row by a mixture of the experts, learned from the rows before it.

    Row t's prediction is <w_t, forecasts_t>, and the learner then sees the gradient of its loss. So
    the total loss is within `bound` of every fixed mixture's, and not only of every expert's. The
    named methods need no tuning, and give the same weights in any units.

    Args:
        forecasts: [rounds, experts], or [..., rounds, experts] for a batch of series. NaN means
            that the expert is asleep. With a DataFrame, the results keep its index and names.
        target: [..., rounds]; or the name of a column of the DataFrame. A row whose target is NaN
            is forecast, and not learned from.
        method: "mlpoly", "boa", "adahedge", "fixed-share", or any learner on the simplex.
        loss: "squared", "absolute", "percentage" or "pinball".
        quantile: For the pinball loss; by default 0.5.

    >>> mix = aggregate([[1.0, 3.0], [2.0, 4.0], [3.0, 5.0]], [1.0, 2.0, float("nan")])
    >>> mix.predictions.tolist(), mix.weights[-1].tolist()
    ([2.0, 2.0, 3.0], [1.0, 0.0])
    """
    if hasattr(forecasts, "columns"):
        return _on_frame(forecasts, target, method, loss=loss, quantile=quantile)
    learner, forecast_loss = _learner(method), _loss(loss, quantile)
    traced = is_traced((forecasts, target, learner, forecast_loss))
    # Concrete data is worked on at once, even while some caller is being compiled.
    with contextlib.nullcontext() if traced else jax.core.eval_context():
        return _mixture(forecasts, target, learner, forecast_loss, traced, isinstance(method, str))


def _mixture(
    forecasts: Any,
    target: Any,
    learner: Learner,
    loss: ForecastLoss,
    traced: bool,
    scale_free: bool,
) -> Mixture:
    xp: Any = jnp if traced else np
    forecasts, target = (
        jnp.asarray(x, float) if traced else checks.real_array(name, x, gaps=True)
        for name, x in (("forecasts", forecasts), ("target", target))
    )
    if forecasts.ndim < 2 or forecasts.size == 0 or target.shape != forecasts.shape[:-1]:
        raise ValueError(
            "forecasts must have shape [rounds, experts] and target [rounds], with at least one of "
            f"each; got {forecasts.shape} and {target.shape}"
        )
    dtype = working_dtype(forecasts, target)
    awake = xp.isfinite(forecasts)
    complete = not traced and awake.all()
    if not traced:
        forecasts, target = (np.array(x, np.float64) for x in (forecasts, target))
        checks.require(
            "forecasts", forecasts, awake if complete else ~np.isinf(forecasts), "finite or NaN"
        )
        checks.require("target", target, ~np.isinf(target), "finite or NaN")
        if loss.name == "percentage":
            checks.require("target", target, target != 0, "nonzero for the percentage loss")

    # Subtracting on the host keeps float64's digits, however far the series is from zero.
    known = ~xp.isnan(target)
    errors = forecasts - xp.where(known, target, 0)[..., None]
    if loss.name == "percentage":
        errors /= xp.where(known, xp.abs(target), 1)[..., None]
    unit = _unit(errors, known) if scale_free and not traced else xp.ones(target.shape[:-1])
    errors *= 1 / unit[..., None, None]
    rounds, experts = forecasts.shape[-2:]
    series = (
        errors.reshape(-1, rounds, experts),
        known.reshape(-1, rounds),
    )
    if not traced:
        # Rows without a target change nothing, and let tomorrow's length share a compilation.
        rows = padded(rounds)
        series = to_device(series[0], dtype, rows, axis=1), to_device(series[1], rows=rows, axis=1)
    weights, last, regret, bound = _combine(Combiner(learner), loss, *series)
    if not traced and not np.isfinite(regret).all():
        raise ValueError(
            f"the losses overflow {dtype}: look for an outlier among the forecasts and targets"
        )

    weights = xp.array(xp.asarray(weights)[:, :rounds], forecasts.dtype).reshape(forecasts.shape)
    # Dividing by the weights' sum keeps their rounding from scaling the whole prediction.
    mass = xp.einsum("...d->...", weights)
    mixed = xp.einsum(
        "...d,...d->...", weights, forecasts if complete else xp.where(awake, forecasts, 0)
    )
    regret, bound = (xp.asarray(x).reshape(unit.shape) * unit**loss.degree for x in (regret, bound))
    return Mixture(
        predictions=mixed / xp.where(mass == 0, xp.nan, mass),
        weights=weights,
        next_weights=xp.asarray(last).reshape(*unit.shape, experts),
        regret=regret,
        bound=bound,
        forecasts=forecasts,
        target=target,
        loss=loss,
    )


@jax.jit
def _combine(
    combiner: Combiner, loss: ForecastLoss, errors: Array, known: Array
) -> tuple[Array, ...]:
    def combine(errors: Array, known: Array) -> tuple[Array, ...]:
        run = play(combiner, Forecasts(errors, known, loss), keep_decisions=True)
        assert run.decisions is not None
        seen = (~jnp.isnan(errors) & known[:, None]).any(0)
        seen |= ~seen.any()
        last = normalised(combiner.learner.decide(run.state.learner, Awake(seen)), seen)
        return jnp.where(jnp.isnan(errors), 0, run.decisions), last, run.regret, run.bound

    if len(errors) == 1:
        return tuple(x[None] for x in combine(errors[0], known[0]))
    return jax.vmap(combine)(errors, known)


def _unit(errors: np.ndarray, known: np.ndarray) -> np.ndarray:
    """For each series, a power of two near a typical error. It changes no weight, to the bit."""
    stride = math.ceil(errors.shape[-2] / 64)
    sizes = np.fmax.reduce(np.abs(errors[..., ::stride, :]), -1) * known[..., ::stride]
    counted = sizes > 0
    exponents = np.frexp(np.where(counted, sizes, 0))[1]
    return 2.0 ** (exponents.sum(-1) // np.maximum(counted.sum(-1), 1))


def _learner(method: str | Learner) -> Learner:
    if isinstance(method, Learner) and isinstance(method.domain, Simplex):
        return method
    name = method.lower().replace("_", "").replace("-", "") if isinstance(method, str) else None
    for known, make in METHODS.items():
        if name == known.replace("-", ""):
            return make()
    raise ValueError(
        f"method must be one of {', '.join(METHODS)}, or a learner on the simplex; got {method!r}"
    )


def _loss(name: str, quantile: Numeric | None) -> ForecastLoss:
    if name not in LOSSES:
        raise ValueError(f"loss must be one of {', '.join(LOSSES)}, got {name!r}")
    if quantile is not None and name != "pinball":
        raise ValueError("quantile is only for the pinball loss")
    level = 0.5 if quantile is None else quantile
    return ForecastLoss(name, checks.chance("quantile", level))


def _on_frame(frame: Any, target: Any, method: str | Learner, **options: Any) -> Mixture:
    import pandas as pd

    from ocojax.tables.frames import read_frame

    by_name = np.ndim(target) == 0
    table, columns = read_frame(frame, gaps=True, data=[str(target)] if by_name else [])
    values = table.values
    if by_name:
        from ocojax.tables.table import column_of

        column = column_of(str(target), table.names)
        target, values, columns = (
            values[:, column],
            np.delete(values, column, 1),
            columns.delete(column),
        )
    elif isinstance(target, pd.Series):
        if not target.index.equals(frame.index):
            raise ValueError("target and forecasts have different indexes: align them first")
        target = pd.to_numeric(target).to_numpy(np.float64, na_value=np.nan)
    if not by_name and np.shape(target) == values.shape[:1]:
        for name, series in zip(columns, values.T, strict=True):
            if np.array_equal(series, np.asarray(target, float), equal_nan=True):
                raise ValueError(
                    f"forecasts holds the target itself, as {name!r}: pass that name as target"
                )
    mix = aggregate(values, target, method, **options)
    return mix.replace(
        predictions=pd.Series(mix.predictions, frame.index, name="prediction"),
        weights=pd.DataFrame(mix.weights, frame.index, columns),
        next_weights=pd.Series(mix.next_weights, columns),
    )
