"""What `play` returns."""

from typing import NamedTuple

from jax import Array

from ocojax.core.module import Module, PyTree, brief, static
from ocojax.core.total import Total
from ocojax.engine.game import RegretKind
from ocojax.engine.rounds import State


class Resumable(NamedTuple):
    """A pytree of plain arrays, to pass as `state` to a later `play`."""

    run: State
    decision_sum: Total
    # These show, on resuming, whether the adversary and the learner are the ones that played.
    last_row: PyTree
    settings: PyTree

    @property
    def learner(self) -> PyTree:
        """The learner's own state, for going on by hand."""
        return self.run.learner


class Curve(Module):
    """A run's figures at its checkpoints. `rounds` counts from the start of the run."""

    rounds: Array
    regret: Array
    regret_interval: tuple[Array, Array]
    bound: Array
    loss: Array


class Result(Module):
    """A finished run.

    Attributes:
        regret: The learner's total loss minus the best comparator's.
        bound: The learner's guarantee, evaluated on the gradients of this run.
        regret_kind: "exact"; "certified", where the comparator was solved for; or "linearised",
            where `regret` is max_u sum_t <g_t, w_t - u>, which is at least the true regret.
        regret_interval: Ends between which the true regret lies. `regret` is the upper one.
        comparator: The fixed decision that the regret is measured against.
        loss: The learner's total loss.
        weights: The next decision.
        average: The mean of the decisions played.
        failed: Whether the run went non-finite, or a traced argument was invalid. The figures are
            then NaN. Outside `jit`, `vmap` and `grad`, `play` raises instead.
        curve: The figures at `checkpoints`, if asked for.
        decisions: Every decision of this call, if asked for. Row t has seen the rows before t.
        state: What a later `play` resumes from.
    """

    regret: Array
    bound: Array
    regret_kind: RegretKind = static()
    regret_interval: tuple[Array, Array]
    comparator: Array
    loss: Array
    weights: Array
    average: Array
    failed: Array
    curve: Curve | None
    decisions: Array | None
    state: Resumable

    @property
    def rounds(self) -> Array:
        """The rounds played since the start of the run."""
        return self.state.run.rounds

    def __repr__(self) -> str:
        shown = ("regret", "bound", "regret_kind", "loss", "rounds")
        return f"Result({', '.join(f'{name}={brief(getattr(self, name))}' for name in shown)})"
