"""The loop, its exact accounts, and regret."""

from ocojax.engine.play import play
from ocojax.engine.result import Curve, Result

__all__ = ["Curve", "Result", "play"]
