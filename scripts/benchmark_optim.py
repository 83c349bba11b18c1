"""Time the optimizer beside optax, and `minimize` beside scikit-learn.

    pip install -e ".[bench]"
    python scripts/benchmark_optim.py [steps] [fits] [sparse] [cold]

scikit-learn has no gap to stop on, so each of its solvers is given the loosest of a ladder of
tolerances at which its true excess is under 1e-4. The fastest one is the peer.
"""

import sys
import warnings

import jax.numpy as jnp
import numpy as np
import optax
import scipy.sparse
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.svm import LinearSVC
from timing import cold, header, microseconds, milliseconds, row, seconds, training_step

import ocojax as oco

SIGMA, TOL = 1e-4, 1e-4


def steps():
    header("step", "entries", "ocojax, µs", "optax's time over it")
    simplex = oco.Euclidean(domain=oco.Simplex())
    for name, f in (
        ("Euclidean", oco.Euclidean()),
        ("simplex", simplex),
        ("entropy", oco.Entropy()),
    ):
        for size in (100, 10**4, 10**5, 10**6, 10**7):
            if size > 10**6 and name != "Euclidean":
                continue
            rng = np.random.default_rng(0)
            params = jnp.asarray(rng.dirichlet(np.ones(size)), float)
            grads, rate = jnp.asarray(rng.normal(size=size), float), 1e-3 / size
            after = optax.projections.projection_simplex if f.domain.bounded else lambda w: w
            ours = training_step(oco.optim.mirror_descent(rate, f), params, grads)
            theirs = training_step(optax.sgd(rate), params, grads, after)
            if name != "entropy":
                np.testing.assert_allclose(ours(), theirs(), 1e-3, 1e-2 / size)
            mine, other = microseconds(ours, theirs)
            row(name, f"{size:,}", f"{mine:,.0f}", f"{other / mine:.2f}x")


def classification(rows, features, spread, dtype):
    """Normal features whose principal scales run from 1 to 1 / spread, and noisy labels."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, features), dtype)
    if spread > 1:
        axes = np.linalg.qr(rng.normal(size=(features, features)))[0]
        X = X @ (axes * np.geomspace(2, 2 / spread, features)).T.astype(dtype)
    scores = X @ rng.normal(size=features).astype(dtype)
    return X, np.where(2 * scores / scores.std() + rng.logistic(size=rows) > 0, 1, -1)


def objective(loss, X, y, w):
    margins = y * (X @ w.astype(X.dtype)).astype(float)
    losses = np.logaddexp(0, -margins) if loss == "logistic" else np.maximum(1 - margins, 0)
    return losses.mean() + SIGMA / 2 * w.astype(float) @ w


def ladders(loss, rows):
    """For each of scikit-learn's solvers, ever more exact models."""
    shared = {"C": 1 / (SIGMA * rows), "fit_intercept": False, "random_state": 0}
    tols = (3, 1, 0.3, 0.1, 0.03, 1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5, 1e-5)
    if loss == "hinge":
        sgd = {"alpha": SIGMA, "fit_intercept": False, "tol": None, "random_state": 0}
        return {
            "liblinear": [LinearSVC(loss="hinge", tol=tol, **shared) for tol in tols],
            "SGD": [SGDClassifier(max_iter=n, average=rows, **sgd) for n in (4, 8, 16)],
        }
    return {
        solver: [
            LogisticRegression(solver=solver, tol=tol, max_iter=500, **shared) for tol in tols[3:]
        ]
        for solver in ("lbfgs", "newton-cholesky", "newton-cg", "liblinear")
    }


def fastest_peer(loss, X, y, least):
    """The name and the model. A solver is dropped once it is slower than the best so far."""
    best = np.inf, None, None
    for name, models in ladders(loss, len(y)).items():
        for model in models:
            time = seconds(lambda model=model: model.fit(X, y).coef_)
            if time > best[0]:
                break
            if objective(loss, X, y, model.coef_[0]) - least <= TOL:
                best = time, name, model
                break
    return best[1:]


