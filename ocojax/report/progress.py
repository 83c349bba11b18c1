"""A progress bar that threads can advance."""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def progress_bar(total: int, unit: str, shown: bool | None) -> Iterator[Callable[..., None]]:
    """Yield a function that advances the bar. By default only a person who is watching gets one."""
    if not (shown or (shown is None and (sys.stderr.isatty() or "ipykernel" in sys.modules))):
        yield lambda amount, earlier=False: None
        return
    from tqdm import tqdm

    lock = threading.Lock()
    with tqdm(total=total, unit=f" {unit}", unit_scale=True, leave=bool(shown), smoothing=0) as bar:

        def advance(amount: int, earlier: bool = False) -> None:
            with lock:
                # Work that an earlier run did must not count towards the speed.
                bar.initial += amount * earlier
                bar.update(amount)

        yield advance
