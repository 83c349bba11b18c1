import json

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import reference
from numpy.testing import assert_allclose
from reference import GEOMETRIES

import ocojax as oco
from ocojax.adversaries import Attack, CoinFlips, GaussianNoise, LeaderTrap
from ocojax.sweeps import plan, runner

pytestmark = pytest.mark.optimized

HEDGE = oco.FTRL(oco.Entropy())
LOSSES = np.random.default_rng(0).random((500, 5), np.float32)


def draws(adversary, seed, rounds):
    return np.asarray(adversary.rows(jax.random.key(seed), 0, rounds), np.float64)


@pytest.mark.parametrize("cramped", [False, True])
def test_every_entry_is_its_own_run_however_the_grid_is_tiled(cramped, monkeypatch):
    if cramped:
        monkeypatch.setattr(plan, "_TILE_ENTRIES", 3000)
        monkeypatch.setattr(runner, "_CHUNK_ROUNDS", 1)
    opponents = [CoinFlips(5), oco.LinearLosses(LOSSES)]
    sigmas, seeds, horizons = [0.3, 1, 2, 5, 9], [7, 0, 3], [500, 9, 130]
    grid = oco.sweep(HEDGE, opponents, sigma=sigmas, seeds=seeds, rounds=horizons)
    assert list(grid.axes) == ["adversary", "sigma", "seed", "rounds"]
    assert grid.regret.shape == (2, 5, 3, 3)
    for a, s, k, h in np.ndindex(grid.regret.shape):
        losses = draws(opponents[a], seeds[k], horizons[h])
        assert_allclose(grid.regret[a, s, k, h], reference.hedge_regret(losses, sigmas[s]), 1e-5)
        bound = sigmas[s] * np.log(5) + np.sum(np.ptp(losses, axis=1) ** 2) / (8 * sigmas[s])
        assert_allclose(grid.bound[a, s, k, h], bound, 2e-5)


def test_play_repeats_a_seed():
    learner = oco.MirrorDescent(oco.Euclidean(4, oco.Simplex()))
    opponents = [GaussianNoise(4), Attack(4)]
    grid = oco.sweep(learner, opponents, sigma=[1, 4], seeds=3, rounds=[50, 200])
    for index, adversary in enumerate(opponents):
        run = oco.play(learner, adversary, 200, jax.random.key(2))
        for name in ("regret", "bound", "loss"):
            assert_allclose(getattr(grid, name)[index, 1, 2, 1], getattr(run, name), 1e-5)


def test_defaults_are_the_learners_sigma_one_seed_and_the_datas_length(x64):
    grid = oco.sweep(oco.FTRL(oco.Entropy(3)), oco.LinearLosses(LOSSES.astype(np.float64)))
    assert (grid.regret.shape, grid.sigma.item()) == ((1, 1, 1, 1), 3)
    assert_allclose(grid.regret.item(), reference.hedge_regret(LOSSES, 3), 1e-11)


def test_tuned_sigma_is_the_formula_and_compiles_once(compilations):
    def compiled(horizons):
        compilations.clear()
        grid = oco.sweep(HEDGE, CoinFlips(21), sigma="tuned", rounds=horizons)
        return grid, len(compilations)

    horizons = np.arange(1, 13) * 1100
    grid, count = compiled(horizons)
    assert 0 < count <= 4
    assert compiled(horizons + 7)[1] == 0
    sigmas = np.sqrt(horizons / (8 * np.log(21)))
    assert_allclose(grid.sigma.ravel(), sigmas, 1e-6)
    losses = draws(CoinFlips(21), 0, horizons[-1])
    expected = [
        reference.hedge_regret(losses[:n], s) for n, s in zip(horizons, sigmas, strict=True)
    ]
    assert_allclose(grid.regret.ravel(), expected, 1e-5)


def test_tuned_sigma_takes_v_from_the_adversary_and_d_from_the_comparators():
    def tuned(f, adversary, **options):
        return oco.sweep(oco.FTRL(f), adversary, sigma="tuned", rounds=100, **options).sigma.item()

    stored = oco.LinearLosses(LOSSES)
    size = np.sqrt(np.sum(LOSSES[:100] ** 2))
    assert_allclose(tuned(oco.Euclidean(), stored, radius=2), size / 2, 1e-5)
    assert_allclose(tuned(oco.Euclidean(), stored, comparator=[3, 4, 0, 0, 0]), size / 5, 1e-5)
    assert_allclose(tuned(oco.Euclidean(), GaussianNoise(9, 2), radius=1), 60, 1e-2)
    assert_allclose(tuned(oco.QNorm(1.5, radius=1), CoinFlips(8)), 2 * np.sqrt(200), 1e-5)
    assert oco.sweep(HEDGE, oco.LinearLosses(np.ones((9, 1))), sigma="tuned").regret == 0


@pytest.fixture(scope="module")
def wide_grid():
    learners = {"lazy": oco.FTRL(oco.QNorm(2, radius=1)), "=leader": oco.FollowTheLeader()}
    over = {"q": [reference.Q, 2], "radius": [0.5, reference.RADIUS]}
    opponents = {"$5 \\bad$": oco.LinearLosses(LOSSES)}
    return oco.sweep(learners, opponents, sigma=["tuned", 3], rounds=[10, 500], over=over)


def test_learners_and_fields_add_axes_in_front(wide_grid):
    assert list(wide_grid.axes)[:4] == ["learner", "q", "radius", "adversary"]
    assert wide_grid.regret.shape == (2, 2, 2, 1, 2, 1, 2)
    for index, name in enumerate(["qnorm ball", "ball"]):
        expected, _ = reference.regret_and_bound(GEOMETRIES[name], LOSSES.astype(np.float64), 3)
        assert_allclose(wide_grid.regret[0, index, 1, 0, 1, 0, 1], expected, 1e-5)
    frame = wide_grid.to_frame()
    row = frame.query(
        "learner == 'lazy' and q == 2 and radius > 1 and sigma == 3 and rounds == 500"
    )
    assert_allclose(row["regret"].item(), expected, 1e-5)
    assert frame["tuned"].sum() == 8
    assert len(wide_grid.summary()) == 8 + 4


