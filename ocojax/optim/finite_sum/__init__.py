"""min f(w) + mean loss, with a duality gap that certifies the answer."""

from ocojax.optim.finite_sum.fit import Fit
from ocojax.optim.finite_sum.minimize import minimize

__all__ = ["Fit", "minimize"]
