"""`ocojax aggregate` and `ocojax portfolio`, on files as people save them."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from test_aggregate import FORECASTS, TARGET
from test_portfolio import RELATIVES

import ocojax as oco
from ocojax.cli import main

DATES = pd.date_range("2024-01-01", periods=150)
TABLE = pd.DataFrame(
    {"date": DATES.strftime("%Y-%m-%d"), "y": TARGET, **dict(zip("abc", FORECASTS.T, strict=True))}
)

HOURLY = TABLE.assign(
    date=DATES[np.arange(150) // 24].strftime("%Y-%m-%d"), hour=np.arange(150) % 24
)


@pytest.fixture(autouse=True)
def _in_a_fresh_folder_without_drawing(tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    if "whole" not in request.node.name:
        monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda _, path: path.touch())


def aggregate(table, flags="", name="in.csv", **saving):
    if name.endswith(".parquet"):
        table.to_parquet(name)
    else:
        table.to_csv(name, **{"index": False, **saving})
    main(["aggregate", name, "--target=Y", "--out=out", *shlex.split(flags or "--overwrite")])
    return pd.read_csv("out/predictions.csv")["prediction"]


def refused(capsys, call, *arguments):
    with pytest.raises(SystemExit) as exit_:
        call(*arguments)
    assert exit_.value.code
    (line,) = capsys.readouterr().err.splitlines()
    return line


def test_the_whole_job_with_names_that_look_like_formulas(capsys):
    table = TABLE.rename(columns={"a": "=1+1", "b": "$x_$"})
    table.loc[149, "y"] = table.loc[5:9, "c"] = np.nan
    mix = oco.aggregate(table, "y")
    assert_allclose(aggregate(table), mix.predictions)
    printed = capsys.readouterr().out
    for figure in (mix.error, mix.best_expert_error, mix.mean_error, mix.best_mixture_error):
        assert f"{figure:.6g}" in printed
    assert f"2024-05-29: {mix.predictions.iloc[-1]:.7g}" in printed
    weights = pd.read_csv("out/weights.csv")
    assert list(weights) == ["date", "'=1+1", "$x_$", "c"]
    assert weights["date"].tolist() == TABLE["date"].tolist()
    with open("out/run.json") as record:
        main([*shlex.split(json.load(record)["notes"]["command"])[1:], "--out=again"])
    assert pd.read_csv("again/weights.csv").equals(weights)


@pytest.mark.parametrize(
    ("table", "saving"),
    [
        (TABLE, {"sep": ";", "decimal": ",", "encoding": "utf-8-sig"}),
        (TABLE, {"sep": "\t", "name": "in.tsv", "index": True}),
        (TABLE.assign(date=DATES).set_index("date"), {"name": "in.parquet"}),
        (TABLE.assign(date=DATES.strftime("%Y%m%d").astype(int)), {}),
        (TABLE.assign(date=DATES.strftime("%d.%m.%Y"))[::-1], {}),
        (TABLE.assign(date=20240101 + np.arange(150) // 24).rename(columns={"date": "d"}), {}),
        (HOURLY.sort_values(["date", "hour"], ascending=[False, True]), {}),
    ],
)
def test_other_ways_to_save_it_give_the_same_forecasts(table, saving):
    assert_allclose(aggregate(table, **saving), oco.aggregate(FORECASTS, TARGET).predictions, 1e-6)


@pytest.mark.parametrize(
    ("table", "flags", "message"),
    [
        (TABLE.assign(b=["1O", *TABLE["b"][1:]]), "", "line 2, column 'b': '1O' is not a finite"),
        (TABLE.assign(when=2024 + np.arange(150) / 365).iloc[:, [5, 1, 2]], "", "may be a date"),
        (TABLE.iloc[[0, 2, 1, 3]], "", "line 4: '2024-01-02' is earlier"),
        (TABLE.assign(y=np.arange(150)), "--loss=percentage", "line 2, column 'y' is 0"),
        (TABLE[::-1].replace("2024-01-09", ""), "", "line 143: '' is not a date like the others"),
        (TABLE.assign(date=DATES.strftime("%Y-D%j"))[::-1], "", "'date' counts down"),
        (
            TABLE.assign(date=45_000 + np.arange(150) // 2).rename(columns={"date": "d"}),
            "",
            "may be a date",
        ),
        (
            TABLE.assign(a=TABLE["a"].map("{:.2f} MW".format)).iloc[:, [0, 2, 1, 3]],
            "",
            "MW' is not a finite",
        ),
        (TABLE.drop(columns="y"), "", "no such column"),
        (TABLE, "--quantile=0.9", "no effect without --loss pinball"),
    ],
)
def test_a_doubtful_file_is_refused_by_name(capsys, table, flags, message):
    assert message in refused(capsys, aggregate, table, flags)


@pytest.mark.parametrize("dated", [True, False])
@pytest.mark.parametrize("start", [0, 20, 36])
def test_the_next_day_goes_on_from_the_state(dated, start):
    table = TABLE if dated else TABLE.drop(columns="date")
    aggregate(table[:37].assign(y=[*TARGET[:36], np.nan]), "--state=s.npz")
    later = table[start:].iloc[:, ::-1].rename(columns={"a": "A"})
    if dated and start:
        later["date"] = DATES[start:].strftime("%d/%m/%Y")
    for _ in range(2):
        assert_allclose(
            aggregate(later, "--state=s.npz"), oco.aggregate(FORECASTS, TARGET).predictions, 1e-6
        )


@pytest.mark.parametrize("table", [HOURLY, TABLE.assign(date=DATES.strftime("%d/%m/%Y"))])
def test_a_row_that_comes_late_takes_its_place_whatever_the_remarks(table):
    parts = table[:31], table[32:35], table[31:32], table[33:]
    for run, part in enumerate(parts):
        remarks = {"note": [None, "late"][run % 2], "issued": f"run {run}"}
        found = aggregate(
            pd.concat([pd.DataFrame(remarks, part.index), part], axis=1), "--state=s.npz"
        )
    assert_allclose(found, oco.aggregate(FORECASTS, TARGET).predictions, 1e-6)


def test_a_wild_cell_is_pointed_out(capsys):
    aggregate(TABLE.assign(y=np.where(np.arange(150) == 9, 10 * TARGET, TARGET)))
    assert "Check 2024-01-10" in capsys.readouterr().out


def test_a_state_that_does_not_fit_is_refused_and_left_alone(capsys, tmp_path):
    state = tmp_path / "s.npz"
    aggregate(TABLE[:37], "--state=s.npz")
    saved = state.read_bytes()
    assert "lacks the state's 'a'" in refused(
        capsys, aggregate, TABLE.rename(columns={"a": "d"}), "--state=s.npz"
    )
    assert "--method mlpoly" in refused(capsys, aggregate, TABLE, "--state=s.npz --method=boa")
    respelled = TABLE[:5].assign(date=DATES[:5].strftime("%d/%m/%Y"))
    assert "spell the dates as they were" in refused(capsys, aggregate, respelled, "--state=s.npz")
    assert state.read_bytes() == saved
    state.write_bytes(saved[:900])
    assert "damaged" in refused(capsys, aggregate, TABLE, "--state=s.npz")
    assert state.read_bytes() == saved[:900]


def test_a_state_in_format_version_1_opens():
    about = {
        "format": "ocojax aggregate state",
        "format_version": 1,
        "settings": {"method": "mlpoly", "loss": "squared", "quantile": 0.5},
        "names": list("yabc"),
        "label_names": ["date"],
        "date_column": 0,
        "labels": TABLE[["date"]][:2].to_numpy().tolist(),
    }
    text = np.frombuffer(json.dumps(about).encode(), np.uint8)
    np.savez("s.npz", about=text, values=TABLE.iloc[:2, 1:], times=[1704067200.0, 1704153600.0])
    assert_allclose(
        aggregate(TABLE[2:], "--state=s.npz"), oco.aggregate(FORECASTS, TARGET).predictions, 1e-6
    )


def test_the_whole_portfolio_job(capsys):
    prices = pd.DataFrame(np.vstack([np.ones(3), RELATIVES.cumprod(0)]), DATES[:61], list("abc"))
    prices.to_csv("prices.csv", index_label="date")
    assert "pass --prices" in refused(capsys, main, ["portfolio", "prices.csv"])
    main(["portfolio", "prices.csv", "--prices", "--fee=0.01", "--out=out"])
    wealth = pd.read_csv("out/wealth.csv")
    assert wealth["date"][0] == "2024-01-02"
    assert_allclose(wealth["wealth"], oco.portfolio(RELATIVES, fee=0.01).wealth_curve, 1e-6)
    pd.DataFrame(RELATIVES, columns=list("abc")).to_csv("relatives.csv", index=False)
    main(["portfolio", "relatives.csv", "--out=other"])
    assert "Read as price relatives" in capsys.readouterr().out
    assert_allclose(
        pd.read_csv("other/weights.csv").iloc[:, 1:],
        pd.read_csv("out/weights.csv").iloc[:, 1:],
        1e-5,
    )


@pytest.mark.parametrize("largest_loaded", [0, 10**6])
def test_float64_applies_to_a_sweep_of_a_float32_array(monkeypatch, tmp_path, largest_loaded):
    monkeypatch.setattr("ocojax.cli.sweep.LARGEST_LOADED", largest_loaded)
    np.save("losses.npy", RELATIVES.astype(np.float32))
    main(["sweep", "--losses=losses.npy", "--sigma=1", "--float64", "--out=out"])
    assert json.loads((tmp_path / "out" / "run.json").read_text())["settings"]["dtype"] == "float64"


def test_a_mistyped_state_is_named(capsys):
    aggregate(TABLE[:37], "--state=s.npz")
    assert "a new state begins" in capsys.readouterr().out
    assert "typo.npz does not exist" in refused(capsys, aggregate, TABLE[37:], "--state=typo.npz")
