"""Running the trials. A case is a background and a location, shown once without the signal and once with it."""

import threading
import zlib
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from parafovea.compute.arrays import Array, Floats, blocks, namespace_of, to_host
from parafovea.compute.memory import available_bytes, require_memory
from parafovea.compute.parallel import Resumable, parallel_map, worker_count
from parafovea.compute.progress import report_progress
from parafovea.compute.random import Stream, trial_rng
from parafovea.experiment.scene import Scene
from parafovea.experiment.schema import TASK_NAMES, Experiment
from parafovea.experiment.searching.conditions import Condition, case_count, conditions_of
from parafovea.experiment.searching.replay import RecordedPaths
from parafovea.experiment.searching.sight import Sight
from parafovea.geometry import describe_shape
from parafovea.observers.searching.evidence import Evidence
from parafovea.observers.searching.lattice import Places, Voxel
from parafovea.observers.searching.retina import Retina, centred_spectra
from parafovea.observers.searching.walk import scan, walk

BATCH_VOXELS = 1 << 18
GROUPS_KEPT = 2
_NOISE_MAPS, _LOOKS = range(2)
_TRUTHS = (False, True)

Point = tuple[dict[str, Any], Experiment]
Outcomes = list[list[tuple[Floats, Floats]]]
"""For each condition and case, what was read without the signal and with it: in search a packed `Reading`, and in
detection a score at each eccentricity."""
_Eye = tuple[Retina, Array | None]
"""With its noise maps."""
_Key = tuple[int, int, bool]
"""A condition, a case, and whether the signal is present."""


