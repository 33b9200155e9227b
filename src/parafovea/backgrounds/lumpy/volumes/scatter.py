"""Where the clusters are. A volume is a window on an endless space of cells, as an image is on a plane of them."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from parafovea.backgrounds.lumpy.elements import normal_pair
from parafovea.backgrounds.lumpy.population import FARTHEST_OFFSET, Population
from parafovea.backgrounds.lumpy.scatter import CELL_PX, FAVOURED_SD, drawn_count, poisson_cdf
from parafovea.backgrounds.lumpy.volumes.slices import Triple
from parafovea.compute.arrays import Floats
from parafovea.compute.compiled import element, kernel
from parafovea.compute.elements import random_bits, random_pair, uniform


class Clusters3D(NamedTuple):
    centre: Floats
    """(clusters, 3)."""
    axis: Floats
    key: NDArray[np.uint64]
    blobs: NDArray[np.int64]


class Box(NamedTuple):
    centre: Triple
    half: Triple


class Reach(NamedTuple):
    """The radii of a spheroid about each blob, and the sds of the blobs' offsets."""

    along: float
    across: float
    spread_along: float
    spread_across: float

    @property
    def farthest(self) -> float:
        return max(self.along, self.across) + FARTHEST_OFFSET * math.hypot(self.spread_along, self.spread_across)


def draw_clusters(
    population: Population, key: int, direction: Triple | None, box: Box, reach: Reach, period: Triple | None
) -> Clusters3D:
    """Every cluster that reaches the box, and a few more. `direction` is the favoured one, if any."""
    repeat = np.ceil(np.array(period or (0, 0, 0)) / CELL_PX).astype(np.int64)
    cell = np.array(period) / repeat if period else np.full(3, float(CELL_PX))
    in_cell = poisson_cdf(population.cluster_density * float(cell.prod()))
    in_cluster = np.array([0.0, 1.0]) if population.blobs is None else poisson_cdf(population.blobs)
    first, last = (
        np.floor((np.array(box.centre) + side * (np.array(box.half) + reach.farthest)) / cell).astype(np.int64)
        for side in (-1, 1)
    )
    settings = cell, repeat, in_cell, in_cluster, direction or (0.0, 0.0, 0.0), box, reach, reach.farthest
    layers = [_layer_of_cells(np.uint64(key), k, first, last, *settings) for k in range(first[0], last[0] + 1)]
    return Clusters3D(*(np.concatenate(parts) for parts in zip(*layers, strict=True)))


@element
def _normals(key: Any, counter: Any) -> tuple[Any, Any]:
    return normal_pair(*random_pair(key, counter))


@element
def frame_of(axis: Triple) -> tuple[Triple, Triple]:
    """Two unit vectors at right angles to the axis and to each other."""
    z, y, x = axis
    sign = 1.0 if z >= 0 else -1.0
    scale = -1 / (sign + z)
    return (-sign * x, sign * x * y * scale, 1 + sign * x * x * scale), (-y, sign + y * y * scale, x * y * scale)


@element
def _moved(start: Triple, axis: Triple, frame: tuple[Triple, Triple], u: float, v: float, w: float) -> Triple:
    one, other = frame
    return (
        start[0] + u * axis[0] + v * one[0] + w * other[0],
        start[1] + u * axis[1] + v * one[1] + w * other[1],
        start[2] + u * axis[2] + v * one[2] + w * other[2],
    )


@element
def blob_centre(
    centre: Triple, axis: Triple, frame: tuple[Triple, Triple], reach: Reach, key: Any, member: int
) -> Triple:
    (u, _), (v, w) = _normals(key, 7 + 2 * member), _normals(key, 8 + 2 * member)
    return _moved(centre, axis, frame, reach.spread_along * u, reach.spread_across * v, reach.spread_across * w)


