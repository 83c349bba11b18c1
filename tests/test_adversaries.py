import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.extend.random import threefry_2x32
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import ocojax as oco
from ocojax.adversaries import BetterExpert, CoinFlips, GaussianNoise, SwitchingExpert, draws

KEY = jax.random.key(0)


def test_the_generator_is_threefry():
    key, counters = jnp.uint32([123, 4_000_000_000]), jnp.arange(10, dtype=jnp.uint32) ** 9
    ours = draws.threefry(tuple(key), counters[:5], counters[5:])
    assert_array_equal(jnp.concatenate(ours), threefry_2x32(key, counters))


@pytest.mark.parametrize(
    "adversary",
    [CoinFlips(3), CoinFlips(3, 0.3), GaussianNoise(3), SwitchingExpert(3, period=20)],
    ids=repr,
)
def test_draws_depend_on_the_key_and_the_round_alone(adversary):
    rows = jax.jit(adversary.rows, static_argnums=2)
    whole = rows(KEY, 0, 200)
    for start in (1, 32, 63, 150):
        assert_allclose(rows(KEY, start, 50), whole[start : start + 50], 1e-6)
    assert np.any(rows(jax.random.key(1), 0, 200) != whole)
    with jax.enable_x64(True):
        assert_allclose(adversary.rows(KEY, 0, 200), whole, 1e-6)


@pytest.mark.parametrize("p", [0, 0.001, 0.3, 0.5, 0.75, 1])
def test_coins_have_their_bias_and_are_independent(p):
    n = 100_000
    flips = np.asarray(CoinFlips(4, p).rows(KEY, 0, n))
    assert set(np.unique(flips)) <= {0, 1}
    assert_allclose(flips.mean(0), p, atol=4 * np.sqrt(p * (1 - p) / n))
    if 0.1 < p < 1:
        lagged = np.concatenate([flips[lag : n - 32 + lag] for lag in (0, 1, 32)], axis=1)
        assert_allclose(np.corrcoef(lagged.T), np.eye(12), atol=4.5 / np.sqrt(n))


def test_noise_is_normal():
    noise = np.asarray(GaussianNoise(2, scale=3, mean=[0, 5]).rows(KEY, 0, 50_000))
    assert stats.kstest(noise[:, 0], stats.norm(0, 3).cdf).pvalue > 0.01
    assert stats.kstest(noise[:, 1], stats.norm(5, 3).cdf).pvalue > 0.01


def test_the_better_expert_has_its_gap_and_switches_on_time():
    assert_allclose(BetterExpert(3, 0.2).rows(KEY, 0, 40_000).mean(0), [0.5, 0.5, 0.3], atol=0.01)
    periods = SwitchingExpert(3, 0.2, period=1000).rows(KEY, 0, 4000).reshape(4, 1000, 3)
    assert periods.mean(1).argmin(1).tolist() == [0, 1, 2, 0]


def test_bit_prediction_by_hand_and_in_expectation():
    bits = np.random.default_rng(0).random(400) < 0.8
    chances = np.clip(0.5 + (np.cumsum(2 * bits - 1) - (2 * bits - 1)) / 40, 0, 1)
    runs = jax.vmap(lambda key: oco.predict_bits(bits, key))(jax.random.split(KEY, 400))
    assert_allclose(runs.probabilities[0], chances, atol=1e-6)
    expected = np.abs(bits - chances).sum()
    assert_allclose(runs.expected_mistakes, expected, 1e-6)
    assert_allclose(runs.expected_regret, expected - (~bits).sum(), 1e-5)
    assert_allclose(runs.bound, np.sqrt(400) / 2, 1e-5)
    assert_array_equal(runs.mistakes, (runs.guesses != bits[None]).sum(1))
    assert runs.mistakes.std() > 0
    assert abs(runs.mistakes.mean() - expected) < 4 * runs.mistakes.std() / 20


def test_bit_prediction_as_a_game_counts_expected_mistakes():
    learner = oco.FTRL(oco.Euclidean(2, oco.Box(0, 1)))
    run = oco.play(learner, oco.adversaries.BitPrediction([1, 1, 0, 1]))
    assert (run.loss, run.regret) == (1 + 0.5 + 1 + 0.5, 2)


def test_expert_advice_by_hand():
    rng = np.random.default_rng(1)
    advice, outcomes = rng.random((200, 4)), rng.integers(2, size=200)
    losses, sigma = np.abs(outcomes[:, None] - advice), np.sqrt(200 / (8 * np.log(4)))
    weights = np.exp((losses - np.cumsum(losses, 0)) / sigma)
    weights /= weights.sum(1, keepdims=True)
    run = oco.predict_with_experts(advice, outcomes, KEY)
    assert_allclose(run.probabilities, (weights * advice).sum(1), 1e-5)
    assert_allclose(run.expected_mistakes, (weights * losses).sum(), 1e-5)
    assert_allclose(run.expected_regret, (weights * losses).sum() - losses.sum(0).min(), 1e-5)
    assert run.expected_regret <= run.bound <= np.sqrt(200 * np.log(4) / 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: CoinFlips(0), "dim must be between 1"),
        (lambda: CoinFlips(2, 1.5), r"p must be in \[0, 1\]"),
        (lambda: BetterExpert(2, 0.6), "gap must be in"),
        (lambda: GaussianNoise(2, mean=[1, 2, 3]), "mean must be a number or have shape"),
        (lambda: oco.adversaries.Attack(1), "dim must be between 2"),
        (lambda: oco.predict_bits([0, 2], KEY), r"bits\[1\] is 2"),
        (lambda: oco.predict_bits([0, 1], None), "key must be"),
        (lambda: oco.predict_with_experts([[0.5, 1.5]], [1], KEY), r"advice\[0, 1\] is 1.5"),
        (lambda: oco.predict_with_experts([[0.5]], [1, 0], KEY), "advice must have shape"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
