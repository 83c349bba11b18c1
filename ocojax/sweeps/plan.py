"""Cut batches of runs into tiles that fit a cache and a memory budget, and fill the devices."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from ocojax.core import checks, threads
from ocojax.core.module import PyTree, Shape
from ocojax.engine.game import Game
from ocojax.engine.paths import block_size
from ocojax.learners import Learner

# On a CPU: the entries of a block over a tile's seeds, and over all its runs.
_SEED_ENTRIES = 2**18
_TILE_ENTRIES = 2**21
# The same, where each run keeps a block of its own gradients, which must stay in the cache.
_REACTIVE_TILE_ENTRIES = 2**19
# About how many arrays as large as a block are alive at once.
_COPIES = 16
_CPU_MEMORY = 10**9


class Batch(NamedTuple):
    """One game, for every seed and sigma, read at increasing horizons."""

    game: Game
    seeds: np.ndarray
    sigmas: np.ndarray
    horizons: np.ndarray
    longest: np.ndarray  # All the horizons of the sweep, which set the length of a block.

    @property
    def rounds(self) -> int:
        return len(self.seeds) * len(self.sigmas) * int(self.horizons[-1])

    @property
    def entries(self) -> int:
        return math.prod(checks.shape(self.game.adversary.shape))

    @property
    def state_entries(self) -> int:
        """What a run keeps between blocks, which for a Newton step is a matrix."""
        game = self.game
        kept = _learner_state.eval_shape(game.learner, checks.shape(game.adversary.shape))
        return (
            sum(leaf.size for leaf in jax.tree.leaves(kept))
            + 2 * (game.switches or 0) * self.entries
        )


@functools.partial(jax.jit, static_argnums=1)
def _learner_state(learner: Learner, shape: Shape) -> PyTree:
    return learner.init(shape, float)


class Job(NamedTuple):
    """A tile of a batch. One that passes the batch's end is padded, so it compiles nothing new."""

    batch: int
    first_seed: int
    seeds: int
    first_sigma: int
    sigmas: int
    block_size: int


def workers(devices: Sequence[Any]) -> int:
    """XLA runs a program's small kernels on one core, so each core gets a program of its own."""
    return threads.cores() if len(devices) == 1 and devices[0].platform == "cpu" else 1


def default_memory(device: Any) -> int:
    return (device.memory_stats() or {}).get("bytes_limit", 2 * _CPU_MEMORY) // 2


def plan(batches: list[Batch], devices: Sequence[Any], memory: int) -> list[Job]:
    pieces = -(-workers(devices) // len(batches))
    return [
        job
        for index, batch in enumerate(batches)
        for job in _tiles(index, batch, pieces, devices, memory // workers(devices))
    ]


def _tiles(index: int, batch: Batch, pieces: int, devices: Sequence[Any], memory: int) -> list[Job]:
    """Tiles of one shape, in a multiple of `pieces` where the batch is large enough."""
    seeds, sigmas, on_cpu = len(batch.seeds), len(batch.sigmas), devices[0].platform == "cpu"
    room = memory / (_COPIES * batch.game.adversary.dtype.itemsize)
    # A state is held a few times over, where a block is held many.
    state = batch.state_entries // 4
    if batch.entries + state > room:
        raise ValueError(
            f"one run of {batch.entries:,} coordinates needs a memory budget of about "
            f"{memory * workers(devices) * (batch.entries + state) / room / 1e9:.2g} GB: "
            "raise memory"
        )
    sharing = 1 if on_cpu else -(-seeds * sigmas // len(devices))
    size = block_size(batch.game, batch.longest, sharing, room - state)
    block = size * batch.entries + len(batch.horizons)
    fitting = room // (block + state)
    cached = _TILE_ENTRIES if batch.game.adversary.foreseeable else _REACTIVE_TILE_ENTRIES
    runs = max(1, int(min(fitting, cached // block if on_cpu else fitting)))
    # Each device takes its share of the seeds, or else of the sigmas.
    by_seed = seeds >= min(sigmas, len(devices))
    # One host may leave some of its devices out, but every host must take part.
    alone = len({device.process_index for device in devices}) == 1 or seeds * sigmas == 1
    unit = min(seeds if by_seed else sigmas, len(devices)) if alone else len(devices)
    seed_unit, sigma_unit = (unit, 1) if by_seed else (1, unit)
    seeds, sigmas = -(-seeds // seed_unit), -(-sigmas // sigma_unit)
    sigma_tiles = math.ceil(sigmas / runs)
    most_seeds = min(
        runs // math.ceil(sigmas / sigma_tiles), _SEED_ENTRIES // block if on_cpu else runs
    )
    seed_tiles = math.ceil(seeds / max(1, most_seeds))
    # Seeds are split first: splitting sigmas repeats the work that they share.
    if seeds >= pieces:
        seed_tiles += -seed_tiles % pieces
    else:
        sigma_tiles += -sigma_tiles % math.ceil(pieces / seed_tiles)
    splits = _split(seeds, seed_tiles, seed_unit), _split(sigmas, sigma_tiles, sigma_unit)
    return [
        Job(index, *by_seeds, *by_sigmas, size)
        for by_seeds, by_sigmas in itertools.product(*splits)
    ]


def _split(count: int, parts: int, unit: int) -> list[tuple[int, int]]:
    length = math.ceil(count / parts)
    return [(first * unit, length * unit) for first in range(0, count, length)]
