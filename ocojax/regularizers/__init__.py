"""Strongly convex functions, their conjugates and their norms, and the calculus that joins them."""

from ocojax.regularizers.affine import Affine
from ocojax.regularizers.base import Regularizer
from ocojax.regularizers.convolution import InfimalConvolution
from ocojax.regularizers.custom import from_conjugate, from_penalty
from ocojax.regularizers.elastic_net import ElasticNet
from ocojax.regularizers.entropy import Entropy
from ocojax.regularizers.euclidean import Euclidean
from ocojax.regularizers.lifted import RowGroups, Spectral
from ocojax.regularizers.matrix import (
    GroupElasticNet,
    GroupNorm,
    NuclearElasticNet,
    Schatten,
    VonNeumann,
)
from ocojax.regularizers.pairs import Indicator, Support, moreau_envelope, norm_function
from ocojax.regularizers.qnorm import QNorm
from ocojax.regularizers.separable import Along, per_leaf
from ocojax.regularizers.signed_entropy import SignedEntropy
from ocojax.regularizers.tsallis import LogBarrier, Tsallis

__all__ = [
    "Affine",
    "Along",
    "ElasticNet",
    "Entropy",
    "Euclidean",
    "GroupElasticNet",
    "GroupNorm",
    "Indicator",
    "InfimalConvolution",
    "LogBarrier",
    "NuclearElasticNet",
    "QNorm",
    "Regularizer",
    "RowGroups",
    "Schatten",
    "SignedEntropy",
    "Spectral",
    "Support",
    "Tsallis",
    "VonNeumann",
    "from_conjugate",
    "from_penalty",
    "moreau_envelope",
    "norm_function",
    "per_leaf",
]
