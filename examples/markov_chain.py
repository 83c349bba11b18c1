"""A Flax model whose transition matrix stays row-stochastic, with no softmax in the model.

pip install flax && python examples/markov_chain.py
"""

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import linen as nn
from flax.training.train_state import TrainState

import ocojax as oco

STATES = 5


class Chain(nn.Module):
    @nn.compact
    def __call__(self, state):
        """The distribution of the next state."""
        return nn.Dense(STATES, use_bias=False, name="transitions")(nn.one_hot(state, STATES))


def sample_path(transitions, length, rng):
    path = [0]
    for chance in rng.random(length):
        path.append(np.searchsorted(transitions[path[-1]].cumsum(), chance))
    return np.array(path)


@jax.jit
def train_step(state, before, after):
    def surprise(params):
        chances = state.apply_fn(params, before)
        return -jnp.log(jnp.take_along_axis(chances, after[:, None], 1)).mean()

    return state.apply_gradients(grads=jax.grad(surprise)(state.params))


def main():
    rng = np.random.default_rng(0)
    truth = rng.dirichlet(np.ones(STATES), STATES)
    path = sample_path(truth, 50_000, rng)

    rows, model = oco.Entropy().along(-1), Chain()
    params = oco.optim.into_domain(model.init(jax.random.key(0), path[:1]), rows)
    rate = optax.linear_schedule(0.05, 0, 2000)
    optimizer = optax.chain(
        oco.optim.center_gradients(rows), optax.adam(rate), oco.optim.mirror_step(rows)
    )
    state = TrainState.create(apply_fn=model.apply, params=params, tx=optimizer)
    for batch in rng.integers(len(path) - 1, size=(2000, 256)):
        state = train_step(state, path[batch], path[batch + 1])

    learned = np.asarray(state.params["params"]["transitions"]["kernel"])
    print("row sums:", learned.sum(1))
    print(f"largest error in a transition probability: {np.abs(learned - truth).max():.3f}")
    return learned, truth


if __name__ == "__main__":
    main()
