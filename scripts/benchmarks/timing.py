"""How the benchmarks take their times."""

import resource
import time

import jax
import numpy as np

_LAP, _SECONDS_IN_ALL = 0.02, 1.5


def seconds(call, repeats=1):
    start = time.perf_counter()
    for _ in range(repeats):
        jax.block_until_ready(call())
    return (time.perf_counter() - start) / repeats


def first_call(call):
    answers = []
    return seconds(lambda: answers.append(call()) or answers), answers[0]


def in_turns(*calls):
    """The median seconds of each warm call, as they take turns for up to 15 laps."""

    def lap(call, repeats):
        if repeats == 1:
            time.sleep(0.05)  # The last contestant's threads spin for a while.
        return seconds(call, repeats)

    trial = [lap(call, 1) for call in calls]
    if sum(trial) > 2 * _SECONDS_IN_ALL:
        return trial
    repeats = [
        int(_LAP / seconds(call, 3)) + 1 if t < _LAP else 1
        for call, t in zip(calls, trial, strict=True)
    ]
    laps = int(np.clip(_SECONDS_IN_ALL / np.dot(repeats, trial), 3, 15))
    if max(repeats) > 1 and max(trial) < _LAP:
        laps = 15
    return np.median([list(map(lap, calls, repeats)) for _ in range(laps)], axis=0).tolist()


def peak_megabytes():
    """Of this process, or of the largest that it has run."""
    users = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
    return max(resource.getrusage(who).ru_maxrss for who in users) // 1024


def header(*names):
    print("\n| " + " | ".join(names) + " |\n" + "|---" * len(names) + "|")


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
