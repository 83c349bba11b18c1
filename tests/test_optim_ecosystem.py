"""The optax transforms inside optax's wrappers, and with the libraries that hold models."""

import subprocess
import sys

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import orbax.checkpoint as ocp
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from test_optim import START, noise, run

import ocojax as oco
from ocojax import optim

HEDGE = optim.mirror_descent(0.5, oco.Entropy())
ROWS = oco.Entropy().along(-1)


def test_partition_gives_each_leaf_its_run_alone():
    parts = {"mix": HEDGE, "adam": optax.adam(0.1), "frozen": optax.set_to_zero()}
    params = {**dict.fromkeys(parts, START), "absent": None}
    gradients = [{**dict.fromkeys(parts, g), "absent": None} for g in noise(4, 3)]
    labels = {**{name: name for name in parts}, "absent": None}
    found, _ = run(optax.partition(parts, labels), params, gradients)
    for name, alone in parts.items():
        assert_allclose(found[name], run(alone, START, noise(4, 3))[0], 1e-6)


def test_a_tree_of_regularizers_per_leaf_and_flatten():
    params, gradients = {"a": START, "b": START}, [{"a": g, "b": g} for g in noise(4, 3)]
    tree = {"a": oco.Entropy(), "b": oco.Euclidean()}
    summed = oco.per_leaf(tree, params)
    optimizers = [optim.mirror_descent(0.5, f) for f in (tree, summed)]
    for optimizer in [*optimizers, optax.flatten(optimizers[1])]:
        found, _ = run(optimizer, params, gradients)
        assert_allclose(found["a"], run(HEDGE, START, noise(4, 3))[0], 1e-5)
        assert_allclose(found["b"], START - 0.5 * noise(4, 3).sum(0), 1e-5)
    joint, _ = run(optax.flatten(HEDGE), {"a": START / 2, "b": START / 2}, gradients)
    assert_allclose(2 * joint["b"], found["a"], 1e-5)


def test_inject_hyperparams_changes_the_rate_under_jit():
    optimizer = optax.inject_hyperparams(optim.mirror_descent)(0.5, oco.Entropy())
    params, state = run(optimizer, START, noise(2, 3))
    state.hyperparams["learning_rate"] = jnp.float32(1.0)
    found, _ = run(optimizer, params, noise(2, 3), state)
    assert_allclose(found, run(HEDGE, START, [*noise(2, 3), *2 * noise(2, 3)])[0], 1e-5)


def test_multisteps_on_bfloat16_and_apply_if_finite():
    start, gradients = jnp.asarray(START, jnp.bfloat16), jnp.asarray(noise(3, 3), jnp.bfloat16)
    alone, _ = run(HEDGE, start, gradients)
    wrapped = optax.MultiSteps(HEDGE, 2).gradient_transformation()
    accumulated, _ = run(wrapped, start, jnp.repeat(gradients, 2, 0))
    assert accumulated.dtype == jnp.bfloat16
    assert_array_equal(accumulated, alone)
    spoiled = [gradients[0], jnp.nan * gradients[0], *gradients[1:]]
    assert_array_equal(run(optax.apply_if_finite(HEDGE, 3), start, spoiled)[0], alone)


def test_a_step_may_donate_the_parameters_and_a_fresh_state():
    optimizer = optax.chain(HEDGE, optim.average_iterates())

    def train(params, state):
        updates, state = optimizer.update(noise(3), state, params)
        return optax.apply_updates(params, updates), state

    params = jnp.asarray(START)
    train = jax.jit(train, donate_argnums=(0, 1))
    found, _ = train(*train(params, optimizer.init(params)))
    assert_allclose(found, run(HEDGE, START, [noise(3)] * 2)[0], 1e-6)


def test_an_orbax_round_trip_keeps_an_underflowed_weight(tmp_path):
    optimizer = optim.dual_averaging(1.0, {"mix": oco.Entropy(), "bias": oco.Euclidean()})
    start, push = {"mix": jnp.asarray(START), "bias": jnp.zeros(3)}, np.float32([300, 0, 0])
    saved = run(optimizer, start, [dict.fromkeys(start, push)])
    with ocp.StandardCheckpointer() as checkpointer:
        checkpointer.save(tmp_path / "step", saved)
        checkpointer.wait_until_finished()
        params, state = checkpointer.restore(tmp_path / "step", (start, optimizer.init(start)))
    assert params["mix"][0] == 0
    assert_allclose(
        run(optimizer, params, [dict.fromkeys(start, -push)], state)[0]["mix"], START, 1e-4
    )


def test_equinox():
    model = eqx.nn.MLP(3, 2, 4, 1, key=jax.random.key(0))
    f, x = oco.Euclidean(domain=oco.Ball(0.5)), noise(3)
    params, fixed = eqx.partition(model, eqx.is_array)
    params, optimizer = optim.into_domain(params, f), optim.dual_averaging(0.1, f)
    loss = jax.jit(jax.value_and_grad(lambda p: jnp.sum((eqx.combine(p, fixed)(x) - 3) ** 2)))
    first, state = loss(params)[0], optimizer.init(params)
    for _ in range(10):
        updates, state = eqx.filter_jit(optimizer.update)(loss(params)[1], state, params)
        params = eqx.apply_updates(params, updates)
    assert loss(params)[0] < 0.9 * first
    assert max(np.linalg.norm(leaf) for leaf in jax.tree.leaves(params)) <= 0.50001


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_flax_nnx():
    try:
        from flax import nnx
    except (ImportError, AttributeError) as error:
        pytest.skip(f"flax.nnx does not import on this jax: {error}")
    model = nnx.Linear(2, 3, kernel_init=nnx.initializers.constant(1 / 3), rngs=nnx.Rngs(0))
    regularizers = nnx.State({"kernel": ROWS, "bias": oco.Euclidean()})
    optimizer = nnx.Optimizer(model, optim.mirror_descent(0.5, regularizers), wrt=nnx.Param)

    @nnx.jit
    def train(model, optimizer):
        optimizer.update(model, nnx.grad(lambda m: m(jnp.ones(2)) @ START)(model))

    for _ in range(3):
        train(model, optimizer)
    assert_allclose(model.kernel[...][1], jax.nn.softmax(-1.5 * START), 1e-5)


def test_sharded_parameters_stay_sharded():
    script = """
import jax, numpy as np, optax, ocojax as oco
from jax.sharding import AxisType
jax.config.update("jax_num_cpu_devices", 2)
start = np.full((4, 6), 1 / 6, np.float32)
grads = np.random.default_rng(0).normal(size=(4, 6)).astype(np.float32)
f = oco.Entropy().along(-1)
optimizer = optax.chain(oco.optim.mirror_descent(1.0, f), oco.optim.average_iterates())

@jax.jit
def step(params, state, grads):
    updates, state = optimizer.update(grads, state, params)
    return optax.apply_updates(params, updates), state

for kind, spec in ((AxisType.Auto, jax.P("x")), (AxisType.Explicit, jax.P(None, "x"))):
    sharding = jax.NamedSharding(jax.make_mesh((2,), ("x",), (kind,)), spec)
    params, g = jax.device_put((start, grads), sharding)
    params, state = step(*step(params, optimizer.init(params), g), g)
    np.testing.assert_allclose(params, jax.nn.softmax(-2 * grads), 1e-4)
    for array in (params, state[0].dual):
        assert array.sharding.is_equivalent_to(sharding, 2), (kind, array.sharding)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
