"""One contract, over every regularizer and combinator."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import ocojax as oco

TREE = {"bias": np.zeros(2), "mix": np.zeros((2, 2))}
BALL = oco.Euclidean(0.7, oco.Ball(1.3))

# Each in a shape where its modulus is sharp.
CATALOGUE = {
    "euclidean": (oco.Euclidean(0.7), (3,)),
    "ball": (BALL, (3,)),
    "box": (oco.Euclidean(0.7, oco.Box(-0.3, 0.7)), (3,)),
    "simplex": (oco.Euclidean(0.7, oco.Simplex()), (3,)),
    "l1 ball": (oco.Euclidean(0.7, oco.L1Ball(1.3)), (3,)),
    "qnorm": (oco.QNorm(1.4, 0.7, 1.3), (4,)),
    "entropy": (oco.Entropy(0.7, [0.2, 0.3, 0.5]), (3,)),
    "signed entropy": (oco.SignedEntropy(1.3, 0.7), (3,)),
    "tsallis": (oco.Tsallis(0.4, 0.7), (2,)),
    "log barrier": (oco.LogBarrier(0.7), (2,)),
    "schatten": (oco.Schatten(1.4, 0.7, 1.3), (2, 3)),
    "group": (oco.GroupNorm(1.4, 0.7, groups=[0, 1, 1]), (3, 2)),
    "von neumann": (oco.VonNeumann(0.7), (3, 3)),
    "elastic net": (oco.ElasticNet(0.3, 0.7, 1.6, 1.3), (3,)),
    "nuclear elastic net": (oco.NuclearElasticNet(0.3, 0.7), (3, 2)),
    "group elastic net": (oco.GroupElasticNet(0.3, 0.7, radius=1.3), (3, 2)),
}
COMBINED = {
    "along": (oco.Entropy(0.7).along(0), (3, 2)),
    "per leaf": (oco.per_leaf({"bias": BALL, "mix": oco.Entropy(2).along(1)}, TREE, 0.7), (6,)),
    "affine": (
        BALL.transformed(center=[1, 2, 3], stretch=2, linear=[0.5, 0, -1], constant=4),
        (3,),
    ),
    "spectral": (oco.Spectral(oco.Euclidean(0.7, oco.L1Ball(1.3))), (3, 2)),
    "convolution": (oco.InfimalConvolution(BALL, oco.Euclidean(2, oco.Box(0, 1))), (3,)),
    "envelope": (oco.moreau_envelope(oco.Entropy(0.7), 2), (3,)),
    "from conjugate": (
        oco.from_conjugate(jax.nn.logsumexp, oco.Simplex(), norm=1, modulus=1, sigma=0.7),
        (3,),
    ),
    "from penalty": (
        oco.from_penalty(lambda w: jnp.cosh(w).sum(), oco.Ball(1.3), norm=2, modulus=1, sigma=0.7),
        (3,),
    ),
}
EVERY = CATALOGUE | COMBINED

every = pytest.mark.parametrize(("f", "shape"), EVERY.values(), ids=list(EVERY))


def normal(seed, shape):
    return np.random.default_rng(seed).normal(size=shape)


@every
def test_the_checker_passes_it(f, shape):
    report = oco.check_regularizer(f, shape, jax.random.key(0), samples=64, steps=60)
    assert report.ok, str(report)
    assert report.modulus >= f.modulus * (1 - 1e-6)


@pytest.mark.parametrize(("f", "shape"), CATALOGUE.values(), ids=list(CATALOGUE))
def test_the_checker_rejects_a_modulus_overstated_by_a_tenth(f, shape):
    class Boastful(type(f)):
        @property
        def modulus(self):
            return 1.1 * super().modulus

    report = oco.check_regularizer(Boastful(**f.fields), shape, jax.random.key(1))
    assert_allclose(report.modulus, f.modulus, 2e-2)
    assert {"strong convexity", "smoothness"} <= {failure.name for failure in report.failures}
    example = next(failure for failure in report.failures if failure.name == "smoothness")
    with jax.enable_x64(True):
        a, b = example.points["a"], example.points["b"]
        gap = f.conjugate(b) - f.conjugate(a) - jnp.sum(f.conjugate_grad(a) * (b - a))
        assert gap > f.reduced_norm(b - a) ** 2 / (2.2 * f.modulus)


@every
def test_scaling_types_and_vmap_over_each_field(f, shape):
    theta = normal(0, shape).astype(np.float32)
    assert_allclose(f.scaled(3).conjugate(theta), 3 * f.conjugate(theta / 3), 1e-5, 1e-5)
    assert_allclose(f.scaled(3).modulus, 3 * f.modulus, 1e-6)
    with jax.enable_x64(True):
        for dtype in (jnp.bfloat16, jnp.float32):
            point = jax.ShapeDtypeStruct(shape, dtype)
            for method in (f.conjugate, f.conjugate_grad, f.value, f.norm, f.dual_norm):
                assert jax.eval_shape(method, point).dtype == dtype

    leaves, structure = jax.tree.flatten(f)

    def decide(index, leaf):
        changed = [*leaves[:index], leaf, *leaves[index + 1 :]]
        return jax.tree.unflatten(structure, changed).conjugate_grad(theta)

    pairs = [np.stack([leaf, 0.9 * leaf]) for leaf in leaves]
    batched = jax.jit(
        lambda pairs: [jax.vmap(decide, (None, 0))(*field) for field in enumerate(pairs)]
    )(pairs)
    for index, pair in enumerate(pairs):
        assert_allclose(batched[index], [decide(index, leaf) for leaf in pair], 1e-4, 1e-5, False)


@every
def test_derivatives_match_differences_and_are_finite_at_zero_and_ties(f, shape, x64):
    @jax.jit
    def derivatives(theta):
        by_field, jacobian = jax.jacrev(lambda f, x: f.conjugate_grad(x), (0, 1))(f, theta)
        return by_field, jacobian, jax.grad(lambda f: f.conjugate(theta))(f)

    theta, direction = normal(1, shape), normal(2, shape)
    ties = np.eye(*shape) if len(shape) == 2 else np.ones(shape)
    for point in (0 * theta, ties, 0.6 * theta, theta):
        found = derivatives(point)
        assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(found))
        # For q < 2 there is no derivative at zero.
        if point.any() or getattr(f, "q", 2) == 2:
            ahead, behind = (f.conjugate_grad(point + h * direction) for h in (1e-6, -1e-6))
            slope = np.tensordot(found[1], direction, len(shape))
            assert_allclose(slope, (ahead - behind) / 2e-6, 1e-4, 1e-4)
    shrunk = jax.tree.map(lambda x: x * (1 - 1e-7), f)
    along_fields = sum(map(np.vdot, jax.tree.leaves(found[2]), jax.tree.leaves(f)))
    assert_allclose(along_fields, (f.conjugate(theta) - shrunk.conjugate(theta)) / 1e-7, 1e-5, 1e-5)


@every
@pytest.mark.parametrize("algorithm", [oco.FTRL, oco.MirrorDescent])
def test_each_learner_keeps_its_bound(f, shape, algorithm):
    losses = (0.3 * normal(3, (60, *shape)) + 0.1).astype(np.float32)
    options = {} if f.domain.bounded else {"comparator": np.full(shape, -0.5)}
    run = oco.play(algorithm(f.scaled(3)), oco.LinearLosses(losses), keep_decisions=True, **options)
    best = -f.domain.support(-losses.sum(0)) if f.domain.bounded else -0.5 * losses.sum()
    assert_allclose(run.regret, np.sum(run.decisions * losses) - best, 1e-4, 1e-4)
    assert run.regret <= run.bound < np.inf
    assert jax.vmap(f.domain.contains)(run.decisions).all()
    if algorithm is oco.FTRL:
        assert_allclose(run.weights, f.conjugate_grad(-losses.sum(0) / 3), 1e-4, 1e-5)
