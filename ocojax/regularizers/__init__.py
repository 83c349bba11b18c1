"""Strongly convex functions, their conjugates and their norms."""

from ocojax.regularizers.base import Regularizer
from ocojax.regularizers.entropy import Entropy
from ocojax.regularizers.euclidean import Euclidean
from ocojax.regularizers.qnorm import QNorm

__all__ = ["Entropy", "Euclidean", "QNorm", "Regularizer"]
