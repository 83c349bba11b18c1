"""`minimize`, against CVXPY in float64."""

import functools

import cvxpy as cp
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
from numpy.testing import assert_allclose
from scipy.special import expit

import ocojax as oco

N, D, SIGMA = 120, 6, 0.02
RNG = np.random.default_rng(0)
X = (RNG.normal(size=(N, D)) * np.geomspace(3, 0.3, D) + 0.5).astype(np.float32)
SCORES = (X @ [0.5, -1, 0, 0, 1, 0] + RNG.normal(size=N)).astype(np.float32)
WEIGHTS = RNG.integers(0, 4, N)
TARGETS = {
    "logistic": np.sign(SCORES),
    "hinge": np.sign(SCORES),
    "squared": SCORES,
    "absolute": SCORES,
    "multinomial": np.digitize(SCORES, [-1, 1]),
}
# Each regularizer, with its formula over sigma and its constraints.
GEOMETRIES = {
    "l2": (oco.Euclidean(SIGMA), lambda w: (cp.sum_squares(w) / 2, [])),
    "elastic": (
        oco.ElasticNet(2, SIGMA),
        lambda w: (cp.sum_squares(w) / 2 + 2 * cp.sum(cp.abs(w)), []),
    ),
    "entropy": (
        oco.Entropy(SIGMA),
        lambda w: (np.log(w.size) - cp.sum(cp.entr(w)), [cp.sum(w) == 1]),
    ),
    "l1 ball": (
        oco.Euclidean(SIGMA, oco.L1Ball(1)),
        lambda w: (cp.sum_squares(w) / 2, [cp.sum(cp.abs(w)) <= 1]),
    ),
    "qnorm": (oco.QNorm(1.5, SIGMA), lambda w: (cp.pnorm(cp.vec(w, "C"), 1.5) ** 2 / 2, [])),
    "nuclear": (
        oco.NuclearElasticNet(3, SIGMA),
        lambda w: (cp.sum_squares(w) / 2 + 3 * cp.normNuc(w), []),
    ),
    "groups": (
        oco.GroupElasticNet(3, SIGMA),
        lambda w: (cp.sum_squares(w) / 2 + 3 * cp.sum(cp.norm(w, 2, axis=1)), []),
    ),
}


@functools.cache
def reference(loss, geometry, intercept):
    """A function that gives the true excess of a fit."""
    y, outputs = TARGETS[loss], 3 if loss == "multinomial" else 1
    w, b = cp.Variable((D, outputs)), cp.Variable((1, outputs))
    z = X.astype(float) @ w + np.ones((N, 1)) @ b
    if loss == "multinomial":
        terms = cp.log_sum_exp(z, axis=1) - cp.sum(cp.multiply(np.eye(3)[y], z), axis=1)
    else:
        margin, error = cp.multiply(y, z[:, 0]), z[:, 0] - y
        terms = {
            "logistic": cp.logistic(-margin),
            "hinge": cp.pos(1 - margin),
            "squared": error**2 / 2,
            "absolute": cp.abs(error),
        }[loss]
    penalty, constraints = GEOMETRIES[geometry][1](w)
    objective = WEIGHTS @ terms / WEIGHTS.sum() + SIGMA * penalty
    problem = cp.Problem(cp.Minimize(objective), constraints + ([] if intercept else [b == 0]))
    least = problem.solve(cp.CLARABEL, canon_backend=cp.SCIPY_CANON_BACKEND)

    def excess(fit):
        fit = jax.device_get(fit)
        w.value = np.reshape(fit.weights, w.shape).astype(float)
        b.value = np.reshape(fit.intercept, b.shape).astype(float)
        assert all(constraint.violation() < 1e-5 for constraint in constraints)
        assert_allclose(fit.objective, objective.value, 1e-5)
        return objective.value - least

    return excess


def fit(loss, geometry, intercept, **options):
    f, options = GEOMETRIES[geometry][0], {"sample_weight": WEIGHTS, **options}
    return oco.minimize(loss, X, TARGETS[loss], f, intercept=intercept, **options)


CASES = [(loss, "l2", True) for loss in TARGETS]
CASES += [(loss, "entropy", False) for loss in ("logistic", "hinge", "squared")]
CASES += [("logistic", "elastic", True), ("hinge", "elastic", False), ("squared", "l1 ball", True)]
CASES += [("absolute", "qnorm", False), ("absolute", "l1 ball", False)]
CASES += [("multinomial", "nuclear", False), ("multinomial", "groups", True)]


