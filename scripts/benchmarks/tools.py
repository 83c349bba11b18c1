"""Boosting, games, mistake bounds, sparsity, complexity and structure."""

import jax
import jax.numpy as jnp
import numpy as np

import ocojax as oco
from benchmarks import formulas, scans
from benchmarks.contest import Peer, case, close, sized


def labelled(rows, features):
    """Rows of signs, and a noisy vote of the first five."""
    rng = np.random.default_rng(0)
    X = rng.choice(np.float32([-1, 1]), (rows, features))
    return X, np.sign(X[:, :5].sum(1) + rng.normal(size=rows)).astype(np.float32)


def stumps(rows, features):
    from sklearn.datasets import make_classification

    X, y = make_classification(rows, features, n_informative=5, random_state=0)
    model = oco.estimators.BoostingClassifier()
    yield lambda: model.fit(X, y).estimator_errors_[:10]

    from sklearn.ensemble import AdaBoostClassifier

    yield Peer(
        "scikit-learn", lambda: AdaBoostClassifier().fit(X, y).estimator_errors_[:10], close(1e-2)
    )


def boosting(rows, features, rounds=200):
    X, y = labelled(rows, features)
    A, step = X * y[:, None], np.float32(np.sqrt(2 * np.log(rows) / rounds))
    yield lambda: oco.boost(A, rounds).margin_upper_bound

    def least_edge():
        margins, edges = np.zeros(rows, np.float32), []
        for _ in range(rounds):
            weights = np.exp(margins.min() - margins)
            each = weights @ A / weights.sum()
            margins += step * A[:, each.argmax()]
            edges.append(each.max())
        return min(edges)

    yield Peer(
        "NumPy", least_edge, lambda ours, theirs: np.testing.assert_allclose(ours, theirs, 0, 1e-2)
    )


def game(rows, columns):
    A = np.random.default_rng(0).normal(size=(rows, columns))
    yield lambda: oco.solve_game(A, 1e-3)

    from scipy.optimize import linprog

    program = np.r_[np.zeros(rows), -1], np.c_[-A.T, np.ones(columns)], np.zeros(columns)
    program += [np.r_[np.ones(rows), 0]], [1], [(0, None)] * rows + [(None, None)]
    # The interior-point method is the faster one on large dense games.
    method = "highs-ipm" if A.size > 10_000 else "highs"

    def brackets(ours, value):
        assert ours.converged
        assert ours.lower <= value <= ours.upper

    yield Peer("HiGHS", lambda: -linprog(*program, method=method).fun, brackets)


def perceptron(rows, features):
    X, y = labelled(rows, features)
    yield lambda: oco.perceptron(X, y, passes=5).weights

    from sklearn.linear_model import Perceptron

    peer = Perceptron(fit_intercept=False, max_iter=5, tol=None, shuffle=False)
    yield Peer("scikit-learn", lambda: peer.fit(X, y).coef_[0])


def winnow(rows, features):
    X, y = labelled(rows, features)
    yield lambda: oco.winnow(X, y, 0.2).mistakes

    @jax.jit
    def mistakes(X, y):
        def see(theta, row):
            wrong = formulas.signed_softmax(0.2 * theta) @ row <= 0
            return theta + wrong * row, wrong

        return jax.lax.scan(see, jnp.zeros(features), X * y[:, None])[1].sum()

    yield Peer("scan", lambda: mistakes(X, y), close(0.1))


def rademacher(rows, features):
    X, _ = labelled(rows, features)
    key = jax.random.key(0)
    yield lambda: oco.rademacher_estimate(oco.Entropy(), X, key).mean

    def estimate():
        bits = np.random.default_rng(0).integers(0, 2, (1000, rows), np.int8)
        return ((2 * bits - 1).astype(np.float32) @ X).max(1).mean()

    yield Peer("NumPy", estimate, close(0.05))


def sampling(entries, k):
    w = np.random.default_rng(0).standard_normal(entries, np.float32)
    key = jax.random.key(0)
    yield lambda: oco.sparsify(w, k, key)

    def sampled():
        sizes = np.abs(w, dtype=float)
        drawn = np.random.default_rng(0).choice(entries, k, p=sizes / sizes.sum())
        return np.sign(w) * np.bincount(drawn, minlength=entries) * (sizes.sum() / k)

    yield Peer("NumPy", sampled, lambda *answers: close(0.2)(*(np.asarray(x) @ w for x in answers)))


