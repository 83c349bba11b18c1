"""The catalogue and its combinators, against independent answers."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, optimize, special

import ocojax as oco

RNG = np.random.default_rng(0)
THETA, MATRIX = RNG.normal(size=5), RNG.normal(size=(4, 3))


@pytest.mark.parametrize("alpha", [0, 0.01, 0.5, 0.99])
@pytest.mark.parametrize("scale", [1e-3, 1, 1e6])
def test_power_laws_match_a_root_finder_in_float32(alpha, scale):
    theta = (scale * np.random.default_rng(1).normal(size=300)).astype(np.float32)
    behind = (1 - alpha) * (theta.max() - theta.astype(np.float64)) / 2

    def weights(level):
        return (level + behind) ** (-1 / (1 - alpha))

    expected = weights(optimize.brentq(lambda t: weights(t).sum() - 1, 1, 300, xtol=1e-15))
    f = oco.Tsallis(alpha, 2) if alpha else oco.LogBarrier(2)
    assert_allclose(f.conjugate_grad(theta), expected, 2e-5, 1e-7)
    tsallis = (300 ** (1 - alpha) - np.sum(expected**alpha)) / (alpha * (1 - alpha) or 1)
    h = tsallis if alpha else -np.log(300 * expected).sum()
    assert_allclose(f.conjugate(theta), expected @ theta - 2 * h, 2e-5, 1e-6)


@pytest.mark.parametrize(
    ("f", "shape", "expected"),
    [
        (oco.SignedEntropy(2, 3), 4, 3 * np.log(8)),
        (oco.Tsallis(0.5, 3), 4, 3 * 4),
        (oco.VonNeumann(3), (4, 4), 3 * np.log(4)),
        (oco.Schatten(1.5, 3, 2), (4, 2), 6),
        (oco.ElasticNet(1, 3, radius=2), 4, 3 * (2 + 4)),
        (oco.Entropy(3).along(-1), (2, 4), 6 * np.log(4)),
        (oco.Entropy(3).transformed(center=1, stretch=2), 4, 3 * np.log(4)),
        (oco.from_penalty(lambda w: w @ w, oco.Box(-1, 2), norm=2, modulus=2), 4, 16),
    ],
)
def test_ranges_are_attained_at_a_best_point(f, shape, expected):
    assert_allclose(f.range(shape), expected, 1e-5)
    assert_allclose(f.height(f.domain.best_point(np.ones(shape))), expected, 1e-4)


def test_supports_of_the_matrix_domains():
    singular, square = linalg.svdvals(MATRIX), MATRIX[:3]
    cases = [
        (oco.Schatten(1.5, radius=2), MATRIX, 2 * np.linalg.norm(singular, 3)),
        (oco.GroupNorm(1.5, radius=2), MATRIX, 2 * np.linalg.norm(np.linalg.norm(MATRIX, 2, 1), 3)),
        (oco.VonNeumann(), square, linalg.eigvalsh(square + square.T).max() / 2),
    ]
    for f, theta, expected in cases:
        best = f.domain.best_point(theta)
        assert_allclose([f.domain.support(theta), jnp.sum(best * theta)], expected, 1e-5)
        assert f.domain.contains(best)
        assert not f.domain.contains(1.01 * best)


def test_von_neumanns_derivative_at_zero():
    h = MATRIX[:3] + MATRIX[:3].T
    _, slope = jax.jvp(oco.VonNeumann().conjugate_grad, (jnp.zeros((3, 3)),), (jnp.float32(h),))
    assert_allclose(slope, h / 3 - np.trace(h) * np.eye(3) / 9, atol=1e-6)


@pytest.mark.parametrize("f", [oco.QNorm(2, 2), oco.Schatten(2, 2), oco.GroupNorm(2, 2)], ids=repr)
def test_the_hessian_of_a_quadratic_conjugate_at_zero(f):
    hessian = jax.hessian(f.conjugate)(jnp.zeros((3, 2)))
    assert_allclose(hessian.reshape(6, 6), np.eye(6) / 2, atol=1e-6)


def test_a_float32_derivative_across_nearly_equal_singular_values():
    f, direction = oco.Schatten(1.3), np.float32(MATRIX[:3])
    for gap in (1e-6, 1e-4, 1e-2):
        theta = np.diag(np.float32([1, 1 + gap, 0.5]))
        _, single = jax.jvp(f.conjugate_grad, (theta,), (direction,))
        with jax.enable_x64(True):
            ends = [f.conjugate_grad(theta + h * direction.astype(float)) for h in (1e-7, -1e-7)]
            assert_allclose(single, (ends[0] - ends[1]) / 2e-7, atol=3e-4)


def test_elastic_nets_give_exact_zeros_and_low_rank():
    soft = np.sign(THETA) * np.maximum(np.abs(THETA) - 0.4, 0) / 2
    assert_allclose(oco.ElasticNet(0.2, 2).conjugate_grad(THETA), soft, 1e-6)
    left, values, right = linalg.svd(MATRIX, full_matrices=False)
    cut = values[1:].mean()
    expected = left * np.maximum(values - cut, 0)[None] @ right
    assert_allclose(oco.NuclearElasticNet(cut).conjugate_grad(MATRIX), expected, atol=1e-6)
    w = oco.GroupElasticNet(1, groups=["b", "a", "b", "c"]).conjugate_grad([3, 0.9, 4, -2])
    assert_allclose(w, [2.4, 0, 3.2, -1], 1e-6)


def test_separable_sums_act_piece_by_piece():
    assert_allclose(oco.Entropy().along(0).conjugate_grad(MATRIX), special.softmax(MATRIX, 0), 1e-6)
    stack = np.stack([MATRIX, 2 * MATRIX], 1)
    f = oco.Schatten(1.5)
    assert_allclose(f.along((0, 2)).conjugate(stack), 5 * f.conjugate(MATRIX), 1e-5)
    theta = {"mix": MATRIX, "rest": [THETA, THETA[:2]]}
    f = oco.per_leaf({"mix": oco.Entropy().along(-1), "rest": oco.Euclidean(4)}, theta)
    w = f.conjugate_grad(theta)
    assert_allclose(w["mix"], special.softmax(MATRIX, 1), 1e-6)
    assert_allclose(w["rest"][1], THETA[:2] / 4, 1e-6)
    assert_allclose(f.conjugate(f.pack(theta)), f.conjugate(theta))


def test_rows_on_simplices_keep_float32_digits_under_offsets():
    losses = np.random.default_rng(2).random((5000, 2, 3), np.float32)
    losses[:, 1] += 1e4
    together = oco.play(oco.FTRL(oco.Entropy().along(-1)), oco.LinearLosses(losses))
    apart = [oco.play(oco.FTRL(oco.Entropy()), oco.LinearLosses(losses[:, k])) for k in (0, 1)]
    assert_allclose(together.regret, apart[0].regret + apart[1].regret, 1e-5)


def test_an_envelope_is_the_minimum_that_defines_it(x64):
    def total(x):
        return np.linalg.norm(x, 1.5) ** 2 / 2 + 3 / 2 * np.sum((THETA - x) ** 2)

    envelope = oco.moreau_envelope(oco.QNorm(1.5), 3)
    assert_allclose(envelope.value(THETA), optimize.minimize(total, THETA).fun, 1e-8)
    assert_allclose(envelope.modulus, 1 / (2 + 1 / 3))
    huber = oco.moreau_envelope(oco.norm_function(1), 2)
    assert_allclose(huber.value(THETA), 2 * special.huber(0.5, THETA).sum())
    assert_allclose(jax.grad(huber.value)(THETA), np.clip(2 * THETA, -1, 1))
    distance = oco.moreau_envelope(oco.Indicator(oco.Ball(0.5)), 2)
    assert_allclose(distance.value(THETA), (np.linalg.norm(THETA) - 0.5) ** 2)


@pytest.mark.parametrize("order", [1, 1.5, 2, 4, np.inf])
def test_a_norm_and_its_dual_ball(order):
    f = oco.norm_function(order, 2)
    assert_allclose(f.value(THETA), 2 * np.linalg.norm(THETA, order), 1e-6)
    assert (f.conjugate(f.grad(THETA)), f.conjugate(1.01 * f.grad(THETA))) == (0, np.inf)


@pytest.mark.parametrize(
    ("own", "built_in"),
    [
        (
            oco.from_penalty(lambda w: w @ jnp.log(5 * w), oco.Simplex(), norm=1, modulus=1),
            oco.Entropy(),
        ),
        (
            oco.from_penalty(lambda w: w @ w / 2, oco.Simplex(), norm=2, modulus=1),
            oco.Euclidean(1, oco.Simplex()),
        ),
        (
            oco.from_penalty(lambda w: -jnp.log(5 * w).sum(), oco.Simplex(), norm=1, modulus=2),
            oco.LogBarrier(),
        ),
        (
            oco.from_penalty(lambda w: jnp.linalg.norm(w, 1.7) ** 2 / 2, norm=1.7, modulus=0.7),
            oco.QNorm(1.7),
        ),
        (
            oco.from_conjugate(lambda x: jnp.linalg.norm(x, 3) ** 2 / 2, norm=1.5, modulus=0.5),
            oco.QNorm(1.5),
        ),
    ],
    ids=["entropy", "simplex", "log barrier", "qnorm", "qnorm's conjugate"],
)
def test_a_users_own_matches_the_built_in_in_float32(own, built_in):
    for theta in (0 * THETA, THETA, 30 * THETA):
        w = built_in.conjugate_grad(theta)
        assert_allclose(own.conjugate_grad(theta), w, 1e-4, 2e-5)
        assert_allclose(own.conjugate(theta), built_in.conjugate(theta), 1e-5, 1e-5)
        assert_allclose(own.value(w), built_in.value(w), 1e-4, 1e-5)
    slopes = [jax.jacrev(f.conjugate_grad)(jnp.float32(THETA)) for f in (own, built_in)]
    assert_allclose(*slopes, 1e-3, 1e-4)


def barrier_point(theta):
    size = np.linalg.norm(theta, axis=1, keepdims=True)
    return theta / (1 + np.sqrt(1 + size**2))


STIFF = np.array([1, 1e4, 30])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("h", "domain", "modulus", "exact"),
    [
        (lambda w: -jnp.log(1 - w @ w), oco.Ball(1), 2, barrier_point),
        (lambda w: w @ jnp.log(w) + (1 - w) @ jnp.log(1 - w), oco.Box(0, 1), 4, special.expit),
        (lambda w: jnp.float32(STIFF) @ w**2 / 2, None, 1, lambda theta: theta / STIFF),
    ],
    ids=["barrier", "binary entropy", "stiff"],
)
def test_the_inner_solve_copes_with_steep_and_stiff_penalties(h, domain, modulus, exact, dtype):
    thetas = 5 * np.random.default_rng(0).normal(size=(300, 3)).astype(dtype)
    with jax.enable_x64(dtype is np.float64):
        found = jax.vmap(oco.from_penalty(h, domain, norm=2, modulus=modulus).conjugate_grad)(
            thetas
        )
    assert_allclose(found, exact(thetas), 1e-4, 2e-5)


def test_an_inner_solve_that_fails_says_so():
    kinked = oco.from_penalty(lambda w: w @ w / 2 + jnp.abs(w).sum(), norm=2, modulus=1)
    assert np.isnan(kinked.conjugate_grad([3.0, 0.5])).all()
    report = oco.check_regularizer(kinked, 2, jax.random.key(0), samples=16, steps=0)
    assert report.counterexample.name == "evaluation"


def test_a_users_own_takes_a_radius_and_has_a_derivative_at_zero():
    f = oco.from_conjugate(lambda x: jnp.linalg.norm(x) ** 2 / 2, norm=2, modulus=1)
    assert_allclose(jax.hessian(f.conjugate)(jnp.zeros(2)), np.eye(2), atol=1e-5)
    runs = [oco.play(oco.FTRL(g), oco.LinearLosses(MATRIX), radius=2) for g in (f, oco.Euclidean())]
    assert_allclose(runs[0].regret, runs[1].regret, 1e-5)


@pytest.mark.parametrize("scale", [1e-3, 1e5])
def test_the_checker_works_at_any_scale(scale):
    def report(modulus):
        f = oco.from_conjugate(softened, oco.Simplex(), norm=1, modulus=modulus)
        return oco.check_regularizer(f, 3, jax.random.key(0), samples=64)

    def softened(x):
        return scale * jax.nn.logsumexp(x / scale)

    assert (report(scale).ok, report(1.1 * scale).ok) == (True, False)


def test_the_largest_floats_are_not_flushed():
    for f in (
        oco.QNorm(1.5, radius=1),
        oco.Euclidean(1, oco.Ball(1)),
        oco.GroupNorm(1.5, radius=1),
    ):
        assert_allclose(f.conjugate_grad([[2e38, 0]]), [[1, 0]], 1e-6)


def test_the_checker_finds_a_conjugate_that_does_not_belong():
    class Mismatched(oco.Euclidean):
        def conjugate_grad(self, theta):
            return theta / (2 * self.sigma)

    report = oco.check_regularizer(Mismatched(), 2, jax.random.key(0), steps=0)
    assert not report
    assert "Fenchel-Young" in str(report)


@pytest.mark.parametrize(
    "f",
    [oco.VonNeumann(3), oco.Schatten(1.5, 3, 1), oco.Entropy(3).along(0).transformed(center=0.1)],
    ids=repr,
)
def test_convex_losses_and_tuning_work_on_matrices(f):
    targets = np.random.default_rng(3).normal(0.1, 0.3, (40, 3, 3))
    losses = oco.Losses(lambda w, y: jnp.sum((w - y) ** 2) / 2, targets, (3, 3), gradient_bound=2)
    grid = oco.sweep(oco.MirrorDescent(f), losses, sigma="tuned")
    assert 0 <= (grid.regret - grid.regret_lower).item() < 1e-3
    assert grid.regret <= grid.bound


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: oco.Tsallis(1), r"alpha must be in \(0, 1\)"),
        (lambda: oco.Schatten(3), "q must be in"),
        (lambda: oco.VonNeumann(0), "sigma must be positive"),
        (lambda: oco.ElasticNet(-1), "l1 must be"),
        (lambda: oco.Schatten(2).conjugate(THETA), "must be matrices"),
        (lambda: oco.VonNeumann().conjugate(MATRIX), "must be square"),
        (lambda: oco.GroupNorm(2, groups=[0, 1]).conjugate(THETA), "must have 2 rows"),
        (lambda: oco.Entropy().along(2).conjugate(MATRIX), "have no axis"),
        (lambda: oco.Entropy().transformed(center=[1, 2]).conjugate(THETA), "center has shape"),
        (lambda: oco.Spectral(oco.Entropy(prior=[0.1, 0.9])), "ignores the order"),
        (lambda: oco.RowGroups(oco.Entropy()), "cannot be on a simplex"),
        (lambda: oco.FTRL(oco.norm_function(1)), "not strongly convex"),
        (lambda: oco.from_conjugate(jnp.sum, norm=0.5, modulus=1), "norm must be an order"),
        (lambda: oco.from_conjugate(jnp.exp, norm=2, modulus=1).conjugate(THETA), "one number"),
    ],
)
def test_bad_arguments_are_named(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()
