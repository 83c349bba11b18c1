"""Stochastic mirror descent's excess falls as 1/sqrt(T) on a set, and as 1/T on f + loss."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
from harness import Experiment

import ocojax as oco

experiment = Experiment(
    __file__,
    __doc__,
    quick={
        "rows": 2000,
        "dim": 20,
        "sigma": 0.1,
        "seeds": 16,
        "steps": [4000, 16_000, 64_000],
    },
    full={"seeds": 64, "steps": [1000, 10_000, 100_000, 1_000_000]},
)
size, rng = experiment.size, np.random.default_rng(0)
X = rng.choice(np.float32([-1, 1]), (size.rows, size.dim))
y = np.sign(X[:, 0] + X[:, 1] + 0.5 * X[:, 2] + 1.5 * rng.normal(size=size.rows))
keys = jax.random.split(jax.random.key(0), size.seeds)
margins = jnp.asarray(y[:, None] * X)


def on_the_simplex(key, steps):
    """The mean iterate's excess in mean hinge loss, which is linear on the simplex. Here V = 1."""
    rate = np.sqrt(2 * np.log(size.dim) / steps)
    optimizer = optax.chain(
        oco.optim.dual_averaging(rate, oco.Entropy()), oco.optim.average_iterates()
    )

    def step(carry, row):
        w, state = carry
        update, state = optimizer.update(-margins[row], state, w)
        return (w + update, state), None

    start = jnp.full(size.dim, 1 / size.dim)
    rows = jax.random.randint(key, (steps,), 0, size.rows)
    (_, state), _ = jax.lax.scan(step, (start, optimizer.init(start)), rows)
    return margins.mean(0).max() - margins.mean(0) @ oco.optim.averaged_params(state)


f = oco.Euclidean(size.sigma)
least = oco.minimize("hinge", X, y, f, 3e-6).objective
table = []
for steps in size.steps:
    excess = jax.vmap(on_the_simplex, (0, None))(keys, steps).mean()
    table.append(("mean loss on the simplex", steps, excess, np.sqrt(2 * np.log(size.dim) / steps)))
    fits = jax.vmap(
        lambda key, steps=steps: oco.minimize(
            "hinge", X, y, f, 0, method="smd", batch_size=1, max_steps=steps, key=key
        )
    )(keys)
    bound = 2 * size.dim / (size.sigma * (steps + 1))
    table.append(("f + mean loss", steps, (fits.objective - least).mean(), bound))

table = pd.DataFrame(table, columns=["problem", "steps", "excess", "bound"]).astype(
    {"excess": float}
)
problems, slopes = table.groupby("problem", sort=False), []
for panel, (_, rows) in zip(experiment.panels(*table["problem"].unique()), problems, strict=True):
    slopes.append(np.polyfit(np.log(rows["steps"]), np.log(rows["excess"]), 1)[0])
    experiment.curves(panel, rows, "steps", "excess", bound="bound")
experiment.finish(
    table,
    {
        "the excess is under the bound": (table["excess"] <= table["bound"]).all(),
        "the first slope is near -1/2": abs(slopes[0] + 0.5) < 0.15,
        "the second slope is near -1": abs(slopes[1] + 1) < 0.2,
    },
)