@pytest.mark.filterwarnings("ignore::ocojax.NotConvergedWarning")
@pytest.mark.parametrize("case", CASES, ids=str)
def test_the_gap_is_never_below_the_true_excess(case):
    excess = reference(*case)
    for options in [{"max_steps": 1}, {"max_steps": 3}, {"max_steps": 10}, {"tol": 0}, {}]:
        found = fit(*case, **options)
        assert found.gap.dtype == np.float32
        assert excess(found) <= found.gap < np.inf
    assert found.converged
    assert found.gap <= 1e-4


@pytest.mark.filterwarnings("ignore::ocojax.NotConvergedWarning")
@pytest.mark.parametrize("case", [CASES[i] for i in (3, 4, 6, 10)], ids=str)
def test_smd_stops_on_a_true_gap(case):
    excess = reference(*case)
    for options in [{"max_steps": 5}, {"max_steps": 300}, {"tol": 3e-3}]:
        found = fit(*case, method="smd", **options)
        assert excess(found) <= found.gap
    assert found.converged
    assert found.steps < 100_000


@pytest.mark.filterwarnings("ignore::ocojax.NotConvergedWarning")
def test_the_mean_excess_of_smd_is_under_its_bound_which_falls_as_one_over_the_steps():
    case, bounds = CASES[6], []
    for steps in (3000, 30_000):
        fits = [
            fit(*case, method="smd", tol=0, max_steps=steps, key=jax.random.key(s))
            for s in range(5)
        ]
        bounds.append(np.mean([found.bound for found in fits]))
        assert np.mean([reference(*case)(found) for found in fits]) <= bounds[-1]
    assert 5 < bounds[0] / bounds[1] < 30


def test_smd_takes_any_convex_function():
    def squared(w, x, y):
        return (w @ x - y) ** 2 / 2

    f = GEOMETRIES["elastic"][0]
    found = oco.minimize(squared, X, SCORES, f, 3e-3, method="smd", sample_weight=WEIGHTS)
    assert reference("squared", "elastic", False)(found) <= found.gap <= 3e-3


def test_running_out_of_steps_or_of_digits_is_said():
    with pytest.warns(oco.NotConvergedWarning, match="ran out of steps"):
        assert not fit("hinge", "l2", True, max_steps=2).converged
    with pytest.warns(oco.NotConvergedWarning, match="float32 cannot prove less"):
        assert fit("logistic", "l2", True, tol=1e-9).steps < 50


def test_float64_reaches_a_far_smaller_gap(x64):
    y, f = TARGETS["hinge"], oco.Euclidean(SIGMA)
    found = oco.minimize(
        "hinge", X.astype(float), y, f, 1e-10, intercept=True, sample_weight=WEIGHTS
    )
    assert found.gap <= 1e-10
    assert abs(reference("hinge", "l2", True)(found)) < 1e-7


def test_a_path_is_its_separate_fits_with_exact_zeros():
    sigmas = [0.3, 0.02, 0.001]
    path = fit("logistic", "elastic", True, sigma=sigmas)
    assert path.converged.all()
    for index, sigma in enumerate(sigmas):
        assert_allclose(
            path.objective[index], fit("logistic", "elastic", True, sigma=sigma).objective, 0, 1e-4
        )
    zeros = (path.weights == 0).sum(1).tolist()
    assert zeros[0] > zeros[1] > zeros[2]


def test_it_passes_through_jit_and_vmap_and_bad_traced_labels_give_nan():
    def objective(y, sigma):
        return oco.minimize("squared", X, y, oco.Euclidean(sigma)).objective

    found = jax.jit(jax.vmap(objective))(np.stack([SCORES, np.nan * SCORES]), jnp.ones(2))
    assert_allclose(found[0], ridge(X, SCORES, 1)[1], 1e-4)
    assert np.isnan(found[1])


def ridge(rows, y, sigma):
    rows = rows.astype(float)
    w = np.linalg.solve(rows.T @ rows / len(y) + sigma * np.eye(rows.shape[1]), rows.T @ y / len(y))
    return w, np.sum((rows @ w - y) ** 2) / (2 * len(y)) + sigma / 2 * np.sum(w**2)


@pytest.mark.optimized
def test_tall_badly_scaled_data_with_several_outputs_takes_few_steps():
    rows = RNG.normal(size=(40_000, 12)) @ RNG.normal(size=(12, 12)) * np.geomspace(100, 0.01, 12)
    rows[:, 0] = np.arange(len(rows)) % 5000 == 17  # A rare feature.
    y = rows @ (RNG.normal(size=(12, 2)) / rows.std(0)[:, None]) / 3 + RNG.normal(
        size=(len(rows), 2)
    )
    found = oco.minimize("squared", rows, y, oco.Euclidean(1e-3))
    assert -1e-5 <= found.objective - ridge(rows, y, 1e-3)[1] <= found.gap
    assert found.weights.shape == (12, 2)
    assert found.steps < 20


