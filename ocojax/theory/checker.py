"""Test what a regularizer claims, and find a counterexample if a claim is false."""

import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax

from ocojax.core import checks
from ocojax.core.module import Shape
from ocojax.core.norms import inner, nonzero
from ocojax.regularizers import Regularizer
from ocojax.regularizers.base import require_regularizer

# Relative to the terms of a claim: far above float64's rounding, and above an inner solve's error.
_TOLERANCE = 1e-6
# Near the boundary, a value that is solved for from f* is less accurate.
_SOLVED_VALUE_TOLERANCE = 1e-3
_CONJUGATE_TOLERANCE = 1e-9
_ROUNDING = 1e-11
_SEARCHES = 12
_ROUNDS = 8


@dataclasses.dataclass(frozen=True, eq=False)
class Counterexample:
    """Points at which `claim`, an inequality `left <= right`, fails."""

    name: str
    claim: str
    left: float
    right: float
    points: dict[str, np.ndarray]

    def __str__(self) -> str:
        points = "".join(f"\n  {name} = {point.tolist()}" for name, point in self.points.items())
        return f"{self.name} needs {self.claim}, but {self.left:.6g} > {self.right:.6g} at{points}"


@dataclasses.dataclass(frozen=True, eq=False)
class Report:
    """What `check_regularizer` found.

    Attributes:
        claimed_modulus: `f.modulus`.
        modulus: The least that any pair showed. The true modulus is at most this.
        failures: The worst counterexample to each claim that failed.
    """

    claimed_modulus: float
    modulus: float
    failures: tuple[Counterexample, ...]

    @property
    def ok(self) -> bool:
        return not self.failures

    @property
    def counterexample(self) -> Counterexample | None:
        return self.failures[0] if self.failures else None

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        verdict = "passed" if self.ok else "failed"
        moduli = f"modulus claimed {self.claimed_modulus:.6g}, found {self.modulus:.6g}"
        return "\n".join([f"{verdict}: {moduli}", *map(str, self.failures)])


class _Trial(NamedTuple):
    left: Array
    right: Array
    size: Array  # Of the terms that were added up.
    points: dict[str, Array]


_CLAIMS = {
    "evaluation": "the number of NaN results <= 0",
    "sigma": "||conjugate_grad(a) - g.conjugate_grad(3 a)|| <= 0 for g = f.scaled(3)",
    "sigma in the modulus": "|3 mu - g.modulus| <= 0 for g = f.scaled(3)",
    "Fenchel-Young": "<u, a> <= f(u) + f*(a)",
    "Fenchel-Young's equality": "f(w) + f*(a) <= <w, a> for w = conjugate_grad(a)",
    "f** = f": "f(u) <= <u, g> - f*(g) for g = grad(u)",
    "strong convexity": "(mu / 2) ||u - w||^2 <= f(u) - f(w) - <a, u - w>, w = conjugate_grad(a)",
    "smoothness": "f*(b) - f*(a) - <conjugate_grad(a), b - a> <= ||b - a||_*^2 / (2 mu)",
    "the master inequality": "f*(sum v_t) - f*(0) <= sum <w_t, v_t> + ||v_t||_*^2 / (2 mu)",
    "the range": "f(u) - min f <= range",
    "the diameter": "||u - w|| <= diameter",
}


