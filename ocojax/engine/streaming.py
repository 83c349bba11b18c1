"""One run on streamed losses, as a run on each window that resumes from the one before."""

from collections.abc import Callable

import jax
import numpy as np

from ocojax.adversaries.streamed import StreamedLosses
from ocojax.engine.result import Result, Resumable


def play_windows(
    play: Callable[..., Result],
    losses: StreamedLosses,
    rounds: int,
    checkpoints: np.ndarray | None,
    state: Resumable | None,
) -> Result:
    """`play` takes a window, and the rounds, checkpoints and state that go with it."""
    before, length = 0 if state is None else int(state.run.rounds), losses.window_rounds
    curves, decisions = [], []
    for done in range(0, rounds, length):
        count = min(length, rounds - done)
        due = (
            []
            if checkpoints is None
            else [n - done for n in checkpoints if done < n <= done + count]
        )
        # The row before is how a resumed run knows its data again.
        window = losses.window(max(before + done - 1, 0), length + 1)
        result = play(window, count, checkpoints=due or None, state=state)
        state = result.state
        curves += [result.curve] if due else []
        decisions += [] if result.decisions is None else [np.asarray(result.decisions)]
    return result.replace(
        curve=jax.tree.map(lambda *parts: np.concatenate(parts), *curves) if curves else None,
        decisions=np.concatenate(decisions) if decisions else None,
    )
