"""A thread for each core, for work that XLA or NumPy would leave on one."""

import functools
import os
from concurrent.futures import ThreadPoolExecutor


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def pool(workers: int, purpose: str = "copies") -> ThreadPoolExecutor:
    """Threads are kept, since a new one costs a small job a millisecond. A fork needs its own.

    So does each purpose, since a tile that waited for a copy in its own pool would wait for ever.
    """
    return _pool(workers, purpose, os.getpid())


@functools.cache
def _pool(workers: int, purpose: str, _process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(workers, f"ocojax-{purpose}")