def fits():
    header(
        "loss",
        "X",
        "spread",
        "steps",
        "minimize, ms",
        "estimator, ms",
        "peer",
        "its time over minimize's",
    )
    cases = [(200_000, 100, 1, "f8"), (200_000, 100, 1, "f4"), (200_000, 100, 30, "f8")]
    cases += [(1_000_000, 20, 1, "f8"), (130_000, 256, 5, "f4"), (100_000, 1000, 1, "f4")]
    for loss in ("logistic", "hinge"):
        for rows, features, spread, dtype in (
            cases if loss == "logistic" else cases[:1] + cases[3:5]
        ):
            X, y = classification(rows, features, spread, np.dtype(dtype))
            model = oco.estimators.MirrorDescentClassifier(loss=loss, fit_intercept=False).fit(X, y)
            fit, exact = (
                oco.minimize(loss, X, y, oco.Euclidean(SIGMA), tol) for tol in (TOL, 5e-6)
            )
            least = objective(loss, X, y, np.asarray(exact.weights))
            assert objective(loss, X, y, np.asarray(fit.weights)) - least <= fit.gap <= TOL
            name, peer = fastest_peer(loss, X, y, least)
            ours, wrapped, theirs = milliseconds(
                lambda: oco.minimize(loss, X, y, oco.Euclidean(SIGMA), TOL),
                lambda: model.fit(X, y).coef_,
                lambda: peer.fit(X, y).coef_,
                repeats=5 if loss == "logistic" else 1,
            )
            size = f"{rows:,} x {features}, {X.dtype}"
            row(
                loss,
                size,
                spread,
                fit.steps,
                f"{ours:.0f}",
                f"{wrapped:.0f}",
                name,
                f"{theirs / ours:.1f}x",
            )


def sparse_classification(rows, features, nonzeros=50):
    rng = np.random.default_rng(0)
    columns = (features ** rng.random(rows * nonzeros)).astype(np.int32) - 1  # Zipf's law.
    owners = np.repeat(np.arange(rows, dtype=np.int32), nonzeros)
    X = scipy.sparse.csr_matrix(
        (np.full(len(owners), 0.1, "f4"), (owners, columns)), (rows, features)
    )
    scores = X @ rng.normal(size=features)
    return X, np.where(4 * (scores - scores.mean()) + rng.logistic(size=rows) > 0, 1, -1)


def sparse(rows=100_000, passes=10):
    header("d", "method", "ms", "ns an example", "excess", "gap")
    for features in (2**12, 2**18, 2**22):
        X, y = sparse_classification(rows, features)
        f = oco.Euclidean(SIGMA)
        least = oco.minimize("logistic", X, y, f, 5e-6).objective
        peer = SGDClassifier(
            "log_loss", alpha=SIGMA, fit_intercept=False, max_iter=passes, tol=None, average=True
        )
        calls = {"SGDClassifier": lambda: peer.fit(X, y).coef_[0]}
        for size in (32, 1) if features == 2**18 else (32,):
            options = {"method": "smd", "batch_size": size, "max_steps": passes * rows // size}
            calls[f"smd, batch {size}"] = lambda o=options: oco.minimize(
                "logistic", X, y, f, 0, **o
            )
        calls["auto"] = lambda: oco.minimize("logistic", X, y, f)
        answers = [call() for call in calls.values()]
        for name, answer, time in zip(
            calls, answers, milliseconds(*calls.values(), repeats=1), strict=True
        ):
            excess = (
                objective("logistic", X, y, np.asarray(getattr(answer, "weights", answer))) - least
            )
            each = "" if name == "auto" else f"{1e6 * time / (passes * rows):.0f}"
            gap = f"{answer.gap:.0e}" if hasattr(answer, "gap") else ""
            row(f"2^{features.bit_length() - 1}", name, f"{time:.0f}", each, f"{excess:.0e}", gap)


def one_fit(loss, rows):
    X, y = classification(rows, 100, 1, np.float32)
    return lambda: oco.minimize(loss, X, y, oco.Euclidean(SIGMA))


def first_calls():
    header("loss", "X", "MB in X", "compilation, peak memory")
    for loss, rows in (("logistic", 200_000), ("hinge", 200_000), ("logistic", 2_000_000)):
        row(loss, f"{rows:,} x 100", rows // 2500, cold(one_fit, loss, rows))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {"cold": first_calls, "steps": steps, "fits": fits, "sparse": sparse}
    for part in sys.argv[1:] or parts:
        parts[part]()
