"""The learner's side of one round."""

from ocojax.learners.base import Learner
from ocojax.learners.dual import FTRL, FollowTheLeader, MirrorDescent

__all__ = ["FTRL", "FollowTheLeader", "Learner", "MirrorDescent"]
