"""The other side of a round: the protocol, and the built-in adversaries."""

from ocojax.adversaries.base import Adversary
from ocojax.adversaries.hostile import Attack, LeaderTrap
from ocojax.adversaries.noise import BetterExpert, CoinFlips, GaussianNoise, SwitchingExpert
from ocojax.adversaries.stored import BitPrediction, ExpertAdvice, LinearLosses, Losses
from ocojax.adversaries.streamed import StreamedLosses

__all__ = [
    "Adversary",
    "Attack",
    "BetterExpert",
    "BitPrediction",
    "CoinFlips",
    "ExpertAdvice",
    "GaussianNoise",
    "LeaderTrap",
    "LinearLosses",
    "Losses",
    "StreamedLosses",
    "SwitchingExpert",
]
