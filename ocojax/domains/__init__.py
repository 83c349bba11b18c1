"""Convex sets: where decisions live, and where the best one in hindsight is sought."""

from ocojax.domains.base import Domain
from ocojax.domains.composite import AffineImage, Lifted, MinkowskiSum, Product
from ocojax.domains.vector import Ball, Box, L1Ball, Point, QBall, Reals, Simplex, norm_ball

__all__ = [
    "AffineImage",
    "Ball",
    "Box",
    "Domain",
    "L1Ball",
    "Lifted",
    "MinkowskiSum",
    "Point",
    "Product",
    "QBall",
    "Reals",
    "Simplex",
    "norm_ball",
]
