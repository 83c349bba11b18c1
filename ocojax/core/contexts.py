"""What an adversary may show before a round, in forms that the built-in learners read."""

from typing import NamedTuple

from ocojax.core.module import Numeric


class Hint(NamedTuple):
    """A guess at this round's gradient, for an optimistic learner.

    >>> from ocojax import Euclidean, OptimisticFTRL
    >>> learner = OptimisticFTRL(Euclidean())
    >>> learner.decide(learner.init(1), Hint([2.0])).tolist()
    [-2.0]
    """

    gradient: Numeric


class Awake(NamedTuple):
    """Which experts take part in this round. At least one must.

    The others get no weight, and count as losing what the learner loses. An adversary that shows
    this should charge them so in `respond`, or the regret will not be the one that is bounded.

    >>> from ocojax import MLPoly
    >>> MLPoly().decide(MLPoly().init(3), Awake([True, False, True])).tolist()
    [0.5, 0.0, 0.5]
    """

    experts: Numeric
