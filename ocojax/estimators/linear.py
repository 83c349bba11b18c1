"""Linear models whose fit comes with a duality gap."""

import warnings
from typing import Any, ClassVar, Self

import jax
import joblib
import numpy as np
from scipy.special import log_expit, log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

from ocojax.core import checks
from ocojax.core.convergence import NotConvergedWarning
from ocojax.optim import minimize
from ocojax.optim.finite_sum import inputs, streaming
from ocojax.regularizers import Euclidean, Regularizer
from ocojax.regularizers.base import require_regularizer

_ARRAYS = {"accept_sparse": "csr", "dtype": [np.float64, np.float32]}


class _LinearEstimator(BaseEstimator):
    losses: ClassVar[tuple[str, ...]]
    regularizer: Regularizer | None
    loss: str
    sigma: float | None
    fit_intercept: bool
    tol: float
    method: Any
    max_steps: int | None
    batch_size: int
    random_state: Any
    _online: Any = None
    _geometry: Any = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn. A name such as `regularizer__l1` sets a regularizer's field."""
        prefix = "regularizer__"
        fields = {
            name.removeprefix(prefix): params.pop(name)
            for name in list(params)
            if name.startswith(prefix)
        }
        super().set_params(**params)
        if fields:
            f = self._given_regularizer()
            if unknown := fields.keys() - f.fields.keys():
                raise ValueError(f"{f!r} has no field {unknown.pop()!r}")
            self.regularizer = f.replace(**fields)
        return self

    def _regularizer(self) -> Regularizer:
        if self.loss not in self.losses:
            raise ValueError(f"loss must be one of {', '.join(self.losses)}, got {self.loss!r}")
        f = self._given_regularizer()
        return f if self.sigma is None else f.with_sigma(self.sigma)

    def _given_regularizer(self) -> Regularizer:
        f = Euclidean(1e-4) if self.regularizer is None else self.regularizer
        return require_regularizer("regularizer", f)

    def _fit(self, loss: str, X: Any, y: Any, sample_weight: Any, tol: float) -> Self:
        options: dict[str, Any] = {}
        if self.method == "smd":
            seed = check_random_state(self.random_state).randint(2**31 - 1)
            options = {"batch_size": self.batch_size, "key": jax.random.key(seed)}
        with (
            jax.enable_x64(X.dtype == np.float64),
            warnings.catch_warnings(action="ignore", category=NotConvergedWarning),
        ):
            fit = minimize(
                loss,
                X,
                y,
                self._regularizer(),
                tol,
                sample_weight=sample_weight,
                intercept=self.fit_intercept,
                method=self.method,
                max_steps=self.max_steps,
                **options,
            )
        self._keep(np.array(fit.weights), np.array(fit.intercept))
        self.objective_, self.gap_, self.n_iter_ = (
            float(fit.objective),
            float(fit.gap),
            int(fit.steps),
        )
        self._online, self._seen = None, np.array([len(y), _total(sample_weight, len(y))])
        self.converged_ = bool(fit.converged)
        if not self.converged_:
            warnings.warn(
                f"the gap is {self.gap_:.3g} after {self.n_iter_:,} steps, above {tol:.3g}: "
                "scale the features, or raise sigma, max_steps or tol",
                ConvergenceWarning,
                stacklevel=3,
            )
        return self

    def _partial_fit(
        self, loss: str, X: Any, y: Any, sample_weight: Any, classes: int | None
    ) -> Self:
        f, size = self._regularizer(), checks.integer("batch_size", self.batch_size, most=2**20)
        seen = getattr(self, "_seen", np.zeros(2))
        if seen[0] and sample_weight is not None and not np.any(sample_weight):
            return self
        fitted = None
        # A dual point means nothing under another regularizer, so then the weights are the start.
        geometry = joblib.hash(f), size
        online = self._online if seen[0] and self._geometry == geometry else None
        if seen[0] and online is None:
            fitted = np.atleast_2d(self.coef_).T, np.atleast_1d(self.intercept_), seen[0]
        dtype = self.coef_.dtype if seen[0] else X.dtype
        with jax.enable_x64(dtype == np.float64):
            X = inputs.features(X.astype(dtype, copy=False))
            problem, outputs = inputs.make_problem(
                loss, X, y, sample_weight, self.fit_intercept, classes
            )
            if seen[0] and len(problem.y) != np.size(self.intercept_):
                raise ValueError(
                    f"y has {len(problem.y)} columns, but had {np.size(self.intercept_)}"
                )
            # Weights count against the mean of all so far, and not only of this part.
            part = np.array([len(y), _total(sample_weight, len(y))])
            seen = seen + part
            relative = float(part[1] / part[0] / (seen[1] / seen[0]))
            problem = problem.replace(shares=problem.shares * relative)
            online = streaming.learn_from(problem, f, size, online, fitted)
        if not np.isfinite(online.weights).all():
            raise ValueError(
                f"the steps overflow {dtype}, so this part was not learned: rescale X and y"
            )
        self._online, self._seen, self._geometry = jax.device_get(online), seen, geometry
        self._keep(
            self._online.weights.reshape(-1, *outputs), self._online.intercept.reshape(outputs)
        )
        # One pass over a part proves nothing about the whole.
        self.objective_, self.gap_, self.n_iter_ = np.nan, np.inf, -(-len(y) // size)
        self.converged_ = False
        return self

    def _keep(self, weights: np.ndarray, intercept: np.ndarray) -> None:
        self.coef_, self.intercept_ = weights.T, intercept[()]

    def _scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "coef_")
        return validate_data(self, X, reset=False, **_ARRAYS) @ self.coef_.T + self.intercept_


