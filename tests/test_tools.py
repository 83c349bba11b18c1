"""Mistake bounds, sparsification, and learning with structure."""

import itertools

import cvxpy as cp
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import ocojax as oco

RNG = np.random.default_rng(0)
X = RNG.choice([-1.0, 1.0], (150, 12))
U = np.r_[np.ones(3) / 3, np.zeros(9)]
Y = np.sign(X @ U)
NOISY = Y * np.where(RNG.random(150) < 0.1, -1, 1)


def test_the_perceptron_is_the_textbooks_and_its_bound_is_attained():
    w, mistakes = np.zeros(12), 0
    for row in np.tile(NOISY[:, None] * X, (3, 1)):
        if w @ row <= 0:
            w, mistakes = w + row, mistakes + 1
    run = oco.perceptron(X, NOISY, passes=3)
    assert (run.mistakes, run.weights.tolist(), run.separated) == (mistakes, w.tolist(), False)
    tight = oco.perceptron(np.eye(9), np.ones(9), comparator=np.ones(9))
    assert_allclose([tight.mistakes, tight.bound], 9, 1e-4)


@pytest.mark.parametrize("labels", [Y, NOISY], ids=["separable", "noisy"])
def test_each_mistake_bound_holds(labels):
    known = {"passes": 20, "comparator": U}
    runs = [oco.perceptron(X, labels, oco.QNorm(q), margin=1 / 3, **known) for q in (2, 1.25)]
    runs += [oco.winnow(X, labels, 1 / 3, signed=signed, **known) for signed in (False, True)]
    if labels is Y:
        expected = [36, 4 * 12**0.4 * 3**1.6, 18 * np.log(4), None]
        assert_allclose([run.bound for run in runs[:3]], expected[:3], 1e-4)
        assert runs[3].bound <= 18 * np.log(24)
        assert all(run.separated and run.passes < 20 for run in runs)
    for run in [*runs, oco.perceptron(X, labels, passes=20), oco.winnow(X, labels, 1 / 3)]:
        assert 0 < run.mistakes <= run.bound < np.inf


def test_sparsify_is_unbiased_and_attains_its_bound():
    w, keys = np.array([0.5, -0.5, 0.5, -0.5, 0]), jax.random.split(jax.random.key(0), 20_000)
    draws = np.asarray(jax.vmap(lambda key: oco.sparsify(w, 3, key))(keys))
    assert_allclose(abs(draws).sum(1), 2, 1e-6)
    assert ((draws != 0).sum(1) <= 3).all()
    assert_allclose(draws.mean(0), w, 0, 0.015)
    errors = draws.sum(1)  # At x = (1, ..., 1), where w scores 0.
    assert_allclose(np.mean(errors**2 / 2), oco.sparsify_bound(w, 3, 1, smoothness=1), 0.03)
    assert 0.8 < np.mean(abs(errors)) / oco.sparsify_bound(w, 3, 1, lipschitz=1) <= 1
    assert oco.sparsify(np.zeros(5), 3, keys[0]).tolist() == [0] * 5


def mean_loss(loss, z, y):
    losses = {"hinge": cp.pos(1 - cp.multiply(y, z)), "logistic": cp.logistic(-cp.multiply(y, z))}
    return cp.mean((losses | {"squared": (z - y) ** 2 / 2, "absolute": cp.abs(z - y)})[loss])


def least(objective, *constraints):
    problem = cp.Problem(cp.Minimize(objective), constraints)
    return problem.solve(
        cp.CLARABEL,
        tol_gap_abs=1e-6,
        tol_gap_rel=1e-6,
        tol_feas=1e-6,
        canon_backend=cp.SCIPY_CANON_BACKEND,
    )


@pytest.mark.parametrize("loss", ["squared", "logistic", "hinge", "absolute"])
def test_the_greedy_route_is_within_its_gap_and_its_bound(loss):
    w = cp.Variable(12)
    best = least(mean_loss(loss, X @ w, NOISY), cp.norm1(w) <= 2)
    for k in (1, 4, 2000):
        fit = oco.sparse_fit(loss, X, NOISY, 2, k)
        assert np.count_nonzero(fit.weights) <= k
        assert abs(fit.weights).sum() <= 2.0001
        assert fit.objective - best <= min(fit.gap, fit.bound)
    assert fit.gap < 0.1


