"""`minimize` and the linear estimators, beside scikit-learn.

scikit-learn has no gap to stop on. Each of its solvers gets the loosest of a ladder of tolerances
at which its true excess is under ocojax's tolerance, and is dropped once another has been faster.
"""

import numpy as np
import scipy.sparse
import scipy.special

import ocojax as oco
from benchmarks.contest import Peer, case, sized
from benchmarks.timing import seconds

SIGMA, TOL, L1 = 1e-4, 1e-4, 30
_TOLS = (3, 1, 0.3, 0.1, 0.03, 1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5, 1e-5, 1e-6)
_LOSSES = {
    "logistic": lambda z, y: np.logaddexp(0, -y * z),
    "hinge": lambda z, y: np.maximum(1 - y * z, 0),
    "squared": lambda z, y: (z - y) ** 2 / 2,
    "absolute": lambda z, y: np.abs(z - y),
    "multinomial": lambda z, y: -scipy.special.log_softmax(z, 1)[np.arange(len(y)), y],
}


def examples(loss, rows, features):
    """Correlated features in float32, or 50 nonzeros a row by Zipf's law; and noisy targets."""
    rng = np.random.default_rng(0)
    if features > 10_000:
        columns = (features ** rng.random(rows * 50)).astype(np.int32) - 1
        owners = np.repeat(np.arange(rows, dtype=np.int32), 50)
        X = scipy.sparse.csr_matrix(
            (np.full(len(owners), 0.1, "f4"), (owners, columns)), (rows, features)
        )
    else:
        X = rng.standard_normal((rows, features), np.float32)
        X[:, 1:] += 0.8 * X[:, :-1]
    scores = X @ (rng.normal(size=(features, 5)) * (rng.random((features, 1)) < 0.3)).astype("f4")
    scores = 2 * (scores - scores.mean(0)) / scores.std(0)
    if loss == "multinomial":
        return X, (scores + rng.gumbel(size=scores.shape)).argmax(1)
    y = scores[:, 0] + rng.logistic(size=rows)
    return X, np.where(y > 0, 1, -1) if loss in ("logistic", "hinge") else (y / y.std()).astype(
        "f4"
    )


def ladders(loss, X, l1, intercept):
    """For each of scikit-learn's solvers, ever more exact models."""
    from sklearn import linear_model as linear
    from sklearn import svm

    rows, ratio = X.shape[0], l1 / (1 + l1)
    shared, C = {"fit_intercept": intercept, "random_state": 0}, 1 / (SIGMA * (1 + l1) * rows)
    tall = X.shape[1] < 10_000
    if loss == "squared" and l1:
        return {
            "ElasticNet": [
                linear.ElasticNet(
                    SIGMA * (1 + l1), l1_ratio=ratio, precompute=tall, tol=tol, **shared
                )
                for tol in _TOLS[3:]
            ]
        }
    if loss == "squared":
        return {
            solver: [linear.Ridge(1 / C, solver=solver, tol=tol, **shared) for tol in _TOLS[3:]]
            for solver in ("cholesky", "lsqr", "sparse_cg")
        }
    if loss == "absolute":
        return {
            "liblinear": [svm.LinearSVR(C=C, tol=tol, max_iter=10**5, **shared) for tol in _TOLS]
        }
    if loss == "hinge":
        return {
            "liblinear": [
                svm.LinearSVC(loss="hinge", C=C, tol=tol, max_iter=10**5, **shared) for tol in _TOLS
            ]
        }
    solvers = ["saga"] if l1 else ["lbfgs", "newton-cg", *["newton-cholesky"] * tall]
    solvers += ["liblinear"] * (loss == "logistic" and not l1 and not intercept)
    return {
        solver: [
            linear.LogisticRegression(
                C=C, l1_ratio=ratio, solver=solver, tol=tol, max_iter=500, **shared
            )
            for tol in _TOLS[3:]
        ]
        for solver in solvers
    }


def fitted(model, X, y):
    model.fit(X, y)
    return np.squeeze(model.coef_.T), np.squeeze(model.intercept_)


