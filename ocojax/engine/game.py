"""The parties to a run, checked against one another."""

import math
from typing import Any, Literal

import jax.numpy as jnp
from jax import Array

from ocojax.adversaries import Adversary
from ocojax.core import checks
from ocojax.core.module import Module, Numeric, cast, static
from ocojax.domains import Domain, Point, Simplex
from ocojax.domains.base import checked_point
from ocojax.engine.paths import Path, PathName, choose
from ocojax.learners import Learner
from ocojax.solvers.switching import checked_switches

RegretKind = Literal["exact", "certified", "linearised"]


class Game(Module):
    learner: Learner
    adversary: Adversary
    comparators: Domain
    path: Path = static()
    switches: int | None = static(default=None)

    @property
    def regret_kind(self) -> RegretKind:
        if self.adversary.linear or isinstance(self.comparators, Point):
            return "exact"
        return "linearised" if self.adversary.adaptive or self.switches is not None else "certified"

    @property
    def zeros(self) -> Array:
        """An array with the shape and type of a decision."""
        return jnp.zeros(checks.shape(self.adversary.shape), self.adversary.dtype)

    def in_working_dtype(self) -> "Game":
        learner, comparators = cast((self.learner, self.comparators), self.adversary.dtype)
        return self.replace(learner=learner, comparators=comparators)


def make_game(
    learner: Learner,
    adversary: Adversary,
    comparator: Numeric | None,
    radius: Numeric | None,
    switches: int | None = None,
    path: PathName = "auto",
    device: Any = None,
) -> Game:
    if not isinstance(learner, Learner):
        raise TypeError(f"learner must be a Learner, such as FTRL(Entropy()), got {learner!r}")
    if not isinstance(adversary, Adversary):
        raise TypeError(
            f"adversary must be an Adversary, got {type(adversary).__name__}; "
            "wrap an array of losses in LinearLosses"
        )
    if switches is not None:
        if not isinstance(learner.domain, Simplex) or comparator is not None:
            raise ValueError("switches needs a learner on the simplex, and no comparator")
        switches = checked_switches(switches, math.prod(checks.shape(adversary.shape)))
    return Game(
        learner,
        adversary,
        _comparators(learner, adversary, comparator, radius),
        choose(path, learner.plays_blocks and adversary.foreseeable, device),
        switches,
    )


def _comparators(
    learner: Learner, adversary: Adversary, comparator: Numeric | None, radius: Numeric | None
) -> Domain:
    domain = learner.domain
    if comparator is not None and radius is not None:
        raise ValueError("pass a comparator or a radius, not both")
    if comparator is not None:
        return Point(checked_point("comparator", comparator, domain, checks.shape(adversary.shape)))
    if domain.bounded:
        if radius is not None:
            raise ValueError(f"radius is for an unbounded domain, but the learner's is {domain!r}")
        return domain
    if radius is None or learner.geometry is None:
        raise ValueError(
            "the learner's domain is unbounded, so no fixed decision is best: pass comparator=u"
            + (", or radius=R to compare with a ball" if learner.geometry else "")
            + "; or give the regularizer a bounded domain"
        )
    return learner.geometry.ball(radius)
