import jax
import jax.numpy as jnp
import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from reference import GEOMETRIES

import ocojax as oco
from ocojax.adversaries import Attack, CoinFlips, ExpertAdvice, GaussianNoise, LeaderTrap

KEY = jax.random.key(0)
HEDGE = oco.FTRL(oco.Entropy(2.0))
LOSSES = np.random.default_rng(0).normal(0.1, 1, (300, 11)).astype(np.float32)


@pytest.mark.parametrize("geometry", GEOMETRIES.values(), ids=list(GEOMETRIES))
@pytest.mark.parametrize("algorithm", [oco.FTRL, oco.MirrorDescent])
def test_the_loop_and_the_hand_agree_with_numpy(geometry, algorithm):
    greedy, exact = algorithm is oco.MirrorDescent, LOSSES.astype(np.float64)
    learner = algorithm(geometry.make(3.0, 11))
    expected = reference.decisions(geometry, exact, 3.0, greedy)
    run = oco.play(
        learner,
        oco.LinearLosses(LOSSES),
        radius=geometry.radius,
        checkpoints=[1, 7, 299],
        keep_decisions=True,
    )
    assert_allclose(run.decisions, expected[:-1], 2e-5, 2e-5)
    assert_allclose(run.weights, expected[-1], 2e-5, 2e-5)
    assert_allclose(run.average, expected[:-1].mean(0), 2e-5, 2e-6)
    assert_allclose(run.loss, np.sum(expected[:-1] * exact), 1e-5, 1e-4)
    figures = [reference.regret_and_bound(geometry, exact[:n], 3, greedy) for n in (1, 7, 299, 300)]
    assert_allclose((run.regret, run.bound), figures[-1], 2e-5)
    assert_allclose(np.transpose([run.curve.regret, run.curve.bound]), figures[:-1], 2e-5)
    assert run.curve.rounds.tolist() == [1, 7, 299]
    assert run.regret_kind == "exact"
    assert run.regret_interval[0] == run.regret_interval[1] == run.regret

    state = learner.init(11)
    for g in LOSSES:
        state = learner.update(state, g)
    assert_allclose(learner.decide(state), expected[-1], 2e-5, 2e-5)
    assert_allclose(learner.bound(state, run.comparator), run.bound, 1e-5)


def test_follow_the_leader_agrees_with_numpy():
    leaders = (np.cumsum(LOSSES, 0, np.float64) - LOSSES).argmin(1)
    run = oco.play(oco.FollowTheLeader(), oco.LinearLosses(LOSSES))
    assert_allclose(run.regret, LOSSES[np.arange(300), leaders].sum() - LOSSES.sum(0).min(), 1e-5)
    assert_allclose(run.bound, np.ptp(LOSSES, axis=1).sum(), 2e-5)


@pytest.mark.parametrize(
    ("rounds", "shape"), [(1, (1,)), (33, ()), (5000, (3,)), (70, (2, 3)), (200, (700,))]
)
def test_any_length_and_shape(rounds, shape):
    losses = np.random.default_rng(1).random((rounds, *shape), np.float32)
    run = oco.play(HEDGE, oco.LinearLosses(losses))
    assert run.weights.shape == shape
    assert_allclose(run.regret, reference.hedge_regret(losses.reshape(rounds, -1), 2), 1e-5, 1e-9)


def test_weights_survive_huge_losses_and_underflow():
    losses = oco.LinearLosses([[1e4, 1e4 + 1], [-1e4, -1e4 - 1], [0, 500], [500, 0]])
    for algorithm in (oco.FTRL, oco.MirrorDescent):
        run = oco.play(algorithm(oco.Entropy()), losses, keep_decisions=True)
        assert_allclose(run.decisions[1:], [[0.731, 0.269], [0.5, 0.5], [1, 0]], atol=1e-3)
        assert run.weights.tolist() == [0.5, 0.5]


