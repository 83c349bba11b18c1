"""The optax transforms: their steps, their starts, and their memory."""

import collections
import functools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

import ocojax as oco
from ocojax import optim

both = pytest.mark.parametrize("make", [optim.mirror_descent, optim.dual_averaging])
SIMPLEX = oco.Euclidean(domain=oco.Simplex())
START = np.array([0.2, 0.3, 0.5], np.float32)


@functools.partial(jax.jit, static_argnums=0)
def step(optimizer, params, state, grads):
    updates, state = optimizer.update(grads, state, params)
    return optax.apply_updates(params, updates), state


def run(optimizer, params, gradients, state=None):
    state = optimizer.init(params) if state is None else state
    for grads in gradients:
        params, state = step(optimizer, params, state, grads)
    return params, state


def descend(optimizer, loss, params, steps):
    def one(carry, _):
        return step(optimizer, *carry, jax.grad(loss)(carry[0])), None

    return jax.lax.scan(one, (params, optimizer.init(params)), length=steps)[0]


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


@both
def test_entropy_takes_exponentiated_gradient_steps_from_the_users_start(make):
    gradients = noise(20, 3)
    found, _ = run(make(0.3, oco.Entropy(sigma=2)), START, gradients)
    assert_allclose(found, softmax(np.log(START) - 0.15 * gradients.sum(0, float)), 1e-5)


@both
@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
def test_euclidean_is_sgd_and_keeps_no_state(make, dtype):
    params, grads = jnp.asarray(noise(4, 2), dtype), jnp.asarray(noise(5, 4, 2), dtype)
    found, state = run(make(0.25, oco.Euclidean()), params, grads)
    assert_array_equal(found, run(optax.sgd(0.25), params, grads)[0])
    assert not jax.tree.leaves(state)


def test_a_domain_gives_projected_sgd_and_lazy_steps_project_the_sum():
    gradients, expected = noise(12, 3), START
    for gradient in gradients:
        expected = optax.projections.projection_simplex(expected - 0.4 * gradient)
    assert_allclose(run(optim.mirror_descent(0.4, SIMPLEX), START, gradients)[0], expected, 0, 1e-6)
    lazy = optax.projections.projection_simplex(START - 0.4 * gradients.sum(0))
    assert_allclose(run(optim.dual_averaging(0.4, SIMPLEX), START, gradients)[0], lazy, 0, 1e-6)


