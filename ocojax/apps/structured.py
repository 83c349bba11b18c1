"""Linear models with shared structure: few features across tasks, few groups, or low rank.

The comparators have a (2,1) or trace norm of at most a radius B. That norm is not strongly convex,
so a q-norm stands in for it, at the price of a factor that is logarithmic in the number r of rows,
groups or singular values.
"""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from ocojax.adversaries import Losses
from ocojax.core import checks
from ocojax.core.module import Numeric, Shape, working_dtype
from ocojax.core.norms import dual_exponent, l2_norm, nonzero
from ocojax.domains import L1Ball
from ocojax.engine import Result, play
from ocojax.learners import FTRL
from ocojax.regularizers import Euclidean, GroupNorm, QNorm, RowGroups, Schatten, Spectral
from ocojax.theory.concentration import near_max_exponent
from ocojax.theory.generalization import RiskBounds, risk_bounds
from ocojax.theory.rademacher import dual_norms

if TYPE_CHECKING:
    from ocojax.optim import Fit

LIPSCHITZ_LOSSES = ("hinge", "logistic", "absolute")


class StructuredRun(NamedTuple):
    """The run, and B V sqrt((p - 1) n): known in advance, and at least `run.bound`."""

    run: Result
    guarantee: Array


class StructuredFit(NamedTuple):
    """Weights with the structure that was asked for.

    Attributes:
        objective: The mean loss.
        gap: No weights within the radius have a mean loss lower by more than this.
        risk: As from `generalization_bounds`.
    """

    weights: Array
    objective: Array
    gap: Array
    risk: RiskBounds


def near_l1(size: int) -> float:
    """A q whose norm stands in for the l1 norm of so many entries."""
    return dual_exponent(near_max_exponent(size))


def lipschitz_loss(name: str) -> Any:
    from ocojax.optim.finite_sum.losses import LOSSES

    if name not in LIPSCHITZ_LOSSES:
        raise ValueError(f"loss must be one of {', '.join(LIPSCHITZ_LOSSES)}, got {name!r}")
    return LOSSES[name]


def _geometry(
    structure: str, groups: Sequence[Any] | None, shape: Shape, radius: Numeric
) -> GroupNorm | Schatten:
    if structure not in ("group", "low rank") or (groups is not None and structure != "group"):
        raise ValueError(
            f"structure must be 'group', or 'low rank' with no groups; got {structure!r}"
        )
    if structure == "low rank" and len(shape) < 2:
        raise ValueError("structure='low rank' needs several tasks")
    f = (
        GroupNorm(2, radius=radius, groups=groups)
        if structure == "group"
        else Schatten(2, radius=radius)
    )
    return f.replace(q=near_l1(f.lift.value_shape(shape)[0]))


@dataclasses.dataclass(frozen=True)
class _TaskLoss:
    """A function of (w, row) that equals another with the same loss, and so compiles once."""

    name: str

    def __call__(self, w: Array, row: tuple[Array, Array]) -> Array:
        return lipschitz_loss(self.name).value(jnp.sum(w * row[0], 0), row[1]).sum()


def learn_structured(
    loss: str,
    X: Numeric,
    y: Numeric,
    radius: Numeric,
    structure: str = "group",
    *,
    groups: Sequence[Any] | None = None,
    **options: Any,
) -> StructuredRun:
    """Online multi-task learning or group lasso, by FTRL with `GroupNorm` or `Schatten`.

    With p = max(2, 2 log r), and V the root mean square of the rounds' dual norms, the regret
    against every W within the radius is at most B V sqrt((p - 1) n). `run.regret` is measured
    against the q-norm's ball, which holds them all.

    Args:
        loss: "hinge" or "logistic", for labels -1 and +1, or "absolute". A round sums its tasks'.
        X, y: [rounds, features, tasks] and [rounds, tasks]; for one task, without that axis.
        structure: "group", for few nonzero rows or `groups` of them; or "low rank".
        groups: A label for each feature.
        options: For `play`, such as `keep_decisions`.

    >>> X = jnp.tile(jnp.array([[1.0, 0.0, 0.0], [-1.0, 0.0, 0.0]]), (50, 1))
    >>> run, guarantee = learn_structured("hinge", X, X[:, 0], radius=1, groups=[0, 1, 1])
    >>> print(f"{run.regret:.1f} <= {run.bound:.1f} <= {guarantee:.1f}")
    5.5 <= 5.5 <= 10.0
    """
    X = checks.rows("X", X)
    if X.ndim not in (2, 3):
        raise ValueError(
            f"X must have shape [rounds, features] or [rounds, features, tasks], got {X.shape}"
        )
    lipschitz_loss(loss)
    y = checks.targets(y, (len(X), *X.shape[2:]), signs=loss != "absolute")
    f = _geometry(structure, groups, X.shape[1:], radius)
    guarantee = l2_norm(dual_norms(f, 1.0 * X)) * radius / (f.q - 1) ** 0.5
    learner = FTRL(f.with_sigma(nonzero(guarantee) / radius**2))
    return StructuredRun(
        play(learner, Losses(_TaskLoss(loss), (X, y), X.shape[1:]), **options), guarantee
    )


