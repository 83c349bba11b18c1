import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_diabetes, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.utils.estimator_checks import check_estimator

import ocojax as oco
from ocojax.estimators import BoostingClassifier, MirrorDescentClassifier, MirrorDescentRegressor

WINE, KINDS = load_wine(return_X_y=True)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "estimator", [BoostingClassifier, MirrorDescentClassifier, MirrorDescentRegressor]
)
def test_scikit_learns_own_checks(estimator):
    results = check_estimator(estimator(), on_fail=None)
    assert not [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"]


def test_the_classifier_is_logistic_regression_with_a_free_intercept():
    X, options = scale(WINE) + 2, {"class_weight": "balanced", "tol": 1e-10}
    ours = MirrorDescentClassifier(sigma=0.01, **options).fit(X, KINDS)
    theirs = LogisticRegression(C=100 / len(X), solver="newton-cg", **options).fit(X, KINDS)
    assert_allclose(ours.coef_, theirs.coef_, 0, 1e-4)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), 0, 1e-4)
    with pytest.warns(ConvergenceWarning, match="the gap is"):
        ours.set_params(max_steps=1).fit(X, KINDS)


def test_a_grid_search_over_a_pipeline_of_hinge_classifiers():
    model = make_pipeline(
        StandardScaler(), MirrorDescentClassifier(oco.GroupElasticNet(1), loss="hinge")
    )
    search = GridSearchCV(model, {"mirrordescentclassifier__sigma": [10, 0.05]}, cv=3).fit(
        WINE, KINDS
    )
    best = search.best_estimator_[-1]
    assert (best.sigma, hasattr(best, "predict_proba")) == (0.05, False)
    assert search.best_score_ > 0.9
    assert (best.coef_ == 0).all(0).any()


def test_the_regressor_is_ridge_in_any_units():
    X, y = load_diabetes(return_X_y=True)
    expected = Ridge(alpha=1e-4 * len(y)).fit(X, y)
    for unit in (1e-6, 1, 1e6):
        model = MirrorDescentRegressor().fit(X, unit * y)
        assert_allclose(model.predict(X) / unit, expected.predict(X), 1e-4)


def test_partial_fit_approaches_fit_survives_pickling_and_goes_on_from_fit():
    X, order = scale(WINE), np.random.default_rng(0).permutation(len(WINE))
    exact, model = (MirrorDescentClassifier(sigma=0.05) for _ in range(2))
    expected = exact.fit(X, KINDS).predict_proba(X)
    for _ in range(100):
        for part in np.array_split(order, 2):
            model.partial_fit(X[part], KINDS[part], classes=[0, 1, 2])
        model = pickle.loads(pickle.dumps(model))
    assert np.abs(model.predict_proba(X) - expected).mean() < 0.01
    assert_allclose(exact.partial_fit(X[order], KINDS[order]).predict_proba(X), expected, 0, 0.05)
    with pytest.raises(ValueError, match="y holds 7, which is not among the classes"):
        model.partial_fit(X[:2], [0, 7])


def test_partial_fit_outlives_an_outlier_a_new_sigma_and_an_overflow():
    X = np.random.default_rng(0).normal(size=(250, 3))
    y, spoiled = X @ [1, -2, 3] + 5, X.copy()
    spoiled[0, 0] = 1e4
    model = MirrorDescentRegressor(sigma=1e-2).partial_fit(spoiled, y)
    for sigma in [1e-2] * 40 + [1e-4]:
        model.set_params(sigma=sigma).partial_fit(X, y)
    with pytest.raises(ValueError, match="overflow"):
        model.partial_fit(1e160 * X, y)
    assert model.score(X, y) > 0.99


@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_partial_fit_row_by_row_in_any_units(unit):
    X = np.random.default_rng(0).normal(size=(400, 3))
    y, model = (
        unit * (X @ [1, -2, 3] + 5),
        MirrorDescentRegressor(loss="absolute", sigma=1e-2 / unit),
    )
    for row in range(len(X)):
        model.partial_fit(X[[row]], y[[row]])
    assert model.score(X, y) > 0.9
    faint = MirrorDescentRegressor()
    for _ in range(20):
        faint.partial_fit(1e-6 * X, y)
    assert_allclose(faint.intercept_, y.mean(), 0.02)


def test_a_search_can_set_a_field_of_the_regularizer():
    model = MirrorDescentClassifier(oco.ElasticNet(l1=1)).set_params(regularizer__l1=7, sigma=0.1)
    assert (model.regularizer.l1, model.sigma) == (7, 0.1)
    with pytest.raises(ValueError, match="no field 'l2'"):
        model.set_params(regularizer__l2=1)
