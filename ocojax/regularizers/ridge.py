"""Regularizers that hold a term (sigma / 2) ||w||_2^2, for which solvers have shorter routes."""

import jax

from ocojax.core.module import Numeric, is_traced
from ocojax.domains import Box, Reals
from ocojax.regularizers.base import Regularizer
from ocojax.regularizers.elastic_net import ElasticNet
from ocojax.regularizers.euclidean import Euclidean
from ocojax.regularizers.lifted import RowGroups, Spectral
from ocojax.regularizers.matrix import GroupElasticNet, GroupNorm, NuclearElasticNet, Schatten
from ocojax.regularizers.qnorm import QNorm
from ocojax.regularizers.separable import Along

_WRAPPERS = (Along, RowGroups, Spectral)
_ELASTIC_NETS = (ElasticNet, GroupElasticNet, NuclearElasticNet)


def is_euclidean(f: Regularizer) -> bool:
    """Whether f is that term alone, on any domain. A point then tells all of its dual."""
    return is_euclidean(f.regularizer) if isinstance(f, _WRAPPERS) else type(f) is Euclidean


def is_quadratic(f: Regularizer) -> bool:
    """Whether f is that term alone, with no constraint. Its conjugate gradient is then linear."""
    return is_euclidean(f) and not f.projects


def has_ridge(f: Regularizer) -> bool:
    """Whether f is that term plus an l1 term or a constraint, so that `with_ridge` applies."""
    if isinstance(f, _WRAPPERS):
        return has_ridge(f.regularizer)
    if type(f) in (QNorm, GroupNorm, Schatten, *_ELASTIC_NETS):
        q = f.fields["q"]
        return q is None or (not is_traced(q) and bool(q == 2))
    return is_euclidean(f)


def with_ridge(f: Regularizer, ridge: Numeric) -> Regularizer:
    """f + (ridge / 2) ||w||_2^2, whose conjugate gradient is the proximal map of f."""
    if isinstance(f, _WRAPPERS):
        return f.replace(regularizer=with_ridge(f.regularizer, ridge))
    sigma = f.sigma + ridge
    if isinstance(f, _ELASTIC_NETS):
        return f.replace(sigma=sigma, l1=f.l1 * (f.sigma / sigma))
    return f.with_sigma(sigma)


def splits_by_entry(f: Regularizer) -> bool:
    """Whether f has a ridge, and is a sum of functions of one entry each."""
    if isinstance(f, Euclidean):
        return has_ridge(f) and isinstance(f.domain, Reals | Box)
    return isinstance(f, QNorm | ElasticNet) and has_ridge(f) and not f.projects


def splits_by_row(f: Regularizer) -> bool:
    """Whether f has a ridge, and is one and the same function summed over the rows of a point."""
    if isinstance(f, GroupNorm | GroupElasticNet):
        return has_ridge(f) and not f.projects and f.groups is None
    return splits_by_entry(f) and not any(leaf.ndim for leaf in jax.tree.leaves(f))
