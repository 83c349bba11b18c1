import json
import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import reference
from numpy.testing import assert_allclose

from ocojax.cli import main

LOSSES = np.random.default_rng(0).random((40, 3)).round(4)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(LOSSES, columns=["a", "b", "c"]).to_csv("losses.csv", index=False)


def test_the_command_with_no_arguments(tmp_path):
    done = subprocess.run([sys.executable, "-m", "ocojax", "sweep"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "exponent" in done.stdout
    results = pd.read_csv("ocojax-run/results.csv")
    assert results["adversary"].nunique() == 6
    assert (results["regret"] <= results["bound"]).all()
    assert {path.name for path in (tmp_path / "ocojax-run").iterdir()} == {
        "results.csv",
        "regret.png",
        "run.json",
    }


def test_the_published_regrets_on_the_regional_load(shared_data):
    path = shared_data / "regional_load_losses.csv"
    main(["sweep", "--losses", str(path), "--sigma", "0.01,0.1,1", "--out", "out"])
    final = pd.read_csv("out/results.csv").query("rounds == 398")
    assert_allclose(final["regret"], [0.253703, 0.507433, 3.382522], 1e-5)


@pytest.mark.parametrize(("flags", "tolerance"), [([], 1e-5), (["--float64"], 1e-12)])
def test_a_file_gives_its_regret_and_a_second_run_gets_its_own_folder(flags, tolerance):
    np.save("losses.npy", LOSSES)
    for name, folder in [("losses.csv", "ocojax-run"), ("losses.npy", "ocojax-run-2")]:
        main(["sweep", "--losses", name, "--sigma", "0.5", "--rounds", "40", *flags])
        regret = pd.read_csv(f"{folder}/results.csv")["regret"].item()
        assert_allclose(regret, reference.hedge_regret(LOSSES, 0.5), tolerance)


def test_the_record_repeats_the_run(tmp_path):
    flags = "--learner ftl,mirror-descent --regularizer qnorm --q 1.3,2 --adversaries coins --dim 3"
    main(["sweep", *flags.split(), "--seeds", "2", "--rounds", "5,2e1", "--out", "first"])
    command = json.loads((tmp_path / "first/run.json").read_text())["notes"]["command"]
    main([*shlex.split(command)[1:], "--out", "second"])
    first, second = ((tmp_path / run / "results.csv").read_text() for run in ("first", "second"))
    assert first == second
    assert len(first.splitlines()) == 1 + 2 * 2 * 2 * 2


def test_another_run_is_replaced_only_on_request(tmp_path):
    (tmp_path / "results.csv").write_text("precious")
    arguments = [
        "sweep",
        "--losses",
        "losses.csv",
        "--sigma",
        "0.5",
        "--rounds",
        "40",
        "--out",
        ".",
    ]
    with pytest.raises(SystemExit):
        main(arguments)
    assert (tmp_path / "results.csv").read_text() == "precious"
    main([*arguments, "--overwrite"])
    assert len(pd.read_csv("results.csv")) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--sigma 0", "sigma must be positive"),
        ("--sigma=-1,2", "sigma must be positive"),
        ("--sigma nan", "sigma must be positive"),
        ("--sigma fast", "--sigma"),
        ("--regularizer qnorm --q 3", "q must be in (1, 2]"),
        ("--q 1.2", "--q has no effect"),
        ("--learner ftl --sigma 3", "--sigma has no effect"),
        ("--dim 0", "dim must be between"),
        ("--rounds 1e12", "must be between"),
        ("--seeds 0", "seeds must be between"),
        ("--adversaries nobody", "'nobody' is not one of"),
        ("--losses absent.csv", "does not exist"),
        ("--losses losses.csv --rounds 41", "holds only 40"),
        ("--losses losses.csv --dim 4", "--dim has no effect"),
        ("--losses bad.csv", "bad.csv: line 3, column 'b': 'inf'"),
        ("--losses huge.csv", "finite in float32"),
        ("--out losses.csv/below", "to be a directory"),
    ],
)
def test_an_error_is_one_line_and_writes_nothing(arguments, message, tmp_path, capsys):
    (tmp_path / "bad.csv").write_text("a,b\n1,2\n3,inf\n")
    (tmp_path / "huge.csv").write_text("a,b\n1,2\n3,1e300\n")
    with pytest.raises(SystemExit) as stop:
        main(["sweep", *arguments.split()])
    (line,) = capsys.readouterr().err.splitlines()
    assert stop.value.code != 0
    assert message in line
    assert not (tmp_path / "ocojax-run").exists()
