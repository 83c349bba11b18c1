"""A thread for each core, for work that XLA or NumPy would leave on one."""

import functools
import os
from concurrent.futures import ThreadPoolExecutor


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def pool(workers: int) -> ThreadPoolExecutor:
    """Threads are kept, since a new one costs a small job a millisecond. A fork needs its own."""
    return _pool(workers, os.getpid())


@functools.cache
def _pool(workers: int, _process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(workers, "ocojax")
