"""Rademacher, generalization and concentration bounds, against exact answers."""

import itertools

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import ocojax as oco

SIGNS = np.array(list(itertools.product([-1, 1], repeat=10)))
KEY = jax.random.key(0)


def top_eigenvalue(m):
    return np.linalg.eigvalsh(m + m.swapaxes(-1, -2))[..., -1] / 2


@pytest.mark.parametrize(
    ("f", "support", "norm", "constant"),
    [
        (
            oco.Euclidean(3, oco.Ball(2)),
            lambda m: 2 * np.linalg.norm(m, axis=(1, 2)),
            np.linalg.norm,
            2,
        ),
        (oco.Entropy(), lambda m: m.max((1, 2)), lambda x: abs(x).max(), np.sqrt(2 * np.log(9))),
        (
            oco.SignedEntropy(2),
            lambda m: 2 * abs(m).max((1, 2)),
            lambda x: abs(x).max(),
            2 * np.sqrt(2 * np.log(18)),
        ),
        (
            oco.QNorm(1.5, radius=2),
            lambda m: 2 * (abs(m) ** 3).sum((1, 2)) ** (1 / 3),
            lambda x: np.linalg.norm(x.ravel(), 3),
            2 * 2**0.5,
        ),
        (
            oco.VonNeumann(),
            top_eigenvalue,
            lambda x: abs(np.linalg.eigvalsh(x + x.T)).max() / 2,
            np.sqrt(2 * np.log(3)),
        ),
    ],
    ids=["ball", "simplex", "l1 ball", "q ball", "spectraplex"],
)
def test_the_estimate_meets_the_mean_over_all_signs_which_is_under_the_bound(
    f, support, norm, constant
):
    for seed in range(3):
        X = (
            np.random.default_rng(seed).normal(size=(10, 3, 3))
            * np.geomspace(1, 3, 10)[:, None, None]
        )
        exact, found = support(np.tensordot(SIGNS, X, 1)), oco.rademacher_estimate(f, X, KEY, 4000)
        assert abs(found.mean - exact.mean()) < 4 * found.standard_error
        assert_allclose(found.standard_error, exact.std() / 4000**0.5, 0.1)
        bound = oco.rademacher_bound(f, X)
        assert_allclose(bound, constant * np.linalg.norm([norm(x) for x in X]), 1e-5)
        assert bound / 4 < exact.mean() <= bound


def test_the_simplex_bound_needs_its_factor_of_two():
    bound = oco.rademacher_bound(oco.Entropy(), SIGNS.T)
    assert bound / 2**0.5 < oco.rademacher_estimate(oco.Entropy(), SIGNS.T, KEY).mean == 10 < bound


def test_the_risk_bounds_have_their_constants_and_hold():
    rng, f = np.random.default_rng(0), oco.SignedEntropy(2)
    population = rng.uniform(-1, 1, (20_000, 30))
    labels = np.sign(population[:, 0] + rng.normal(size=len(population)))
    for _ in range(5):
        rows = rng.integers(len(population), size=200)
        X, y = population[rows], labels[rows]
        w = np.asarray(f.domain.best_point(y @ X))
        found = oco.generalization_bounds(
            f, w, X, y, "hinge", margin=0.5, feature_bound=1, delta=0.1
        )
        assert np.maximum(1 - labels * (population @ w) / 0.5, 0).mean() < min(found[1:])
    price, span = 2 * 2 * 2 * np.sqrt(2 * np.log(60) / 200), 5
    assert_allclose(
        found.in_advance - found.empirical_risk, price + span * np.sqrt(np.log(10) / 400), 1e-5
    )
    measured = np.sqrt(np.mean(abs(X).max(1) ** 2))
    assert_allclose(
        found.from_sample - found.empirical_risk,
        price * measured + 3 * span * np.sqrt(np.log(20) / 400),
        1e-5,
    )
    for arguments, options, message in [
        ((f, 2 * w, X, y), {}, "outside"),
        ((f, w, X, y > 0), {}, r"-1 or \+1"),
        ((f, w, X, y, "hinge"), {}, "pass feature_bound"),
        ((f, w, X, y), {"feature_bound": 0.5}, "at most feature_bound"),
        ((oco.Euclidean(), w, X, y), {}, "unbounded"),
    ]:
        with pytest.raises(ValueError, match=message):
            oco.generalization_bounds(*arguments, **options)


@pytest.mark.parametrize("p", [2, 4, np.inf])
def test_the_tails_of_a_matrix_martingale_over_all_signs(p):
    def norms(m):
        return np.linalg.norm(np.linalg.svd(m, compute_uv=False), p, axis=-1)

    moves = np.random.default_rng(0).normal(size=(10, 4, 3))
    paths, steps = norms(np.cumsum(SIGNS[..., None, None] * moves, 1)), norms(moves)
    assert np.mean(paths[:, -1] ** 2) <= oco.martingale_moment(steps, p, 3) * (1 + 1e-12)
    radii = np.linspace(0, 1.01 * paths.max(), 20)
    assert (
        (paths.max(1)[:, None] >= radii).mean(0) <= oco.martingale_tail(radii, steps, p, 3)
    ).all()
    assert_allclose(oco.martingale_tail(oco.martingale_radius(0.1, steps, p, 3), steps, p, 3), 0.1)
    assert_allclose(oco.smoothness_constant(np.inf, 100), np.e * (2 * np.log(100) - 1))


def test_the_support_radius_over_all_signs():
    moves = np.random.default_rng(0).choice([-1.0, 1.0], (10, 20))
    radius = oco.support_radius(0.3, np.ones(10), oco.Entropy(), 20)
    assert_allclose(radius, np.sqrt(20 * np.log(20)) + np.sqrt(20 * np.log(1 / 0.3)), 1e-6)
    assert np.mean((SIGNS @ moves).max(1) > radius) <= 0.3


def test_martingale_bounds_in_tiny_units():
    unit, steps = 1e-170, np.ones(100)
    assert_allclose(
        oco.martingale_radius(0.05, unit * steps), unit * oco.martingale_radius(0.05, steps)
    )
    assert_allclose(oco.martingale_tail(30 * unit, unit * steps), 2 * np.exp(-4.5))
