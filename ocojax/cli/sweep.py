"""`ocojax sweep`."""

import functools
import hashlib
import itertools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import jax
import numpy as np

import ocojax as oco
from ocojax.apps.aggregation import METHODS
from ocojax.cli import options as common
from ocojax.core import checks
from ocojax.core.sources import LARGEST_LOADED, Source
from ocojax.sweeps import checkpoint
from ocojax.sweeps.grid import FILES

_ADVERSARIES: dict[str, Callable[[int], oco.Adversary]] = {
    "coins": oco.adversaries.CoinFlips,
    "gaussian": oco.adversaries.GaussianNoise,
    "better": oco.adversaries.BetterExpert,
    "switching": oco.adversaries.SwitchingExpert,
    "trap": oco.adversaries.LeaderTrap,
    "attack": oco.adversaries.Attack,
}
_LEARNERS: dict[str, Callable[[oco.Regularizer], oco.Learner]] = {
    "ftrl": oco.FTRL,
    "mirror-descent": oco.MirrorDescent,
    "adaptive": oco.AdaptiveFTRL,
    "anytime": oco.AnytimeFTRL,
    "optimistic": oco.OptimisticFTRL,
    **{name: lambda f, make=make: make() for name, make in METHODS.items()},
    "ftl": lambda f: oco.FollowTheLeader(f.domain),
}
_REGULARIZERS: dict[str, Callable[[float, float], oco.Regularizer]] = {
    "entropy": lambda q, radius: oco.Entropy(),
    "euclidean": lambda q, radius: oco.Euclidean(domain=oco.Ball(radius)),
    "euclidean-simplex": lambda q, radius: oco.Euclidean(domain=oco.Simplex()),
    "euclidean-box": lambda q, radius: oco.Euclidean(domain=oco.Box(-1, 1)),
    "euclidean-l1ball": lambda q, radius: oco.Euclidean(domain=oco.L1Ball(radius)),
    "qnorm": lambda q, radius: oco.QNorm(q, radius=radius),
}
_LONGEST_DEFAULT_HORIZON = 100_000
_OF_THE_MACHINE = ("memory", "save_every", "progress", "distributed")


def _names(table: dict[str, Any], what: str) -> dict[str, Any]:
    choice = click.Choice(list(table), case_sensitive=False)
    return {"type": common.Several(choice), "help": f"{what}: any of {', '.join(table)}."}


def _sigma(text: str) -> float | str:
    return "tuned" if text.lower() == "tuned" else float(text)


def _whole(text: str) -> int:
    return checks.integer("each horizon", float(text))


@click.command("sweep")
@click.option("--learner", default="ftrl", **_names(_LEARNERS, "Learners"))
@click.option("--regularizer", default="entropy", **_names(_REGULARIZERS, "Regularizers"))
@click.option(
    "--q", type=common.Several(float), default="1.5", help="Exponents of qnorm, in (1, 2]."
)
@click.option("--radius", type=common.Several(float), default="1", help="Radii of a ball.")
@click.option(
    "--adversaries",
    "--adversary",
    default=",".join(_ADVERSARIES),
    **_names(_ADVERSARIES, "Adversaries"),
)
@click.option("--dim", default=16, help="The number of experts or coordinates.")
@click.option("--seeds", default=20, help="Runs of each random adversary, with seeds from 0.")
@click.option(
    "--sigma",
    type=common.Several(_sigma),
    default="tuned",
    help="Scales of the regularizer; 'tuned' gives each horizon its best one.",
)
@click.option(
    "--rounds",
    "--horizons",
    type=common.Several(_whole),
    help="Horizons, such as 100,1e4.  [default: up to 1e5, or to the end of the file]",
)
@click.option(
    "--losses",
    type=common.FILE,
    help="A CSV, Parquet or .npy file with one round a row, played in place of adversaries.",
)
@click.option("--memory", type=float, help="The GB that runs in progress may take on each device.")
@click.option(
    "--save-every", default=10.0, help="Seconds between saves, from which the same command goes on."
)
@click.option(
    "--progress/--no-progress",
    default=None,
    help="Whether to show a bar.  [default: on a terminal]",
)
@click.option("--distributed", is_flag=True, help="Join the other tasks of a Slurm or MPI job.")
@common.reading_options
@common.output_options
def sweep_command(**options: Any) -> None:
    """Regret against n for many adversaries, sigmas and seeds, beside the theorem's bound."""
    unused = _unused_options(options)
    common.refuse_unused(unused)
    if options["distributed"]:
        jax.distributed.initialize()
    # Without --out, the same command must find its progress again.
    command = functools.partial(common.repeating_command, options, {*unused, *_OF_THE_MACHINE})
    saves = Path(f"ocojax-run-unfinished-{hashlib.sha256(command().encode()).hexdigest()[:8]}")
    saves = options["out"] / "checkpoint" if options["out"] else saves
    overwrite = options["overwrite"] or bool(
        options["out"] and (saves / checkpoint.WRITING).exists()
    )
    common.out_directory(options["out"], FILES, overwrite)

    with jax.enable_x64(options["float64"]):
        adversaries, notes = _adversaries(options)
        longest = next(iter(adversaries.values())).length or _LONGEST_DEFAULT_HORIZON
        options["rounds"] = options["rounds"] or _horizons(longest)
        run = functools.partial(
            oco.sweep,
            _learners(options),
            adversaries,
            sigma=options["sigma"],
            seeds=1 if options["losses"] else options["seeds"],
            rounds=options["rounds"],
            over={name: options[name] for name in ("q", "radius") if len(options[name]) > 1},
            progress=options["progress"],
            memory=options["memory"],
            checkpoint=saves,
            save_every=options["save_every"],
        )
        grid = _resumed(run, saves, options["overwrite"])
    if jax.process_index():
        return
    click.echo(grid)
    notes["command"] = command()  # It now lists the horizons too.
    # A new folder is named only now, since another sweep may have ended meanwhile.
    out = common.out_directory(options["out"], FILES, overwrite)
    (saves / checkpoint.WRITING).touch()
    grid.save(out, overwrite=overwrite, notes=notes)
    checkpoint.discard(saves)
    click.echo(f"\nWrote results.csv, regret.png and run.json to {out}")
    if grid.failed.all():
        raise ValueError("every run went non-finite: rescale the losses, or pass --float64")


