"""What the loop asks of a learner."""

from typing import TYPE_CHECKING, ClassVar, Self

import jax.numpy as jnp
from jax import Array
from jax.typing import DTypeLike

from ocojax.core.blocks import Gradients
from ocojax.core.module import Module, Numeric, PyTree, Shape
from ocojax.domains import Domain
from ocojax.regularizers import Regularizer


class Learner(Module):
    """An online algorithm, with its state held outside it.

    A subclass gives `domain`, `init`, `decide` and `update`, and `bound` if it has a guarantee.
    The other methods let it be tuned, and run exactly and fast; each has a default.

    >>> from ocojax import FTRL, Entropy
    >>> learner = FTRL(Entropy())
    >>> state = learner.update(learner.init(2), [0.0, 1.0])
    >>> print(f"{learner.decide(state)[0]:.3f}")
    0.731
    """

    # Whether `bound` is on the true regret, and holds only for losses that are curved enough.
    needs_curvature: ClassVar[bool] = False

    if TYPE_CHECKING:  # Subclasses hold this as a field or as a property.

        @property
        def domain(self) -> Domain: ...

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # A parent's shortcuts would skip these overrides, and its bound would not cover them.
        own = vars(cls).keys()
        stale = (
            {"bound", "switching_bound", "plays_blocks"} if own & {"decide", "update"} else set()
        )
        stale |= {"step", "fold"} if "update" in own else set()
        for name in stale - own:
            setattr(cls, name, vars(Learner)[name])

    def init(self, shape: Shape, dtype: DTypeLike = float) -> PyTree:
        """The state before the first round, for decisions of this shape and type."""
        raise self._missing("init")

    def decide(self, state: PyTree, context: PyTree = None) -> Array:
        """This round's decision, in the domain.

        `context` is whatever the adversary showed first. It is None for the decision that follows
        the last round, `Result.weights`.
        """
        raise self._missing("decide")

    def update(self, state: PyTree, gradient: Array) -> PyTree:
        """The state after seeing a subgradient of the loss at this round's decision."""
        raise self._missing("update")

    def bound(self, state: PyTree, comparator: Array) -> Array:
        """A bound on the linearised regret so far against `comparator`; inf if none is known."""
        return jnp.full((), jnp.inf, comparator.dtype)

    def switching_bound(self, state: PyTree, switches: int) -> Numeric:
        """The same against every sequence of experts with at most so many switches."""
        return jnp.inf

    @property
    def geometry(self) -> Regularizer | None:
        """The regularizer that gives `"tuned"` its norm and range, and a radius its ball."""
        return None

    @property
    def scale(self) -> Numeric | None:
        """The sigma that a sweep replaces: the regularizer's, or else a field of that name."""
        return self.geometry.sigma if self.geometry else self.fields.get("sigma")

    def with_sigma(self, sigma: Numeric) -> Self:
        """This learner with its scale replaced, if it has one."""
        return self.replace(sigma=sigma) if "sigma" in self.fields else self

    @property
    def tunes_itself(self) -> bool:
        """Whether sigma only multiplies a scale that the learner finds, so that "tuned" means 1."""
        return False

    def tuned_sigma(self, lipschitz: Array, spread: Array, rounds: Array) -> Array:
        """The sigma that minimises the bound, given V, the range D of h, and n."""
        raise self._missing("tuned_sigma")

    def step(self, state: PyTree, gradient: Array, decision: Array, context: PyTree) -> PyTree:
        """The part of `update` that the next decision needs. `fold` follows after a block."""
        return self.update(state, gradient)

    def fold(self, state: PyTree, gradients: Array, count: Array | int) -> PyTree:
        """The rest of `update`, for `count` steps at once. Later rows of `gradients` are zero."""
        return state

    @property
    def plays_blocks(self) -> bool:
        """Whether `play_block` exists."""
        return False

    def play_block(
        self, state: PyTree, gradients: Gradients, count: Array, anchor: Array
    ) -> tuple[PyTree, Array, Array]:
        """`update` on each of a block of gradients that do not depend on the decisions.

        Blocks have their rounds on the last axis, and zeros after the first `count`. Returns the
        state, the decisions w_t, and each <w_t - anchor, g_t>.
        """
        raise self._missing("play_block")
