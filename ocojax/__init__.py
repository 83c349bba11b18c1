"""Online convex optimization on JAX: exact in float32, certified and fast."""

import importlib
from typing import TYPE_CHECKING, Any

from ocojax import adversaries
from ocojax.adversaries import Adversary, LinearLosses, Losses, StreamedLosses
from ocojax.apps import (
    Mixture,
    Portfolio,
    Predictions,
    aggregate,
    boost,
    fit_structured,
    learn_kernels,
    learn_structured,
    perceptron,
    play_shifting,
    portfolio,
    predict_bits,
    predict_with_experts,
    solve_game,
    sparse_fit,
    sparsify,
    sparsify_bound,
    winnow,
)
from ocojax.core.contexts import Awake, Hint
from ocojax.core.convergence import NotConvergedWarning
from ocojax.core.module import static
from ocojax.domains import Ball, Box, Domain, L1Ball, Simplex
from ocojax.engine import Curve, Result, play
from ocojax.learners import (
    BOA,
    FTRL,
    AdaHedge,
    AdaptiveFTRL,
    AnytimeFTRL,
    CoinBetting,
    FixedShare,
    FollowTheLeader,
    Learner,
    MirrorDescent,
    MLPoly,
    OnlineNewtonStep,
    OptimisticFTRL,
    PortfolioNewtonStep,
    StronglyConvexFTRL,
)
from ocojax.regularizers import (
    ElasticNet,
    Entropy,
    Euclidean,
    GroupElasticNet,
    GroupNorm,
    Indicator,
    InfimalConvolution,
    LogBarrier,
    NuclearElasticNet,
    QNorm,
    Regularizer,
    RowGroups,
    Schatten,
    SignedEntropy,
    Spectral,
    Support,
    Tsallis,
    VonNeumann,
    from_conjugate,
    from_penalty,
    moreau_envelope,
    norm_function,
    per_leaf,
)
from ocojax.solvers.switching import best_switching
from ocojax.sweeps import Grid, sweep
from ocojax.theory import (
    check_regularizer,
    generalization_bounds,
    martingale_moment,
    martingale_radius,
    martingale_tail,
    rademacher_bound,
    rademacher_estimate,
    smoothness_constant,
    support_radius,
)
from ocojax.version import __version__

if TYPE_CHECKING:
    from ocojax import optim
    from ocojax.optim import Fit, minimize
    from ocojax.report.plot import plot_regret

__all__ = [
    "BOA",
    "FTRL",
    "AdaHedge",
    "AdaptiveFTRL",
    "Adversary",
    "AnytimeFTRL",
    "Awake",
    "Ball",
    "Box",
    "CoinBetting",
    "Curve",
    "Domain",
    "ElasticNet",
    "Entropy",
    "Euclidean",
    "Fit",
    "FixedShare",
    "FollowTheLeader",
    "Grid",
    "GroupElasticNet",
    "GroupNorm",
    "Hint",
    "Indicator",
    "InfimalConvolution",
    "L1Ball",
    "Learner",
    "LinearLosses",
    "LogBarrier",
    "Losses",
    "MLPoly",
    "MirrorDescent",
    "Mixture",
    "NotConvergedWarning",
    "NuclearElasticNet",
    "OnlineNewtonStep",
    "OptimisticFTRL",
    "Portfolio",
    "PortfolioNewtonStep",
    "Predictions",
    "QNorm",
    "Regularizer",
    "Result",
    "RowGroups",
    "Schatten",
    "SignedEntropy",
    "Simplex",
    "Spectral",
    "StreamedLosses",
    "StronglyConvexFTRL",
    "Support",
    "Tsallis",
    "VonNeumann",
    "__version__",
    "adversaries",
    "aggregate",
    "best_switching",
    "boost",
    "check_regularizer",
    "fit_structured",
    "from_conjugate",
    "from_penalty",
    "generalization_bounds",
    "learn_kernels",
    "learn_structured",
    "martingale_moment",
    "martingale_radius",
    "martingale_tail",
    "minimize",
    "moreau_envelope",
    "norm_function",
    "optim",
    "per_leaf",
    "perceptron",
    "play",
    "play_shifting",
    "plot_regret",
    "portfolio",
    "predict_bits",
    "predict_with_experts",
    "rademacher_bound",
    "rademacher_estimate",
    "smoothness_constant",
    "solve_game",
    "sparse_fit",
    "sparsify",
    "sparsify_bound",
    "static",
    "support_radius",
    "sweep",
    "winnow",
]


def __getattr__(name: str) -> Any:
    # These load optax, scikit-learn or matplotlib, which most programs need not wait for.
    if name in ("estimators", "optim"):
        return importlib.import_module(f"ocojax.{name}")
    if module := {"Fit": "optim", "minimize": "optim", "plot_regret": "report.plot"}.get(name):
        return getattr(importlib.import_module(f"ocojax.{module}"), name)
    raise AttributeError(f"module 'ocojax' has no attribute {name!r}")
