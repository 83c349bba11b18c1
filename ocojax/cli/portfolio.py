"""`ocojax portfolio`."""

from typing import TYPE_CHECKING, Any

import click
import jax
import numpy as np

import ocojax as oco
from ocojax.apps.portfolios import EG_RATE, price_like
from ocojax.cli import options as common
from ocojax.core import checks
from ocojax.report.saving import RECORD, save_run

if TYPE_CHECKING:
    from ocojax.tables.table import Table

_FILES = ("wealth.csv", "weights.csv", "wealth.png")
_LEARNERS = {
    "eg": lambda rate: oco.FTRL(oco.Entropy(1 / checks.positive("--rate", rate))),
    "ons": lambda rate: oco.PortfolioNewtonStep(),
    "newton": lambda rate: oco.OnlineNewtonStep(),
    "adahedge": lambda rate: oco.AdaHedge(),
}
_LEAST_EVIDENCE = 30


@click.command("portfolio")
@click.argument("file", type=common.FILE)
@click.option(
    "--prices/--relatives",
    default=None,
    help="Whether FILE holds prices, or each price over the one before. Needed unless it is plain.",
)
@click.option(
    "--method",
    "--learner",
    type=click.Choice(list(_LEARNERS), case_sensitive=False),
    default="eg",
    help="Exponentiated gradient; the portfolio form of Online Newton Step; its general form, "
    "which has a guarantee; or AdaHedge.",
)
@click.option("--rate", default=EG_RATE, help="Of exponentiated gradient.")
@click.option(
    "--fee", default=0.0, help="The share of each purchase and sale that is lost: 0.001 is 0.1%."
)
@common.keep_order_option
@common.reading_options
@common.output_options
def portfolio_command(**options: Any) -> None:
    """Backtest a rebalanced portfolio on FILE: a CSV, TSV or Parquet table, one asset a column."""
    from ocojax.cli.results import dates, format_rows, table_writer
    from ocojax.report.history import plot_history

    unused = {} if options["method"] == "eg" else {"rate": "without --method eg"}
    common.refuse_unused(unused)
    out = common.out_directory(options["out"], _FILES, options["overwrite"])
    table = common.read(options["file"], options)
    options["prices"] = _holds_prices(table, options["prices"])
    with jax.enable_x64(options["float64"]):
        learner = _LEARNERS[options["method"]](options["rate"])
        run = oco.portfolio(table.values, learner, fee=options["fee"], prices=options["prices"])

    with np.errstate(over="ignore", divide="ignore"):
        best = int(np.log(run.relatives).sum(0).argmax())
        curves: dict[Any, np.ndarray] = {
            f"portfolio ({options['method']})": run.wealth_curve,
            "best constant portfolio": np.cumprod(run.relatives @ run.best_constant_weights),
            f"best asset ({table.names[best]})": np.cumprod(run.relatives[:, best]),
            "uniform, rebalanced": np.cumprod(run.relatives.mean(1)),
        }
    click.echo(format_rows("final wealth", {name: curve[-1] for name, curve in curves.items()}))
    if options["fee"]:
        click.echo(
            f"\nOnly the portfolio pays fees; it traded {run.turnover.sum():.4g} times its wealth."
        )
    guarantee = f" <= {run.bound:.6g}" if np.isfinite(run.bound) else ", with no guarantee"
    click.echo(f"\nRegret in log wealth, before fees: {run.regret:.6g}{guarantee}")
    click.echo(
        "The best constant portfolio's log wealth is certified to within "
        f"{run.best_constant_gap:.0e}."
    )

    labels = table.rows(np.s_[int(options["prices"]) :]).labels
    figure = plot_history(
        dates(labels),
        run.weights,
        table.names,
        curves,
        title=f"{options['file'].name}, by {options['method']}",
        curve_label="wealth",
        log=True,
    )
    names = ["wealth", "best_constant", "best_asset", "uniform", "turnover"]
    writers = (
        table_writer(labels, names, np.column_stack([*curves.values(), run.turnover])),
        table_writer(
            labels, table.names, run.weights.astype(None if options["float64"] else np.float32)
        ),
        figure.savefig,
    )
    settings = {"learner": learner, "fee": options["fee"], "prices": options["prices"]}
    notes = {
        "command": common.repeating_command(options, unused),
        "file_sha256": common.digest(options["file"]),
        "next_weights": dict(zip(table.names, run.next_weights.tolist(), strict=True)),
        "best_constant_weights": dict(
            zip(table.names, run.best_constant_weights.tolist(), strict=True)
        ),
    }
    save_run(out, dict(zip(_FILES, writers, strict=True)), settings, notes, options["overwrite"])
    click.echo(f"\nWrote {', '.join(_FILES)} and {RECORD} to {out}")


def _holds_prices(table: "Table", said: bool | None) -> bool:
    x = table.values
    if (x < 0).any():
        where = table.where(*np.argwhere(x < 0)[0])
        raise ValueError(f"{where} is negative: give prices, or add 1 to returns to make relatives")
    if not x.any(1).all():
        raise ValueError(
            f"{table.where(int(np.argmin(x.any(1))))}: every asset is worth 0, "
            "which ruins any portfolio"
        )
    if said is not None:
        return said
    moving = x[:, np.ptp(x, 0) > 0]
    # Relatives cross 1 again and again. Prices near 1 stay on one side for long stretches.
    crossings = (np.diff(moving > 1, axis=0).sum(0) > 0.2 * len(x)).sum()
    if len(x) < _LEAST_EVIDENCE or price_like(x) is not None or crossings <= 0.8 * moving.shape[1]:
        raise ValueError(
            "say what the file holds: pass --prices, "
            "or --relatives for each price over the one before"
        )
    click.echo(
        "Read as price relatives, since the columns keep crossing 1. If they are prices, "
        "pass --prices.\n"
    )
    return False
