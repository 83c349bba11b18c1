"""Run every form of `aggregate` that is compiled as one kernel, beside the usual compilation.

    python scripts/check_small_loops.py

Run it on jax 0.10 and 0.11 after changing a learner of experts or the loop. A fault aborts it.
"""

import itertools

import jax
import numpy as np

import ocojax as oco
from ocojax.apps.aggregation import METHODS

if __name__ == "__main__":
    rng, losses = np.random.default_rng(0), itertools.cycle(["squared", "absolute", "pinball"])
    for method, experts in itertools.product(METHODS, (2, 3, 20, 33, 64, 300, 512)):
        forecasts, target, loss = rng.normal(size=(20, experts)), rng.normal(size=20), next(losses)
        with jax.enable_x64(experts in (3, 64)):
            named = oco.aggregate(forecasts, target, method, loss=loss)
            usual = oco.aggregate(forecasts, target, METHODS[method](), loss=loss)
        np.testing.assert_allclose(named.weights, usual.weights, 0, 1e-4)
    print(f"jax {jax.__version__}: all agree")
