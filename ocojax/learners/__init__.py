"""The learner's side of one round."""

from ocojax.learners.adaptive import AdaptiveFTRL, AnytimeFTRL, OptimisticFTRL
from ocojax.learners.base import Learner
from ocojax.learners.betting import CoinBetting
from ocojax.learners.curved import OnlineNewtonStep, PortfolioNewtonStep, StronglyConvexFTRL
from ocojax.learners.dual import FTRL, FollowTheLeader, MirrorDescent
from ocojax.learners.experts import BOA, AdaHedge, FixedShare, MLPoly

__all__ = [
    "BOA",
    "FTRL",
    "AdaHedge",
    "AdaptiveFTRL",
    "AnytimeFTRL",
    "CoinBetting",
    "FixedShare",
    "FollowTheLeader",
    "Learner",
    "MLPoly",
    "MirrorDescent",
    "OnlineNewtonStep",
    "OptimisticFTRL",
    "PortfolioNewtonStep",
    "StronglyConvexFTRL",
]