@pytest.mark.parametrize("structure", ["group", "low rank"])
def test_multitask_learning_online_and_in_batch(structure):
    rounds, labels = X.reshape(50, 3, 12).swapaxes(1, 2), NOISY.reshape(50, 3)
    W, tasks = cp.Variable((12, 3)), np.arange(150) % 3
    size = cp.sum(cp.norm(W, 2, axis=1)) if structure == "group" else cp.normNuc(W)
    best = least(
        mean_loss("hinge", cp.sum(cp.multiply(X @ W, np.eye(3)[tasks]), axis=1), NOISY), size <= 3
    )
    run, guarantee = oco.learn_structured("hinge", rounds, labels, 3, structure)
    assert run.loss - 150 * best <= run.regret <= run.bound <= guarantee * 1.0001
    count, largest = (
        (12, 3**0.5) if structure == "group" else (3, np.linalg.norm(rounds, 2, (1, 2)).max())
    )
    assert guarantee <= 3 * largest * np.sqrt(oco.smoothness_constant(np.inf, count) * 50) * 1.0001

    fit = oco.fit_structured("hinge", X, NOISY, 3, structure, tasks=tasks)
    assert -1e-5 <= fit.objective - best <= fit.gap <= 1e-3
    assert fit.risk.empirical_risk < fit.objective < fit.risk.from_sample


def test_group_lasso_zeroes_whole_groups_and_linear_kernels_are_its_online_form():
    groups = [0, 0, 0, 1, 1, 2, 2, 2, 2, 3, 4, 4]
    fit = oco.fit_structured("logistic", X, NOISY, 1, groups=groups)
    assert (fit.weights != 0).tolist() == [group == 0 for group in groups]
    run, guarantee = oco.learn_structured(
        "logistic", X, NOISY, 1, groups=groups, keep_decisions=True
    )
    grams = np.stack([(X * np.equal(groups, group)) @ X.T for group in range(5)])
    kernels = oco.learn_kernels("logistic", grams, NOISY, 1)
    assert_allclose(kernels.predictions, np.sum(run.decisions * X, 1), 0, 1e-4)
    assert_allclose(kernels.predict(grams[:, :7]), X[:7] @ run.weights, 0, 1e-4)
    assert kernels.loss - 150 * fit.objective <= kernels.regret <= kernels.bound <= guarantee
    with pytest.raises(ValueError, match="positive semidefinite"):
        oco.learn_kernels("logistic", -grams, NOISY, 1)


def test_shifting_regret_matches_its_formula_and_keeps_its_bound():
    gradients, p = X[:8, :2] * RNG.random((8, 1)), 2 * np.log(8)
    for signs in itertools.product([-1.0, 1.0], repeat=2):
        path = np.repeat(signs, 4)[:, None] * [0.6, 0.8]
        run = oco.play_shifting(oco.LinearLosses(gradients), path, radius=3)
        assert run.regret <= run.bound <= run.guarantee
    theta = -np.cumsum(gradients[6::-1], 0)[::-1]
    lengths = np.linalg.norm(theta, axis=1)
    moves = theta * ((lengths / np.linalg.norm(lengths, p)) ** (p - 2))[:, None] * 9 / run.guarantee
    assert_allclose(run.decisions[7], moves.sum(0), 1e-4)
    with pytest.raises(ValueError, match="pass gradient_bound"):
        oco.play_shifting(oco.Losses(jnp.dot, gradients, 2), path)


def test_narrow_integers_and_rounded_ties_change_nothing():
    pixels, asked = (
        np.array([[255, 0], [0, 255], [200, 30]]),
        {"passes": 20, "comparator": [0.5, -0.5]},
    )
    narrow, wide = (
        oco.winnow(pixels.astype(kind), [1, -1, 1], 80, **asked) for kind in ("u1", "f4")
    )
    assert narrow.bound == wide.bound < 15
    assert oco.sparse_fit("hinge", np.full((2, 1), -128, "i1"), [1, -1], 1, 1).bound > 295
    for seed in range(10):
        rows = np.random.default_rng(seed).choice([-0.1, 0.1], (150, 12))
        assert oco.perceptron(rows, np.sign(rows[:, :3].sum(1)), passes=100).separated
    with pytest.raises(ValueError, match="largest entry of X"):
        oco.perceptron(1e20 * X, Y)


def test_sampling_resolves_small_weights_beside_a_large_one():
    w = np.float32([1, *[2e-8] * 2**20])
    kept = np.asarray(oco.sparsify(w, 10**5, jax.random.key(0)))
    assert_allclose(kept[1:].sum(), w[1:].sum(dtype=float), 0.1)
