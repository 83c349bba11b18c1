"""The slips that people make in their own regularizers and adversaries."""

import dataclasses
import functools
import json
import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import ocojax as oco
from ocojax.adversaries import Attack, CoinFlips
from ocojax.report.settings import describe

KEY = jax.random.key(0)


class Squared(oco.Regularizer):
    sigma: float = 1.0
    domain: oco.Domain = oco.Simplex()

    @property
    def modulus(self):
        return self.sigma

    def penalty(self, w):
        return self.sigma * jnp.sum(w * w) / 2

    def conjugate_grad(self, theta):
        return self.domain.project(theta / self.sigma)

    def norm(self, w):
        return jnp.sqrt(jnp.sum(w * w))

    dual_norm = norm

    def range(self, shape):
        return self.sigma / 2

    def diameter(self, shape):
        return 2**0.5


class ForgetsSigma(Squared):
    def conjugate_grad(self, theta):
        return self.domain.project(theta)


def test_a_subclass_gets_the_built_ins_bound():
    own, built_in = (
        oco.play(oco.FTRL(f), CoinFlips(8), 200, KEY)
        for f in (Squared(9), oco.Euclidean(9, oco.Simplex()))
    )
    assert_allclose([own.regret, own.bound], [built_in.regret, built_in.bound], 1e-5)


def test_a_forgotten_sigma_is_caught_by_the_checker_and_by_a_run():
    assert oco.check_regularizer(ForgetsSigma(), 3, KEY, steps=0).counterexample.name == "sigma"
    with pytest.warns(RuntimeWarning, match="regret is above its bound"):
        oco.play(oco.FTRL(ForgetsSigma(30)), Attack(4), 1000)
    with pytest.warns(RuntimeWarning, match="regret is above its bound"):
        oco.sweep(oco.FTRL(ForgetsSigma()), Attack(4), sigma=30, rounds=1000)


def test_missing_and_misdeclared_members_are_named():
    class Bare(oco.Regularizer):
        sigma: float = 1.0
        domain: oco.Domain = oco.Simplex()

    class OneAnswer(Attack):
        def respond(self, memory, row, decision):
            return decision

    with pytest.raises(NotImplementedError, match="Bare must define conjugate_grad"):
        Bare().conjugate_grad(jnp.zeros(2))
    with pytest.raises(TypeError, match=r"pair \(memory, row\)"):
        oco.play(oco.FTRL(oco.Entropy()), OneAnswer(2), 9)
    with pytest.raises(TypeError, match="modulus must be a field or a @property"):
        type("Method", (Squared,), {"modulus": lambda self: 1.0})


def test_a_checkpoint_knows_a_class_by_its_code_and_not_by_its_label(tmp_path):
    def sweep(size, bend, label="first"):
        class Scaled(oco.Adversary):
            shape: tuple = (2,)

            def draw(self, key, t):
                return bend(size * jax.random.uniform(key, self.shape))

        learner = oco.FTRL(oco.Entropy())
        return oco.sweep(learner, {label: Scaled()}, rounds=9, checkpoint=tmp_path).regret

    assert np.array_equal(sweep(1, lambda x: x + x), sweep(1, lambda x: x + x, "renamed"))
    for size, bend in [(5, lambda x: x + x), (1, lambda x: x * x)]:
        with pytest.raises(ValueError, match="other adversaries"):
            sweep(size, bend)


@dataclasses.dataclass
class Setting:
    scale: float

    def __call__(self, w, row):
        return self.scale * w


def closing_over(thing):
    return lambda w, row: thing(w, row)


@pytest.mark.parametrize(
    "make",
    [
        Setting,
        lambda n: Setting(n).__call__,
        lambda n: closing_over(Setting(n)),
        lambda n: closing_over(types.SimpleNamespace(scale=n)),
        lambda n: closing_over([jnp.add, jnp.multiply, jnp.power][n]),
        lambda n: closing_over(jax.jit(functools.partial(jnp.add, n))),
        lambda n: closing_over(jax.random.key(n)),
        lambda n: closing_over(jnp.full(20_000, n, jnp.bfloat16)),
    ],
)
def test_the_record_of_a_loss_changes_with_what_it_uses_and_with_nothing_else(make):
    first, again, other = (json.dumps(make(n), default=describe) for n in (1, 1, 2))
    assert first == again != other