def objective(loss, X, y, l1, w, intercept):
    w = np.asarray(w, float)
    scores = X @ w + np.asarray(intercept)
    return _LOSSES[loss](scores, y).mean() + SIGMA * (np.sum(w * w) / 2 + l1 * np.abs(w).sum())


def certified(loss, rows, features, l1, estimator):
    X, y = examples(loss, rows, features)
    f = oco.ElasticNet(l1, SIGMA) if l1 else oco.Euclidean(SIGMA)

    def solved(tol=TOL):
        fit = oco.minimize(loss, X, y, f, tol, intercept=estimator)
        return fit.weights, fit.intercept

    if not estimator:
        yield solved
    elif loss == "squared":  # Its tolerance is relative to a loss of 1/2.
        model = oco.estimators.MirrorDescentRegressor(f, tol=2 * TOL)
        yield lambda: fitted(model, X, y)
    else:
        model = oco.estimators.MirrorDescentClassifier(f)
        yield lambda: fitted(model, X, y)

    least, best = objective(loss, X, y, l1, *solved(TOL / 10)), (np.inf, None, None)

    def good(answer):
        return objective(loss, X, y, l1, *answer) - least <= TOL

    for name, models in ladders(loss, X, l1, estimator).items():
        for peer in models:
            if (time := seconds(lambda: peer.fit(X, y).coef_)) > best[0]:
                break
            if good((np.squeeze(peer.coef_.T), np.squeeze(peer.intercept_))):
                best = time, name, peer
                break
    yield Peer(
        best[1],
        lambda: fitted(best[2], X, y),
        lambda ours, _: np.testing.assert_equal(good(ours), True),
    )


def stochastic(rows, features, streamed):
    """A fixed number of passes, so the two need only end within 5e-3 of each other."""
    X, y = examples("logistic", rows, features)
    f, passes = oco.Euclidean(SIGMA), 5

    def in_parts(model):
        for part in range(0, rows, rows // 10):
            model.partial_fit(X[part : part + rows // 10], y[part : part + rows // 10], [-1, 1])
        return model.coef_[0]

    if streamed:
        make = oco.estimators.MirrorDescentClassifier
        yield lambda: in_parts(make(f, fit_intercept=False))
    else:
        yield (
            lambda: (
                oco.minimize(
                    "logistic", X, y, f, 0, method="smd", max_steps=passes * rows // 32
                ).weights
            )
        )

    from sklearn.linear_model import SGDClassifier

    def theirs():
        model = SGDClassifier(
            "log_loss", alpha=SIGMA, fit_intercept=False, max_iter=passes, tol=None, average=True
        )
        return in_parts(model) if streamed else model.fit(X, y).coef_[0]

    def no_worse(*answers):
        ours, theirs = (objective("logistic", X, y, 0, w, 0) for w in answers)
        np.testing.assert_array_less(ours, theirs + 5e-3)

    yield Peer("SGDClassifier", theirs, no_worse)


def _cases():
    small, tall, wide, sparse = (900, 23), (170_000, 70), (40_000, 700), (90_000, 300_000)

    def size(shape):
        return sized(*shape) + ", sparse" * (shape is sparse)

    direct = [
        ("logistic", 0, [small, tall, wide, sparse]),
        ("multinomial", 0, [small, tall]),
        ("squared", 0, [small, tall, wide]),
        ("hinge", 0, [small, (50_000, 70)]),
        ("absolute", 0, [small, (50_000, 70)]),
        ("logistic", L1, [small, tall]),
        ("squared", L1, [small, tall]),
    ]
    wrapped = [
        ("logistic", 0, [small, tall, wide]),
        ("logistic", L1, [tall]),
        ("squared", 0, [small, tall]),
    ]
    for group, estimator, table in [("minimize", False, direct), ("Estimators", True, wrapped)]:
        for loss, l1, shapes in table:
            for shape in shapes:
                feature = loss + ", ElasticNet" * bool(l1)
                yield case(group, feature, size(shape), certified, loss, *shape, l1, estimator)
        for shape in (tall, sparse):
            feature = "partial_fit" if estimator else "smd, 5 passes"
            yield case(group, feature, size(shape), stochastic, *shape, estimator)


CASES = list(_cases())
