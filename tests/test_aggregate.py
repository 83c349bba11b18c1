import jax
import numpy as np
import pandas as pd
import pytest
import reference_learners as reference
from numpy.testing import assert_allclose, assert_array_equal

import ocojax as oco

pytestmark = pytest.mark.optimized

RNG = np.random.default_rng(0)
TARGET = 50 + np.cumsum(RNG.normal(size=150))
FORECASTS = TARGET[:, None] + RNG.normal(size=(150, 3)) * [1, 2, 3] + [1, -1, 0]
methods = pytest.mark.parametrize("method", ["mlpoly", "boa", "adahedge", "fixed-share"])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("electric", [1479.80, 1560.17, 1442.43, 1457.48]),
        ("regional", [1476.45, 1773.58, 1259.61, 1056.95]),
    ],
)
def test_the_published_errors_at_any_scale(shared_data, name, expected):
    frame = pd.read_csv(shared_data / f"{name}_load_experts.csv")
    mix = oco.aggregate(frame, "y")
    assert_allclose(
        [mix.best_expert_error, mix.mean_error, mix.best_mixture_error, mix.error], expected, 1e-5
    )
    for unit in (1e-9, 1e9):
        assert_allclose(
            oco.aggregate(unit * mix.forecasts, unit * mix.target).weights, mix.weights, 0, 1e-5
        )


@pytest.mark.parametrize(
    ("options", "slope"),
    [
        ({}, lambda error, y: 2 * error),
        ({"loss": "absolute"}, lambda error, y: np.sign(error)),
        ({"loss": "percentage"}, lambda error, y: np.sign(error) / y),
        ({"loss": "pinball", "quantile": 0.9}, lambda error, y: (error > 0) - 0.9),
    ],
)
def test_each_loss_is_linearised_and_its_best_mixture_is_best(options, slope):
    mix = oco.aggregate(FORECASTS, TARGET, **options)
    gradients = slope(mix.predictions - TARGET, TARGET)[:, None] * FORECASTS
    assert_allclose(mix.weights, list(reference.mlpoly(gradients)), 0, 1e-4)
    assert_allclose(
        mix.regret,
        np.sum(mix.weights * (gradients - gradients[:, :1]))
        - (gradients - gradients[:, :1]).sum(0).min(),
        1e-3,
    )
    assert mix.cumulative_regret()[-1].max() <= mix.regret <= mix.bound
    rivals = FORECASTS @ np.random.default_rng(1).dirichlet(np.ones(3), 3000).T
    least = mix.replace(forecasts=rivals).best_expert_error
    assert 0.995 * least < mix.best_mixture_error <= least


@methods
def test_no_look_ahead_no_units_and_no_learning_without_a_target(method):
    mix = oco.aggregate(FORECASTS, TARGET, method)
    assert mix.error < mix.mean_error
    changed = np.where(np.arange(150) == 64, 1e6, TARGET)
    assert_array_equal(
        oco.aggregate(FORECASTS, changed, method).predictions[:65], mix.predictions[:65]
    )
    far = oco.aggregate(1e30 * (FORECASTS + 1e6), 1e30 * (TARGET + 1e6), method)
    assert_allclose(far.weights, mix.weights, 0, 1e-4)

    unknown = np.isin(np.arange(150), [0, 20, 149])
    gappy = oco.aggregate(FORECASTS, np.where(unknown, np.nan, TARGET), method)
    without = oco.aggregate(FORECASTS[~unknown], TARGET[~unknown], method)
    assert_allclose(gappy.predictions[~unknown], without.predictions, 1e-6)
    assert_allclose(gappy.predictions[-1], without.next_weights @ FORECASTS[-1], 1e-6)