def frank_wolfe(rows, features, k=40):
    X, y = labelled(rows, features)
    yield lambda: oco.sparse_fit("logistic", X, y, 3, k).objective

    def objective():
        scores = np.zeros(rows, np.float32)
        for t in range(k):
            descent = y / (1 + np.exp(y * scores)) @ X
            best = np.abs(descent).argmax()
            scores += 2 / (t + 2) * (3 * np.sign(descent[best]) * X[:, best] - scores)
        return np.logaddexp(0, -y * scores).mean()

    yield Peer("NumPy", objective)


def switching(rounds, experts, switches=6):
    losses = np.random.default_rng(0).random((rounds, experts), np.float32)
    yield lambda: oco.best_switching(losses, switches).loss

    def least_loss():
        """For all rounds at once, a number of switches at a time. It recovers no sequence."""
        sums = np.cumsum(np.vstack([0 * losses[:1], losses]), 0, float)
        best = sums.min(1, keepdims=True)
        for _ in range(switches):
            best = (sums + np.minimum.accumulate(best - sums)).min(1, keepdims=True)
        return best[-1, 0]

    yield Peer("NumPy", least_loss, close(1e-5))


def kernels(rows, count):
    X, y = labelled(rows, 5 * count)
    grams = np.stack([part @ part.T / 5 for part in np.split(X, count, 1)])
    yield lambda: oco.learn_kernels("logistic", grams, y, 3).predictions

    def predictions():
        p = max(2, 2 * np.log(count))
        sigma = count ** (1 / p) * np.sqrt(rows * (p - 1)) / 3
        pushes, squares, scores = np.zeros(rows, np.float32), np.full(count, 1e-30), []
        for t in range(rows):
            overlaps = grams[:, t, :t] @ pushes[:t]
            shares = (squares ** (p / 2) / np.sum(squares ** (p / 2))) ** (1 - 2 / p)
            scores.append(shares @ overlaps / sigma)
            pushes[t] = y[t] / (1 + np.exp(y[t] * scores[-1]))
            squares += pushes[t] * (2 * overlaps + pushes[t])
        return scores

    yield Peer("NumPy", predictions)


def guessing(rounds, experts):
    advice = np.random.default_rng(0).random((rounds, experts), np.float32)
    outcomes = (advice[:, 0] > 0.4).astype(np.float32)
    key = jax.random.key(0)
    yield lambda: oco.predict_with_experts(advice, outcomes, key).expected_regret

    @jax.jit
    def regret(advice, outcomes):
        losses, sigma = jnp.abs(advice - outcomes[:, None]), np.sqrt(rounds / 8 / np.log(experts))
        return scans.regret(scans.lazy(jax.nn.softmax), jnp.max, sigma, 0 * losses[0], losses)

    yield Peer("scan", lambda: regret(advice, outcomes), close(5e-2))


def group_lasso(rows, features):
    X, y = labelled(rows, features)
    groups = np.arange(features) // 5
    yield lambda: oco.fit_structured("logistic", X, y, 2, groups=groups).objective

    from jaxopt import ProjectedGradient
    from optax.projections import projection_l1_ball

    def project(w, _):
        return formulas.of_rows(lambda lengths: projection_l1_ball(lengths, 2))(
            w.reshape(-1, 5)
        ).ravel()

    @jax.jit
    def objective(X, y):
        def mean_loss(w):
            return jax.nn.softplus(-y * (X @ w)).mean()

        return mean_loss(ProjectedGradient(mean_loss, project, tol=1e-2).run(0 * X[0]).params)

    yield Peer("jaxopt", lambda: objective(X, y), close(3e-3))


_TABLE = {
    "BoostingClassifier": (stumps, (600, 9), (40_000, 35)),
    "boost": (boosting, (300, 45), (20_000, 450)),
    "solve_game": (game, (25, 35), (700, 900)),
    "perceptron": (perceptron, (700, 23), (60_000, 230)),
    "winnow": (winnow, (700, 23), (60_000, 230)),
    "rademacher_estimate": (rademacher, (300, 23), (30_000, 230)),
    "sparsify": (sampling, (700, 300), (900_000, 3000)),
    "sparse_fit": (frank_wolfe, (700, 23), (60_000, 230)),
    "best_switching": (switching, (700, 7), (60_000, 47)),
    "learn_kernels": (kernels, (300, 5), (2300, 11)),
    "predict_with_experts": (guessing, (700, 7), (60_000, 47)),
    "fit_structured": (group_lasso, (700, 25), (60_000, 230)),
}
CASES = [
    case("Tools", name, sized(*shape), contest, *shape)
    for name, (contest, *shapes) in _TABLE.items()
    for shape in shapes
]