def fit_structured(
    loss: str,
    X: Numeric,
    y: Numeric,
    radius: float,
    structure: str = "group",
    *,
    tasks: Numeric | None = None,
    groups: Sequence[Any] | None = None,
    tol: float = 1e-3,
    delta: float = 0.05,
    feature_bound: float | None = None,
    target_bound: float | None = None,
) -> StructuredFit:
    """The least mean loss over the (2,1) or trace-norm ball, with a gap and bounds on the risk.

    Rows, groups or singular values that the data do not need are exactly zero. `risk` is as from
    `generalization_bounds`, with Rad <= B X sqrt((p - 1) n), for examples that are drawn i.i.d.
    with their tasks. It is of the ramp loss, and so of the chance of a mistake, unless
    `feature_bound` is given.

    Args:
        X, y: [examples, features] and [examples].
        tasks: Each example's task, numbered from 0. The weights are then [features, tasks].
        feature_bound: On every example's dual norm; a bound on its l2 norm will do.

    >>> X = np.tile([[1.0, 0.1], [-1.0, 0.1]], (4, 1))
    >>> fit = fit_structured("hinge", X, X[:, 0], radius=1, tasks=[0, 0, 1, 1] * 2)
    >>> print(f"{fit.weights[0, 0]:.2f} {abs(fit.weights[1]).max():.2f}")
    0.71 0.00
    """
    import scipy.sparse

    from ocojax.optim import minimize

    stored, radius = checks.matrix("X", X), checks.positive("radius", radius)
    stored = stored.astype(working_dtype(stored))
    X = np.asarray(stored)
    lipschitz_loss(loss)
    design, shape = X, X.shape[1:]
    if tasks is not None:
        tasks = checks.targets(tasks, len(X), signs=False, name="tasks")
        checks.require(
            "tasks", tasks, (tasks % 1 == 0) & (tasks >= 0) & (tasks < len(X)), "numbered from 0"
        )
        # An example is a matrix with its features in its task's column.
        shape = (X.shape[1], int(tasks.max()) + 1)
        columns = np.arange(shape[0]) * shape[1] + tasks.astype(int)[:, None]
        starts = np.arange(len(X) + 1) * shape[0]
        design = scipy.sparse.csr_array(
            (X.ravel(), columns.ravel(), starts), (len(X), shape[0] * shape[1])
        )
    f = _geometry(structure, groups, shape, radius)
    # On the ball this term is at most a quarter of the tolerance.
    faint = Euclidean(checks.positive("tol", tol) / (2 * radius**2), L1Ball(radius))
    ball = RowGroups(faint, groups) if structure == "group" else Spectral(faint)
    fit: Fit = minimize(loss, design, y, ball, 0.75 * tol, shape=shape)
    penalty = ball.height(fit.weights)

    one_task = f if structure == "group" else QNorm(2)
    norms = np.asarray(dual_norms(one_task, stored))
    scores = (design @ np.asarray(fit.weights).ravel()).astype(np.float64)
    judged = loss if feature_bound or loss == "absolute" else "ramp"
    if judged == "absolute" and not (feature_bound and target_bound):
        risk = RiskBounds(float(fit.objective - penalty), np.inf, np.inf)
    else:
        risk = risk_bounds(
            f, shape, scores, norms, y, judged, delta, 1.0, feature_bound, target_bound
        )
    return StructuredFit(fit.weights, fit.objective - penalty, fit.gap + tol / 4 - penalty, risk)
