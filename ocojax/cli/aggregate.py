"""`ocojax aggregate`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import jax
import numpy as np

import ocojax as oco
from ocojax.apps.aggregation import METHODS
from ocojax.apps.forecasting import LOSSES
from ocojax.cli import options as common
from ocojax.report.saving import RECORD, save_run

if TYPE_CHECKING:
    from ocojax.cli.history import History

_FILES = ("predictions.csv", "weights.csv", "weights.png")
_MOST_PRINTED = 5
_WILD = 20


@click.command("aggregate")
@click.argument("file", type=common.FILE)
@click.option(
    "--target", required=True, help="The column to forecast. It is empty where not yet known."
)
@click.option(
    "--experts",
    type=common.Several(str),
    help="The columns of forecasts.  [default: all the others]",
)
@click.option("--method", type=click.Choice(list(METHODS), case_sensitive=False), default="mlpoly")
@click.option("--loss", type=click.Choice(LOSSES, case_sensitive=False), default="squared")
@click.option("--quantile", default=0.5, help="For the pinball loss.")
@click.option(
    "--state",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A file that keeps the rows so far, so that the next run goes on from them.",
)
@common.keep_order_option
@common.reading_options
@common.output_options
def aggregate_command(**options: Any) -> None:
    """Combine the forecasts in FILE, learning from each row's target before the next row.

    FILE is a CSV, TSV or Parquet table. An empty forecast means that the expert is asleep.
    """
    from ocojax.cli import history as stored
    from ocojax.cli.merging import merged

    unused = {} if options["loss"] == "pinball" else {"quantile": "without --loss pinball"}
    common.refuse_unused(unused)
    state = options["state"]
    overwrite = options["overwrite"] or _continues(options["out"], state)
    out = common.out_directory(options["out"], _FILES, overwrite)
    if state:
        common.require_writable("--state", state.parent)
        if state.resolve() in [(out / name).resolve() for name in (*_FILES, RECORD)]:
            raise click.UsageError("--state names one of the files that go to --out")
    history = _read(options)
    if state and state.exists():
        history, remark = merged(stored.load(state), history)
        click.echo(f"{state.name}: {remark}\n")
    elif state:
        click.echo(f"{state.name} does not exist, so a new state begins with this file.\n")
    with jax.enable_x64(options["float64"]):
        mix = oco.aggregate(
            history.values[:, 1:],
            history.values[:, 0],
            options["method"],
            loss=options["loss"],
            quantile=None if unused else options["quantile"],
        )
    click.echo(_summary(mix, history))
    notes = {
        "command": common.repeating_command(options, unused),
        "file_sha256": common.digest(options["file"]),
        "state": state and str(state.resolve()),
    }
    save_run(out, _writers(mix, history, options["float64"]), history.settings, notes, overwrite)
    if state:
        stored.save(history, state)
    click.echo(f"\nWrote {', '.join(_FILES)} and {RECORD} to {out}")


def _continues(out: Path | None, state: Path | None) -> bool:
    """Whether `out` holds an earlier day of this same run, all of which will be written again."""
    if not (out and state and (out / RECORD).exists()):
        return False
    match json.loads((out / RECORD).read_bytes()):
        case {"notes": {"state": str(earlier)}}:
            if not state.exists():
                raise click.UsageError(
                    f"{state} does not exist, and {out} holds results from the state {earlier}: "
                    "correct --state, or choose another --out"
                )
            return earlier == str(state.resolve())
    return False


def _read(options: dict[str, Any]) -> "History":
    from ocojax.cli.history import History
    from ocojax.tables.table import column_of

    wanted = [options["target"], *(options["experts"] or [])]
    table = common.read(options["file"], options, gaps=True, data=wanted)
    columns = [column_of(name, table.names) for name in table.data]
    if len(set(columns)) < len(columns):
        raise ValueError("--experts names the target, or one column twice")
    if not options["experts"]:
        columns += [column for column in range(len(table.names)) if column != columns[0]]
    if len(columns) == 1:
        raise ValueError(f"{options['file']} has no column of forecasts beside the target")
    names = [table.names[column] or f"column {column + 1}" for column in columns]
    if len(set(names)) < len(names):
        raise ValueError(
            f"two columns are named {next(name for name in names if names.count(name) > 1)!r}"
        )
    values = table.values[:, columns]
    if options["loss"] == "percentage" and (values[:, 0] == 0).any():
        where = table.where(int(np.argmax(values[:, 0] == 0)), columns[0])
        raise ValueError(f"{where} is 0, and the percentage loss divides by it")
    settings = {name: options[name] for name in ("method", "loss", "quantile")}
    return History.of(settings, names, values, table.labels)


def _summary(mix: oco.Mixture, history: "History") -> str:
    from ocojax.cli.results import format_rows

    lines, known = [], ~np.isnan(mix.target)
    if np.isnan(mix.error):
        lines.append("No row has both a target and a forecast yet, so the weights are equal.")
    else:
        best = history.names[1 + mix.best_expert]
        errors = {
            f"mixture ({history.settings['method']})": mix.error,
            f"best expert ({best})": mix.best_expert_error,
            "mean of the experts": mix.mean_error,
            "best fixed mixture": mix.best_mixture_error,
        }
        lines.append(format_rows(mix.loss.measure, errors))
        lines.append(
            f"\nLinearised regret: {mix.regret:.6g}, and guaranteed to be at most {mix.bound:.6g}."
        )
        lines += _outliers(mix, history)
    heaviest = np.argsort(-mix.next_weights, kind="stable")[:_MOST_PRINTED]
    weights = (f"{history.names[1 + at]} {mix.next_weights[at]:.3f}" for at in heaviest)
    lines.append(f"\nThe largest weights for the next row: {', '.join(weights)}")
    if pending := np.flatnonzero(~known)[-_MOST_PRINTED:].tolist():
        lines.append("\nThe last forecasts without a target:")
    for row in pending:
        lines.append(f"  {_label(history, row)}: {mix.predictions[row]:.7g}")
    return "\n".join(lines)


def _label(history: "History", row: int) -> str:
    return " ".join(history.labels.iloc[row]).strip() or f"row {row + 1}"


def _outliers(mix: oco.Mixture, history: "History") -> list[str]:
    """A learner that fits itself to the errors' scale is slowed for good by one wild cell."""
    worst = np.nan_to_num(np.fmax.reduce(np.abs(mix.forecasts - mix.target[:, None]), 1))
    row = int(worst.argmax())
    if not worst.any() or worst[row] < _WILD * (
        usual := np.quantile(worst[worst > 0], 0.9, method="lower")
    ):
        return []
    return [
        f"\nCheck {_label(history, row)}: an error there is {worst[row] / usual:,.0f} times the "
        "usual, and sways all later weights. If a cell is wrong, correct it."
    ]


def _writers(mix: oco.Mixture, history: "History", wide: bool) -> dict[str, Any]:
    from ocojax.cli.results import dates, table_writer
    from ocojax.report.history import leading, plot_history

    (target, *experts), labels = history.names, history.labels
    regrets = mix.cumulative_regret()
    curves: dict[str | int, np.ndarray] = {
        int(column): regrets[:, column] for column in leading(mix.weights)
    }
    if not np.isnan(mix.error):
        curves["against the best expert"] = regrets[:, mix.best_expert]
    figure = plot_history(
        dates(labels),
        mix.weights,
        experts,
        curves,
        title=f"Forecasts of {target}, combined by {history.settings['method']}",
        curve_label=f"cumulative regret, {mix.loss.name} loss",
    )
    own = "mixture" if "prediction" in (target, *labels) else "prediction"
    writers = (
        table_writer(labels, [target, own], np.column_stack([mix.target, mix.predictions])),
        table_writer(labels, experts, mix.weights.astype(None if wide else np.float32)),
        figure.savefig,
    )
    return dict(zip(_FILES, writers, strict=True))