@dataclass(frozen=True, eq=False)
class Simulation:
    """Points of a sweep that can share their backgrounds: `scene` is that of the first."""

    scene: Scene
    points: Sequence[Point]
    recorded: Mapping[str, RecordedPaths]
    _eyes: OrderedDict[int | None, dict[Sight, _Eye]] = field(default_factory=OrderedDict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def __reduce__(self) -> tuple[Any, ...]:
        return Simulation, (self.scene, self.points, self.recorded)

    @staticmethod
    def shared_by(experiment: Experiment) -> object:
        background, repeats = experiment.background.model_dump_json(), experiment.searcher.pairs_per_background
        return background, experiment.display.window, experiment.seed, experiment.trials, repeats

    @cached_property
    def conditions(self) -> list[Condition]:
        sights: dict[Any, Sight] = {}
        scenes = [(Scene(experiment, bench=self.scene.bench), sweep) for sweep, experiment in self.points]
        return [each for scene, sweep in scenes for each in conditions_of(scene, sweep, self.recorded, sights)]

    @cached_property
    def backgrounds(self) -> NDArray[np.intp]:
        """Each case's. A user's regions are taken from the whole set, and used again once they run out."""
        experiment, regions = self.scene.experiment, self.scene.bench.regions
        cases = np.arange(case_count(experiment))
        if regions is None:
            return cases // experiment.searcher.pairs_per_background
        return cases * len(regions) // len(cases)

    @property
    def groups(self) -> NDArray[np.intp]:
        """Cases in different groups are independent."""
        regions = self.scene.bench.regions
        return self.backgrounds if regions is None else regions.groups[self.backgrounds]

    @cached_property
    def _parts(self) -> list[NDArray[np.intp]]:
        """The backgrounds of each item of work, in the order of their groups."""
        indices, first = np.unique(self.backgrounds, return_index=True)
        ordered = indices[np.argsort(self.groups[first], kind="stable")]
        return [ordered[block] for block in blocks(len(ordered), self.scene.grid.size, block_size=BATCH_VOXELS)]

    def _cases(self, background: int) -> range:
        return range(*self.backgrounds.searchsorted([background, background + 1]))

    def _eyes_for(self, background: int) -> dict[Sight, _Eye]:
        """A user's region is read with templates made without its group."""
        regions = self.scene.bench.regions
        group = None if regions is None else int(regions.groups[background])
        with self._lock:
            if group not in self._eyes:
                noise = None if regions is None or group is None else regions.noise_without(group)
                sights = dict.fromkeys(condition.sight for condition in self.conditions)
                self._eyes[group] = {sight: self._eye(sight, sight.retina(noise), group) for sight in sights}
                if len(self._eyes) > GROUPS_KEPT:
                    self._eyes.popitem(last=False)
            return self._eyes[group]

    def _eye(self, sight: Sight, retina: Retina, group: int | None) -> _Eye:
        _ = retina.correlation, retina.echo
        searching = [each for each in self.conditions if each.sight is sight and each.task == "search"]
        if not any(retina.own_sd(each.searcher.internal_noise).any() for each in searching):
            return retina, None
        rng = trial_rng(self.scene.experiment.seed, Stream.SEARCH, _NOISE_MAPS, group or 0)
        return retina, retina.noise_maps(int(rng.integers(1 << 62, 1 << 63)))

    def prepare(self) -> None:
        _ = self.conditions, self._parts
        if self.scene.bench.regions is None:
            self._eyes_for(0)

    def __call__(self, part: int) -> Floats:
        """The outcomes in the order of `_keys`: their lengths, and then all their values."""
        outcomes: dict[_Key, Floats] = {}
        # Cores that the trials leave idle work inside each.
        workers = max(1, worker_count(self.scene.bench.workers) // len(self._parts))
        for background in self._parts[part].tolist():
            outcomes |= dict(self.read(background, workers))
        ordered = [outcomes[key] for key in self._keys(part)]
        return np.concatenate([[len(each) for each in ordered], *ordered])

    def _keys(self, part: int) -> list[_Key]:
        cases = [case for background in self._parts[part].tolist() for case in self._cases(background)]
        return [(index, case, truth) for index in range(len(self.conditions)) for case in cases for truth in _TRUTHS]

    def volume(self, background: int, workers: int | None = 1) -> Array:
        seed = self.scene.experiment.seed
        return self.scene.ensemble.sample(range(background, background + 1), seed=seed, workers=workers)[0, ...]

    def read(self, background: int, workers: int = 1) -> Iterator[tuple[_Key, Floats]]:
        """Every trial on one background."""
        eyes, display = self._eyes_for(background), self.scene.experiment.display
        width = max(retina.width for retina, _ in eyes.values())

        def spectra_of(volume: Array) -> Array:
            noise, mean, periodic = self.scene.ensemble.noise, self.scene.ensemble.mean, self.scene.bench.is_periodic
            return centred_spectra(display.clip(volume), noise, mean, width, periodic=periodic, workers=workers)

        volume = self.volume(background, workers)
        spectra, volume = spectra_of(volume), volume if display.window else None
        for case in self._cases(background):
            for (sight, location), by_amplitude in self._showings(case).items():
                retina, places = eyes[sight][0], Places(sight.lattice, location, sight.cell_px)
                maps, added = retina.maps(spectra, places.slices, location[1:], workers), 0.0
                for amplitude, readers in by_amplitude.items():
                    if amplitude != added and volume is None:
                        retina.add_signal(maps, places, amplitude - added)
                    elif amplitude != added:  # a window clips the signal with its background
                        shown = namespace_of(volume).asarray(volume, copy=True)
                        sight.signal.add_to(shown, amplitude=amplitude, at=location)
                        maps = retina.maps(spectra_of(shown), places.slices, location[1:], workers)
                    added = amplitude
                    for index, present in readers:
                        outcome = self._outcome(self.conditions[index], case, present, eyes[sight], places, maps)
                        yield (index, case, present), outcome
                del maps

    def _showings(self, case: int) -> dict[tuple[Sight, Voxel], dict[float, list[tuple[int, bool]]]]:
        """Who reads which maps, at which amplitude. The background alone comes first."""
        showings: dict[tuple[Sight, Voxel], dict[float, list[tuple[int, bool]]]] = {}
        for index, condition in enumerate(self.conditions):
            by_amplitude = showings.setdefault((condition.sight, condition.location(case)), {})
            for present in _TRUTHS:
                by_amplitude.setdefault(condition.amplitude * present, []).append((index, present))
        return showings

    def _outcome(
        self, condition: Condition, case: int, present: bool, eye: _Eye, places: Places, maps: Array
    ) -> Floats:
        (retina, noise_maps), searcher = eye, condition.searcher
        # The points of a sweep draw alike, so that their differences are less noisy.
        whose = zlib.crc32(f"{condition.signal}/{condition.observer}".encode()), TASK_NAMES.index(condition.task)
        rng = trial_rng(self.scene.experiment.seed, Stream.SEARCH, _LOOKS, case, present, *whose)
        if condition.task == "detection":
            at = places.between(places.location[0], places.location[0]).start
            own_sd, means = retina.own_sd(searcher.internal_noise), condition.amplitude_sought * retina.gains
            seen = to_host(maps[at, :: places.lattice.size]) + own_sd * rng.standard_normal(len(own_sd))
            return np.asarray(means * (seen - means / 2) / (1 + own_sd**2))
        evidence = Evidence(
            retina,
            places,
            maps,
            amplitude=condition.amplitude_sought,
            internal_noise=searcher.internal_noise,
            noise_maps=noise_maps,
            rng=rng,
        )
        if condition.bound:
            return scan(evidence).packed()
        return walk(evidence, condition.field, condition.policy(case), searcher, rng).packed()

    def _workers_that_fit(self) -> int:
        grid, maps = self.scene.grid, [sight.map_bytes for sight in {each.sight for each in self.conditions}]
        each = grid.size * (20 if self.scene.experiment.display.window else 9) + 1.5 * max(maps)
        shared = sum(maps) / 2
        require_memory(shared + each, what=f"a search of {describe_shape(grid.shape)}", fix="use a smaller shape")
        return max(1, min(worker_count(self.scene.bench.workers), int((available_bytes() - shared) // each)))

    def run(self, journal: Path | None = None) -> Outcomes:
        """With a `journal` folder, an interrupted run resumes."""
        job, workers = self if journal is None else Resumable(self, journal), self._workers_that_fit()
        found: dict[_Key, Floats] = {}
        report_progress("Trials", 0, total := len(_TRUTHS) * len(self.backgrounds))
        forks = self.scene.bench.regions is None  # or each copy would make every group's templates
        results = parallel_map(job, range(len(self._parts)), workers=workers, travels=True, forks=forks)
        for part, result in enumerate(results):
            keys = self._keys(part)
            ends = np.cumsum(result[: len(keys)]).astype(np.intp)
            found |= dict(zip(keys, np.split(result[len(keys) :], ends[:-1]), strict=True))
            report_progress("Trials", len(found) // len(self.conditions), total)
        cases = range(len(self.backgrounds))
        return [[(found[i, case, False], found[i, case, True]) for case in cases] for i in range(len(self.conditions))]
