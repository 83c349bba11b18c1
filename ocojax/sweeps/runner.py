"""Cut batches of runs into tiles that fit a cache, and keep every core busy with them."""

import itertools
import math
import threading
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, wait
from typing import Any, NamedTuple

import jax
import numpy as np

from ocojax.core import checks, threads
from ocojax.engine import loop
from ocojax.engine.game import Game
from ocojax.engine.regret import Outcome
from ocojax.sweeps import tiles

# Entries of a block over a tile's seeds, and over all its runs.
_SEED_ENTRIES = 2**18
_TILE_ENTRIES = 2**21
# An accelerator wants few, large kernels.
_ACCELERATOR_SCALE = 64
# Entries played between returns to the host, where progress is shown and Ctrl-C is heard.
_CHUNK_ENTRIES = 2**28
_CHUNK_ROUNDS = 2**19


class Batch(NamedTuple):
    """One game, for every seed and sigma, read at increasing horizons."""

    game: Game
    seeds: np.ndarray
    sigmas: np.ndarray
    horizons: np.ndarray
    block_size: int

    @property
    def rounds(self) -> int:
        return len(self.seeds) * len(self.sigmas) * int(self.horizons[-1])


class _Job(NamedTuple):
    batch: Batch
    outcome: Outcome  # The whole batch's arrays, of which this job fills a part.
    seeds: range
    sigmas: range


def run(batches: list[Batch], solver_steps: int, advanced: Callable[[int], Any]) -> list[Outcome]:
    """Each batch's outcome as [seed, sigma, horizon]. `advanced` is told of rounds played."""
    device = jax.default_device.value
    on_cpu = getattr(device, "platform", device or jax.default_backend()) == "cpu"
    # XLA runs a program's small kernels on one core, so each core gets a program of its own.
    workers = threads.cores() if on_cpu else 1
    outcomes = [_empty_outcome(batch) for batch in batches]
    jobs = [
        job
        for batch, outcome in zip(batches, outcomes, strict=True)
        for job in _jobs(batch, outcome, -(-workers // len(batches)), on_cpu)
    ]
    x64, stop = jax.enable_x64.value, threading.Event()

    def work(job: _Job) -> None:
        # JAX keeps these settings per thread.
        with jax.enable_x64(x64), jax.default_device(device):
            _run_job(job, solver_steps, advanced, stop)

    futures = [threads.pool(workers).submit(work, job) for job in jobs]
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


def _entries(game: Game) -> int:
    return math.prod(checks.shape(game.adversary.shape))


def _jobs(batch: Batch, outcome: Outcome, pieces: int, on_cpu: bool) -> list[_Job]:
    """Tiles of one shape, in a multiple of `pieces` where the batch is large enough."""
    seeds, sigmas = len(batch.seeds), len(batch.sigmas)
    block = batch.block_size * _entries(batch.game) / (1 if on_cpu else _ACCELERATOR_SCALE)
    sigma_tiles = math.ceil(sigmas / max(1, _TILE_ENTRIES // block))
    per_seed = block * math.ceil(sigmas / sigma_tiles)
    seed_tiles = math.ceil(seeds / max(1, min(_SEED_ENTRIES // block, _TILE_ENTRIES // per_seed)))
    # Seeds are split first: splitting sigmas repeats the work that they share.
    if seeds >= pieces:
        seed_tiles += -seed_tiles % pieces
    else:
        sigma_tiles += -sigma_tiles % math.ceil(pieces / seed_tiles)
    return [
        _Job(batch, outcome, *part)
        for part in itertools.product(_split(seeds, seed_tiles), _split(sigmas, sigma_tiles))
    ]


def _split(count: int, parts: int) -> list[range]:
    """Ranges of one length. The last may pass `count`; it is padded, so it compiles nothing new."""
    length = math.ceil(count / parts)
    return [range(first, first + length) for first in range(0, count, length)]


def _run_job(
    job: _Job, solver_steps: int, advanced: Callable[[int], Any], stop: threading.Event
) -> None:
    game, all_seeds, all_sigmas, horizons, size = job.batch
    seeds, sigmas = all_seeds.take(job.seeds, mode="clip"), all_sigmas.take(job.sigmas, mode="clip")
    where = slice(job.seeds.start, job.seeds.stop), slice(job.sigmas.start, job.sigmas.stop)
    kept_seeds, kept_sigmas, _ = job.outcome.regret[where].shape
    rounds = kept_seeds * kept_sigmas * int(horizons[-1])

    blocks = loop.block_count(horizons, size)
    entries = len(seeds) * len(sigmas) * _entries(game)
    chunk = max(1, min(_CHUNK_ENTRIES // entries, _CHUNK_ROUNDS) // size)
    tile = tiles.begin(game, sigmas, seeds, horizons, size)
    for first in range(0, blocks, chunk):
        if stop.is_set():
            return
        last = min(first + chunk, blocks)
        tile = tiles.advance(game, sigmas, tile, horizons, np.int32(last - first), size)
        if last < blocks:
            jax.block_until_ready(tile.leaves[0])
        advanced(rounds * last // blocks - rounds * first // blocks)
    outcome = tiles.finish(game, sigmas, tile, horizons, solver_steps)
    for whole, part in zip(job.outcome, outcome, strict=True):
        whole[where] = np.asarray(part)[:kept_seeds, :kept_sigmas]
