"""Coarse lattices over a volume, and the splines that bring their values to its voxels."""

import math
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import numpy as np

from parafovea.backgrounds.lumpy.volumes.slices import Counts, Stack, Triple
from parafovea.compute.arrays import Floats
from parafovea.compute.splines import interpolation_matrix

DEGREE = 5
MARGIN_NODES = 2
"""Beyond each end."""
FACE_WEIGHT = 0.3
"""The spline is worst at the faces. But they have few voxels, whose largest error is fewer times their rms."""
_NEGLIGIBLE_WEIGHT = 1e-8

Block = tuple[slice, slice, slice]


@cache
def _errors() -> tuple[Floats, Floats]:
    frequency = np.geomspace(0.02, 2, 80)
    directions = np.abs(np.random.default_rng(0).standard_normal((100, 3)))
    parts = frequency[:, None, None] * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    aliases = np.sinc(parts[..., None] + np.arange(-6, 7)) ** (DEGREE + 1)
    aliases /= aliases.sum(axis=-1, keepdims=True)
    error = 1 - 2 * aliases[..., 6].prod(axis=-1) + (aliases**2).sum(axis=-1).prod(axis=-1)
    nodes, between = np.arange(2.0 * MARGIN_NODES + 3), MARGIN_NODES + 0.5
    weights = interpolation_matrix(np.array([between]), nodes, DEGREE)[0]
    at_face = np.abs(np.exp(2j * np.pi * parts[..., None] * (nodes - between)) @ weights - 1) ** 2
    return frequency, np.maximum(error.mean(axis=1), FACE_WEIGHT * at_face.mean(axis=(1, 2)))


def spline_error(cycles_per_node: Floats) -> Floats:
    """The share of a wave's power that sampling and interpolating get wrong, as a mean over its directions."""
    error: Floats = np.interp(cycles_per_node, *_errors())
    return error


@dataclass(frozen=True)
class Lattice:
    """Nodes `step` apart. Along an axis on which the stack's own samples are fewer, they are the nodes."""

    stack: Stack
    step: float

    @cached_property
    def axes(self) -> tuple[Triple, Triple, Counts]:
        """The nodes' origins, steps and counts."""
        found = []
        for samples, spacing in zip(self.stack.counts, self.stack.steps, strict=True):
            length = (samples - 1) * spacing
            count = max(math.ceil(length / self.step), 1) + 1 + 2 * MARGIN_NODES if self.step else samples
            coarse = (length - (count - 1) * self.step) / 2, self.step, count
            found.append(coarse if count < samples else (0.0, spacing, samples))
        z, y, x = found
        return (z[0], y[0], x[0]), (z[1], y[1], x[1]), (z[2], y[2], x[2])

    @cached_property
    def _matrices(self) -> list[Floats]:
        """For each axis, float32 (voxels, nodes)."""
        stack, matrices = self.stack, []
        for origin, step, count, samples, spacing, voxels in zip(
            *self.axes, stack.counts, stack.steps, stack.shape, strict=True
        ):
            matrix: Floats = np.eye(count)
            if count < samples:
                matrix = interpolation_matrix(spacing * np.arange(samples), origin + step * np.arange(count), DEGREE)
            matrix = matrix.reshape(voxels, -1, count).mean(axis=1)
            matrices.append(np.where(np.abs(matrix) < _NEGLIGIBLE_WEIGHT, 0, matrix).astype(np.float32))
        return matrices

    def interpolate(self, nodes: Floats, block: Block) -> Floats:
        """The values at a block of voxels."""
        parts = [matrix[voxels] for matrix, voxels in zip(self._matrices, block, strict=True)]
        used = [slice(at[0], at[-1] + 1) for at in (np.flatnonzero(part.any(axis=0)) for part in parts)]
        z, y, x = (part[:, columns] for part, columns in zip(parts, used, strict=True))
        values: Floats = y @ np.tensordot(z, nodes[tuple(used)], 1) @ x.T
        return values


lattice_of = lru_cache(maxsize=64)(Lattice)
"""The same lattice again, with its splines ready."""