def test_one_expert_and_identical_experts_have_no_regret():
    for experts in (1, 2):
        run = oco.play(HEDGE, oco.LinearLosses(np.tile(LOSSES[:, :1], experts)))
        assert run.regret == 0
        assert run.weights.tolist() == [1 / experts] * experts


@pytest.mark.parametrize("learner", [HEDGE, oco.MirrorDescent(oco.Euclidean(2, oco.Ball(1)))])
def test_no_decision_looks_ahead(learner):
    changed = LOSSES.copy()
    changed[150] += np.arange(11) * 1e3
    before, after = (
        oco.play(learner, oco.LinearLosses(losses), keep_decisions=True).decisions
        for losses in (LOSSES, changed)
    )
    assert_array_equal(before[:151], after[:151])
    assert np.any(before[151] != after[151])


@pytest.mark.parametrize(
    "adversary", [CoinFlips(4, 0.3), GaussianNoise(4), Attack(4), oco.LinearLosses(LOSSES)]
)
def test_resuming_loses_nothing(adversary, tmp_path):
    whole = oco.play(HEDGE, adversary, 100, KEY, keep_decisions=True)
    leaves, structure = jax.tree.flatten(oco.play(HEDGE, adversary, 37, KEY).state)
    np.savez(tmp_path / "state.npz", *leaves)
    state = jax.tree.unflatten(structure, list(np.load(tmp_path / "state.npz").values()))
    rest = oco.play(HEDGE, adversary, 63, state=state, keep_decisions=True, checkpoints=[3])
    assert (rest.rounds, rest.curve.rounds[0]) == (100, 40)
    for name in ("regret", "bound", "loss", "weights", "average"):
        assert_allclose(getattr(rest, name), getattr(whole, name), 1e-5, 1e-6)
    assert_allclose(rest.decisions, whole.decisions[37:], 1e-5, 1e-6)


def test_resuming_another_game_is_refused():
    stored = oco.play(HEDGE, oco.LinearLosses(LOSSES), 37).state
    with pytest.raises(ValueError, match="must be passed whole"):
        oco.play(HEDGE, oco.LinearLosses(LOSSES[37:]), state=stored)
    with pytest.raises(ValueError, match="another learner"):
        oco.play(HEDGE.with_sigma(1), oco.LinearLosses(LOSSES), state=stored)
    tail = oco.LinearLosses(LOSSES[37:])
    assert jax.jit(lambda state: oco.play(HEDGE, tail, 9, state=state).failed)(stored)
    drawn = oco.play(HEDGE, GaussianNoise(4), 37, KEY).state
    with pytest.raises(ValueError, match="key"):
        oco.play(HEDGE, GaussianNoise(4), 63, jax.random.key(1), state=drawn)


def test_jit_and_vmap_go_through_play():
    def regret(sigma, key):
        return oco.play(oco.FTRL(oco.Entropy(sigma)), CoinFlips(4), 100, key).regret

    sigmas, keys = jnp.array([0.5, 4.0]), jax.random.split(KEY, 2)
    expected = [regret(sigma, key) for sigma, key in zip(sigmas, keys, strict=True)]
    assert_allclose(jax.jit(jax.vmap(regret))(sigmas, keys), expected, 1e-5)


@pytest.mark.parametrize(
    ("name", "greedy"),
    [("entropy", False), ("ball", False), ("ball", True), ("l1 ball", True), ("qnorm ball", False)],
)
def test_grad_in_sigma_from_a_zero_first_gradient(name, greedy):
    geometry, algorithm = GEOMETRIES[name], oco.MirrorDescent if greedy else oco.FTRL
    losses = np.concatenate([np.zeros((1, 11)), LOSSES[:40]])
    slope = jax.grad(
        lambda sigma: oco.play(algorithm(geometry.make(sigma, 11)), oco.LinearLosses(losses)).regret
    )(9.0)
    below, above = (
        reference.regret_and_bound(geometry, losses, 9 + step, greedy)[0] for step in (-1e-6, 1e-6)
    )
    assert_allclose(slope, (above - below) / 2e-6, 1e-3)


