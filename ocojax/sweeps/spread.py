"""A tile across devices and hosts, by JAX's own sharding."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding

from ocojax.core.module import PyTree

_AXIS = "runs"


class Spread(NamedTuple):
    mesh: Mesh
    by_seed: bool  # If not, by sigma.

    @classmethod
    def of(cls, devices: Sequence[Any], seeds: int, sigmas: int) -> "Spread | None":
        """Over as many devices as divide the tile evenly. Every host must take part, or none."""
        hosts = len({device.process_index for device in devices})
        for count in range(len(devices), 1 if hosts == 1 else len(devices) - 1, -1):
            if seeds % count == 0 or sigmas % count == 0:
                return cls(Mesh(np.array(devices[:count]), (_AXIS,)), seeds % count == 0)
        return None

    def sharding(
        self, seed_axis: int | None = None, sigma_axis: int | None = None
    ) -> NamedSharding:
        """For an array that has these of the two axes, in that order; by default, a whole copy."""
        axes = [by_seed for by_seed, axis in ((True, seed_axis), (False, sigma_axis)) if axis == 0]
        return NamedSharding(
            self.mesh, jax.P(*(_AXIS if axis == self.by_seed else None for axis in axes))
        )

    def placed(self, array: Any, *axes: int | None) -> jax.Array:
        """An array that every host holds, on the mesh."""
        whole = np.asarray(array)
        return jax.make_array_from_callback(whole.shape, self.sharding(*axes), whole.__getitem__)

    def everywhere(self, tree: PyTree) -> PyTree:
        return jax.tree.map(lambda x: self.placed(x) if isinstance(x, jax.Array) else x, tree)

    def gathered(self, tree: PyTree) -> PyTree:
        return jax.jit(_same, out_shardings=self.sharding())(tree)


def _same(tree: PyTree) -> PyTree:
    return tree


def as_first_host(devices: Sequence[Any], flag: bool) -> bool:
    """The first host's answer, where the hosts must act together."""
    if all(device.process_index == jax.process_index() for device in devices):
        return flag
    from jax.experimental import multihost_utils

    return bool(multihost_utils.broadcast_one_to_all(np.int32(flag)))
