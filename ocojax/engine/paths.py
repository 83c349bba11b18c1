"""How a game's rounds are laid out for a device. Every path gives the same answer, to rounding."""

import math
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import jax
import numpy as np

from ocojax.core import checks

if TYPE_CHECKING:
    from ocojax.engine.game import Game

PathName = Literal["auto", "blocks", "long-blocks", "rounds", "unrolled"]


class Path(NamedTuple):
    at_once: bool  # Whether a block's rounds are evaluated together, by prefix sums.
    entries: int  # In a block, over all the runs that share a kernel.
    rounds: tuple[int, int]  # The least and the most in a block.
    unroll: int = 1


PATHS = {
    # A block's arrays should stay in a core's cache. But under 64 rounds, LLVM unrolls the loops
    # over them and vectorises across coordinates, which is several times slower.
    "blocks": Path(True, 2**15, (64, 2048)),
    "rounds": Path(False, 2**15, (32, 128)),
    # On a GPU each kernel costs a launch. Any longer, and the prefix sums would lose digits.
    "long-blocks": Path(True, 2**26, (64, 2**14)),
    "unrolled": Path(False, 2**26, (32, 128), unroll=8),
}
_LARGEST_BLOCK_ENTRIES = 2**22


def default_device() -> Any:
    device = jax.default_device.value
    return device if hasattr(device, "platform") else jax.local_devices(backend=device)[0]


def choose(name: PathName, blocks_possible: bool, device: Any = None) -> Path:
    if name == "auto":
        on_cpu = (device or default_device()).platform == "cpu"
        names = ("blocks", "rounds") if on_cpu else ("long-blocks", "unrolled")
        return PATHS[names[not blocks_possible]]
    if name not in PATHS:
        raise ValueError(f"path must be one of auto, {', '.join(PATHS)}; got {name!r}")
    if PATHS[name].at_once and not blocks_possible:
        raise ValueError(
            f"path={name!r} needs linear losses that ignore the learner, and a learner such as "
            "FTRL whose decisions follow from their sums"
        )
    return PATHS[name]


def block_size(game: "Game", checkpoints: np.ndarray, runs: int = 1, room: float = math.inf) -> int:
    """Rounds in a block: what suits the path, but not far more than lie between readings.

    `runs` share each kernel, and one run's block may have no more entries than `room`.
    """
    entries, (least, most) = math.prod(checks.shape(game.adversary.shape)), game.path.rounds
    fitting = min(max(game.path.entries // (entries * runs), least), most)
    largest = min(max(_LARGEST_BLOCK_ENTRIES, game.path.entries), room)
    fitting = min(fitting, max(int(largest // entries), 1))
    mean_gap = -(-int(checkpoints[-1]) // len(checkpoints))
    return min(1 << (fitting.bit_length() - 1), 1 << (mean_gap - 1).bit_length())
