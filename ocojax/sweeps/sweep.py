"""`sweep`: learners x adversaries x sigmas x seeds x horizons."""

import contextlib
import functools
import itertools
import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from ocojax.adversaries import Adversary
from ocojax.core import checks
from ocojax.core.module import Numeric, is_traced
from ocojax.engine.game import Game, make_game
from ocojax.engine.paths import PathName, default_device
from ocojax.engine.regret import SOLVER_STEPS, Outcome, warn_if_bound_fails
from ocojax.learners import Learner
from ocojax.report.progress import progress_bar
from ocojax.sweeps import axes, plan, runner
from ocojax.sweeps.checkpoint import opened
from ocojax.sweeps.grid import COLUMNS, Grid
from ocojax.sweeps.tuning import tuned_sigmas


class _Part(NamedTuple):
    """A batch of runs, and where in the grid they go."""

    batch: plan.Batch
    cell: tuple[int, ...]
    sigma_indices: np.ndarray


def sweep(
    learner: Learner | Sequence[Learner] | Mapping[str, Learner],
    adversaries: Adversary | Sequence[Adversary] | Mapping[str, Adversary],
    *,
    sigma: float | str | Sequence[float | str] | Numeric | None = None,
    seeds: int | Sequence[int] = 1,
    rounds: int | Sequence[int] | Numeric | None = None,
    over: Mapping[str, Sequence[float]] | None = None,
    comparator: Numeric | None = None,
    radius: Numeric | None = None,
    switches: int | None = None,
    solver_steps: int = SOLVER_STEPS,
    progress: bool | None = None,
    path: PathName = "auto",
    devices: Sequence[Any] | None = None,
    memory: float | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    save_every: float = 10.0,
) -> Grid:
    """Regret and its bound for every adversary, sigma, seed and horizon.

    Each entry is what `play(learner, adversary, rounds, key=jax.random.key(seed))` returns, so
    `grid.regret <= grid.bound` throughout, and every sigma and learner meets the same draws. A
    run that goes non-finite is marked in `grid.failed`, and the others finish.

    Args:
        learner: One learner; or a list, or a dict by label, which adds a first axis.
        adversaries: One adversary, a list, or a dict by label.
        sigma: Scales that replace the regularizer's; by default, its own. "tuned", alone or in the
            list, gives each horizon n the sigma V sqrt(n / (2 m D)) that minimises its bound.
        seeds: How many, counted from 0, or a list of them.
        rounds: The horizons; by default, the length of the stored data.
        over: Values for other fields of the learners or adversaries, such as {"q": [1.2, 2]}.
            Each adds an axis before the adversaries'.
        comparator: As in `play`.
        radius: As in `play`, for those learners whose domain is unbounded.
        switches: As in `play`.
        solver_steps: As in `play`.
        progress: Whether to show a bar; by default, only on a terminal or in a notebook.
        path: As in `play`.
        devices: To share the runs among; by default all, on every host of `jax.distributed`.
        memory: The GB that runs in progress may take on each device; by default 1 on a CPU, and
            half of an accelerator's.
        checkpoint: A folder in which to save progress. The same call goes on from it.
        save_every: The seconds between saves.

    >>> import ocojax as oco
    >>> opponents = [oco.adversaries.CoinFlips(8), oco.adversaries.Attack(8)]
    >>> grid = sweep(oco.FTRL(oco.Entropy()), opponents, sigma="tuned", seeds=4, rounds=[10, 100])
    >>> grid.regret.shape, bool((grid.regret <= grid.bound).all())
    ((2, 1, 4, 2), True)
    """
    learners = axes.labelled("learner", learner, Learner)
    opponents = axes.labelled("adversaries", adversaries, Adversary)
    players = [*learners.values(), *opponents.values()]
    if is_traced(players):
        raise TypeError("sweep runs on the host; under jit, vmap or grad, use play")
    fields = axes.fields(over, players, taken=set(COLUMNS))
    labels: dict[str, list[Any]] = {
        "learner": list(learners),
        **fields,
        "adversary": list(opponents),
        "sigma": [None] if sigma is None else axes.sigmas(sigma),
        "seed": axes.seeds(seeds),
        "rounds": axes.horizons(rounds, opponents),
    }
    shape = tuple(len(values) for values in labels.values())
    devices = _devices(devices)
    budget = (
        plan.default_memory(default_device())
        if memory is None
        else 1e9 * checks.positive("memory", memory)
    )
    axes.check_size(math.prod(shape))
    solver_steps = checks.integer("solver_steps", solver_steps, least=0)

    make = functools.partial(make_game, switches=switches, path=path, device=devices[0])
    games = dict(_games(learners, opponents, fields, comparator, radius, make))
    parts = [part for cell in games for part in _parts(*games[cell], cell, labels)]
    batches = [part.batch for part in parts]
    jobs = plan.plan(batches, devices, int(budget))
    settings: dict[str, Any] = {
        "learners": learners,
        "adversaries": opponents,
        "over": fields,
        "sigma": None if sigma is None else labels["sigma"],
        "seeds": labels["seed"],
        "rounds": labels["rounds"],
        "comparator": comparator,
        "radius": radius,
        "switches": switches,
        "solver_steps": solver_steps,
        "path": path,
        "dtype": str(np.result_type(*(adversary.dtype for adversary in opponents.values()))),
    }
    with contextlib.ExitStack() as stack:
        store = None
        if checkpoint is not None:
            seconds = checks.scalar("save_every", save_every, "at least 0", lambda s: s >= 0)
            # Labels change no number, so a panel may be renamed.
            unlabelled = {name: [*settings[name].values()] for name in ("learners", "adversaries")}
            identity = settings | unlabelled | {"memory": memory}
            store = stack.enter_context(opened(Path(checkpoint), identity, jobs, seconds, devices))
            jobs = store.jobs
        advanced = stack.enter_context(
            progress_bar(sum(batch.rounds for batch in batches), "rounds", progress)
        )
        outcomes = runner.run(batches, jobs, runner.Setting(devices, solver_steps, store, advanced))

    figures = _assemble(shape, labels["rounds"], parts, outcomes)
    figures["regret_kind"] = np.reshape(
        [game.regret_kind for game, _ in games.values()], (*shape[:-3], 1, 1, 1)
    )
    figures = {name: np.broadcast_to(array, shape) for name, array in figures.items()}
    warn_if_bound_fails(figures["regret_lower"], figures["bound"], figures["loss"])
    if isinstance(learner, Learner):
        del labels["learner"]
        figures = {name: array[0] for name, array in figures.items()}
    return Grid(axes=labels, settings=settings, **figures)


