"""Simulated trials: images are drawn, the signal is added, and each observer's template scores them."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from parafovea.compute.arrays import GPU_BATCH_VALUES, Array, Floats, blocks, on_gpu
from parafovea.compute.memory import available_bytes, require_memory
from parafovea.compute.parallel import Resumable, parallel_map, worker_count
from parafovea.compute.random import Stream, trial_rng
from parafovea.experiment.scene import Scene
from parafovea.experiment.showing import UNSEEN, Readers, readers_of, showings
from parafovea.experiment.workbench import Pairing
from parafovea.geometry import describe_shape
from parafovea.observers import Hotelling
from parafovea.trials import Trials, shuffled_truth

BATCH_VOXELS = 1 << 20


@dataclass(frozen=True, eq=False)
class Simulation:
    """All observers and signals see the same backgrounds.

    A user's regions are each shown once, to templates made without their group.
    """

    scene: Scene

    def __reduce__(self) -> tuple[Any, ...]:
        return Simulation, (self.scene,)

    @property
    def seed(self) -> int:
        return self.scene.experiment.seed

    @cached_property
    def count(self) -> int:
        regions, wanted = self.scene.bench.regions, self.scene.experiment.trials
        return wanted if regions is None else min(wanted, len(regions))

    @cached_property
    def present(self) -> NDArray[np.bool_]:
        return shuffled_truth(self.count, prevalence=0.5, seed=self.seed)

    @cached_property
    def stimuli(self) -> NDArray[np.intp]:
        """Fewer trials than regions take them from the whole set, not from its start."""
        regions = self.scene.bench.regions
        return np.arange(self.count) * (self.count if regions is None else len(regions)) // self.count

    @property
    def groups(self) -> NDArray[np.intp] | None:
        regions = self.scene.bench.regions
        return None if regions is None else regions.groups[self.stimuli]

    @cached_property
    def _looks(self) -> list[tuple[Floats, NDArray[np.intp]]]:
        """For each condition, each trial's eccentricity and the pairing that reads it.

        Between two nodes either is taken, with the chances that interpolate linearly.
        """
        looks = []
        for index, condition in enumerate(self.scene.conditions):
            rng = trial_rng(self.seed, Stream.FIXATIONS, index)
            degrees, nodes = condition.closest.draw(rng, self.count), condition.nodes_deg
            position = np.interp(np.minimum(degrees, nodes[-1]), nodes, np.arange(len(nodes)))
            looks.append(
                (
                    degrees,
                    np.where(degrees > nodes[-1], UNSEEN, (position + rng.random(self.count)).astype(np.intp)),
                )
            )
        return looks

    def _pairings(self, trials: NDArray[np.intp] | slice) -> list[Pairing]:
        used = zip(self.scene.conditions, self._looks, strict=True)
        return list(
            {c.pairings[node]: 0 for c, (_, nodes) in used for node in np.unique(nodes[trials]) if node != UNSEEN}
        )

    @cached_property
    def _shared_readers(self) -> Readers:
        return readers_of(self.scene, self.scene.bench.templates(self._pairings(slice(None))), self.scene.bench.workers)

    def _batches(self, count: int) -> list[slice]:
        size = GPU_BATCH_VALUES if on_gpu(self.scene.ensemble.noise.planes) else BATCH_VOXELS
        return blocks(count, self.scene.grid.size, block_size=size)

    @cached_property
    def _parts(self) -> list[NDArray[np.intp]]:
        if (groups := self.groups) is not None:
            return [np.flatnonzero(groups == group) for group in np.unique(groups)]
        return [np.arange(batch.start, batch.stop) for batch in self._batches(self.count)]

    def prepare(self) -> None:
        if self.groups is None:
            _ = self._shared_readers

    def __call__(self, part: int) -> Floats:
        """What `Showing.read` gives for one part of the trials: (2, conditions, trials)."""
        trials, scene = self._parts[part], self.scene
        if (regions := scene.bench.regions) is None:
            images = scene.ensemble.sample(range(trials[0], trials[-1] + 1), seed=self.seed)
            return self._score(images, trials, self._shared_readers, scene.ensemble.mean)
        noise = regions.noise_without(int(regions.groups[self.stimuli[trials[0]]]))
        readers = readers_of(scene, scene.bench.build(self._pairings(trials), noise), 1)
        expected = noise.xp.asarray(regions.surveyed.mean_image, dtype=noise.xp.float32)
        scores = []
        for batch in self._batches(len(trials)):
            shown = [regions.sample(range(i, i + 1), seed=self.seed) for i in self.stimuli[trials[batch]].tolist()]
            scores.append(self._score(noise.xp.concat(shown), trials[batch], readers, expected))
        return np.concatenate(scores, axis=2)

    def _score(self, images: Array, trials: NDArray[np.intp], readers: Readers, expected: Array) -> Floats:
        """It overwrites `images`."""
        scene, present = self.scene, self.present[trials]
        found = np.empty((2, len(scene.conditions), len(trials)))
        for showing, indices in showings(scene, images, present, readers, expected):
            for index in indices:
                found[:, index] = showing.read(scene.conditions[index], self._looks[index][1][trials])
            del showing  # or two copies of a large volume would be in memory
        return found

    def _workers_that_fit(self) -> int:
        grid, pairings = self.scene.grid, self._pairings(slice(None))
        dense = sum(isinstance(pairing.observer, Hotelling) for pairing in pairings)
        readers = 4 * (dense * grid.size + min(5, grid.volume_shape[0]) * len(pairings) * math.prod(grid.shape[-2:]))
        copies = 1.25 if self.scene.experiment.display.window is None else 3
        each = 4 * copies * max(grid.size, BATCH_VOXELS) + (0 if self.groups is None else readers)
        require_memory(readers + each, what=f"a trial of {describe_shape(grid.shape)}", fix="use a smaller shape")
        return max(1, min(worker_count(self.scene.bench.workers), int((available_bytes() - readers) // each)))

    def run(self, journal: Path | None = None) -> list[Trials]:
        """One record for each of the scene's conditions. With a `journal` folder, an interrupted run resumes."""
        workers = self._workers_that_fit()
        job = self if journal is None else Resumable(self, journal)
        found = np.empty((2, len(self.scene.conditions), self.count))
        results = parallel_map(
            job, range(len(self._parts)), workers=workers, label="Trials", travels=True, forks=self.groups is None
        )
        for trials, result in zip(self._parts, results, strict=True):
            found[:, :, trials] = result
        location = np.broadcast_to(self.scene.grid.centre, (self.count, 3))
        records = []
        for index, (condition, scores, own_sd) in enumerate(zip(self.scene.conditions, *found, strict=True)):
            own_noise = trial_rng(self.seed, Stream.INTERNAL_NOISE, index).standard_normal(self.count)
            rating = scores + np.hypot(own_sd, condition.internal_noise) * own_noise
            degrees = self._looks[index][0] if self.scene.is_foveated(condition.observer) else None
            names = condition.observer, condition.signal, condition.task
            records.append(Trials(*names, self.stimuli, self.present, location, rating, eccentricity_deg=degrees))
        return records
