"""`sweep` and its grid: axes, tuning, tiling, progress and saving."""

from ocojax.sweeps.grid import Grid
from ocojax.sweeps.sweep import sweep

__all__ = ["Grid", "sweep"]
