"""Mirror descent as optax transforms, and the certified solver of regularized finite sums."""

from ocojax.optim.companions import average_iterates, averaged_params, center_gradients
from ocojax.optim.finite_sum import Fit, minimize
from ocojax.optim.leaves import into_domain
from ocojax.optim.mirror import MirrorState, dual_averaging, mirror_descent, mirror_step

__all__ = [
    "Fit",
    "MirrorState",
    "average_iterates",
    "averaged_params",
    "center_gradients",
    "dual_averaging",
    "into_domain",
    "minimize",
    "mirror_descent",
    "mirror_step",
]
