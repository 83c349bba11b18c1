"""Online convex optimization on JAX: exact in float32, certified and fast."""

from ocojax import adversaries
from ocojax.adversaries import Adversary, LinearLosses, Losses
from ocojax.core.module import static
from ocojax.domains import Ball, Box, Domain, L1Ball, Simplex
from ocojax.engine import Curve, Result, play
from ocojax.learners import FTRL, FollowTheLeader, Learner, MirrorDescent
from ocojax.regularizers import Entropy, Euclidean, QNorm, Regularizer
from ocojax.version import __version__
from ocojax.sweeps import Grid, sweep
