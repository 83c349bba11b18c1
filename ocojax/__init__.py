"""Online convex optimization on JAX: exact in float32, certified and fast."""

import importlib
from types import ModuleType

from ocojax import adversaries, optim
from ocojax.adversaries import Adversary, LinearLosses, Losses
from ocojax.apps import Predictions, predict_bits, predict_with_experts
from ocojax.core.module import static
from ocojax.domains import Ball, Box, Domain, L1Ball, Simplex
from ocojax.engine import Curve, Result, play
from ocojax.learners import FTRL, FollowTheLeader, Learner, MirrorDescent
from ocojax.optim import Fit, NotConvergedWarning, minimize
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
from ocojax.sweeps import Grid, sweep
from ocojax.theory import check_regularizer
from ocojax.version import __version__

__all__ = [
    "FTRL",
    "Adversary",
    "Ball",
    "Box",
    "Curve",
    "Domain",
    "ElasticNet",
    "Entropy",
    "Euclidean",
    "Fit",
    "FollowTheLeader",
    "Grid",
    "GroupElasticNet",
    "GroupNorm",
    "Indicator",
    "InfimalConvolution",
    "L1Ball",
    "Learner",
    "LinearLosses",
    "LogBarrier",
    "Losses",
    "MirrorDescent",
    "NotConvergedWarning",
    "NuclearElasticNet",
    "Predictions",
    "QNorm",
    "Regularizer",
    "Result",
    "RowGroups",
    "Schatten",
    "SignedEntropy",
    "Simplex",
    "Spectral",
    "Support",
    "Tsallis",
    "VonNeumann",
    "__version__",
    "adversaries",
    "check_regularizer",
    "from_conjugate",
    "from_penalty",
    "minimize",
    "moreau_envelope",
    "norm_function",
    "optim",
    "per_leaf",
    "play",
    "predict_bits",
    "predict_with_experts",
    "static",
    "sweep",
]


def __getattr__(name: str) -> ModuleType:
    # The estimators load scikit-learn, so they wait until they are asked for.
    if name == "estimators":
        return importlib.import_module("ocojax.estimators")
    raise AttributeError(f"module 'ocojax' has no attribute {name!r}")