def _total(sample_weight: Any, examples: int) -> float:
    return examples if sample_weight is None else float(np.sum(np.asarray(sample_weight)))


class MirrorDescentClassifier(ClassifierMixin, _LinearEstimator):
    """Minimise f(w) + the mean logistic or hinge loss, and certify the answer.

    After `fit`, `objective_` is above the minimum by at most `gap_`, and `converged_` says whether
    that is within `tol`. More than two classes get the multinomial loss, or a hinge for each class
    against the rest; f then acts on the matrix [features, classes]. Data in float32 is fitted in
    float32, and any other in float64. `partial_fit` takes one pass of stochastic mirror descent
    over its rows, and has no gap.

    Args:
        regularizer: f; by default `Euclidean(1e-4)`. The intercept is free of it.
        loss: "logistic" or "hinge".
        sigma: Replaces the regularizer's scale: the parameter to search over.
        class_weight: None, "balanced", or a weight for each class.
        tol, method, max_steps, batch_size: As in `minimize`.
        random_state: For method="smd".

    >>> from ocojax import ElasticNet
    >>> X, y = [[2.0, 0.1], [1.0, -0.1], [-1.0, 0.1], [-2.0, -0.1]], ["up", "up", "down", "down"]
    >>> model = MirrorDescentClassifier(ElasticNet(l1=1, sigma=0.1)).fit(X, y)
    >>> model.predict([[3.0, 0.0]]).tolist(), float(model.coef_[0, 1]), model.gap_ <= 1e-4
    (['up'], 0.0, True)
    """

    losses = ("logistic", "hinge")

    def __init__(
        self,
        regularizer: Regularizer | None = None,
        *,
        loss: str = "logistic",
        sigma: float | None = None,
        fit_intercept: bool = True,
        class_weight: Any = None,
        tol: float = 1e-4,
        method: str = "auto",
        max_steps: int | None = None,
        batch_size: int = 32,
        random_state: Any = None,
    ) -> None:
        self.regularizer = regularizer
        self.loss = loss
        self.sigma = sigma
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.tol = tol
        self.method = method
        self.max_steps = max_steps
        self.batch_size = batch_size
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(self, X, y, **_ARRAYS)
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        loss, targets, weights = self._encoded(y, sample_weight)
        if loss == "multinomial" and self.fit_intercept and weights is not None:
            totals = np.bincount(targets, inputs.shares_of(weights, len(y), X.dtype))
            if not totals.all():
                raise ValueError(
                    f"class {self.classes_.tolist()[totals.argmin()]!r} has no weight: "
                    "remove its rows"
                )
        return self._fit(loss, X, targets, weights, self.tol)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Go on from the model so far. The first call needs every class, in `classes`."""
        first = not hasattr(self, "coef_")
        X, y = validate_data(self, X, y, reset=first, **_ARRAYS)
        check_classification_targets(y)
        if self.class_weight == "balanced":
            raise ValueError(
                "partial_fit cannot balance classes that it has not seen: give weights"
            )
        if first and classes is None:
            raise ValueError("the first call of partial_fit needs classes, a list of all labels")
        if first:
            self.classes_ = unique_labels(classes)
        elif classes is not None and not np.array_equal(unique_labels(classes), self.classes_):
            raise ValueError(f"classes must stay {self.classes_.tolist()}, got {classes}")
        if (unknown := np.setdiff1d(y, self.classes_)).size:
            raise ValueError(f"y holds {unknown.tolist()[0]!r}, which is not among the classes")
        loss, targets, weights = self._encoded(y, sample_weight)
        return self._partial_fit(loss, X, targets, weights, len(self.classes_))

    def _encoded(self, y: np.ndarray, sample_weight: Any) -> tuple[str, np.ndarray, Any]:
        """The loss, the targets and the weights, as `minimize` takes them."""
        count, codes = len(self.classes_), np.searchsorted(self.classes_, y)
        if count < 2:
            raise ValueError(
                f"y must hold at least two classes, but has one class: {self.classes_}"
            )
        if self.class_weight is not None:
            given = (
                1
                if sample_weight is None
                else inputs.per_example("sample_weight", sample_weight, len(y), np.dtype(float))
            )
            by_class = compute_class_weight(
                self.class_weight, classes=self.classes_, y=y, sample_weight=sample_weight
            )
            sample_weight = given * by_class[codes]
        if count == 2:
            return self.loss, 2 * codes - 1, sample_weight
        if self.loss == "logistic":
            return "multinomial", codes, sample_weight
        return self.loss, np.where(codes[:, None] == np.arange(count), 1, -1), sample_weight

    def _keep(self, weights: np.ndarray, intercept: np.ndarray) -> None:
        self.coef_, self.intercept_ = np.atleast_2d(weights.T), np.atleast_1d(intercept)

    def decision_function(self, X: Any) -> np.ndarray:
        scores = self._scores(X)
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)]

    @available_if(lambda self: self.loss == "logistic")
    def predict_log_proba(self, X: Any) -> np.ndarray:
        scores = self.decision_function(X)
        if scores.ndim == 1:
            return log_expit(np.stack([-scores, scores], 1))
        return log_softmax(scores, 1)

    @available_if(lambda self: self.loss == "logistic")
    def predict_proba(self, X: Any) -> np.ndarray:
        return np.exp(self.predict_log_proba(X))


class MirrorDescentRegressor(RegressorMixin, _LinearEstimator):
    """Minimise f(w) + the mean squared or absolute loss, and certify the answer.

    It is as `MirrorDescentClassifier`, but `loss` is "squared", which is half the squared error, or
    "absolute"; y may have several columns; and `tol` is relative to the loss of predicting the
    mean, so that the units of y do not matter.

    >>> model = MirrorDescentRegressor().fit([[0.0], [1.0], [2.0]], [1.0, 3.0, 5.0])
    >>> print(f"{model.coef_[0]:.2f} {model.intercept_:.2f}")
    2.00 1.00
    """

    losses = ("squared", "absolute")

    def __init__(
        self,
        regularizer: Regularizer | None = None,
        *,
        loss: str = "squared",
        sigma: float | None = None,
        fit_intercept: bool = True,
        tol: float = 1e-4,
        method: str = "auto",
        max_steps: int | None = None,
        batch_size: int = 32,
        random_state: Any = None,
    ) -> None:
        self.regularizer = regularizer
        self.loss = loss
        self.sigma = sigma
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.method = method
        self.max_steps = max_steps
        self.batch_size = batch_size
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(self, X, y, multi_output=True, y_numeric=True, **_ARRAYS)
        shares = inputs.shares_of(sample_weight, len(y), np.dtype(np.float64))
        errors = y - shares @ y
        spread = np.sum(shares @ (errors**2 / 2 if self.loss == "squared" else np.abs(errors)))
        return self._fit(
            self.loss, X, y, sample_weight, self.tol * (spread if np.ptp(y, 0).any() else 1)
        )

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Go on from the model so far."""
        first = not hasattr(self, "coef_")
        X, y = validate_data(self, X, y, reset=first, multi_output=True, y_numeric=True, **_ARRAYS)
        return self._partial_fit(self.loss, X, y, sample_weight, None)

    def predict(self, X: Any) -> np.ndarray:
        return self._scores(X)
