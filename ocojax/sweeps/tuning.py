"""The sigma that minimises a learner's bound at each horizon."""

import jax
import jax.numpy as jnp
from jax import Array

from ocojax.domains import Point
from ocojax.engine.game import Game


@jax.jit
def tuned_sigmas(game: Game, horizons: Array, radius: Array | None) -> Array:
    game = game.in_working_dtype()
    if game.learner.geometry is None:
        raise ValueError(f"sigma='tuned' needs the regularizer of {type(game.learner).__name__}")
    h, adversary, zeros = game.learner.geometry.with_sigma(1), game.adversary, game.zeros
    if isinstance(game.comparators, Point):
        spread = h.height(game.comparators.point)
    else:
        spread = (h if radius is None else h.within(radius)).range(zeros.shape)

    def tune(rounds: Array) -> Array:
        lipschitz = adversary.lipschitz(h, rounds)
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

    return jax.vmap(tune)(horizons)
