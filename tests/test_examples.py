import runpy
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

EXAMPLES = Path(__file__).parents[1] / "examples"


def main_of(name):
    return runpy.run_path(str(EXAMPLES / name))["main"]


def test_the_flax_model_learns_a_row_stochastic_matrix():
    learned, truth = main_of("markov_chain.py")()
    assert_allclose(learned.sum(1), 1, 1e-5)
    assert_allclose(learned, truth, 0, 0.03)


def test_mirror_ascent_lifts_the_worst_group():
    worst = main_of("group_robust.py")()
    assert worst["mean loss"] < 0.5 < 0.75 < worst["worst group"]


def test_an_experiment_writes_its_files_and_a_failed_claim_exits(tmp_path, monkeypatch):
    experiments = EXAMPLES.parent / "experiments"
    monkeypatch.syspath_prepend(experiments)
    monkeypatch.setattr("sys.argv", ["experiment", "--out", str(tmp_path)])
    experiment = runpy.run_path(str(experiments / "bit_prediction.py"))["experiment"]
    written = {path.name for path in (tmp_path / "bit_prediction").iterdir()}
    assert written == {"table.csv", "figure.png", "settings.json"}
    with pytest.raises(SystemExit, match="1"):
        experiment.finish({"n": [1]}, {"a false claim": False})
