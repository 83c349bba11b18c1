"""The theory as tools."""

from ocojax.theory.checker import Counterexample, Report, check_regularizer
from ocojax.theory.concentration import (
    martingale_moment,
    martingale_radius,
    martingale_tail,
    smoothness_constant,
    support_radius,
)
from ocojax.theory.generalization import generalization_bounds
from ocojax.theory.rademacher import rademacher_bound, rademacher_estimate

__all__ = [
    "Counterexample",
    "Report",
    "check_regularizer",
    "generalization_bounds",
    "martingale_moment",
    "martingale_radius",
    "martingale_tail",
    "rademacher_bound",
    "rademacher_estimate",
    "smoothness_constant",
    "support_radius",
]
