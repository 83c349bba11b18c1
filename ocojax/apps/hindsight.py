"""The best fixed mixtures for the two jobs on users' data, in float64 on the host.

Each has a structure that SciPy solves exactly in milliseconds, where the general solver would first
compile for seconds.
"""

import numpy as np

_NEWTON_STEPS = 100


def least_squares_mixture(errors: np.ndarray) -> np.ndarray:
    """The w on the simplex that minimises ||errors w||."""
    from scipy.optimize import nnls

    # The objective is homogeneous, so a penalty on 1 - sum w changes only the answer's length.
    lengths = np.linalg.norm(errors, axis=0)
    if lengths.min() == 0:
        return np.eye(len(lengths))[lengths.argmin()]
    short = np.linalg.qr(errors / lengths, mode="r")
    system = np.vstack([short, lengths.min() / lengths])
    w = nnls(system, np.eye(len(system))[-1], maxiter=100 * len(lengths))[0] / lengths
    return w / w.sum()


def least_pinball_mixture(errors: np.ndarray, quantile: float) -> np.ndarray:
    """The w on the simplex that minimises the pinball loss of errors w, by the dual program."""
    from scipy.optimize import linprog

    rounds, experts = errors.shape
    scaled = errors / (np.abs(errors).mean(0).min() or 1)
    program = linprog(
        np.append(np.zeros(rounds), -1),
        A_ub=np.column_stack([-scaled.T, np.ones(experts)]),
        b_ub=np.zeros(experts),
        bounds=[(-quantile, 1 - quantile)] * rounds + [(None, None)],
        method="highs-ipm",
    )
    if not program.success:
        raise ValueError(f"the best fixed mixture was not found: {program.message}")
    w = np.maximum(-program.ineqlin.marginals, 0)
    return w / w.sum()


def best_constant_portfolio(relatives: np.ndarray) -> tuple[np.ndarray, float]:
    """The weights, and how much higher the best log wealth can be, by Cover's bound."""
    rounds, assets = relatives.shape
    w = np.full(assets, 1 / assets)
    for _ in range(_NEWTON_STEPS):
        ratios = relatives / (relatives @ w)[:, None]
        gap = max(rounds * np.log(ratios.mean(0).max()), 0.0)
        if gap <= 1e-12 * rounds + 1e-9:
            break
        # To second order, -log(x) is (x - 2)^2 / 2 around 1. The loss is self-concordant, so a
        # step damped by Newton's decrement descends, and no return falls to zero.
        step = least_squares_mixture(ratios - 2) - w
        change = ratios @ step
        damped = 1 / (1 + np.linalg.norm(change))
        whole = change.min() > -0.9 and np.log1p(change).sum() >= np.log1p(damped * change).sum()
        w, earlier = w + (1 if whole else max(damped, _longest(change))) * step, w
    else:
        w = earlier
    return w, float(gap)


def _longest(change: np.ndarray) -> float:
    """The first of 1/2, 1/4, ... up to which the log wealth still rises; 0 if it is tiny."""
    halves = (0.5**power for power in range(1, 30))
    return next((t for t in halves if np.sum(change / (1 + t * change)) >= 0), 0.0)
