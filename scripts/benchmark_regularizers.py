"""Time projections beside optax's, and matrix conjugate gradients beside their decomposition.

    python scripts/benchmark_regularizers.py

Both sides are compiled, and agree before they are timed. Each one's median time counts.
"""

import jax
import jax.numpy as jnp
import numpy as np
import optax
from timing import microseconds

import ocojax as oco

RNG = np.random.default_rng(0)


def projections():
    print("\n| projection | entries | ocojax, µs | optax's time over it | called directly |")
    print("|---|---|---|---|---|")
    pairs = [
        (oco.Simplex(), optax.projections.projection_simplex),
        (oco.L1Ball(1), optax.projections.projection_l1_ball),
    ]
    for domain, peer in pairs:
        for size in (10, 100, 1000, 10**4, 10**5, 10**6):
            f, x = oco.Euclidean(domain=domain), jnp.asarray(RNG.normal(size=size), float)
            ours, theirs = jax.jit(f.conjugate_grad), jax.jit(peer)
            np.testing.assert_allclose(ours(x), theirs(x), atol=1e-5)
            inside, other, direct = microseconds(
                *(lambda call=call, x=x: call(x) for call in (ours, theirs, f.conjugate_grad))
            )
            name, ratios = type(domain).__name__, f"{other / inside:.1f}x | {other / direct:.1f}x"
            print(f"| {name} | {size:,} | {inside:.0f} | {ratios} |", flush=True)


def matrices():
    print("\n| conjugate_grad | shape | µs | over the decomposition alone |\n|---|---|---|---|")
    svd = jax.jit(lambda x: jnp.linalg.svd(x, full_matrices=False))
    cases = [(oco.Schatten(1.5), svd, shape) for shape in [(32, 32), (300, 300), (2000, 100)]]
    cases += [(oco.NuclearElasticNet(1), svd, (300, 300))]
    cases += [(oco.VonNeumann(), jax.jit(jnp.linalg.eigh), (n, n)) for n in (32, 300, 1000)]
    for f, decompose, shape in cases:
        x = jnp.asarray(RNG.normal(size=shape), float)
        ours, floor = microseconds(
            *(lambda call=call, x=x: call(x) for call in (f.conjugate_grad, decompose))
        )
        size = " x ".join(map(str, shape))
        print(f"| {type(f).__name__} | {size} | {ours:,.0f} | {ours / floor:.2f} |", flush=True)


if __name__ == "__main__":
    print(f"jax {jax.__version__}, {jax.devices()[0].device_kind}")
    projections()
    matrices()
