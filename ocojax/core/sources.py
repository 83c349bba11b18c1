"""Arrays that memory need not hold."""

import hashlib
import mmap
from collections.abc import Iterator
from typing import Any

import numpy as np

WINDOW_ENTRIES = 2**22
# A mapped array of more bytes than this is streamed even by `LinearLosses`.
LARGEST_LOADED = 2**27


class Source:
    """An array that is read in parts, and then let go."""

    def __init__(self, array: np.ndarray) -> None:
        self.array = array

    def release(self) -> None:
        """Pages that were read would otherwise count as this process's memory."""
        base: Any = self.array
        while isinstance(base, np.ndarray):
            base = base.base
        # A private map that was written to holds the only copy of those pages.
        shared = getattr(self.array, "mode", None) in ("r", "r+", "w+")
        if shared and isinstance(base, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
            base.madvise(mmap.MADV_DONTNEED)

    def parts(self) -> Iterator[np.ndarray]:
        rows = max(1, WINDOW_ENTRIES // self.array[0].size)
        for first in range(0, len(self.array), rows):
            yield np.ascontiguousarray(self.array[first : first + rows])
            self.release()

    def describe(self) -> dict[str, Any]:
        digest = hashlib.sha256()
        for part in self.parts():
            digest.update(part.data)
        return {
            "shape": self.array.shape,
            "dtype": str(self.array.dtype),
            "sha256": digest.hexdigest(),
        }

    def __repr__(self) -> str:
        return f"{self.array.dtype}{list(self.array.shape)}"
