"""Online convex optimization on JAX: exact in float32, certified and fast."""

from ocojax import adversaries
from ocojax.adversaries import Adversary, LinearLosses, Losses
from ocojax.apps import Predictions, predict_bits, predict_with_experts
from ocojax.core.module import static
from ocojax.domains import Ball, Box, Domain, L1Ball, Simplex
from ocojax.engine import Curve, Result, play
from ocojax.learners import FTRL, FollowTheLeader, Learner, MirrorDescent
from ocojax.regularizers import Entropy, Euclidean, QNorm, Regularizer
from ocojax.sweeps import Grid, sweep
from ocojax.version import __version__

__all__ = [
    "FTRL",
    "Adversary",
    "Ball",
    "Box",
    "Curve",
    "Domain",
    "Entropy",
    "Euclidean",
    "FollowTheLeader",
    "Grid",
    "L1Ball",
    "Learner",
    "LinearLosses",
    "Losses",
    "MirrorDescent",
    "Predictions",
    "QNorm",
    "Regularizer",
    "Result",
    "Simplex",
    "__version__",
    "adversaries",
    "play",
    "predict_bits",
    "predict_with_experts",
    "static",
    "sweep",
]
