"""A progress bar that threads can advance."""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def progress_bar(total: int, unit: str, shown: bool | None) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances the bar. By default only a person who is watching gets one."""
    if not (shown or (shown is None and (sys.stderr.isatty() or "ipykernel" in sys.modules))):
        yield lambda _: None
        return
    from tqdm import tqdm

    lock = threading.Lock()
    with tqdm(total=total, unit=f" {unit}", unit_scale=True, leave=bool(shown)) as bar:

        def advance(amount: int) -> None:
            with lock:
                bar.update(amount)

        yield advance
