"""Play a sweep's tiles, returning to the host now and then to show progress and to save."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, wait
from typing import Any, NamedTuple

import jax
import numpy as np

from ocojax.adversaries.streamed import StreamedLosses
from ocojax.core import checks, threads
from ocojax.engine import loop
from ocojax.engine.game import Game
from ocojax.engine.regret import Outcome
from ocojax.sweeps import tiles
from ocojax.sweeps.checkpoint import Checkpoint, Saved
from ocojax.sweeps.plan import Batch, Job, workers
from ocojax.sweeps.spread import Spread, as_first_host

# Entries played on one CPU between returns to the host, where Ctrl-C is heard too.
_CHUNK_ENTRIES = 2**28
_CHUNK_ROUNDS = 2**19
_ACCELERATOR_SPEED = 64
_BRIEF = 0.1  # Seconds.
_FINISHED = -1


class Setting(NamedTuple):
    devices: Sequence[Any]
    solver_steps: int
    checkpoint: Checkpoint | None
    advanced: Callable[..., Any]  # It is told of the rounds played, and of those played before.


def run(batches: list[Batch], jobs: list[Job], setting: Setting) -> list[Outcome]:
    """Each batch's outcome as [seed, sigma, horizon]."""
    outcomes = [_empty_outcome(batch) for batch in batches]
    x64, stop = jax.enable_x64.value, threading.Event()
    local = next(
        device for device in setting.devices if device.process_index == jax.process_index()
    )

    def work(index: int, job: Job) -> None:
        # JAX keeps these settings per thread.
        with jax.enable_x64(x64), jax.default_device(local):
            figures = _figures(index, job, batches[job.batch], setting, stop)
        for whole, part in zip(outcomes[job.batch], figures, strict=False):
            kept = whole[job.first_seed :, job.first_sigma :][: job.seeds, : job.sigmas]
            kept[...] = part[: kept.shape[0], : kept.shape[1]]

    futures = [
        threads.pool(workers(setting.devices), "tiles").submit(work, *job)
        for job in enumerate(jobs)
    ]
    try:
        for finished in wait(futures, return_when=FIRST_EXCEPTION).done:
            finished.result()
    finally:
        stop.set()
        wait([future for future in futures if not future.cancel()])
    return outcomes


def _empty_outcome(batch: Batch) -> Outcome:
    shape = len(batch.seeds), len(batch.sigmas), len(batch.horizons)
    figures = np.empty((len(Outcome._fields) - 1, *shape), batch.game.adversary.dtype)
    return Outcome._make([*figures, np.empty(shape, bool)])


def _figures(
    index: int, job: Job, batch: Batch, setting: Setting, stop: threading.Event
) -> Sequence[np.ndarray]:
    """A tile's outcome; nothing if it was stopped."""
    checkpoint, horizons, size = setting.checkpoint, batch.horizons, job.block_size
    seeds = batch.seeds.take(job.first_seed + np.arange(job.seeds), mode="clip")
    sigmas = batch.sigmas.take(job.first_sigma + np.arange(job.sigmas), mode="clip")
    runs = min(job.seeds, len(batch.seeds) - job.first_seed) * min(
        job.sigmas, len(batch.sigmas) - job.first_sigma
    )
    saved = checkpoint.load(index) if checkpoint else None
    if saved and saved.blocks == _FINISHED:
        setting.advanced(runs * int(horizons[-1]), earlier=True)
        return saved.arrays

    spread, blocks = (
        Spread.of(setting.devices, job.seeds, job.sigmas),
        loop.block_count(horizons, size),
    )
    speed = len(setting.devices) * (
        1 if setting.devices[0].platform == "cpu" else _ACCELERATOR_SPEED
    )
    chunk = max(
        1,
        min(
            speed * _CHUNK_ENTRIES // (job.seeds * job.sigmas * batch.entries),
            speed * _CHUNK_ROUNDS,
        )
        // size,
    )
    losses = batch.game.adversary
    if streamed := isinstance(losses, StreamedLosses):
        chunk = max(1, min(chunk, losses.window_rounds // size))

    def game_from(first: int) -> Game:
        game = batch.game
        if isinstance(losses, StreamedLosses):
            game = game.replace(adversary=losses.window(first, chunk * size))
        return spread.everywhere(game) if spread else game

    def on_host(arrays: Any) -> list[np.ndarray]:
        return list(jax.device_get(spread.gathered(arrays) if spread else arrays))

    game, played, last_save = game_from(0), 0, time.monotonic()
    tile = tiles.begin(game, sigmas, seeds, horizons, size, spread)
    # A tile that another release laid out differently starts again, and nothing else is lost.
    if saved and saved.layout == tile.layout:
        tile, played = tile.holding(saved.arrays), saved.blocks
    reached, kept = loop.rounds_after(horizons, size, played), played
    setting.advanced(runs * reached, earlier=True)
    # The size of a round tells its cost only for prefix sums of vectors. Others feel their way.
    stride = chunk if game.path.at_once and len(checks.shape(losses.shape)) < 2 else 1
    while played < blocks:
        due = stop.is_set() or bool(
            checkpoint and time.monotonic() - last_save >= checkpoint.seconds
        )
        if checkpoint and played > kept and as_first_host(setting.devices, due):
            checkpoint.save(index, Saved(played, tile.layout, on_host(tile.leaves)))
            kept, last_save = played, time.monotonic()
        if stop.is_set() and due:
            return ()
        count, game = (
            min(stride, blocks - played),
            game_from(reached) if streamed and reached else game,
        )
        begun = time.monotonic()
        tile = tiles.advance(game, sigmas, tile, horizons, np.int32(count), size)
        played += count
        if played < blocks:
            jax.block_until_ready(tile.leaves[0])
            if stride < chunk and as_first_host(setting.devices, time.monotonic() - begun < _BRIEF):
                stride = min(8 * stride, chunk)
        reached, before = loop.rounds_after(horizons, size, played), reached
        setting.advanced(runs * (reached - before))
    figures = on_host(tiles.finish(game, sigmas, tile, horizons, setting.solver_steps))
    if checkpoint:
        checkpoint.save(index, Saved(_FINISHED, "", figures))
    return figures
