"""How a solver says that it stopped short."""

import warnings
from collections.abc import Callable

import numpy as np
from jax import Array

from ocojax.core.module import is_traced


class NotConvergedWarning(UserWarning):
    """A solver stopped with a gap above its tolerance. The gap that it returns is still true."""


def warn_unless(converged: Array, message: Callable[[], str]) -> None:
    """Warn the caller of the solver, where the answer can be read."""
    if not is_traced(converged) and not np.all(converged):
        warnings.warn(message(), NotConvergedWarning, stacklevel=3)
