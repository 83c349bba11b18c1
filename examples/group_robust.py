"""Train for the worst group: descent on the model, and mirror ascent on the groups' weights.

    python examples/group_robust.py

A spurious feature agrees with the label in a large group, and disagrees in a small one.
"""

import jax
import jax.numpy as jnp
import numpy as np
import optax

import ocojax as oco


def make_data(rng, size=4000):
    group, y = (rng.random(size) < 0.05).astype(int), rng.choice([-1, 1], size)
    signal = y + rng.normal(size=size)
    spurious = y * (1 - 2 * group) + 0.3 * rng.normal(size=size)
    return np.stack([signal, spurious], 1), y, np.eye(2)[group]


def train(X, y, members, ascent_rate, steps=1000):
    def objective(params):
        losses = jax.nn.softplus(-y * (X @ params["model"]))
        return params["groups"] @ (losses @ members / members.sum(0))

    # A negative rate climbs.
    players = {
        "model": optax.sgd(0.5),
        "groups": oco.optim.mirror_descent(-ascent_rate, oco.Entropy()),
    }
    optimizer = optax.chain(
        optax.partition(players, {name: name for name in players}), oco.optim.average_iterates()
    )

    def step(carry, _):
        params, state = carry
        updates, state = optimizer.update(jax.grad(objective)(params), state, params)
        return (optax.apply_updates(params, updates), state), None

    params = {"model": jnp.zeros(2), "groups": jnp.asarray(members.mean(0))}
    (_, state), _ = jax.lax.scan(step, (params, optimizer.init(params)), length=steps)
    return oco.optim.averaged_params(state)


def main():
    rng = np.random.default_rng(0)
    data, (X, y, members) = make_data(rng), make_data(rng)
    worst = {}
    for name, ascent_rate in (("mean loss", 0.0), ("worst group", 0.1)):
        params = train(*data, ascent_rate)
        accuracy = (np.sign(X @ params["model"]) == y) @ members / members.sum(0)
        print(f"{name:12} accuracy by group {accuracy.round(2)}, weights {params['groups']}")
        worst[name] = accuracy.min()
    return worst


if __name__ == "__main__":
    main()