def test_examples_may_be_matrices():
    found = oco.minimize("squared", X.reshape(N, 3, 2), SCORES, oco.Schatten(2, 0.1), 2e-5)
    assert_allclose(found.weights, ridge(X, SCORES, 0.1)[0].reshape(3, 2), 0, 2e-2)


@pytest.mark.parametrize("method", ["auto", "smd"])
def test_sparse_rows_of_any_length_give_the_dense_answer(method):
    rows = scipy.sparse.random_array(
        (200, 8000), density=0.001, rng=np.random.default_rng(1)
    ).tolil()
    rows[3], rows[7, :900] = 0, 0.05
    y, f = np.sign(np.random.default_rng(2).normal(size=200)), oco.ElasticNet(0.05, 0.01)
    options = {"batch_size": 4} if method == "smd" else {}
    found = oco.minimize("logistic", rows, y, f, 2e-4, method=method, **options)
    rows = rows.tocsr()

    def objective(parts):
        """Of w's positive and negative parts, in which it is smooth."""
        w = parts[:8000] - parts[8000:]
        margins = y * (rows @ w)
        slope = rows.T @ (-y * expit(-margins)) / 200 + 0.01 * w
        value = np.logaddexp(0, -margins).mean() + 0.01 * (w @ w / 2 + 0.05 * parts.sum())
        return value, np.concatenate([slope, -slope]) + 0.0005

    least = scipy.optimize.minimize(
        objective, np.zeros(16_000), jac=True, bounds=scipy.optimize.Bounds(0), tol=1e-12
    )
    w = np.asarray(found.weights, float)
    assert objective(np.maximum([w, -w], 0).ravel())[0] - least.fun <= found.gap <= 2e-4
    assert_allclose(found.objective, least.fun, 0, 2e-4)


def spoiled(array, index, value):
    copy = np.array(array, float)
    copy[index] = value
    return copy


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y": SCORES > 0}, r"y must be -1 or \+1.*y\[\d+\] is False"),
        ({"loss": "multinomial"}, r"y must be class numbers.*is -1"),
        ({"loss": "multinomial", "y": 2 * (SCORES > 0)}, "no example of class 1"),
        ({"X": spoiled(X, (5, 2), np.nan)}, r"X\[5, 2\] is nan"),
        ({"X": scipy.sparse.csc_array(spoiled(X, (5, 2), np.inf))}, r"X\[5, 2\] is inf"),
        ({"loss": "squared", "y": spoiled(SCORES, 4, np.nan)}, r"y\[4\] is nan"),
        ({"y": np.ones(3)}, r"y has shape \(3,\), but X has 120 rows"),
        ({"X": X[:, 0]}, r"X must have shape \[examples, features\]"),
        ({"sample_weight": -WEIGHTS}, "sample_weight must be at least 0"),
        ({"sample_weight": 0 * WEIGHTS}, "zero for every example"),
        ({"regularizer": oco.Schatten(1.5)}, r"regularizer does not suit w, of shape \(6,\)"),
        ({"loss": "log"}, "loss must be one of"),
        ({"loss": jnp.dot}, "needs method='smd'"),
        ({"batch_size": 4}, "batch_size is only for method='smd'"),
        ({"sigma": [1, 0]}, "sigma must be positive"),
    ],
)
def test_bad_input_is_named(changes, message):
    arguments = {
        "loss": "logistic",
        "X": X,
        "y": np.sign(SCORES),
        "regularizer": oco.Euclidean(SIGMA),
    }
    with pytest.raises(ValueError, match=message):
        oco.minimize(**arguments | changes, intercept=True)


@pytest.mark.parametrize("stored", [scipy.sparse.csr_array, np.asarray])
@pytest.mark.optimized
def test_a_feature_that_every_row_has_is_summed_exactly(stored):
    rows = np.zeros((300_000, 6), np.float32)
    rows[:, 0], y = 1, np.where(np.arange(len(rows)) < 0.7 * len(rows), 1, -1)
    path = oco.minimize("hinge", stored(rows), y, oco.Euclidean(), 1e-5, sigma=[0.1, 1])
    w = np.asarray(path.weights[:, 0], float)
    objectives = 0.7 * np.maximum(1 - w, 0) + 0.3 * (1 + w) + [0.05, 0.5] * w**2
    assert (objectives - [0.65, 0.92] <= path.gap).all()
