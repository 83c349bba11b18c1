"""What `minimize` returns."""

from jax import Array

from ocojax.core.module import Module


class Fit(Module):
    """A certified minimiser. For a path of sigmas, every field has that axis first.

    Attributes:
        weights: w, in the regularizer's domain.
        intercept: The free constant of each output; zero if none was asked for.
        objective: f(w) + mean loss.
        gap: `objective` is above the minimum by at most this, rounding included. So w is within
            sqrt(2 gap / f.modulus) of the minimiser, in f's norm.
        converged: Whether gap <= tol.
        steps: The gradients taken: of all the data, or for "smd" of a minibatch.
        bound: For "smd", the theorem's bound on this run's gradients. Its mean over the draws is at
            least that of the excess. It is infinite with an intercept, which no theorem covers.
    """

    weights: Array
    intercept: Array
    objective: Array
    gap: Array
    converged: Array
    steps: Array
    bound: Array | None