def check_regularizer(
    f: Regularizer, shape: Shape, key: Array, *, samples: int = 256, steps: int = 200
) -> Report:
    """Test a regularizer's claims on points of this shape, in float64.

    The claims are Fenchel-Young with its equality case, f** = f, strong convexity of f, smoothness
    of f*, the master inequality, the range, the diameter, and that sigma scales f. They are tried
    on `samples` random pairs at many scales, and on the pairs of least modulus after `steps` steps
    of descent from the worst of those. A counterexample is proof that a claim is false; a pass is
    evidence only. Use small shapes.

    >>> import ocojax as oco
    >>> greedy = oco.from_conjugate(jax.nn.logsumexp, oco.Simplex(), norm=1, modulus=1.5)
    >>> report = check_regularizer(greedy, 3, jax.random.key(0))
    >>> report.ok, round(report.modulus, 2), report.counterexample.name
    (False, 1.0, 'strong convexity')
    """
    f, shape, key = require_regularizer("f", f), checks.shape(shape), checks.key(key)
    samples = checks.integer("samples", samples, _SEARCHES, 10**6)
    steps = checks.integer("steps", steps, 0, 10**6)
    with jax.enable_x64(True):
        trials, modulus = jax.device_get(_examine(f, key, shape, samples, steps))
    failures = []
    for (name, claim), trial in zip(_CLAIMS.items(), trials, strict=True):
        with np.errstate(invalid="ignore", over="ignore"):
            size = np.nan_to_num(trial.size, posinf=0) + np.finfo(float).tiny
            excess = np.nan_to_num((trial.left - trial.right) / size, nan=0)
        worst = int(np.argmax(excess))
        solved = not f.has_height and any(term in claim for term in ("f(u)", "f(w)"))
        tolerance = _SOLVED_VALUE_TOLERANCE if solved else _TOLERANCE
        if excess[worst] > (_CONJUGATE_TOLERANCE if name == "smoothness" else tolerance):
            points = {label: point[worst] for label, point in trial.points.items()}
            left, right = float(trial.left[worst]), float(trial.right[worst])
            failures.append(Counterexample(name, claim, left, right, points))
    return Report(float(f.modulus), float(modulus), tuple(failures))


