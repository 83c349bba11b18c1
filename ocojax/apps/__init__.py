"""Applications: thin layers over the learners and the loop."""

from ocojax.apps.aggregation import aggregate
from ocojax.apps.mixture import Mixture
from ocojax.apps.portfolios import Portfolio, portfolio
from ocojax.apps.prediction import Predictions, predict_bits, predict_with_experts

__all__ = [
    "Mixture",
    "Portfolio",
    "Predictions",
    "aggregate",
    "portfolio",
    "predict_bits",
    "predict_with_experts",
]
