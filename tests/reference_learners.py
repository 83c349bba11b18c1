"""The self-tuning learners again, in plain float64 NumPy. Each yields its decisions."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax


def varying_hedge(losses, scale, hints=False):
    """scale(t, errors so far) is sigma_t. Also returns the bound of the run."""
    errors, decisions, paid, hint = [], [], 0.0, 0 * losses[0]
    for t, loss in enumerate(losses):
        sigma, theta = scale(t + 1, np.array(errors)), -losses[:t].sum(0) - hint
        decisions.append(softmax(theta / sigma) if sigma else softmax(0 * theta))
        errors.append(np.ptp(loss - hint) / 2)
        paid += min(errors[-1] ** 2 / (2 * sigma) if sigma else np.inf, 2 * errors[-1])
        hint = loss * hints
    return np.array(decisions), sigma * np.log(losses.shape[1]) + paid


def adagrad(losses, lower, upper):
    spread = np.maximum(lower**2, upper**2) / 2
    for t in range(len(losses)):
        sigma = np.sqrt((losses[:t] ** 2).sum(0) / spread)
        yield np.clip(-losses[:t].sum(0) / np.where(sigma > 0, sigma, 1), lower, upper)


def adahedge(losses):
    gaps, log_d = 0.0, np.log(losses.shape[1])

    def mix(totals):
        if gaps == 0:
            return softmax(np.where(totals == totals.min(), 0, -np.inf)), totals.min()
        return softmax(-totals * log_d / gaps), -gaps / log_d * logsumexp(-totals * log_d / gaps)

    for t, loss in enumerate(losses):
        w, before = mix(losses[:t].sum(0))
        yield w
        gaps += max(w @ loss - (mix(losses[: t + 1].sum(0))[1] - before), 0)


def fixed_share(losses, sigma=None, share=None):
    d = losses.shape[1]
    w, heat = np.full(d, 1 / d), sigma or 0.0
    for t, loss in enumerate(losses):
        yield w
        v = w * (np.exp((loss.min() - loss) / heat) if heat else loss == loss.min())
        if sigma is None:
            heat += (w @ loss - loss.min() + heat * np.log(v.sum())) / np.log(d)
        alpha = share or 1 / (t + 2)
        w = (1 - alpha) * v / v.sum() + alpha / d


def mlpoly(losses):
    regrets = np.zeros((1, losses.shape[1]))
    for loss in losses:
        ahead = np.maximum(regrets.sum(0), 0)
        w = ahead / ((regrets**2).sum(0) + (regrets**2).max()) if ahead.any() else 1 + ahead
        yield w / w.sum()
        regrets = np.vstack([regrets, w @ loss / w.sum() - loss])


def boa(losses):
    d = losses.shape[1]
    rates, scores, squares = None, np.zeros(d), np.zeros(d)
    for loss in losses:
        w = softmax(scores if rates is None else np.log(rates) + rates * scores)
        yield w
        r = w @ loss - loss
        rates = np.full(d, 0.5 / np.abs(r).max()) if rates is None else rates
        kept = r * min(1, 0.5 / np.abs(rates * r).max())
        scores, squares = scores + kept - rates * kept**2, squares + r**2
        rates = np.minimum(rates, np.minimum(0.5 / np.abs(r), np.sqrt(np.log(d) / squares)))


def kt_betting(losses, lipschitz):
    wealth = 1.0
    for t, loss in enumerate(losses):
        w = -losses[:t].sum(0) / lipschitz / (t + 1) * wealth
        yield w
        wealth -= loss @ w / lipschitz


def nearest_on_simplex(matrix, linear):
    """argmin w' matrix w / 2 + <linear, w>."""
    return minimize(
        lambda w: (w @ matrix @ w / 2 + linear @ w, matrix @ w + linear),
        np.full(len(linear), 1 / len(linear)),
        jac=True,
        method="SLSQP",
        bounds=[(0, 1)] * len(linear),
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1, "jac": np.ones_like},
        tol=1e-15,
    ).x


def newton_step(relatives):
    w, matrix = np.full(relatives.shape[1], 1 / relatives.shape[1]), np.eye(relatives.shape[1])
    for x in relatives:
        yield w
        gradient = 1 - x / (w @ x)
        matrix = matrix + min(1, 1 / np.abs(gradient).max()) / 2 * np.outer(gradient, gradient)
        w = nearest_on_simplex(matrix, gradient - matrix @ w)


def portfolio_newton_step(relatives, beta=1.0, delta=0.125):
    matrix, b = np.eye(relatives.shape[1]), np.zeros(relatives.shape[1])
    for x in relatives:
        w = nearest_on_simplex(matrix, -delta * b)
        yield w
        matrix, b = matrix + np.outer(x, x) / (w @ x) ** 2, b + (1 + 1 / beta) * x / (w @ x)
