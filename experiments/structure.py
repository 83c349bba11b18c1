"""With shared features, low rank or a few good kernels, the matching norm beats l2."""

import jax.numpy as jnp
import numpy as np
import pandas as pd
from harness import Experiment

import ocojax as oco

experiment = Experiment(
    __file__,
    __doc__,
    quick={"rounds": 1000, "features": 200, "tasks": 20, "kernels": 40},
    full={"rounds": 2000, "features": 500, "tasks": 40, "kernels": 100},
)
size, rng = experiment.size, np.random.default_rng(0)
n, d, k = size.rounds, size.features, size.tasks
X, curves, kept = rng.choice(np.float32([-1, 1]), (n, d, k)), {}, []


def absolute_errors(W, row):
    return jnp.abs(jnp.sum(W * row[0], 0) - row[1]).sum()


def compare(title, X, target, radius, **structure):
    """Both learners know the target's size in their own norm, and are tuned by their theorem."""
    y, asked = (
        np.sum(X * target[None], 1),
        {"comparator": target, "checkpoints": np.arange(1, 11) * n // 10},
    )
    run, guarantee = oco.learn_structured("absolute", X, y, radius, **structure, **asked)
    f = oco.Euclidean(np.sqrt(n * X[0].size) / np.linalg.norm(target))
    plain = oco.play(oco.FTRL(f), oco.Losses(absolute_errors, (X, y), target.shape), **asked)
    curves[title] = run.curve.loss, plain.curve.loss
    kept.append(run.regret <= guarantee)


shared = np.outer(np.arange(d) < 2, rng.choice([-1.0, 1.0], k))
compare("Tasks that share features", X, shared, 2 * np.sqrt(k))
low = np.outer(rng.choice([-1.0, 1.0], d), rng.choice([-1.0, 1.0], k)) / np.sqrt(d)
compare("Tasks of rank one", X, low, np.sqrt(k), structure="low rank")
compare("Group lasso", X[..., 0], 1.0 * (np.arange(d) < 2), np.sqrt(2), groups=np.arange(d) // 2)

inputs = rng.normal(size=(size.kernels, n, 1)).astype(np.float32)
grams, y = np.cos(2 * (inputs - inputs.swapaxes(1, 2))), np.sin(2 * inputs[0, :, 0])
runs = (
    oco.learn_kernels("absolute", grams, y, 1),
    oco.learn_kernels("absolute", grams.sum(0)[None], y, 1),
)
curves["One good kernel"] = [
    np.cumsum(abs(run.predictions - y))[n // 10 - 1 :: n // 10] for run in runs
]
kept.append(runs[0].regret <= runs[0].bound)

table = pd.DataFrame(
    (title, name, (tenth + 1) * n // 10, float(loss))
    for title, pair in curves.items()
    for name, curve in zip(("structured", "Euclidean"), pair, strict=True)
    for tenth, loss in enumerate(np.asarray(curve))
).set_axis(["problem", "learner", "rounds", "loss"], axis=1)
for panel, title in zip(experiment.panels(*curves), curves, strict=True):
    experiment.curves(panel, table[table["problem"] == title], "rounds", "loss", by="learner")
    panel.set(xscale="linear", yscale="linear", ylim=0)
wins = {
    f"{title}: the structured learner wins": ours[-1] < plain[-1]
    for title, (ours, plain) in curves.items()
}
experiment.finish(table, {"regret is under the bound": all(kept), **wins})