@pytest.mark.parametrize("name", ["entropy", "ball"])
def test_grad_in_the_losses(name):
    geometry, losses = GEOMETRIES[name], LOSSES[:40].astype(np.float64)
    direction = np.random.default_rng(2).normal(size=losses.shape)
    learner = oco.FTRL(geometry.make(3.0, 11))
    slopes = jax.grad(lambda x: oco.play(learner, oco.LinearLosses(x)).regret)(losses)
    below, above = (
        reference.regret_and_bound(geometry, losses + step * direction, 3)[0]
        for step in (-1e-6, 1e-6)
    )
    assert_allclose(np.sum(slopes * direction), (above - below) / 2e-6, 1e-3)


def test_memory_does_not_grow_with_the_rounds():
    def memory(rounds):
        run = jax.jit(lambda key: oco.play(HEDGE, CoinFlips(8), rounds, key, checkpoints=[10**4]))
        return run.lower(KEY).compile().memory_analysis().temp_size_in_bytes

    assert 0 < memory(10**9) <= 1.01 * memory(10**5)


def test_a_named_comparator():
    u, geometry = np.linspace(-1, 1, 11), GEOMETRIES["euclidean"]
    run = oco.play(oco.FTRL(oco.Euclidean(5)), oco.LinearLosses(LOSSES), comparator=u)
    played = reference.decisions(geometry, LOSSES.astype(np.float64), 5)[:-1]
    assert_allclose(run.regret, np.sum((played - u) * LOSSES), 1e-5)
    assert_allclose(run.bound, 5 * u @ u / 2 + np.sum(LOSSES**2) / 10, 2e-5)


def test_a_users_learner_sees_the_context_and_a_users_adversary_remembers():
    class Contrarian(oco.Learner):
        """Trusts whichever expert gives the lowest advice."""

        domain = oco.Simplex()

        def init(self, shape, dtype):
            return jnp.zeros(shape, dtype)

        def decide(self, state, context=None):
            return self.domain.best_point(state if context is None else -context)

        def update(self, state, gradient):
            return state - gradient

    run = oco.play(Contrarian(), ExpertAdvice([[0.2, 0.9], [0.7, 0.1], [0.5, 0.6]], [0, 0, 0]))
    assert_allclose([run.loss, run.regret, run.bound], [0.8, -0.6, np.inf], 1e-6)

    class Echo(oco.Adversary):
        """Charges each expert the weight that it had a round earlier."""

        shape = (2,)

        def init(self):
            return jnp.array([1.0, 0.0])

        def respond(self, memory, row, decision):
            return decision, memory

    run = oco.play(HEDGE, Echo(), 3, keep_decisions=True)
    w = np.asarray(run.decisions)
    assert_allclose(run.loss, w[0, 0] + w[1] @ w[0] + w[2] @ w[1], 1e-6)


def test_overrides_of_the_built_in_classes_are_honoured():
    class Clipping(oco.FTRL):
        def update(self, state, gradient):
            return super().update(state, jnp.clip(gradient, -0.5, 0.5))

    class Loaded(CoinFlips):
        def draw(self, key, t):
            return jnp.arange(2.0)

    run = oco.play(Clipping(oco.Entropy()), Loaded(2), 4, KEY)
    assert_allclose(run.weights[1], 1 / (1 + np.exp(2)), 1e-6)
    assert run.bound == np.inf


def test_whole_numbers_past_int32_do_not_wrap():
    assert oco.LinearLosses(np.array([[3_000_000_000, 1]])).array[0, 0] == 3e9


def test_a_bad_traced_argument_fails_its_lane():
    losses = oco.LinearLosses(LOSSES[:9])
    runs = jax.vmap(lambda sigma: oco.play(HEDGE.with_sigma(sigma), losses))(jnp.array([1.0, -5]))
    assert runs.failed.tolist() == [False, True]
    assert jax.jit(lambda u: oco.play(HEDGE, losses, comparator=u).failed)(jnp.zeros(11))


