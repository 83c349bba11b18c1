"""AdaBoost on decision stumps."""

import collections
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ocojax.apps.stumps import boost_stumps
from ocojax.core import checks
from ocojax.optim.finite_sum.inputs import shares_of

_MOST_CELLS = 1_000_000


class BoostingClassifier(ClassifierMixin, BaseEstimator):
    """AdaBoost on stumps; with more than two classes, its form SAMME.

    Each round takes the split of least Gini impurity under the examples' weights, as scikit-learn's
    `AdaBoostClassifier` does; on large data it searches only the 24 most promising of 128 ranges
    a feature, which nearly always hold the best. A stump with weighted error e gets the vote
    learning_rate * log((classes - 1) (1 - e) / e) / 2. Boosting stops at a perfect stump, or when
    none beats a guess; with no stump at all, every class ties.

    Args:
        n_estimators: The most rounds.

    Attributes:
        error_bound_: A bound on the weighted training error: the product over the rounds of
            e exp(vote) + (1 - e) exp(-vote), which for two classes is 2 sqrt(e (1 - e)).
        stumps_: Each round's feature, threshold, classes on each side, vote and error.

    >>> X, y = [[0], [1], [2], [3], [4], [5]], ["a", "a", "b", "b", "a", "a"]
    >>> BoostingClassifier(n_estimators=10).fit(X, y).predict([[0.2], [2.4], [7]]).tolist()
    ['a', 'b', 'a']
    """

    def __init__(self, n_estimators: int = 50, *, learning_rate: float = 1.0) -> None:
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(self, X, y, dtype=[np.float64, np.float32])
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(
                f"y must hold at least two classes, but has one class: {self.classes_}"
            )
        shares = shares_of(sample_weight, len(y), np.dtype(np.float64))
        if not shares.all():
            X, labels, shares = (part[shares > 0] for part in (X, labels, shares))
        checks.integer(
            "classes * features",
            len(self.classes_) * X.shape[1],
            most=_MOST_CELLS,
        )
        rounds = checks.integer("n_estimators", self.n_estimators, most=10**6)
        rate = checks.scalar(
            "learning_rate", self.learning_rate, "in (0, 2]", lambda r: (r > 0) & (r <= 2)
        )
        self.stumps_ = boost_stumps(X, labels, shares, len(self.classes_), rounds, float(rate))
        self.estimator_weights_, self.estimator_errors_ = votes, errors = self.stumps_[-2:]
        growth = np.log(errors * np.exp(votes) + (1 - errors) * np.exp(-votes)).sum()
        self.error_bound_ = float(np.exp(min(growth, 0)))
        splits = self.stumps_.below != self.stumps_.above
        importances = np.bincount(self.stumps_.features, votes * splits, X.shape[1])
        self.feature_importances_ = importances / (importances.sum() or 1)
        return self

    def _staged_votes(self, X: Any) -> Iterator[np.ndarray]:
        """[classes, examples], before the first round and after each. The array is reused."""
        check_is_fitted(self, "stumps_")
        X = validate_data(self, X, reset=False, dtype=[np.float64, np.float32])
        votes = np.zeros((len(self.classes_), len(X)))
        yield votes
        for feature, threshold, below, above, vote, _ in zip(*self.stumps_, strict=True):
            lower = vote * (X[:, feature] <= threshold)
            votes[below] += lower
            votes[above] += vote - lower
            yield votes

    def _decision(self, votes: np.ndarray) -> np.ndarray:
        return votes[1] - votes[0] if len(votes) == 2 else (votes - votes.mean(0)).T

    def _probabilities(self, votes: np.ndarray) -> np.ndarray:
        return softmax(2 * votes / (len(votes) - 1), 0).T

    def _votes(self, X: Any) -> np.ndarray:
        return collections.deque(self._staged_votes(X), 1)[0]

    def _rounds(self, X: Any) -> Iterator[np.ndarray]:
        stages = self._staged_votes(X)
        next(stages)
        return stages

    def decision_function(self, X: Any) -> np.ndarray:
        return self._decision(self._votes(X))

    def predict(self, X: Any) -> np.ndarray:
        winners = self._votes(X).argmax(0)
        return self.classes_[winners]

    def predict_proba(self, X: Any) -> np.ndarray:
        """The chances at which the exponential loss is least. Many rounds make them too sure."""
        return self._probabilities(self._votes(X))

    def staged_decision_function(self, X: Any) -> Iterator[np.ndarray]:
        return map(self._decision, self._rounds(X))

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        return (self.classes_[votes.argmax(0)] for votes in self._rounds(X))

    def staged_predict_proba(self, X: Any) -> Iterator[np.ndarray]:
        return map(self._probabilities, self._rounds(X))

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        return (
            accuracy_score(y, guess, sample_weight=sample_weight)
            for guess in self.staged_predict(X)
        )