def _resumed(run: Callable[[], oco.Grid], saves: Path, overwrite: bool) -> oco.Grid:
    earlier = checkpoint.has_begun(saves)
    try:
        grid = run()
    except checkpoint.OtherSweep:
        if not overwrite or jax.process_count() > 1:
            raise
        checkpoint.discard(saves)
        return _resumed(run, saves, overwrite=False)
    except KeyboardInterrupt:
        if checkpoint.has_begun(saves):
            click.echo(
                f"\nProgress is saved in {saves}: the same command goes on from it.", err=True
            )
        raise
    if earlier:
        click.echo(f"Went on from the progress in {saves}.", err=True)
    return grid


def _unused_options(options: dict[str, Any]) -> dict[str, str]:
    """Options that these settings would ignore, with the reason."""
    if options["losses"]:
        unused = dict.fromkeys(("adversaries", "dim", "seeds"), "with --losses")
    else:
        unused = dict.fromkeys(("labels", "header", "decimal"), "without --losses")
    checks.exponent(options["q"][0])
    checks.positive("radius", options["radius"][0])
    if options["learner"] == ["ftl"]:
        unused["sigma"] = "on follow-the-leader"
    if set(options["learner"]) <= set(METHODS):
        unused["regularizer"] = "on learners of experts"
    if "qnorm" not in options["regularizer"]:
        unused["q"] = "without --regularizer qnorm"
    if set(options["regularizer"]) <= {"entropy", "euclidean-simplex", "euclidean-box"}:
        unused["radius"] = "without a ball"
    return unused


def _learners(options: dict[str, Any]) -> list[oco.Learner]:
    learners = [
        _LEARNERS[learner](_REGULARIZERS[regularizer](options["q"][0], options["radius"][0]))
        for learner, regularizer in itertools.product(options["learner"], options["regularizer"])
    ]
    # Some learners are the same for several regularizers.
    return list({repr(learner): learner for learner in learners}.values())


def _adversaries(options: dict[str, Any]) -> tuple[dict[str, oco.Adversary], dict[str, Any]]:
    """The adversaries by label, and what the run's record should say of their data."""
    path = options["losses"]
    if path is None:
        return {name: _ADVERSARIES[name](options["dim"]) for name in options["adversaries"]}, {}
    values: Any = common.read(path, options).values
    if options["float64"] and values.dtype != np.float64:
        # A game is played in its data's type. A large file is widened a part at a time.
        parts = (part.astype(np.float64) for part in Source(values).parts())
        values = parts if values.nbytes > LARGEST_LOADED else np.asarray(values, np.float64)
    losses = oco.LinearLosses(values)
    return {path.stem: losses}, {"losses_sha256": common.digest(path)}


def _horizons(longest: int) -> list[int]:
    """1, 2, 5, 10, ... or, for a long run, 10, 30, 100, ...; and the longest."""
    steps, least = ((1, 2, 5), 1) if longest < 10_000 else ((1, 3), 10)
    ladder = [step * 10**power for power in range(math.ceil(math.log10(longest))) for step in steps]
    return [n for n in ladder if least <= n < longest / 1.3] + [longest]