@pytest.mark.parametrize(
    ("f", "shape"),
    [
        (oco.QNorm(1.3, radius=1), (4,)),
        (oco.ElasticNet(0.5), (4,)),
        (oco.Tsallis(0.5).along(-1), (2, 3)),
        (oco.SignedEntropy(2), (3,)),
        (oco.VonNeumann(), (3, 3)),
        (oco.NuclearElasticNet(0.5, radius=1), (3, 2)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_greedy_steps_are_the_learners_and_a_zero_gradient_moves_nothing(f, shape):
    gradients, optimizer = noise(15, *shape), optim.mirror_descent(1.0, f)
    params, state = run(optimizer, f.conjugate_grad(np.zeros(shape, np.float32)), gradients)
    learner = oco.MirrorDescent(f)
    learned = functools.reduce(learner.update, gradients, learner.init(shape))
    assert_allclose(params, learner.decide(learned), 1e-4, 1e-5)
    assert_array_equal(run(optimizer, params, [0 * gradients[0]] * 2, state)[0], params)
    # An edit is where the next step starts, and a point far outside can be brought in.
    edited = optim.into_domain(3 * noise(*shape), f)
    nudged, _ = run(optimizer, edited, [1e-6 * gradients[0]], state)
    assert_allclose(nudged, edited, 0, 2e-4)
    optimizer.init(edited)


@both
@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16, jnp.float16])
@pytest.mark.optimized
def test_a_weight_that_underflows_recovers(make, dtype):
    optimizer, push = make(1.0, oco.Entropy()), jnp.array([0, 500], dtype)
    sunk, state = run(optimizer, jnp.array([0.5, 0.5], dtype), [push] * 4)
    assert sunk.tolist() == [1, 0]
    assert run(optimizer, sunk, [-push] * 4, state)[0].tolist() == [0.5, 0.5]


def test_steps_too_small_for_the_parameters_add_up():
    optimizer = optim.mirror_descent(1e-4, oco.Entropy())
    loss = lambda w: 1e-4 * w[0].astype(jnp.float32)  # noqa: E731
    found, _ = descend(optimizer, loss, jnp.array([0.1, 0.9]), 200_000)
    assert_allclose(found, softmax(np.log([0.1, 0.9]) - [2e-3, 0]), 1e-6)
    half = jnp.array([0.5, 0.5], jnp.float16)
    assert descend(optimizer, lambda w: w[0].astype(jnp.float32), half, 1000)[0][0] < 0.476


@both
@pytest.mark.parametrize("edit", [[0.6, 0.3, 0.1], [0.5, 0.5, 0.0], [1.2, 0.6, 0.2]])
def test_an_edit_between_steps_is_honoured(make, edit):
    optimizer, gradient = make(1.0, oco.Entropy()), np.float32([0.1, 0.0, -0.2])
    _, state = run(optimizer, START, noise(5, 3))
    expected = edit * np.exp(-gradient)
    found, _ = run(optimizer, np.float32(edit), [gradient], state)
    assert_allclose(found, expected / expected.sum(), 1e-5, 1e-9)


@both
@pytest.mark.parametrize(
    ("f", "start", "fault"),
    [
        (oco.Entropy(), [0.5, 0.6], "outside"),
        (oco.Entropy(), [1.0, 0.0], "could never move"),
        (oco.SignedEntropy(1), [1.0, 0.0], "could never move"),
        (oco.QNorm(1.5, radius=1), [1.0, 1.0], "outside"),
    ],
)
def test_a_bad_start_is_refused_and_under_jit_is_nan(make, f, start, fault):
    optimizer, params = make(0.1, f), {"mix": jnp.array(start)}
    with pytest.raises(ValueError, match=rf"params\['mix'\].*{fault}.*into_domain"):
        optimizer.init(params)
    found, _ = run(optimizer, params, [{"mix": jnp.ones(2)}] * 2, jax.jit(optimizer.init)(params))
    assert np.isnan(found["mix"]).all()
    moved = optim.into_domain(params, f)
    assert np.isfinite(run(optimizer, moved, [{"mix": jnp.ones(2)}])[0]["mix"]).all()


def test_into_domain_normalises_and_leaves_a_good_start_alone():
    f, counts = oco.Entropy(), np.float32([0, 2, 6])
    assert_array_equal(optim.into_domain(START, f), START)
    assert_allclose(optim.into_domain(counts, f), [0, 0.25, 0.75], 0, 1e-3)
    assert optim.into_domain(np.float32([3, 0.5, 0]), SIMPLEX).tolist() == [1, 0, 0]
    short = optim.into_domain(jnp.asarray(noise(5000), jnp.float16), f)
    assert short.dtype == jnp.float16
    optim.mirror_descent(1.0, f).init(short)


def test_bad_arguments_are_named():
    optimizer = optim.mirror_descent(0.1, oco.Entropy())
    with pytest.raises(ValueError, match="pass params"):
        optimizer.update(START, optimizer.init(START))
    with pytest.raises(ValueError, match=r"params has shape \(3,\), its gradient \(2,\)"):
        optimizer.update(START[:2], optimizer.init(START), START)
    with pytest.raises(TypeError, match="regularizer must be a Regularizer"):
        optim.mirror_descent(oco.Entropy(), 0.1)
    with pytest.raises(ValueError, match="learning_rate must be finite"):
        optim.mirror_descent(np.nan, oco.Entropy())
    with pytest.raises(ValueError, match=r"params\['bias'\] does not suit Schatten"):
        optim.mirror_descent(0.1, oco.Schatten(1.5)).init({"bias": START})
    with pytest.raises(TypeError, match="floating"):
        optimizer.init(jnp.array([1, 0]))


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("dtype", [jnp.float16, jnp.bfloat16, jnp.float32])
@pytest.mark.parametrize(
    "rate", [0.1, np.float64(0.1), jnp.float32(0.1), optax.constant_schedule(0.1)]
)
def test_the_state_keeps_its_types(wide, dtype, rate):
    params = {name: jax.ShapeDtypeStruct((3,), dtype) for name in ("mix", "plain")}
    with jax.enable_x64(wide):
        regularizers = {"mix": oco.Entropy(), "plain": SIMPLEX}
        optimizer = optax.chain(
            optim.center_gradients(regularizers),
            optim.mirror_descent(rate, regularizers, weight_decay=0.1),
            optim.average_iterates(),
        )
        state = jax.eval_shape(optimizer.init, params)
        updates, after = jax.eval_shape(optimizer.update, params, state, params)
    assert (updates, after) == (params, state)


def test_a_schedule_starts_at_step_zero():
    optimizer = optim.mirror_descent(lambda count: 1.0 * (count > 0), oco.Entropy())
    first, state = run(optimizer, START, noise(1, 3))
    assert_array_equal(first, START)
    second, _ = run(optimizer, first, noise(1, 3), state)
    assert_allclose(second, softmax(np.log(START) - noise(3)), 1e-5)


RECIPES = {
    "momentum": lambda f: optax.chain(optax.sgd(0.05, momentum=0.9), optim.mirror_step(f)),
    "adam": lambda f: optax.chain(
        optim.center_gradients(f), optax.adam(0.02), optim.mirror_step(f)
    ),
}


@pytest.mark.parametrize("recipe", RECIPES.values(), ids=list(RECIPES))
def test_the_recipes_learn_on_the_simplex_whatever_the_gradients_offset(recipe):
    target = jnp.array([[0.7, 0.2, 0.1], [0.1, 0.1, 0.8]])
    loss = lambda w: jnp.sum((w - target) ** 2) + 50 * w.sum()  # noqa: E731
    found, _ = descend(recipe(oco.Entropy().along(-1)), loss, jnp.full((2, 3), 1 / 3), 1000)
    assert_allclose(found, target, 0, 5e-3)


def test_weight_decay_minimises_the_loss_plus_the_regularizer():
    costs = np.float32([0.0, 0.3, 1.0])
    found, _ = descend(
        optim.mirror_descent(0.5, oco.Entropy(), 0.4), lambda w: w @ costs, START, 200
    )
    assert_allclose(found, softmax(-costs / 0.4), 1e-4)
    loss = lambda w: jnp.sum((w - costs) ** 2) / 2  # noqa: E731
    sparse, _ = descend(optim.mirror_descent(0.5, oco.ElasticNet(1), 0.4), loss, START, 200)
    assert_allclose(sparse, [0, 0, 0.6 / 1.4], 1e-5)


def test_the_average_is_of_the_points_at_which_gradients_were_taken():
    for power, weights in ((0, np.ones(6)), (1, np.arange(1, 7))):
        optimizer = optax.chain(optax.sgd(1.0), optim.average_iterates(power))
        _, state = run(optimizer, {"w": START}, [{"w": g} for g in noise(6, 3)])
        points = START - np.cumsum(noise(6, 3), 0) + noise(6, 3)
        assert_allclose(optim.averaged_params(state)["w"], np.average(points, 0, weights), 1e-5)


def test_a_run_can_be_differentiated_in_its_rate():
    costs = np.float32([0.0, 0.3, 1.0])

    def final(rate):
        return descend(optim.mirror_descent(rate, oco.Entropy()), lambda w: w @ costs, START, 4)[0][
            0
        ]

    exact = jax.grad(lambda rate: jax.nn.softmax(np.log(START) - 4 * rate * costs)[0])(0.3)
    assert_allclose(jax.grad(final)(0.3), exact, 1e-4)


@pytest.mark.parametrize(
    ("f", "start"),
    [
        (oco.Entropy(), np.float32([1] + [1e-4] * 10_000)),
        (oco.Euclidean(domain=oco.Box(0, 1e4)), np.float32([-0.01, 9000])),
    ],
)
def test_a_fault_beside_a_large_entry_is_seen(f, start):
    with pytest.raises(ValueError, match="outside"):
        optim.mirror_descent(1.0, f).init(start)
    assert f.domain.contains(optim.into_domain(start, f))


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
def test_a_long_step_does_not_pass_a_small_bound(dtype):
    optimizer = optim.mirror_descent(1.0, oco.Euclidean(domain=oco.Box(1e-8, 10)))
    found, _ = run(optimizer, jnp.array([3, 4, 7], dtype), [jnp.full(3, 20, dtype)])
    assert ((found >= 1e-8) & (found <= 8 * jnp.finfo(dtype).eps)).all()


def test_editing_one_row_leaves_another_its_memory():
    optimizer, push = (
        optim.mirror_descent(1.0, oco.Entropy().along(-1)),
        np.float32([[0, 200], [0, 0]]),
    )
    params, state = run(optimizer, jnp.full((2, 2), 0.5), [push])
    found, _ = run(optimizer, params.at[1].set(jnp.array([0.9, 0.1])), [-push], state)
    assert_allclose(found, [[0.5, 0.5], [0.9, 0.1]], 1e-4)


def test_decay_after_an_optimizer_is_the_decay_of_mirror_descent():
    f, gradient = oco.ElasticNet(l1=1), jnp.array([0.3, -2.0, 0.1])
    ends = []
    for optimizer in (
        optim.mirror_descent(0.1, f, weight_decay=0.5),
        optax.chain(optax.sgd(0.1), optim.mirror_step(f, weight_decay=0.05)),
    ):

        def step(carry, _, optimizer=optimizer):
            updates, state = optimizer.update(gradient, carry[1], carry[0])
            return (carry[0] + updates, state), None

        ends.append(
            jax.lax.scan(step, (jnp.ones(3), optimizer.init(jnp.ones(3))), length=400)[0][0]
        )
    # The minimiser of <gradient, w> + f(w) / 2.
    assert_allclose(ends, [[0, 3, 0]] * 2, 1e-4)


def test_regularizers_are_matched_to_parameters_by_name():
    params = collections.OrderedDict(mix=jnp.ones(2), dense={"kernel": jnp.full((2, 2), -3.0)})
    moved = optim.into_domain(params, {"mix": oco.Entropy(), "dense": None})
    assert_allclose(moved["mix"], 0.5, 1e-6)
    assert_allclose(moved["dense"]["kernel"], -3)
    with pytest.raises(ValueError, match=r"no entry for params\['dense'\]\['kernel'\]"):
        optim.into_domain(params, {"mix": oco.Entropy()})
    with pytest.raises(ValueError, match="has 'mixx', but params has not"):
        optim.into_domain(params, {"mix": None, "dense": None, "mixx": oco.Entropy()})
