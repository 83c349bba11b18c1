"""What works around XLA and jaxlib on a CPU: it must change no answer, and fail on no program."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_allclose, assert_array_equal

import ocojax as oco
from ocojax.core import blocks
from ocojax.core.small_loops import in_one_kernel

ROWS = np.random.default_rng(0).normal(size=(40, 6)).astype(np.float32)
pytestmark = pytest.mark.skipif(jax.default_backend() != "cpu", reason="these concern the CPU")


def lowered(function, *arguments):
    return jax.jit(function).lower(*arguments).as_text()


def summed(step):
    return lambda rows: in_one_kernel(
        lambda: lax.scan(lambda c, row: (step(c, row), None), 0.0, rows)[0]
    )


@pytest.mark.skipif(jax.__version_info__ >= (0, 12), reason="XLA joins small loops unasked")
def test_only_small_plain_loops_ask_for_one_kernel():
    plain, asks = summed(lambda total, row: total + jnp.exp(row).sum()), "xla_cpu_small_call"
    assert asks in lowered(plain, ROWS)
    assert asks in lowered(jax.vmap(plain), np.stack([ROWS] * 3))
    assert asks not in lowered(jax.vmap(plain), np.stack([ROWS] * 1000))
    assert asks not in lowered(jax.grad(plain), ROWS)
    assert asks not in lowered(summed(lambda total, row: total + jnp.sort(row)[2]), ROWS)


@pytest.mark.optimized
def test_a_kernel_survives_an_input_that_the_optimizer_drops():
    @jax.jit
    def first_column(rows, ignored):
        return in_one_kernel(lambda: jnp.concatenate([rows, ignored], 1)[:, 0].sum())

    assert_allclose(first_column(ROWS, ROWS + 1), ROWS[:, 0].sum(), 1e-5)


@pytest.mark.optimized
@pytest.mark.parametrize("nested", [False, True])
def test_a_loss_may_close_over_a_large_table(nested):
    table = np.tile(ROWS, (50, 1))

    def loss(w, index):
        return (jnp.asarray(table)[index] @ w - 1) ** 2

    indexed = oco.Losses(jax.jit(loss) if nested else loss, jnp.arange(40), 6)
    direct = oco.Losses(lambda w, row: (row @ w - 1) ** 2, ROWS, 6)
    learner, zeros = oco.FTRL(oco.Euclidean(50)), np.zeros(6)
    assert_allclose(
        *(oco.play(learner, x, comparator=zeros).regret for x in (indexed, direct)), 1e-5
    )


@pytest.mark.parametrize(
    "learner",
    [
        oco.FTRL(oco.Schatten(1.5, radius=1)),
        oco.FTRL(oco.VonNeumann()),
        oco.OnlineNewtonStep(oco.Ball(1)),
    ],
)
def test_no_batch_reaches_a_factorisation(learner):
    """Batches that run at the same time would wait for one another for ever."""

    def regret(losses):
        return oco.play(learner, oco.LinearLosses(losses)).regret

    batch_axes = re.findall(
        r'num_batch_dims = "(\d+)"', lowered(jax.vmap(regret), ROWS.reshape(3, 20, 2, 2))
    )
    assert set(batch_axes) == {"0"}


def test_rows_past_the_end_repeat_the_last():
    rows_from = jax.jit(blocks.rows_from, static_argnums=2)
    for start, count in [(0, 8), (32, 8), (35, 8), (3, 64)]:
        expected = ROWS.take(start + np.arange(count), 0, mode="clip")
        assert_array_equal(rows_from(ROWS, start, count), expected)


@pytest.mark.parametrize("start", [0, 1e-27, 3.0])
def test_running_norms_span_the_range_of_float32(start):
    sizes = np.float32([0, *np.geomspace(1e-28, 1e28, 127)])
    squares = np.append(start, sizes[:-1]).astype(float) ** 2
    assert_allclose(
        jax.jit(blocks.norms_before)(sizes, np.float32(start)), np.cumsum(squares) ** 0.5, 1e-6
    )
