"""Losses that are not linear: the interval must hold the regret that SciPy finds."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

import ocojax as oco

N, D = 300, 4
RNG = np.random.default_rng(0)
X = RNG.normal(size=(N, D)).astype(np.float32)
Y = (X @ [0.9, -0.4, 0.2, 0.3] + RNG.normal(0, 0.5, N)).astype(np.float32)


def squared(w, row):
    return (row[0] @ w - row[1]) ** 2 / 2


def absolute(w, row):
    return jnp.abs(row[0] @ w - row[1])


def least_squares(rounds=N, **constraints):
    x, y = X[:rounds].astype(np.float64), Y[:rounds]
    return optimize.minimize(
        lambda w: np.sum((x @ w - y) ** 2) / 2,
        np.full(D, 0.25),
        jac=lambda w: x.T @ (x @ w - y),
        method="SLSQP",
        options={"ftol": 1e-12},
        **constraints,
    ).fun


def within_ball(order, radius):
    return {"constraints": {"type": "ineq", "fun": lambda w: radius - np.linalg.norm(w, order)}}


ON_SIMPLEX = {"bounds": [(0, 1)] * D, "constraints": {"type": "eq", "fun": lambda w: w.sum() - 1}}


def residuals(run):
    return np.sum(X * np.asarray(run.decisions, np.float64), 1) - Y


@pytest.mark.parametrize(
    ("f", "radius", "constraints"),
    [
        (oco.Entropy(20), None, ON_SIMPLEX),
        (oco.Euclidean(20, oco.Box(-0.3, 0.5)), None, {"bounds": [(-0.3, 0.5)] * D}),
        (oco.Euclidean(20, oco.Ball(0.7)), None, within_ball(2, 0.7)),
        (oco.Euclidean(20), 5, within_ball(2, 5)),
        (oco.QNorm(1.5, 40, 0.7), None, within_ball(1.5, 0.7)),
    ],
    ids=["simplex", "box", "ball", "radius", "q ball"],
)
def test_a_smooth_loss_gets_a_narrow_interval(f, radius, constraints):
    losses = oco.Losses(squared, (X, Y), D)
    run = oco.play(oco.FTRL(f), losses, radius=radius, keep_decisions=True, checkpoints=[50, N])
    paid = np.cumsum(residuals(run) ** 2 / 2)[[49, N - 1]]
    true = paid - [least_squares(50, **constraints), least_squares(**constraints)]
    lower, upper = run.curve.regret_interval
    assert run.regret_kind == "certified"
    assert np.all((lower <= true) & (true <= upper) & (upper <= run.curve.bound))
    assert np.all(upper - lower < 1e-4 * paid)
    assert run.regret == run.regret_interval[1] == upper[-1]
    assert_allclose(run.loss, paid[-1], 1e-6)


@pytest.mark.parametrize(("steps", "width"), [(0, np.inf), (3, np.inf), (500, 2e-3)])
def test_a_loss_with_kinks_is_certified_after_any_number_of_steps(steps, width):
    program = optimize.linprog(
        np.r_[np.zeros(D), np.ones(N)],
        np.block([[X, -np.eye(N)], [-X, -np.eye(N)]]),
        np.r_[Y, -Y],
        bounds=[(-0.5, 0.8)] * D + [(0, None)] * N,
    )
    learner = oco.MirrorDescent(oco.Euclidean(20, oco.Box(-0.5, 0.8)))
    losses = oco.Losses(absolute, (X, Y), D)
    run = oco.play(learner, losses, keep_decisions=True, solver_steps=steps)
    lower, upper = run.regret_interval
    assert lower <= np.abs(residuals(run)).sum() - program.fun <= upper <= run.bound
    assert upper - lower < width * program.fun


def test_a_named_comparator_needs_no_solver():
    u = np.array([0.5, 0, 0, 0.1])
    losses = oco.Losses(squared, (X, Y), D)
    run = oco.play(oco.FTRL(oco.Euclidean(20)), losses, comparator=u, keep_decisions=True)
    assert run.regret_kind == "exact"
    assert_allclose(run.regret, np.sum(residuals(run) ** 2 - (X @ u - Y) ** 2) / 2, 1e-5)


def test_the_best_constant_portfolio():
    relatives = np.tile([[1, 2], [1, 0.5]], (10, 1))
    losses = oco.Losses(lambda w, row: -jnp.log(w @ row["x"]), {"x": relatives}, 2)
    run = oco.play(oco.FTRL(oco.Entropy(5, prior=[0.9, 0.1])), losses)
    assert_allclose(run.comparator, [0.5, 0.5], atol=1e-3)
    assert_allclose(run.loss - run.regret, -10 * np.log(1.125), 1e-4)


def test_kinks_that_cancel_at_the_start_do_not_fool_the_certificate():
    def stable_logistic(z, y):
        return jnp.maximum(z, 0) - z * y + jnp.log1p(jnp.exp(-jnp.abs(z)))

    losses = oco.Losses(stable_logistic, np.zeros(100), ())
    run = oco.play(oco.FTRL(oco.Euclidean(10, oco.Box(-1, 1))), losses)
    assert_allclose(run.loss - np.array(run.regret_interval), 100 * np.log1p(np.exp(-1)), 1e-5)


def test_the_solver_survives_trials_at_which_the_loss_is_infinite():
    symbols = np.repeat(np.eye(2), [99, 1], 0)
    run = oco.play(oco.FTRL(oco.Entropy(200)), oco.Losses(lambda w, x: -jnp.log(w @ x), symbols, 2))
    assert_allclose(run.loss - run.regret, -99 * np.log(0.99) - np.log(0.01), 1e-3)


def test_grad_at_a_kink_and_through_a_closure():
    def regret(radius, ridge):
        losses = oco.Losses(lambda w, y: abs(w - y) + ridge * w * w, [0.3, 0.7, 0.1, 0.7, 0.7], ())
        return oco.play(oco.FTRL(oco.Euclidean(10, oco.Ball(radius))), losses).regret

    by_radius, by_ridge = jax.grad(regret, (0, 1))(5.0, 0.0)
    assert_allclose(by_radius, 0, atol=1e-2)
    assert_allclose(by_ridge, (regret(5.0, 0.01) - regret(5.0, 0.0)) / 0.01, 2e-2)


class Target(oco.Adversary):
    """Squared distance to a random point, which is drawn again for the solver and never stored."""

    shape = (3,)

    def draw(self, key, t):
        return jax.random.uniform(key, self.shape)

    def loss(self, w, row):
        return jnp.sum((w - row) ** 2)


class Fleeing(Target):
    def respond(self, memory, row, decision):
        return memory, (decision < 0.5) * row


def test_drawn_losses_are_certified_and_adaptive_ones_are_linearised():
    learner, key = oco.FTRL(oco.Euclidean(10, oco.Box(0, 1))), jax.random.key(3)
    rows = np.asarray(Target().rows(key, 0, 200), np.float64)
    run = oco.play(learner, Target(), 200, key, keep_decisions=True)
    true = np.sum((run.decisions - rows) ** 2) - np.sum((rows - rows.mean(0)) ** 2)
    assert_allclose(run.regret_interval, true, atol=1e-3)
    grid = oco.sweep(learner, Target(), seeds=[3], rounds=200)
    assert_allclose([grid.regret_lower.item(), grid.regret.item()], true, atol=1e-3)

    run = oco.play(learner, Fleeing(), 200, key, keep_decisions=True)
    gradients = 2 * (run.decisions - (run.decisions < 0.5) * rows)
    linearised = np.sum(gradients * run.decisions) - np.minimum(gradients.sum(0), 0).sum()
    assert (run.regret_kind, run.regret_interval[0]) == ("linearised", -np.inf)
    assert_allclose(run.regret, linearised, 1e-5)


def test_grad_goes_through_the_solver(x64):
    def regret(sigma, radius, scale):
        losses = oco.Losses(squared, (X[:50].astype(float), scale * Y[:50].astype(float)), D)
        return oco.play(oco.FTRL(oco.Euclidean(sigma, oco.Ball(radius))), losses).regret

    point, steps = np.array([5.0, 0.6, 1.0]), 1e-4 * np.eye(3)
    expected = [(regret(*point + step) - regret(*point - step)) / 2e-4 for step in steps]
    assert_allclose(jax.grad(regret, (0, 1, 2))(*point), expected, 1e-3)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: oco.Losses(squared, (X, Y[1:]), D), "same number of rounds"),
        (lambda: oco.Losses(squared, (X[:0], Y[:0]), D), r"data\[0\] is empty"),
        (lambda: oco.Losses(squared, {"y": [1, np.nan]}, D), r"data\['y'\]\[1\] is nan"),
        (lambda: oco.Losses(lambda w, y: -((w @ y) ** 2), X, D), "not convex"),
        (lambda: oco.Losses(lambda w, y: w * y, Y, D), "must return one number"),
        (lambda: oco.Losses(lambda w, y: -jnp.log(w[0] * y), [1, 2, 0, 1], D), "in round 2"),
    ],
)
def test_bad_losses_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        oco.play(oco.FTRL(oco.Entropy()), make())
