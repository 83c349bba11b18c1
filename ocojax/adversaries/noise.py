"""Random adversaries, which ignore the learner."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from ocojax.adversaries.base import VectorAdversary, largest_norm
from ocojax.adversaries.draws import flips, normals, uniforms
from ocojax.core import checks
from ocojax.core.fences import stored
from ocojax.core.module import Numeric
from ocojax.core.norms import l2_norm
from ocojax.regularizers import Regularizer


class _ZeroOneLosses(VectorAdversary):
    def lipschitz(self, f: Regularizer, rounds: Array) -> Array:
        return largest_norm(f, self.shape, 0, 1)


class CoinFlips(_ZeroOneLosses):
    """Independent losses: 1 with probability p, and otherwise 0.

    With fair coins, every learner's expected regret on the simplex tends to sqrt(n log(d) / 2) as
    n and then d grow, which is the bound of tuned Hedge.

    >>> CoinFlips(dim=3).rows(jax.random.key(0), 0, 100).shape
    (100, 3)
    """

    p: Numeric = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        self._store(p=checks.scalar("p", self.p, "in [0, 1]", lambda p: (p >= 0) & (p <= 1)))

    def rows(self, key: Array, start: Array | int, count: int) -> Array:
        return flips(key, start, count, self.dim, self.p).astype(self.dtype).T


class BetterExpert(_ZeroOneLosses):
    """Fair coin flips, except that the last expert loses with probability 1/2 - gap.

    Hedge settles on that expert, so at a fixed sigma its regret stops growing.

    >>> losses = BetterExpert(dim=3, gap=0.3).rows(jax.random.key(0), 0, 10_000)
    >>> losses.mean(0).round(1)
    Array([0.5, 0.5, 0.2], dtype=float32)
    """

    gap: Numeric = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        gap = checks.scalar("gap", self.gap, "in [0, 1/2]", lambda gap: (gap >= 0) & (gap <= 0.5))
        self._store(gap=gap)

    def _better(self, t: Array) -> Array:
        return jnp.full_like(t, self.dim - 1)

    def rows(self, key: Array, start: Array | int, count: int) -> Array:
        rounds = start + jnp.arange(count, dtype=jnp.int32)
        pardoned = uniforms(key, start, count, 1)[0] < jnp.float32(2 * self.gap)
        # Fused into what follows, each round's draw would be repeated for every expert.
        spared = stored(lambda: jnp.where(pardoned[0], self._better(rounds), -1))
        fair = flips(key, start, count, self.dim, 0.5)
        experts = lax.broadcasted_iota(jnp.int32, fair.shape, 0)
        return jnp.where(spared[None] == experts, 0, fair).astype(self.dtype).T


class SwitchingExpert(BetterExpert):
    """As `BetterExpert`, but the advantage passes to the next expert every `period` rounds.

    >>> losses = SwitchingExpert(dim=2, gap=0.5, period=50).rows(jax.random.key(0), 0, 100)
    >>> float(losses[:50, 0].sum() + losses[50:, 1].sum())
    0.0
    """

    period: int = 1000

    def __post_init__(self) -> None:
        super().__post_init__()
        self._store(period=checks.integer("period", self.period))

    def _better(self, t: Array) -> Array:
        return t // self.period % self.dim


class GaussianNoise(VectorAdversary):
    """Independent normal losses with standard deviation `scale`, around `mean`.

    They are unbounded, so V is the root mean square of their norm, estimated from fixed draws.

    >>> round(float(GaussianNoise(dim=100, scale=2).rows(jax.random.key(0), 0, 1000).std()), 1)
    2.0
    """

    scale: Numeric = 1.0
    mean: Numeric = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        mean = checks.numbers("mean", self.mean)
        if mean.shape not in ((), self.shape):
            raise ValueError(f"mean must be a number or have shape {self.shape}, got {mean.shape}")
        self._store(scale=checks.positive("scale", self.scale), mean=mean)

    def rows(self, key: Array, start: Array | int, count: int) -> Array:
        noise = normals(key, start, count, self.dim).astype(self.dtype)
        return (jnp.reshape(self.mean, (-1, 1)) + self.scale * noise).T

    def lipschitz(self, f: Regularizer, rounds: Array) -> Array:
        # Norms concentrate as the dimension grows, so fewer draws then give the same accuracy.
        draws = max(8, min(2**14, 2**18 // self.dim))
        norms = jax.vmap(f.reduced_norm)(self.rows(jax.random.key(0), 0, draws))
        return l2_norm(norms) / draws**0.5
