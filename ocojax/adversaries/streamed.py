"""Linear losses that stay on disk, and come to the device a window at a time."""

import math
import os
import tempfile
from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np
from jax import Array

from ocojax.adversaries.base import Adversary
from ocojax.core import blocks, checks
from ocojax.core.module import Numeric, Shape, static, working_dtype
from ocojax.core.sources import WINDOW_ENTRIES, Source
from ocojax.core.transfer import to_device


class Window(Adversary):
    """Some consecutive rounds of a longer sequence."""

    array: Array
    first: Numeric
    rounds: int
    random: ClassVar[bool] = False

    @property
    def shape(self) -> Shape:
        return self.array.shape[1:]

    @property
    def length(self) -> int:
        return self.rounds

    @property
    def dtype(self) -> np.dtype:
        return self.array.dtype

    def rows(self, key: Array, start: Array | int, count: int) -> Array:
        return blocks.rows_from(self.array, start - self.first, count)


class StreamedLosses(Adversary):
    """`LinearLosses` for more rounds than memory holds, with the same results.

    The source is the path of a .npy file, an array such as a memory-mapped one, or an iterable of
    chunks [rounds, *shape]. Chunks are first written to a temporary file, since a sweep reads them
    more than once. `play` and `sweep` then run on the host, so they cannot be traced.

    >>> import ocojax as oco
    >>> chunks = (np.tile([0.0, 1.0], (100, 1)) for _ in range(10))
    >>> run = oco.play(oco.FTRL(oco.Entropy()), StreamedLosses(chunks))
    >>> print(f"{run.rounds} {run.regret:.3f}")
    1000 0.964
    """

    source: Any = static()
    random: ClassVar[bool] = False

    def __post_init__(self) -> None:
        source = self.source.array if isinstance(self.source, Source) else self.source
        if isinstance(source, str | os.PathLike):
            try:
                source = np.lib.format.open_memmap(source, mode="r")
            except (ValueError, EOFError) as error:
                raise ValueError(f"{source} is not a .npy array: {error}") from None
        elif not isinstance(source, np.ndarray):
            source = _spooled(source)
        if source.ndim == 0 or source.size == 0 or source.dtype.kind not in "biuf":
            raise ValueError(
                f"losses must be real numbers, one row a round; got {source.dtype} {source.shape}"
            )
        checks.integer("the number of stored rounds", len(source))
        self._store(source=Source(source))

    @property
    def shape(self) -> Shape:
        return self.source.array.shape[1:]

    @property
    def length(self) -> int:
        return len(self.source.array)

    @property
    def dtype(self) -> np.dtype:
        return working_dtype(self.source.array)

    @property
    def window_rounds(self) -> int:
        return max(1, min(WINDOW_ENTRIES // math.prod(self.shape), self.length))

    def window(self, first: int, rows: int) -> Window:
        """So many rounds from `first` on, with zeros past the last."""
        part = self.source.array[first : first + rows]
        array = to_device(part, self.dtype, rows)
        if not (finite := np.isfinite(np.asarray(array))).all():
            where = np.unravel_index(np.argmin(finite), finite.shape)
            index = ", ".join(map(str, (first + where[0], *where[1:])))
            raise ValueError(
                f"losses must be finite in {self.dtype}, but losses[{index}] is {part[where]}"
            )
        self.source.release()
        return Window(array, np.int32(first), self.length)


def _spooled(chunks: Iterable[Any]) -> np.ndarray:
    rounds, like = 0, None
    with tempfile.TemporaryFile() as file:
        for number, given in enumerate(chunks):
            chunk = checks.real_array(f"chunk {number}", given)
            like = np.empty((0, *chunk.shape[1:]), working_dtype(chunk)) if like is None else like
            if chunk.ndim == 0 or chunk.shape[1:] != like.shape[1:]:
                raise ValueError(
                    f"chunk {number} has shape {chunk.shape}, not [rounds, *{like.shape[1:]}]"
                )
            with np.errstate(over="ignore"):
                file.write(np.ascontiguousarray(chunk, like.dtype).data)
            rounds += len(chunk)
        if like is None or not rounds:
            raise ValueError("losses is empty: there is no chunk with a row")
        file.flush()
        return np.memmap(file, like.dtype, "r", shape=(rounds, *like.shape[1:]))
