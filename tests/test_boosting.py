"""Games and boosting, against a linear program and scikit-learn."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog
from sklearn.datasets import load_wine, make_hastie_10_2
from sklearn.ensemble import AdaBoostClassifier

import ocojax as oco
from ocojax.estimators import BoostingClassifier


def value(A):
    """max_x min_j (x' A)_j."""
    rows, columns = A.shape
    limits = [(0, None)] * rows + [(None, None)]
    costs, total = np.r_[np.zeros(rows), -1], [np.r_[np.ones(rows), 0]]
    return -linprog(costs, np.c_[-A.T, np.ones(columns)], np.zeros(columns), total, [1], limits).fun


@pytest.mark.optimized
def test_the_interval_holds_the_value_at_any_scale_and_under_vmap():
    games = np.random.default_rng(0).normal(size=(6, 15, 40))
    games[1], games[2], games[3] = (
        np.sign(games[1]),
        games[2, :, :1] * games[2, :1],
        7 + 0 * games[3],
    )
    games[4, 0] += 5
    values = np.array([value(A) for A in games])
    for unit in (1, 1e-20, 1e20):
        solved = jax.vmap(oco.solve_game, (0, None))(unit * games, unit * 1e-3)
        assert solved.converged.all()
        assert (
            (solved.lower <= unit * values * (1 + 1e-9 * np.sign(values)))
            & (unit * values * (1 - 1e-9 * np.sign(values)) <= solved.upper)
        ).all()
        earned = np.einsum("gi,gij->gj", solved.row_strategy, games).min(1)
        paid = np.einsum("gij,gj->gi", games, solved.column_strategy).max(1)
        assert (paid - earned <= 1e-3).all()


def test_a_rectangular_game_and_a_tolerance_out_of_reach():
    game = oco.solve_game([[3, -1, 0], [-2, 1, 2]], 1e-5)
    assert game.lower <= 1 / 7 <= game.upper
    assert_allclose(game.row_strategy, [3 / 7, 4 / 7], 0, 1e-5)
    with pytest.warns(oco.NotConvergedWarning, match="stopped at a gap"):
        assert oco.solve_game([[3, -1, 0], [-2, 1, 2]], 1e-12).steps < 10_000
    with pytest.warns(oco.NotConvergedWarning):
        assert float(oco.solve_game(np.eye(2, 3) + 2**24).upper) > 2**24
    with pytest.raises(ValueError, match=r"A\[0, 1\] is nan"):
        oco.solve_game([[1, np.nan]])


def votes(seed):
    """A majority of five of thirty hypotheses gives the label."""
    answers = np.random.default_rng(seed).choice([-1.0, 1.0], (60, 30))
    return np.sign(answers[:, :5].sum(1, keepdims=True)) * answers


@pytest.mark.parametrize("step", ["margin", "edge", "adaboost", 0.2])
def test_each_step_separates_in_time_and_certifies_the_margin(step):
    rounds = int(2 * np.log(60) / 0.2**2) + 1
    for seed in range(4):
        A = votes(seed)
        best, vote = value(A.T), oco.boost(A, rounds, step)
        assert_allclose(best, -value(-A))  # The best margin is the least best edge.
        assert 0 < vote.margin <= best <= vote.margin_upper_bound
        assert_allclose(vote.margin, (A @ vote.weights).min(), 0, 1e-6)
        if step == "margin":
            assert vote.margin_upper_bound - vote.margin <= np.sqrt(2 * np.log(60) / rounds)
        early = oco.boost(A, 3, step)
        potential = np.exp(-(A @ early.weights) * early.steps.sum()).mean()
        assert early.training_error <= potential <= early.error_bound * 1.00001
        if step == "adaboost":
            assert_allclose(potential, np.sqrt(1 - early.edges**2).prod(), 1e-5)


def test_a_weak_learner_gives_the_matrixs_vote():
    A = votes(0) * np.random.default_rng(0).uniform(0.5, 1, (60, 30))
    vote = oco.boost(
        lambda p: (np.argmax(p @ A), A[:, np.argmax(p @ A)]), 40, examples=60, best=True
    )
    expected = oco.boost(A, 40)
    assert_allclose(np.bincount(vote.hypotheses, vote.weights, 30), expected.weights, 0, 1e-6)
    assert_allclose(
        [vote.margin, vote.margin_upper_bound],
        [expected.margin, expected.margin_upper_bound],
        0,
        1e-5,
    )


def test_a_perfect_hypothesis_that_comes_late_wins_the_vote():
    A = np.array([[1, 1], [1, 1], [-1, 1]])
    assert oco.boost(lambda p: (None, A[:, int(p[2] > 0.34)]), 30, examples=3).margin > 0


@pytest.mark.parametrize("step", ["margin", "edge", "adaboost"])
def test_hopeless_and_perfect_hypotheses(step):
    hopeless = oco.boost([[1, -1], [-1, 1]], 10, step)
    assert hopeless.margin <= 0 <= hopeless.margin_upper_bound < 1e-5
    perfect = oco.boost([[-1, 1], [1, 1]], 10, step)
    assert_allclose([*perfect.weights, perfect.training_error], [0, 1, 0], 1e-6)
    with pytest.raises(ValueError, match=r"in \[-1, 1\], but A\[0, 1\] is 2"):
        oco.boost([[1, 2]], 10, step)


def test_the_classifier_is_scikit_learns_with_weights_and_classes():
    X, y = load_wine(return_X_y=True)
    weights = np.random.default_rng(0).random(len(y))
    ours, theirs = (
        make(n_estimators=15).fit(X, y, weights)
        for make in (BoostingClassifier, AdaBoostClassifier)
    )
    assert_allclose(2 * ours.estimator_weights_, theirs.estimator_weights_, 1e-6)
    assert_array_equal(list(ours.staged_predict(X)), list(theirs.staged_predict(X)))


def test_searching_few_ranges_costs_under_a_point_and_the_error_is_under_its_bound():
    X, y = make_hastie_10_2(6000, random_state=0)
    ours, theirs = (
        make(n_estimators=100).fit(X[:2000], y[:2000])
        for make in (BoostingClassifier, AdaBoostClassifier)
    )
    assert ours.score(X[2000:], y[2000:]) > theirs.score(X[2000:], y[2000:]) - 0.01
    assert 1 - ours.score(X[:2000], y[:2000]) <= ours.error_bound_ < 0.8


def test_degenerate_data_for_the_classifier():
    constant, line = np.ones((4, 1)), np.arange(4.0)[:, None]
    assert BoostingClassifier().fit(constant, [0, 1, 1, 1]).predict(line).tolist() == [1] * 4
    assert_allclose(BoostingClassifier().fit(constant, [0, 0, 1, 1]).predict_proba(line), 0.5)
    perfect = BoostingClassifier().fit(line, [0, 0, 1, 1])
    assert (len(perfect.estimator_weights_), perfect.stumps_.thresholds[0]) == (1, 1.5)
    with pytest.raises(ValueError, match="one class"):
        BoostingClassifier().fit(line, [1] * 4)
    with pytest.raises(ValueError, match="zero for every example"):
        BoostingClassifier().fit(line, [0, 0, 1, 1], np.zeros(4))