def test_saving_keeps_labels_as_text_and_never_overwrites(wide_grid, tmp_path):
    wide_grid.save(tmp_path)
    table = pd.read_csv(tmp_path / "results.csv")
    assert set(table["learner"]) == {"lazy", "'=leader"}
    assert_allclose(table["regret"], wide_grid.regret.ravel(), 1e-7)
    record = json.loads((tmp_path / "run.json").read_text())
    assert (record["format_version"], record["versions"]["jax"]) == (1, jax.__version__)
    assert record["settings"]["learners"]["lazy"]["regularizer"]["type"] == "QNorm"
    assert (tmp_path / "regret.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(FileExistsError, match=r"already holds results\.csv"):
        wide_grid.save(tmp_path)


def test_the_plot_shows_mean_regret_and_bound_on_log_axes():
    grid = oco.sweep(HEDGE, CoinFlips(5), sigma=[0.3, 1, 2, 5, 9], seeds=3, rounds=[9, 130, 500])
    (axes,) = grid.plot().axes
    assert (axes.get_xscale(), axes.get_yscale()) == ("log", "log")
    assert_allclose(axes.lines[0].get_ydata(), grid.bound[0, 0].mean(0), 1e-6)
    assert_allclose(axes.lines[1].get_ydata(), grid.regret[0, 0].mean(0), 1e-6)


def test_over_sets_fields_together_and_sweeps_the_radius_of_the_comparators():
    stored, learner = oco.LinearLosses(LOSSES), oco.FTRL(oco.Euclidean(1, oco.Box(0, 1)))
    assert oco.sweep(learner, stored, over={"lower": [2], "upper": [3]}).regret.item() == 0
    grid = oco.sweep(oco.FTRL(oco.Euclidean(1e3)), stored, over={"radius": [1, 3]})
    assert_allclose(np.diff(grid.regret.ravel()), 2 * np.linalg.norm(LOSSES.sum(0)), 1e-5)


def test_labels_tell_like_adversaries_apart():
    grid = oco.sweep(HEDGE, [CoinFlips(2), CoinFlips(2, 0.1), *[LeaderTrap(2)] * 2], rounds=3)
    labels = ["CoinFlips p=0.5", "CoinFlips p=0.1", "LeaderTrap #1", "LeaderTrap #2"]
    assert grid.axes["adversary"] == labels


class Unlucky(oco.Adversary):
    """Now and then, one loss is infinite."""

    shape = (3,)

    def draw(self, key, t):
        losses = jax.random.uniform(key, self.shape)
        return losses.at[2].set(jnp.where(losses[0] < 0.01, jnp.inf, losses[2]))


def test_a_run_that_goes_non_finite_fails_alone(tmp_path, capsys):
    grid = oco.sweep(HEDGE, Unlucky(), seeds=8, rounds=[5, 70], progress=True)
    runs = [[draws(Unlucky(), seed, n) for n in (5, 70)] for seed in range(8)]
    failed = np.array([[np.isinf(losses).any() for losses in run] for run in runs])
    assert 0 < failed[:, 1].sum() < 8
    assert (grid.failed[0, 0] == failed).all()
    assert np.isnan(grid.regret[0, 0][failed]).all()
    for seed, horizon in np.argwhere(~failed):
        expected = reference.hedge_regret(runs[seed][horizon], 1)
        assert_allclose(grid.regret[0, 0, seed, horizon], expected, 1e-5)
    assert grid.summary()["failed"].item() == failed[:, 1].sum()
    assert "100%" in capsys.readouterr().err
    grid.save(tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sigma": [1, 0]}, "sigma must be positive"),
        ({"sigma": []}, "sigma is empty"),
        ({"sigma": "best"}, "numbers or 'tuned'"),
        ({"seeds": 0}, "seeds must be between"),
        ({"rounds": None}, "sweep needs rounds"),
        ({"rounds": [0]}, "rounds must be between"),
        ({"over": {"q": [1.5]}}, "over cannot sweep 'q'"),
        ({"over": {"p": [2]}}, "p must be in"),
        ({"adversaries": []}, "adversaries is empty"),
        ({"adversaries": oco.LinearLosses(LOSSES), "rounds": 501}, "holds only 500"),
        ({"adversaries": Unlucky(), "sigma": "tuned"}, "needs the size of the gradients"),
        ({"seeds": 10**5, "sigma": np.arange(1, 1000)}, "the limit is"),
        ({"radius": 1}, "radius is for an unbounded"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        oco.sweep(HEDGE, **{"adversaries": CoinFlips(2), "rounds": 10, **options})


def test_a_saved_sweep_is_drawn_again_at_a_papers_size(tmp_path):
    import pandas as pd

    label = r"$\ell_2$"
    grid = oco.sweep(
        {label: oco.FollowTheLeader()}, oco.adversaries.LeaderTrap(2), rounds=[10, 100]
    )
    frame = pd.read_csv(grid.save(tmp_path) / "results.csv")
    figure = oco.plot_regret(frame, size=(3.3, 2), math_text=True)
    assert figure.get_size_inches().tolist() == [3.3, 2]
    assert figure.axes[0].title.get_parse_math()
    assert not grid.plot().axes[0].title.get_parse_math()
    assert_allclose(figure.axes[0].lines[1].get_ydata(), grid.regret.ravel())
    assert all(word in str(grid) for word in (label, "regret", "bound"))
