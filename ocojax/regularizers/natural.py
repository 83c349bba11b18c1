"""For any domain, a regularizer on it with a cheap conjugate gradient, for solvers to step with."""

from ocojax.core.lifts import Rows
from ocojax.core.partitions import Leaves, Slices
from ocojax.domains import AffineImage, Domain, Lifted, MinkowskiSum, Product, QBall
from ocojax.regularizers.affine import Affine
from ocojax.regularizers.base import Regularizer
from ocojax.regularizers.convolution import InfimalConvolution
from ocojax.regularizers.euclidean import Euclidean
from ocojax.regularizers.lifted import RowGroups, Spectral
from ocojax.regularizers.qnorm import QNorm
from ocojax.regularizers.separable import Along, PerLeaf


def natural_regularizer(domain: Domain) -> Regularizer:
    match domain:
        case QBall():
            return QNorm(domain.q, radius=domain.radius)
        case Lifted(lift=Rows(groups=groups)):
            return RowGroups(natural_regularizer(domain.base), groups)
        case Lifted():
            return Spectral(natural_regularizer(domain.base))
        case Product(partition=Slices(axes=axes)):
            return Along(natural_regularizer(domain.parts[0]), axes)
        case Product(partition=Leaves() as leaves):
            return PerLeaf(leaves, tuple(map(natural_regularizer, domain.parts)))
        case AffineImage():
            return Affine(natural_regularizer(domain.base), domain.center, domain.stretch)
        case MinkowskiSum():
            return InfimalConvolution(*map(natural_regularizer, (domain.first, domain.second)))
    return Euclidean(domain=domain)
