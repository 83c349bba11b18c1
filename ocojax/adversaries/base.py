"""What the loop asks of an adversary."""

from typing import TYPE_CHECKING, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ocojax.core import checks
from ocojax.core.module import Module, Numeric, PyTree, Shape, working_dtype
from ocojax.core.norms import inner
from ocojax.regularizers import Regularizer


class Adversary(Module):
    """A source of convex losses. Each round it makes a *row*, which describes that round's loss.

    A subclass gives `shape`, the shape of a decision, and any of these:

    - `draw(key, t)`: the row of round t, made without seeing the learner;
    - `respond(memory, row, decision)`, with `init()`: the row as changed by the decision;
    - `loss(w, row)`: any convex function of w, in place of the default <w, row>;
    - `context(row)`: what the learner sees before it decides;
    - `lipschitz(f, rounds)`: the size of the gradients, for `sigma="tuned"`.

    >>> import ocojax as oco
    >>> class Uniform(Adversary):
    ...     dim: int
    ...     @property
    ...     def shape(self):
    ...         return (self.dim,)
    ...     def draw(self, key, t):
    ...         return jax.random.uniform(key, self.shape)
    >>> run = oco.play(oco.FTRL(oco.Entropy(10)), Uniform(4), 1000, jax.random.key(0))
    >>> bool(run.regret <= run.bound)
    True
    """

    # False says that `draw` ignores its key: `play` then needs none, and seeds share one run.
    random: ClassVar[bool] = True

    if TYPE_CHECKING:  # Subclasses hold this as a field or as a property.

        @property
        def shape(self) -> Shape: ...

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "draw" in vars(cls) and "rows" not in vars(cls):  # An inherited shortcut would skip it.
            cls.rows = Adversary.rows  # type: ignore[method-assign]

    @property
    def length(self) -> int | None:
        """How many rounds there are, or None if there is no end."""
        return None

    @property
    def dtype(self) -> np.dtype:
        """The floating type in which the game is played."""
        return working_dtype()

    def draw(self, key: Array, t: Array) -> PyTree:
        """The row of round t, counted from 0. The key depends on the run's key and t alone."""
        return None

    def rows(self, key: Array, start: Array | int, count: int) -> PyTree:
        """`count` rows from round `start` on, given the run's key. Override it to draw in bulk."""
        rounds = start + jnp.arange(count, dtype=jnp.int32)
        if not self.needs_key:
            return jax.vmap(lambda t: self.draw(key, t))(rounds)
        return jax.vmap(lambda t: self.draw(jax.random.fold_in(key, t), t))(rounds)

    def context(self, row: PyTree) -> PyTree:
        return None

    def init(self) -> PyTree:
        """The memory with which `respond` starts."""
        return None

    def respond(self, memory: PyTree, row: PyTree, decision: Array) -> tuple[PyTree, PyTree]:
        """The new memory, and the row that is played against this decision."""
        return memory, row

    def coefficients(self, row: PyTree) -> tuple[Array, Numeric]:
        """The g and c of a linear loss <g, w> + c."""
        return row, 0.0

    def loss(self, w: Array, row: PyTree) -> Array:
        gradient, constant = self.coefficients(row)
        return inner(gradient, w) + constant

    def lipschitz(self, f: Regularizer, rounds: Array) -> Numeric | None:
        """V: a bound on f.reduced_norm(gradient), or its root mean square over `rounds` rounds."""
        return None

    @property
    def linear(self) -> bool:
        return not self._overrides("loss")

    @property
    def adaptive(self) -> bool:
        return self._overrides("respond")

    @property
    def foreseeable(self) -> bool:
        """Whether a whole block's gradients are known before its first decision."""
        return self.linear and not self.adaptive

    @property
    def needs_key(self) -> bool:
        return self.random and (self._overrides("draw") or self._overrides("rows"))

    def _overrides(self, method: str) -> bool:
        return getattr(type(self), method) is not getattr(Adversary, method)


class VectorAdversary(Adversary):
    """Linear losses on `dim` coordinates."""

    dim: int
    least_dim: ClassVar[int] = 1

    def __post_init__(self) -> None:
        self._store(dim=checks.dimension(self.dim, self.least_dim))

    @property
    def shape(self) -> Shape:
        return (self.dim,)


def largest_norm(f: Regularizer, shape: Shape, low: float, high: float) -> Array:
    """A bound on f.reduced_norm(g) when every entry of g lies between low and high."""
    reach = (high - low) / 2 if f.domain.fixed_sum else max(-low, high)
    return f.dual_norm(jnp.full(shape, reach, float))
