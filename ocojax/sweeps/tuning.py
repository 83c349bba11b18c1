"""The sigma that minimises a learner's bound at each horizon."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ocojax.adversaries import StreamedLosses
from ocojax.core.module import Numeric
from ocojax.domains import Point
from ocojax.engine.game import Game
from ocojax.regularizers import Regularizer


def tuned_sigmas(game: Game, horizons: np.ndarray, radius: Numeric | None) -> Array:
    losses, f = game.adversary, game.learner.geometry
    if f is None or not isinstance(losses, StreamedLosses):
        return _tuned(game, horizons, radius, None)
    squares, length = np.zeros(len(horizons)), losses.window_rounds
    for first in range(0, horizons[-1], length):
        window = losses.window(first, length)
        norms = np.asarray(_reduced_norms(f.with_sigma(1), window.array), np.float64)
        squares += np.append(0, np.cumsum(norms**2))[np.clip(horizons - first, 0, length)]
    return _tuned(game.replace(adversary=window), horizons, radius, np.sqrt(squares / horizons))


@jax.jit
def _reduced_norms(f: Regularizer, rows: Array) -> Array:
    return jax.vmap(f.reduced_norm)(rows)


@jax.jit
def _tuned(game: Game, horizons: Array, radius: Array | None, measured: Array | None) -> Array:
    game = game.in_working_dtype()
    if game.learner.geometry is None:
        raise ValueError(f"sigma='tuned' needs the regularizer of {type(game.learner).__name__}")
    h, adversary, zeros = game.learner.geometry.with_sigma(1), game.adversary, game.zeros
    if isinstance(game.comparators, Point):
        spread = h.height(game.comparators.point)
    else:
        spread = (h if radius is None else h.within(radius)).range(zeros.shape)

    def tune(rounds: Array, measured: Array | None) -> Array:
        lipschitz = adversary.lipschitz(h, rounds) if measured is None else measured
        if lipschitz is None:
            raise ValueError(
                f"sigma='tuned' needs the size of the gradients of {type(adversary).__name__}: "
                "pass gradient_bound to Losses, give your adversary a lipschitz method, "
                "or list sigmas"
            )
        sigma = game.learner.tuned_sigma(lipschitz, spread, rounds.astype(zeros.dtype))
        # Gradients that tell no decisions apart leave every sigma with no regret. With D = 0 the
        # first decision is the comparator, and the best sigma is one so large that it stays.
        stay = lipschitz * rounds / jnp.finfo(zeros.dtype).eps
        return jnp.where(lipschitz == 0, 1, jnp.where(spread == 0, stay, sigma))

    return jax.vmap(tune)(horizons, measured)