@methods
def test_sleeping_experts(method):
    two = oco.aggregate(FORECASTS[:, :2], TARGET, method)
    absent = oco.aggregate(FORECASTS * [1, 1, np.nan], TARGET, method)
    assert_allclose(absent.weights, np.pad(two.weights, [(0, 0), (0, 1)]), 0, 1e-5)
    assert_allclose(absent.best_mixture_error, two.best_mixture_error)
    assert absent.next_weights[2] == 0

    asleep = np.random.default_rng(2).random(FORECASTS.shape) < 0.4
    mix = oco.aggregate(np.where(asleep, np.nan, FORECASTS), TARGET, method)
    assert not mix.weights[asleep].any()
    assert_array_equal(np.isnan(mix.predictions), asleep.all(1))
    assert_allclose(mix.weights.sum(1), ~asleep.all(1), 1e-6)
    assert mix.cumulative_regret()[-1].max() <= mix.regret <= mix.bound
    twins = oco.aggregate(FORECASTS[:, [0, 0]], TARGET, method)
    assert_allclose(twins.weights, 0.5, 1e-6)


def test_one_expert_and_any_learner():
    assert (oco.aggregate(FORECASTS[:, :1], TARGET).weights == 1).all()
    hedge = oco.FTRL(oco.Entropy(100))
    mix = oco.aggregate(FORECASTS * [1, 1, np.nan], TARGET, hedge)
    gradients = 2 * (mix.predictions - TARGET)[:, None] * FORECASTS[:, :2]
    assert_allclose(
        mix.weights[:, :2], reference.varying_hedge(gradients, lambda *_: 100)[0], 0, 1e-5
    )


def test_a_batch_is_its_series_and_vmap_goes_through():
    forecasts, target = (
        np.stack([FORECASTS, 1e3 * FORECASTS[::-1]]),
        np.stack([TARGET, 1e3 * TARGET[::-1]]),
    )
    batch, mapped = oco.aggregate(forecasts, target), jax.vmap(oco.aggregate)(forecasts, target)
    for series in range(2):
        alone = oco.aggregate(forecasts[series], target[series])
        assert_allclose(batch.weights[series], alone.weights, 0, 1e-5)
        assert_allclose(batch.best_mixture_error[series], alone.best_mixture_error)
        assert_allclose(mapped.predictions[series], alone.predictions, 1e-4)


def test_a_dataframe_keeps_its_labels_and_its_faults_are_named():
    frame = pd.DataFrame(FORECASTS, pd.date_range("2024-01-01", periods=150), list("abc")).assign(
        y=TARGET
    )
    mix = oco.aggregate(frame.assign(date=20240000 + np.arange(150)), "y")
    assert list(mix.weights) == list("abc")
    assert mix.predictions.index.equals(frame.index)
    assert_allclose(mix.predictions, oco.aggregate(FORECASTS, TARGET).predictions)
    spoiled = frame.astype({"b": object})
    spoiled.iloc[3, 1] = "oops"
    for arguments, message in [
        ((spoiled, "y"), "row 3, column 'b': 'oops' is not a finite number"),
        ((frame.assign(when=np.arange(150)), "y"), "'when' may be a date"),
        ((frame[::-1], "y"), "not in order of date"),
        ((frame, frame["y"]), "holds the target itself"),
        ((frame, "z"), "no such column"),
        ((FORECASTS, TARGET[1:]), r"got \(150, 3\) and \(149,\)"),
        ((FORECASTS * [1, np.inf, 1], TARGET), r"forecasts\[0, 1\] is inf"),
        ((FORECASTS, TARGET, "ewa"), "method must be one of"),
    ]:
        with pytest.raises(ValueError, match=message):
            oco.aggregate(*arguments)


def test_concrete_data_inside_a_compiled_function():
    mix = oco.aggregate(FORECASTS, TARGET)
    assert jax.jit(lambda x: x * oco.aggregate(FORECASTS, TARGET).error)(1.0) == pytest.approx(
        mix.error
    )
    assert mix.best_expert == np.square(FORECASTS - TARGET[:, None]).sum(0).argmin()
