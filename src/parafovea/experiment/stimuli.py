"""Backgrounds with or without a signal, as a stream."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from parafovea.backgrounds.tissue.field import TissueField
from parafovea.compute.arrays import GPU_BATCH_VALUES, Floats, blocks, to_host
from parafovea.compute.memory import available_bytes, require_memory
from parafovea.compute.parallel import parallel_map, worker_count
from parafovea.compute.random import Stream, trial_rng
from parafovea.errors import InputError
from parafovea.experiment.scene import Scene
from parafovea.geometry import describe_shape
from parafovea.observers.searching.lattice import Voxel
from parafovea.trials import shuffled_truth

BATCH_VOXELS = 1 << 17
LARGE_VOLUME_VOXELS = 1 << 23
BYTES_PER_VOXEL = 9


@dataclass(frozen=True, eq=False)
class StimulusSet:
    """The images that `experiment.generate` asks for. A background is the same with and without its signal."""

    scene: Scene

    def __post_init__(self) -> None:
        signals, regions = self.scene.experiment.signals, self.scene.bench.regions
        if self.signal is not None and self.signal not in signals:
            raise InputError(f"there is no signal {self.signal!r}: the experiment has {', '.join(signals) or 'none'}")
        if regions and len(self) > len(regions):
            raise InputError(f"count is {len(self)}, and the background has only {len(regions)} regions: ask for fewer")
        shape = describe_shape(self.scene.grid.shape)
        require_memory(BYTES_PER_VOXEL * self.scene.grid.size, what=f"one image of {shape}", fix="use a smaller shape")

    def __reduce__(self) -> tuple[Any, ...]:
        return StimulusSet, (self.scene,)

    def __len__(self) -> int:
        return self.scene.experiment.generate.count

    @property
    def signal(self) -> str | None:
        return self.scene.experiment.generate.signal

    @cached_property
    def present(self) -> NDArray[np.bool_]:
        experiment = self.scene.experiment
        prevalence = experiment.generate.prevalence if self.signal else 0
        return shuffled_truth(len(self), prevalence=prevalence, seed=experiment.seed)

    @cached_property
    def _box(self) -> tuple[Voxel, Voxel]:
        assert self.signal is not None
        return self.scene.layers(self.signal).origins_within(self.scene.grid.volume_shape)

    def location(self, index: int) -> tuple[int, ...]:
        experiment = self.scene.experiment
        if experiment.generate.location == "centre":
            return self.scene.grid.centre
        rng = trial_rng(experiment.seed, Stream.LOCATION, index)
        return tuple(rng.integers(*self._box, endpoint=True).tolist())

    def images(self, batch: slice, workers: int | None = 1) -> Floats:
        """float32 (count, *shape)."""
        scene, indices = self.scene, range(batch.start, batch.stop)
        volumes = scene.ensemble.sample(indices, seed=scene.experiment.seed, workers=workers)
        if self.signal is not None:
            layers, amplitude = scene.layers(self.signal), scene.amplitude(self.signal)
            for offset in np.flatnonzero(self.present[batch]).tolist():
                layers.add_to(volumes[offset, ...], amplitude=amplitude, at=self.location(indices[offset]))
        return to_host(volumes).reshape(len(indices), *scene.grid.shape)

    def batches(self) -> Iterator[Floats]:
        """Small images are shared out among the workers. A large one is made by all, while the last is written."""
        size, workers = self.scene.grid.size, worker_count(self.scene.bench.workers)
        batch_voxels = GPU_BATCH_VALUES if self.scene.bench.device == "gpu" else BATCH_VOXELS
        return parallel_map(
            self,
            blocks(len(self), size, block_size=batch_voxels),
            workers=1 if self._is_large else workers,
            label="Generating",
            travels=True,
            forks=isinstance(self.scene.ensemble, TissueField),
            ahead=workers > 1 and available_bytes() > 2 * BYTES_PER_VOXEL * size,
        )

    @property
    def _is_large(self) -> bool:
        return self.scene.grid.size > LARGE_VOLUME_VOXELS or len(self) == 1

    def __call__(self, batch: slice) -> Floats:
        return self.images(batch, self.scene.bench.workers if self._is_large else 1)

    def array(self) -> Floats:
        shape = len(self), *self.scene.grid.shape
        require_memory(4 * math.prod(shape), what=f"an array of {describe_shape(shape)}", fix="stream it with generate")
        if len(self) == 1:
            return next(self.batches())
        images, start = np.empty(shape, np.float32), 0
        for batch in self.batches():
            images[start : (start := start + len(batch))] = batch
        return images

    def truth(self) -> list[dict[str, object]]:
        axes = ("slice", "row", "col")[-self.scene.grid.ndim :]
        absent = dict.fromkeys(("signal", "amplitude", *axes))
        named = self.signal and {"signal": self.signal, "amplitude": self.scene.amplitude(self.signal)}
        return [
            {"image": index, "truth": int(present)}
            | (
                named | dict(zip(axes, self.location(index)[-len(axes) :], strict=True))
                if present and named
                else absent
            )
            for index, present in enumerate(self.present.tolist())
        ]