class Ragged(oco.Adversary):
    shape = (3,)
    random = False

    def draw(self, key, t):
        return jnp.ones(1)


class Spoiled(Ragged):
    def draw(self, key, t):
        return jnp.array([0.0, 1.0, 2.0]) / jnp.array([1, 1, t != 70])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: oco.play(HEDGE, CoinFlips(2), 10), "needs a key"),
        (lambda: oco.play(HEDGE, CoinFlips(2), 10, 0), "key must be one JAX random key"),
        (lambda: oco.play(HEDGE, CoinFlips(2), key=KEY), "needs rounds"),
        (lambda: oco.play(HEDGE, LeaderTrap(2), 0), "rounds must be between"),
        (lambda: oco.play(HEDGE, LeaderTrap(2), 2**31), "rounds must be between"),
        (lambda: oco.play(HEDGE, LeaderTrap(2), 1.5), "rounds must be a whole number"),
        (lambda: oco.play(HEDGE, oco.LinearLosses(LOSSES), 301), "only 300 stored rounds"),
        (lambda: oco.play(HEDGE, LeaderTrap(2), 9, checkpoints=[10]), "checkpoints must be"),
        (lambda: oco.play(HEDGE, LeaderTrap(2), 9, checkpoints=[3, 2]), "strictly increasing"),
        (lambda: oco.play(HEDGE, LOSSES), "wrap an array of losses"),
        (lambda: oco.play(oco.Entropy(), LeaderTrap(2), 9), "learner must be a Learner"),
        (lambda: oco.play(oco.FTRL(oco.QNorm(1.5)), LeaderTrap(2), 9), "comparator=u, or radius"),
        (lambda: oco.play(HEDGE, LeaderTrap(2), 9, radius=1), "radius is for an unbounded"),
        (lambda: oco.play(HEDGE, LeaderTrap(2), 9, comparator=[1, 1]), "outside the domain"),
        (lambda: oco.play(HEDGE, LeaderTrap(2), 9, comparator=[1]), "comparator has shape"),
        (lambda: oco.play(HEDGE, Ragged(), 9), r"shape \(3,\) each round, but gave \(1,\)"),
        (lambda: oco.play(HEDGE, Spoiled(), 100), "NaN or infinite in round 70"),
        (lambda: oco.play(HEDGE, oco.LinearLosses([[3e38, 0]] * 9)), "not finite in float32"),
        (lambda: oco.LinearLosses(np.zeros((0, 3))), "losses is empty"),
        (lambda: oco.LinearLosses([[0, 1], [2, np.nan]]), r"losses\[1, 1\] is nan"),
        (lambda: oco.LinearLosses([[np.inf, 1]]), r"losses\[0, 0\] is inf"),
        (lambda: oco.LinearLosses([[1e300, 1]]), "finite in float32"),
        (lambda: oco.LinearLosses(np.ma.masked_equal([[1, 2]], 2)), r"losses\[0, 1\] is --"),
        (lambda: oco.LinearLosses([["a"]]), "real numbers"),
        (lambda: HEDGE.update(HEDGE.init(2), [1, 2, 3]), r"gradient has shape \(3,\)"),
        (lambda: HEDGE.update(HEDGE.init(2), [1, np.nan]), r"gradient\[1\] is nan"),
        (lambda: oco.FollowTheLeader(oco.Entropy()), "domain must be a bounded set"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_under_vmap_a_bad_lane_is_marked_and_the_others_finish():
    batch = np.stack([LOSSES, LOSSES])
    batch[1, 200, 3] = np.nan
    runs = jax.vmap(lambda losses: oco.play(HEDGE, oco.LinearLosses(losses)))(batch)
    assert runs.failed.tolist() == [False, True]
    assert_allclose(runs.regret, [reference.hedge_regret(LOSSES, 2), np.nan], 1e-5)
