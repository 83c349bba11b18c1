"""Thin applications of the regularizers, the learners and the loop."""

from ocojax.apps.aggregation import aggregate
from ocojax.apps.boosting import boost
from ocojax.apps.games import solve_game
from ocojax.apps.kernels import learn_kernels
from ocojax.apps.mistakes import perceptron, winnow
from ocojax.apps.mixture import Mixture
from ocojax.apps.portfolios import Portfolio, portfolio
from ocojax.apps.prediction import Predictions, predict_bits, predict_with_experts
from ocojax.apps.shifting import play_shifting
from ocojax.apps.sparsification import sparse_fit, sparsify, sparsify_bound
from ocojax.apps.structured import fit_structured, learn_structured

__all__ = [
    "Mixture",
    "Portfolio",
    "Predictions",
    "aggregate",
    "boost",
    "fit_structured",
    "learn_kernels",
    "learn_structured",
    "perceptron",
    "play_shifting",
    "portfolio",
    "predict_bits",
    "predict_with_experts",
    "solve_game",
    "sparse_fit",
    "sparsify",
    "sparsify_bound",
    "winnow",
]