@functools.partial(jax.jit, static_argnames=("shape", "samples", "steps"))
def _examine(
    f: Regularizer, key: Array, shape: Shape, samples: int, steps: int
) -> tuple[list[_Trial], Array]:
    # The scale of points is the domain's, and that of dual points is what crosses it.
    diameter, spread = f.diameter(shape), f.range(shape)
    length = jnp.where(jnp.isfinite(diameter) & (diameter > 0), diameter / 2, 1.0)
    keys = jax.random.split(key, samples)
    a, b, shares = jax.vmap(lambda key: _draw(f, length, key, shape))(keys)
    moduli = jax.vmap(lambda a, b: _moduli(f, length, a, b))(a, b)
    # Half of the searches descend on each of the two moduli.
    starts = jnp.argsort(moduli, 0)[: _SEARCHES // 2].ravel()
    which = jnp.arange(_SEARCHES) % 2
    worst = jax.vmap(lambda a, b, k: _descend(f, length, a, b, k, steps))(
        a[starts], b[starts], which
    )
    a, b = jnp.concatenate([a, worst[0]]), jnp.concatenate([b, worst[1]])
    shares = jnp.concatenate([shares, jnp.ones(_SEARCHES)])
    trials = jax.vmap(lambda *case: _trials(f, (length, diameter, spread), *case))(a, b, shares)
    return trials, jnp.minimum(moduli.min(), worst[2].min())


def _draw(f: Regularizer, length: Array, key: Array, shape: Shape) -> tuple[Array, Array, Array]:
    """Two dual points, with the zeros and ties at which a modulus tends to be attained."""
    keys = jax.random.split(key, 4)
    noise = jax.random.normal(keys[0], (2, *shape))
    style = jax.random.randint(keys[1], (2, *[1] * len(shape)), 0, 3)
    start, direction = jnp.select([style == 0, style == 1], [noise, jnp.sign(noise)], noise.round())
    scale = f.modulus * length
    size, gap = 10 ** jax.random.uniform(keys[2], (2,), minval=-2.3, maxval=1.2)
    a = scale * size * start
    b = a + scale * gap * (direction + 1e-3 * noise[0])
    return a, b, jax.random.uniform(keys[3])


def _moduli(f: Regularizer, length: Array, a: Array, b: Array) -> Array:
    """The largest moduli that this pair allows f and f*, with rounding counted in their favour."""
    w, u, unit = f.conjugate_grad(a), f.conjugate_grad(b), f.modulus * length**2
    terms = jnp.array([f.conjugate(b), -f.conjugate(a), -inner(w, b - a)])
    gap, noise = terms.sum(), _ROUNDING * (jnp.abs(terms).sum() + unit)
    moved, pushed = f.norm(u - w) ** 2, f.reduced_norm(b - a) ** 2
    convex = jnp.where(moved > 0, 2 * (gap + noise) / nonzero(moved), jnp.inf)
    smooth = jnp.where(gap > noise, pushed / (2 * nonzero(gap - noise)), jnp.inf)
    return jnp.nan_to_num(jnp.array([convex, smooth]), nan=jnp.inf, posinf=jnp.inf)


def _descend(
    f: Regularizer, length: Array, a: Array, b: Array, which: Array, steps: int
) -> tuple[Array, ...]:
    """The best pair met while descending on one modulus, and that modulus."""
    scales = jnp.maximum(jnp.abs(a).max(), f.modulus * length), jnp.abs(b - a).max()
    optimizer = optax.chain(optax.zero_nans(), optax.adam(optax.linear_schedule(0.1, 0.002, steps)))

    def pair(x: Array) -> tuple[Array, Array]:
        return scales[0] * x[0], scales[0] * x[0] + scales[1] * x[1]

    def step(carry: tuple, _: None) -> tuple[tuple, None]:
        x, state, best, least = carry
        value, slope = jax.value_and_grad(lambda x: jnp.log(_moduli(f, length, *pair(x))[which]))(x)
        updates, state = optimizer.update(slope, state)
        better = value < least
        return (x + updates, state, jnp.where(better, x, best), jnp.fmin(value, least)), None

    x = jnp.stack([a / scales[0], (b - a) / scales[1]])
    (*_, best, least), _ = lax.scan(step, (x, optimizer.init(x), x, jnp.inf), length=steps)
    return *pair(best), jnp.exp(least)


def _trials(
    f: Regularizer, extent: tuple[Array, ...], a: Array, b: Array, share: Array
) -> list[_Trial]:
    """Each of `_CLAIMS`, in order, on one pair."""
    (length, diameter, spread), mu = extent, f.modulus
    # Sweeps replace sigma, so a formula that forgets it must show even where it is 1.
    w, far, tripled = jax.vmap(lambda c, x: f.scaled(c).conjugate_grad(c * x))(
        jnp.array([1.0, 1.0, 3.0]), jnp.stack([a, b, a])
    )
    u = w + share * (far - w)
    f_w, f_u = jax.vmap(f.value)(jnp.stack([w, u]))
    # A subgradient need not exist on the boundary, so step towards the minimum of f.
    interior = u + (f.conjugate_grad(0 * a) - u) / 10
    g = f.grad(interior)
    at_a, at_b, at_g, at_zero = jax.vmap(f.conjugate)(jnp.stack([a, b, g, 0 * a]))

    path = jnp.stack([0 * a, *[a, b] * (_ROUNDS // 2)])
    v = jnp.diff(path, axis=0)
    gains = jax.vmap(inner)(jax.vmap(f.conjugate_grad)(path[:-1]), v)
    prices = jax.vmap(f.reduced_norm)(v) ** 2 / (2 * mu)

    def trial(left: list[Array], right: list[Array], **points: Array) -> _Trial:
        size = jnp.abs(jnp.array(left + right)).sum() + mu * length**2
        return _Trial(jnp.array(left).sum(), jnp.array(right).sum(), size, points)

    return [
        _Trial(jnp.isnan(f_w + f_u + at_a + at_b + at_g) * 1.0, 0 * mu, 0 * mu, {"a": a, "b": b}),
        _Trial(f.norm(w - tripled), 0 * mu, length + f.norm(w), {"a": a}),
        _Trial(jnp.abs(3 * mu - f.scaled(3).modulus), 0 * mu, mu, {}),
        trial([inner(u, a)], [f_u, at_a], u=u, a=a),
        trial([f_w, at_a], [inner(w, a)], w=w, a=a),
        trial([f.value(interior)], [inner(interior, g), -at_g], u=interior, g=g),
        trial([mu / 2 * f.norm(u - w) ** 2], [f_u, -f_w, -inner(a, u - w)], u=u, w=w, a=a),
        trial([at_b, -at_a, -inner(w, b - a)], [f.reduced_norm(b - a) ** 2 / (2 * mu)], a=a, b=b),
        trial([at_b, -at_zero], [*gains, *prices], v=v),
        trial([f_u, at_zero], [spread], u=u),
        trial([f.norm(u - w)], [diameter], u=u, w=w),
    ]