@element
def reaches(centre: Triple, axis: Triple, reach: Reach, box: Box) -> bool:
    """False if a plane parts a cluster from the box: one of its faces, or one along an edge and the axis."""
    along, across = FARTHEST_OFFSET * reach.spread_along, FARTHEST_OFFSET * reach.spread_across
    for i in range(3):
        j, square = (i + 1) % 3, axis[i] ** 2
        one, other = centre[i] - box.centre[i], centre[j] - box.centre[j]
        sideways = (reach.across + across) * math.sqrt(square + axis[j] ** 2)
        if abs(one * axis[j] - other * axis[i]) > box.half[i] * abs(axis[j]) + box.half[j] * abs(axis[i]) + sideways:
            return False
        blob = math.sqrt(reach.across**2 + (reach.along**2 - reach.across**2) * square)
        if abs(one) > box.half[i] + blob + along * abs(axis[i]) + across * math.sqrt(max(1 - square, 0)):
            return False
    return True


@element
def _axis(key: Any, favoured: Triple) -> Triple:
    """Uniform on the sphere, or tilted from a favoured direction by two normal angles."""
    v, w = _normals(key, 4)
    size = math.sqrt(np.float64(v) ** 2 + np.float64(w) ** 2) + 1e-300
    if favoured == (0.0, 0.0, 0.0):
        cos = 2 * uniform(key, 5) - 1
        sin = math.sqrt(1 - cos * cos) / size
        return cos, sin * v, sin * w
    cos, sin = math.cos(FAVOURED_SD * size), math.sin(FAVOURED_SD * size) / size
    return _moved((0.0, 0.0, 0.0), favoured, frame_of(favoured), cos, sin * v, sin * w)


@kernel
def _layer_of_cells(
    key: Any,
    k: int,
    first: Any,
    last: Any,
    cell: Floats,
    repeat: Any,
    in_cell: Floats,
    in_cluster: Floats,
    favoured: Triple,
    box: Box,
    reach: Reach,
    farthest: float,
) -> tuple[Floats, Floats, Any, Any]:
    across = last[2] - first[2] + 1
    cells = (last[1] - first[1] + 1) * across
    cell_keys, in_cells, total = np.empty(cells, np.uint64), np.zeros(cells, np.int64), 0
    for index in range(cells):
        at, own, gap = (k, first[1] + index // across, first[2] + index % across), key, 0.0
        for i in range(3):
            own = random_bits(own, at[i] % repeat[i] if repeat[i] else at[i])
            gap += max(abs((at[i] + 0.5) * cell[i] - box.centre[i]) - box.half[i] - cell[i] / 2, 0) ** 2
        if gap <= farthest**2:
            cell_keys[index], in_cells[index] = own, drawn_count(in_cell, own, 0)
            total += in_cells[index]
    centres, axes = np.empty((total, 3)), np.empty((total, 3))
    keys, counts, kept = np.empty(total, np.uint64), np.empty(total, np.int64), 0
    for index in range(cells):
        row, col = first[1] + index // across, first[2] + index % across
        for member in range(in_cells[index]):
            own = random_bits(cell_keys[index], member + 1)
            z, y, x = k + uniform(own, 1), row + uniform(own, 2), col + uniform(own, 3)
            centre, axis = (z * cell[0], y * cell[1], x * cell[2]), _axis(own, favoured)
            if reaches(centre, axis, reach, box):
                for i in range(3):
                    centres[kept, i], axes[kept, i] = centre[i], axis[i]
                keys[kept], counts[kept] = own, drawn_count(in_cluster, own, 6)
                kept += 1
    return centres[:kept].copy(), axes[:kept].copy(), keys[:kept].copy(), counts[:kept].copy()


@element
def pose_of(clusters: Clusters3D, cluster: int) -> tuple[Triple, Triple]:
    """A cluster's centre and axis."""
    centre, axis = clusters.centre, clusters.axis
    return (
        (centre[cluster, 0], centre[cluster, 1], centre[cluster, 2]),
        (axis[cluster, 0], axis[cluster, 1], axis[cluster, 2]),
    )
