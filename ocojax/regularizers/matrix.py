"""The matrix regularizers that have names of their own."""

from collections.abc import Sequence
from typing import Any

from ocojax.core.lifts import Eigenvalues, Lift, Rows, SingularValues
from ocojax.core.module import Numeric, static
from ocojax.regularizers.base import Regularizer
from ocojax.regularizers.elastic_net import ElasticNet
from ocojax.regularizers.entropy import Entropy
from ocojax.regularizers.lifted import LiftedRegularizer
from ocojax.regularizers.qnorm import QNorm


class _OfQNorm(LiftedRegularizer):
    q: Numeric
    sigma: Numeric = 1.0
    radius: Numeric | None = None

    @property
    def vector(self) -> Regularizer:
        return QNorm(self.q, self.sigma, self.radius)


class _OfElasticNet(LiftedRegularizer):
    l1: Numeric
    sigma: Numeric = 1.0
    q: Numeric | None = None
    radius: Numeric | None = None

    @property
    def vector(self) -> Regularizer:
        return ElasticNet(self.l1, self.sigma, self.q, self.radius)


class Schatten(_OfQNorm):
    """f(W) = (sigma / 2) ||singular values of W||_q^2, on all matrices or on that norm's ball.

    It has modulus sigma (q - 1) for the Schatten q-norm, by Ball, Carlen and Lieb's inequality.
    As q falls to 1 it favours low rank.

    >>> round(float(Schatten(q=1.5).conjugate([[0.0, 2.0], [0.0, 0.0]])), 5)
    2.0
    """

    @property
    def lift(self) -> Lift:
        return SingularValues()


class GroupNorm(_OfQNorm):
    """f(W) = (sigma / 2) ||l2 norms of the rows of W||_q^2, on all matrices or on that norm's ball.

    It has modulus sigma (q - 1) for that norm. `groups` gives a label to each row, or to each entry
    of a vector, and joins those that share one; so groups may differ in size.

    >>> round(float(GroupNorm(q=1.5, groups=[0, 0, 1]).norm([3.0, 4.0, 0.0])), 5)
    5.0
    """

    groups: Sequence[Any] | None = static(default=None)

    @property
    def lift(self) -> Lift:
        return Rows(self.groups)


class VonNeumann(LiftedRegularizer):
    """f(W) = sigma sum_i l_i log(d l_i), over the eigenvalues of a density matrix W.

    The domain is the symmetric positive semidefinite matrices of trace 1. f has modulus sigma for
    the trace norm and range sigma log d. conjugate_grad(theta) is exp(theta / sigma) over its
    trace, for the symmetric part of theta, so FTRL with it is matrix multiplicative weights.

    >>> VonNeumann().conjugate_grad([[0.0, 0.0], [0.0, 0.0]]).tolist()
    [[0.5, 0.0], [0.0, 0.5]]
    """

    sigma: Numeric = 1.0

    @property
    def vector(self) -> Regularizer:
        return Entropy(self.sigma)

    @property
    def lift(self) -> Lift:
        return Eigenvalues()


class NuclearElasticNet(_OfElasticNet):
    """`ElasticNet` of the singular values: those of theta up to sigma * l1 are dropped.

    So conjugate_grad has exactly low rank. The modulus is sigma (q - 1), for the Schatten q-norm.

    >>> NuclearElasticNet(l1=1).conjugate_grad([[3.0, 0.0], [0.0, 0.5]]).tolist()
    [[2.0, 0.0], [0.0, 0.0]]
    """

    @property
    def lift(self) -> Lift:
        return SingularValues()


class GroupElasticNet(_OfElasticNet):
    """`ElasticNet` of the rows' norms: a row of theta no longer than sigma * l1 gives exact zeros.

    The modulus is sigma (q - 1), for the norm of `GroupNorm`, and `groups` is as there.

    >>> GroupElasticNet(l1=1).conjugate_grad([[0.0, 3.0], [0.5, 0.5]]).tolist()
    [[0.0, 2.0], [0.0, 0.0]]
    """

    groups: Sequence[Any] | None = static(default=None)

    @property
    def lift(self) -> Lift:
        return Rows(self.groups)
