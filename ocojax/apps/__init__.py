"""Applications: thin layers over the learners and the loop."""

from ocojax.apps.prediction import Predictions, predict_bits, predict_with_experts

__all__ = ["Predictions", "predict_bits", "predict_with_experts"]
