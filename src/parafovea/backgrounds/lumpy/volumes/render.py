"""Summing blobs into a volume, to within 1% of its sd."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from parafovea.backgrounds.lumpy.planner import PLANNED_ERROR, TOLERANCE
from parafovea.backgrounds.lumpy.population import Population
from parafovea.backgrounds.lumpy.volumes import kernels
from parafovea.backgrounds.lumpy.volumes.lattice import Block, Lattice, lattice_of
from parafovea.backgrounds.lumpy.volumes.scatter import Box, Clusters3D, draw_clusters
from parafovea.backgrounds.lumpy.volumes.shells import Shell, plan_shells
from parafovea.backgrounds.lumpy.volumes.slices import Counts, Stack, Triple
from parafovea.compute.arrays import Floats, blocks
from parafovea.compute.memory import require_memory
from parafovea.compute.parallel import parallel_map
from parafovea.errors import InputError

TILE = (32, 64, 512)
MOST_COST_PER_VOXEL = 1e4
"""Evaluations of a blob: about a minute for 64 × 256 × 256 voxels, which is also what a smaller volume may take."""
JOB_COST = 1e7
"""Evaluations of a blob in one item of work."""
MOST_CLUSTERS_DRAWN = 1e9
_BYTES_PER_CLUSTER = 128

Plan = Sequence[Sequence[Shell]]
Terms = Sequence[tuple[Shell, Clusters3D]]


def _tiles(counts: Counts, sides: Counts) -> list[Block]:
    z, y, x = (blocks(n, 1, block_size=math.ceil(n / math.ceil(n / s))) for n, s in zip(counts, sides, strict=True))
    return list(product(z, y, x))


def _box(lattice: Lattice, block: Block | None = None) -> Box:
    """That of a block of the nodes, or of all."""
    origins, steps, counts = map(np.array, lattice.axes)
    first, stop = np.array([(part.start, part.stop) for part in block]).T if block else (0, counts)
    half = (stop - 1 - first) * steps / 2
    return Box(tuple((origins + first * steps + half).tolist()), tuple(half.tolist()))


def _sum_on(lattice: Lattice, block: Block, shells: Terms) -> Floats:
    z, y, x = (part.stop - part.start for part in block)
    box, total = _box(lattice, block), np.zeros((z, y, x), np.float32)
    for shell, clusters in shells:
        reach, profile = kernels.reach_of(shell), kernels.profile_of(shell)
        total += kernels.sum_shells(clusters, reach, profile, box, lattice.axes[1], (z, y, x))
    return total


def _jobs(lattice: Lattice, shell: Shell, clusters: Clusters3D) -> list[tuple[Lattice, Block, Terms]]:
    """A coarse lattice has few tiles but most of the work, so its clusters are shared out too."""
    tiles, count = _tiles(lattice.axes[2], TILE), len(clusters.key)
    runs = math.ceil(shell.cost(lattice.stack) / (JOB_COST * len(tiles)))
    parts = [Clusters3D._make(each[run] for each in clusters) for run in blocks(count, runs, block_size=count)]
    return [(lattice, tile, [(shell, part)]) for tile in tiles for part in parts]


def sd_of(volume: Floats) -> float:
    """Slice by slice, so that no second volume is needed."""
    means = volume.mean(axis=(1, 2), dtype=np.float64)
    return math.sqrt(means.var() + np.mean([plane.var() for plane in volume]))


@dataclass(frozen=True, eq=False)
class VolumeRenderer:
    """The jobs are fixed by the model and the shape, so the workers do not change a volume."""

    populations: Sequence[Population]
    stack: Stack
    period: Triple | None
    usual_sd: float
    most_halvings: int = 4
    """How often an unusually flat volume is made again, each time with half the error."""

    @cached_property
    def _error_shares(self) -> list[float]:
        """The dearer a layer is to sum, the more of the error it may make."""
        weights = [math.sqrt(Shell(each, 0, 0, math.inf).cost(self.stack)) for each in self.populations]
        return [math.sqrt(weight / sum(weights)) for weight in weights]

    def plan(self, halvings: int = 0) -> Plan:
        """Each layer's shells, with the planned error halved so many times."""
        budget = PLANNED_ERROR * self.usual_sd / 2**halvings
        layers = zip(self.populations, self._error_shares, strict=True)
        return [plan_shells(population, self.stack, budget * share) for population, share in layers]

    def piece(self, shape: Counts) -> "VolumeRenderer":
        """For a window at the first corner, which is held to the usual sd and not to its own."""
        return replace(self, stack=replace(self.stack, shape=shape), most_halvings=0)

    def require_feasible(self) -> None:
        shells = [shell for layer in self.plan() for shell in layer]
        allowed = MOST_COST_PER_VOXEL * max(math.prod(self.stack.counts), 1 << 22)
        drawn = kept = 0.0
        for layer in self.plan():
            density, reach = layer[-1].population.cluster_density, kernels.reach_of(layer[-1])
            drawn += density * math.prod(side + 2 * reach.farthest for side in self.stack.extent)
            kept += density * math.prod(side + 2 * min(reach.along, reach.across) for side in self.stack.extent)
        if sum(shell.cost(self.stack) for shell in shells) > allowed or drawn > MOST_CLUSTERS_DRAWN:
            raise InputError(
                "these blobs are too many, or reach too far, to be summed in 3D: "
                "bring length_px and width_px closer, raise alpha or beta, or use fewer blobs"
            )
        require_memory(_BYTES_PER_CLUSTER * kept, what="a volume's list of clusters", fix="use fewer clusters")

    def clusters(self, shells: Sequence[Shell], key: int, direction: Triple | None) -> Clusters3D:
        """Those of one layer that reach any of its lattices."""
        boxes = [_box(lattice_of(self.stack, shell.step)) for shell in shells]
        box = Box(boxes[0].centre, tuple(np.max([each.half for each in boxes], axis=0).tolist()))
        return draw_clusters(shells[0].population, key, direction, box, kernels.reach_of(shells[-1]), self.period)

    def render(self, keys: Sequence[int], direction: Triple | None, workers: int | None = 1) -> Floats:
        """float32. `keys` seed the layers."""
        volume = np.empty(self.stack.shape, np.float32)
        for halvings in range(self.most_halvings + 1):
            plan = self.plan(halvings)
            self._fill(volume, plan, keys, direction, workers)
            if math.hypot(*(shell.error for layer in plan for shell in layer)) <= TOLERANCE * sd_of(volume):
                break
        volume += np.float32(sum(population.tail_mean for population in self.populations))
        return volume

    def _fill(
        self, volume: Floats, plan: Plan, keys: Sequence[int], direction: Triple | None, workers: int | None
    ) -> None:
        by_step: dict[float, list[tuple[Shell, Clusters3D]]] = {}
        for shells, key in zip(plan, keys, strict=True):
            clusters = self.clusters(shells, key, direction)
            for shell in shells:
                by_step.setdefault(shell.step, []).append((shell, clusters))
        cores, planes = by_step.pop(0, []), self.stack.planes_per_slice
        lattices = [lattice_of(self.stack, step) for step in sorted(by_step)]
        nodes = {lattice: np.zeros(lattice.axes[2], np.float32) for lattice in lattices}

        def fill_voxels(block: Block) -> None:
            of_planes = (slice(block[0].start * planes, block[0].stop * planes), *block[1:])
            fine = _sum_on(lattice_of(self.stack, 0), of_planes, cores)
            tile = fine.reshape(-1, planes, *fine.shape[1:]).mean(axis=1) if planes > 1 else fine
            for lattice, values in nodes.items():
                tile += lattice.interpolate(values, block)
            volume[block] = tile

        jobs = [job for lattice in lattices for each in by_step[lattice.step] for job in _jobs(lattice, *each)]
        sums = parallel_map(lambda job: _sum_on(*job), jobs, workers=workers)
        for (lattice, block, _), values in zip(jobs, sums, strict=True):
            nodes[lattice][block] += values
        tiles = _tiles(self.stack.shape, (max(1, TILE[0] // planes), *TILE[1:]))
        list(parallel_map(fill_voxels, tiles, workers=workers))
