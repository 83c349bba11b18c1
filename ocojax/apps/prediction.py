"""Guessing a sequence of bits at random, alone or with the advice of experts."""

import math

import jax
import jax.numpy as jnp
from jax import Array

from ocojax.adversaries import BitPrediction, ExpertAdvice
from ocojax.core import checks
from ocojax.core.fences import sum_of
from ocojax.core.module import Module, Numeric
from ocojax.domains import Box
from ocojax.engine import play
from ocojax.learners import FTRL
from ocojax.regularizers import Entropy, Euclidean


class Predictions(Module):
    """Randomised guesses. The outcomes must not depend on the draws.

    Attributes:
        probabilities: Each round's chance of saying 1, from the outcomes before that round.
        guesses: The bits that were drawn with those chances.
        mistakes: How many of those were wrong.
        expected_mistakes: Its mean over the draws, computed exactly.
        expected_regret: `expected_mistakes` less the best constant bit's, or the best expert's.
        bound: The guarantee on `expected_regret`.
    """

    probabilities: Array
    guesses: Array
    mistakes: Array
    expected_mistakes: Array
    expected_regret: Array
    bound: Array


def predict_bits(bits: Numeric, key: Array, sigma: Numeric | None = None) -> Predictions:
    """Guess each bit from those before it, by FTRL with f(w) = (sigma / 2) (w - 1/2)^2 on [0, 1].

    The expected regret is at most sigma / 8 + n / (2 sigma). The default, sigma = 2 sqrt(n), makes
    that sqrt(n) / 2.

    >>> run = predict_bits([0, 1] * 50, jax.random.key(0))
    >>> print(f"{run.expected_regret:.1f} <= {run.bound:.1f}")
    2.5 <= 2.5
    """
    key, game = checks.key(key), BitPrediction(bits)
    sigma = 2 * math.sqrt(game.length) if sigma is None else sigma
    # Decisions are w - 1/2, which shifts every loss by a constant and leaves regret as it is.
    run = play(FTRL(Euclidean(sigma, Box(-0.5, 0.5))), game, keep_decisions=True)
    assert run.decisions is not None
    return _guess(run.decisions + 0.5, None, game.bits, key, run.regret, run.bound)


def predict_with_experts(
    advice: Numeric, outcomes: Numeric, key: Array, sigma: Numeric | None = None
) -> Predictions:
    """Guess each outcome from `advice`, [rounds, experts] in [0, 1], as weighted by Hedge.

    The expected regret is at most sigma log d + n / (8 sigma). The default,
    sigma = sqrt(n / (8 log d)), makes that sqrt(n log(d) / 2).

    >>> outcomes = jnp.arange(100) % 2
    >>> advice = jnp.stack([outcomes, 1 - outcomes], axis=1)
    >>> run = predict_with_experts(advice, outcomes, jax.random.key(0))
    >>> print(f"{run.expected_regret:.1f} <= {run.bound:.1f}")
    3.2 <= 5.9
    """
    key, game = checks.key(key), ExpertAdvice(advice, outcomes)
    if sigma is None:
        sigma = math.sqrt(game.length / (8 * math.log(max(game.shape[0], 2))))
    run = play(FTRL(Entropy(sigma)), game, keep_decisions=True)
    assert run.decisions is not None
    return _guess(run.decisions, game.advice, game.outcomes, key, run.regret, run.bound)


@jax.jit
def _guess(
    decisions: Array, advice: Array | None, outcomes: Array, key: Array, regret: Array, bound: Array
) -> Predictions:
    probabilities = jnp.clip(decisions if advice is None else sum_of(decisions * advice, 1), 0, 1)
    guesses = jax.random.bernoulli(key, probabilities).astype(int)
    return Predictions(
        probabilities=probabilities,
        guesses=guesses,
        mistakes=jnp.sum(guesses != outcomes),
        expected_mistakes=jnp.sum(jnp.abs(outcomes - probabilities)),
        expected_regret=regret,
        bound=bound,
    )
