"""How the benchmarks take their times."""

import multiprocessing
import resource
import time
import timeit

import jax
import jax.numpy as jnp
import numpy as np
import optax


def microseconds(*calls):
    """The median time of each short call, as they take turns."""
    timers = [timeit.Timer(lambda call=call: jax.block_until_ready(call())) for call in calls]
    counts = [max(1, int(0.02 / min(timer.repeat(3, 1)))) for timer in timers]
    laps = [[t.timeit(n) / n for t, n in zip(timers, counts, strict=True)] for _ in range(9)]
    return 1e6 * np.median(laps, axis=0)


def seconds(call):
    start = time.perf_counter()
    jax.block_until_ready(call())
    return time.perf_counter() - start


def milliseconds(*calls, repeats=5):
    """The median time of each long call, as they take turns."""

    def lap(call):
        time.sleep(0.1)  # The last contestant's BLAS threads spin for a while.
        return seconds(call)

    return 1e3 * np.median([[lap(call) for call in calls] for _ in range(repeats)], axis=0)


def _cold(make, arguments):
    call = make(*arguments)
    first, warm = seconds(call), seconds(call)
    return f"{first - warm:.1f} s, {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MB"


def cold(make, *arguments):
    """The first call's extra time and the peak memory, for make(*arguments) in a new process."""
    with multiprocessing.get_context("forkserver").Pool(1) as pool:
        return pool.apply(_cold, (make, arguments))


def header(*names):
    print("\n| " + " | ".join(names) + " |\n" + "|---" * len(names) + "|")


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def training_step(optimizer, params, grads, after=lambda params: params):
    """A function that takes one more compiled step in place, and gives the parameters."""

    def step(params, state, grads):
        updates, state = optimizer.update(grads, state, params)
        return after(optax.apply_updates(params, updates)), state

    step = jax.jit(step, donate_argnums=(0, 1))
    carry = [jax.tree.map(jnp.copy, params), optimizer.init(params)]

    def call():
        carry[:] = step(*carry, grads)
        return carry[0]

    return call