def _devices(given: Sequence[Any] | None) -> list[Any]:
    if given is None:
        return jax.devices() if jax.default_device.value is None else [default_device()]
    devices = [given] if isinstance(given, jax.Device) else list(given)
    if not (devices and all(isinstance(device, jax.Device) for device in devices)):
        raise ValueError(f"devices must list some of jax.devices(), got {given!r}")
    return list(dict.fromkeys(devices))


def _games(
    learners: dict[str, Learner],
    opponents: dict[str, Adversary],
    fields: dict[str, list[Any]],
    comparator: Numeric | None,
    radius: Numeric | None,
    make: Callable[..., Game],
) -> Iterator[tuple[tuple[int, ...], tuple[Game, Numeric | None]]]:
    """Each cell of the axes before sigma, with its game and the radius of its comparators."""
    choices = [learners.values(), *fields.values(), opponents.values()]
    # Bounded and unbounded learners can share a sweep; a radius that none takes is an error.
    taken = not all(learner.domain.bounded for learner in learners.values())
    cells = zip(np.ndindex(*map(len, choices)), itertools.product(*choices), strict=True)
    for index, (learner, *chosen, adversary) in cells:
        values = dict(zip(fields, chosen, strict=True))
        learner, adversary = axes.with_fields(learner, values), axes.with_fields(adversary, values)
        ball = None if taken else radius
        if not learner.domain.bounded:
            ball = values.get("radius", radius)
        yield index, (make(learner, adversary, comparator, ball), ball)


def _parts(
    game: Game, radius: Numeric | None, cell: tuple[int, ...], labels: dict[str, list[Any]]
) -> Iterator[_Part]:
    """The distinct runs of one cell. Seeds and sigmas that change nothing share one run."""
    scale, asked = game.learner.scale, labels["sigma"]
    seeds = np.array(labels["seed"] if game.adversary.needs_key else [0], np.int32)
    horizons = np.unique(np.array(labels["rounds"], np.int32))

    def part(sigmas: Any, sigma_indices: Any, stops: np.ndarray) -> _Part:
        batch = plan.Batch(game, seeds, np.array(sigmas, np.float64), stops, horizons)
        return _Part(batch, cell, np.array(sigma_indices))

    if scale is None or asked == [None]:
        yield part([np.nan if scale is None else scale], range(len(asked)), horizons)
        return
    if game.learner.tunes_itself:
        asked = [1.0 if sigma == axes.TUNED else sigma for sigma in asked]
    fixed = [index for index, sigma in enumerate(asked) if sigma != axes.TUNED]
    tuned = [index for index, sigma in enumerate(asked) if sigma == axes.TUNED]
    if fixed:
        yield part([asked[index] for index in fixed], fixed, horizons)
    if tuned:
        ball = None if radius is None else np.float64(radius)
        sigmas = np.asarray(tuned_sigmas(game, horizons, ball))
        if not (np.isfinite(sigmas) & (sigmas > 0)).all():
            raise ValueError(
                f"the tuned sigma of {game.learner!r} is not finite: "
                "list sigmas, or name a comparator"
            )
        # The longest runs start first, so that the cores finish together.
        for sigma, horizon in zip(sigmas[::-1], horizons[::-1], strict=True):
            yield part([sigma], tuned, horizon[None])


def _assemble(
    shape: tuple[int, ...], rounds: list[int], parts: list[_Part], outcomes: list[Outcome]
) -> dict[str, np.ndarray]:
    """The batches' figures, each in its place in the grid."""
    dtype = np.result_type(*{outcome.regret.dtype for outcome in outcomes})
    figures = {name: np.empty(shape, dtype) for name in Outcome._fields}
    figures["failed"] = np.empty(shape, bool)
    figures["sigma"] = np.empty((*shape[:-2], 1, shape[-1]))
    horizons, columns_of = np.array(rounds), defaultdict(list)
    for column, horizon in enumerate(rounds):
        columns_of[horizon].append(column)
    for (batch, cell, sigma_indices), outcome in zip(parts, outcomes, strict=True):
        columns = np.concatenate([columns_of[horizon] for horizon in batch.horizons.tolist()])
        readings = np.searchsorted(batch.horizons, horizons[columns])
        where: Any = (*cell, sigma_indices[:, None], slice(None), columns)
        for name, array in outcome._asdict().items():
            figures[name][where] = array[..., readings].transpose(1, 2, 0)
        figures["sigma"][where] = batch.sigmas[:, None, None]
    return figures
