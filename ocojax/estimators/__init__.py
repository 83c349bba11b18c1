"""scikit-learn estimators. They need the `sklearn` extra."""

try:
    import sklearn  # noqa: F401
except ImportError as error:
    raise ImportError("ocojax.estimators needs scikit-learn: install the sklearn extra") from error

from ocojax.estimators.boosting import BoostingClassifier
from ocojax.estimators.linear import MirrorDescentClassifier, MirrorDescentRegressor

__all__ = ["BoostingClassifier", "MirrorDescentClassifier", "MirrorDescentRegressor"]
