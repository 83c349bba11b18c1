"""A tile: some sigmas and seeds of one game, advanced together under `vmap`."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from ocojax.core.module import Module, PyTree, is_traced, static
from ocojax.engine import loop
from ocojax.engine.game import Game
from ocojax.engine.regret import Outcome, settle
from ocojax.engine.rounds import State
from ocojax.sweeps.spread import Spread
from ocojax.version import __version__

# XLA stops at 256-bit vectors unless asked. The option is per program, and other devices ignore it.
_compile = functools.partial(jax.jit, compiler_options={"xla_cpu_prefer_vector_width": 512})


class Tile(Module):
    """Runs in progress. Each leaf has a seed axis and a sigma axis only if it varies along them.

    So whatever does not depend on sigma, such as the draws and FTRL's sums, is computed once.
    """

    leaves: list[Array]
    structure: Any = static()
    seed_axes: tuple[int | None, ...] = static()
    sigma_axes: tuple[int | None, ...] = static()
    spread: Spread | None = static()

    @property
    def layout(self) -> str:
        return f"{__version__} {[(leaf.dtype.name, leaf.shape) for leaf in self.leaves]}"

    def holding(self, arrays: list[Any]) -> "Tile":
        """This tile with other leaves, from the host or from a trace, on its devices."""
        if self.spread is None:
            return self.replace(leaves=[jnp.array(array) for array in arrays])
        spread = self.spread

        def place(array: Any, *axes: int | None) -> Array:
            if is_traced(array):
                return lax.with_sharding_constraint(array, spread.sharding(*axes))
            return spread.placed(array, *axes)

        return self.replace(leaves=list(map(place, arrays, self.seed_axes, self.sigma_axes)))

    def map(self, function: Callable[..., PyTree], sigmas: Array, keeps_axes: bool) -> PyTree:
        """Apply function(sigma, progress) to every run."""

        def on_run(sigma: Array, leaves: list[Array]) -> PyTree:
            answer = function(sigma, jax.tree.unflatten(self.structure, leaves))
            return jax.tree.leaves(answer) if keeps_axes else answer

        by_sigma, by_seed = list(self.sigma_axes), list(self.seed_axes)
        on_seed = jax.vmap(on_run, (0, by_sigma), by_sigma if keeps_axes else 0)
        return jax.vmap(on_seed, (None, by_seed), by_seed if keeps_axes else 0)(sigmas, self.leaves)


def _with_sigma(game: Game, sigma: Array) -> Game:
    return game.replace(learner=game.learner.with_sigma(sigma)).in_working_dtype()


def _varying(function: Callable[[Array], PyTree], batch: Array) -> tuple[int | None, ...]:
    """For each leaf of the function's answer: 0 if it depends on the argument, and None if not."""
    batched: list[bool] = []
    probe = jax.custom_batching.custom_vmap(lambda *values: values)

    @probe.def_vmap
    def note(_size: int, flags: list[bool], *values: Array) -> tuple[PyTree, PyTree]:
        batched.extend(flags[1:])
        return values, tuple(flags)

    jax.eval_shape(jax.vmap(lambda x: probe(x, *jax.tree.leaves(function(x)))), batch)
    return tuple(0 if flag else None for flag in batched)


@functools.partial(jax.jit, static_argnames="size", inline=True)
def _advance_run(
    game: Game, sigma: Array, progress: loop.Progress, horizons: Array, blocks: Array, size: int
) -> loop.Progress:
    return loop.advance(_with_sigma(game, sigma), progress, horizons, blocks, size)


@functools.partial(jax.jit, static_argnames=("size", "spread"))
def begin(
    game: Game, sigmas: Array, seeds: Array, horizons: Array, size: int, spread: Spread | None
) -> Tile:
    def start(sigma: Array, seed: Array) -> loop.Progress:
        scaled = _with_sigma(game, sigma)
        return loop.begin(scaled, State.start(scaled, jax.random.key(seed)), len(horizons))

    def later(sigma: Array) -> loop.Progress:
        return _advance_run(game, sigma, start(sigma, seeds[0]), horizons, horizons[0], size)

    sample = jax.eval_shape(start, sigmas[0], seeds[0])
    # The runs move in step, so they share their counters.
    in_step = jax.tree.map(lambda _: 0, sample)
    in_step = in_step._replace(state=in_step.state._replace(rounds=-1), checkpoint=-1)
    seed_axes = [0 if axis == 0 else None for axis in jax.tree.leaves(in_step)]
    sigma_axes = list(_varying(later, sigmas))
    on_seed = jax.vmap(lambda *run: jax.tree.leaves(start(*run)), (0, None), sigma_axes)
    leaves = jax.vmap(on_seed, (None, 0), seed_axes)(sigmas, seeds)
    return Tile(
        leaves, jax.tree.structure(sample), tuple(seed_axes), tuple(sigma_axes), spread
    ).holding(leaves)


@functools.partial(_compile, static_argnames="size", donate_argnames="tile")
def advance(
    game: Game, sigmas: Array, tile: Tile, horizons: Array, blocks: Array, size: int
) -> Tile:
    def advance_run(sigma: Array, progress: loop.Progress) -> loop.Progress:
        return _advance_run(game, sigma, progress, horizons, blocks, size)

    return tile.holding(tile.map(advance_run, sigmas, keeps_axes=True))


@functools.partial(jax.jit, static_argnames="solver_steps")
def finish(game: Game, sigmas: Array, tile: Tile, horizons: Array, solver_steps: int) -> Outcome:
    """Each figure as [seed, sigma, horizon]."""
    # The comparator does not depend on sigma, so each seed solves for it once.
    game = game.in_working_dtype()

    def settle_run(_sigma: Array, progress: loop.Progress) -> Outcome:
        return settle(game, progress.state.key, horizons, progress.readings, solver_steps, None)[0]

    return tile.map(settle_run, jnp.asarray(sigmas), keeps_axes=False)
