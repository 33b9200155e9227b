"""From one condition's outcomes to its trial record and its figures."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from parafovea.compute.arrays import Floats
from parafovea.experiment.searching.conditions import Condition
from parafovea.experiment.searching.paired import Cases
from parafovea.experiment.searching.results import EccentricityShare, HeldFixation, Record, SearchResult
from parafovea.gaze.join import Look, closest_fixations
from parafovea.observers.searching.walk import Reading
from parafovea.stats.detectability import dprime_from_auc
from parafovea.trials import Trials

AT_CEILING = "AUC is {auc:g}, so d′ is unbounded: use a weaker signal or more trials."


def _slices_shown(reading: Reading) -> Floats:
    """Within a look, its slices share the time equally."""
    rows = []
    for start, end, _, _, first, last in reading.looks:
        slices = range(int(first), int(last) + (1 if last >= first else -1), 1 if last >= first else -1)
        rows += [(start + (end - start) * index / len(slices), shown) for index, shown in enumerate(slices)]
    return np.array(rows, np.float64)


def _dprime(auc: float) -> float | None:
    return float(dprime_from_auc(auc)) if 0 < auc < 1 else None


@dataclass(frozen=True, eq=False)
class Summary:
    condition: Condition
    outcomes: Sequence[tuple[Floats, Floats]]
    cases: Cases
    backgrounds: NDArray[np.intp]

    @cached_property
    def _readings(self) -> list[Reading]:
        searched = self.outcomes if self.condition.task == "search" else ()
        return [Reading.unpacked(each) for pair in searched for each in pair]

    @cached_property
    def _trials(self) -> Trials:
        condition, count = self.condition, len(self.outcomes)
        location = np.repeat([condition.location(case) for case in range(count)], 2, axis=0)
        trials = Trials(
            reader=condition.observer,
            signal=condition.signal,
            task=condition.task,
            stimulus=np.arange(2 * count),
            present=np.tile([False, True], count),
            location=location,
            rating=np.array([each[0] for pair in self.outcomes for each in pair]),
            signal_slices=location[:, :1] + condition.sight.signal.visible(0)[[0, -1]],
        )
        if not condition.moves_its_eyes:
            return trials
        fixations = tuple(np.array(reading.looks)[:, :4] for reading in self._readings)
        return replace(trials, slices_shown=tuple(map(_slices_shown, self._readings)), fixations=fixations)

    @cached_property
    def closest(self) -> list[Look]:
        """For each trial with the signal, measured as for people."""
        trials, height = self._trials, self.condition.scene.grid.steps_px[1]
        if trials.fixations is None:
            return []
        square = tuple(each * [1, 1, height, 1] for each in trials.fixations)
        on_screen = replace(trials, fixations=square, location=np.asarray(trials.location * [1, height, 1]))
        return closest_fixations(on_screen, self.condition.scene.display(self.condition.signal))[1::2]

    @cached_property
    def _degrees(self) -> Floats:
        return np.array([math.inf if look.eccentricity_deg is None else look.eccentricity_deg for look in self.closest])

    @cached_property
    def _said_present(self) -> NDArray[np.bool_]:
        return self._trials.rating > self.condition.searcher.criterion

    def record(self) -> Record:
        degrees = np.column_stack([np.full(len(self.closest), np.nan), self._degrees]).ravel() if self.closest else None
        trials = replace(self._trials, eccentricity_deg=degrees)
        return Record(self.condition, trials, self._readings, np.repeat(self.backgrounds, 2).tolist())

    def result(self) -> SearchResult:
        condition, (absent, present) = self.condition, self._trials.rating.reshape(-1, 2).T
        figures: dict[str, Any] = {
            "hit_rate": self.cases.share(self._said_present[1::2]),
            "false_alarm_rate": self.cases.share(self._said_present[::2]),
        }
        auc, interval = figures["auc"] = self.cases.auc(absent, present)
        if condition.task == "detection":
            figures["dprime"] = self.cases.dprime(absent, present)
        else:
            figures["dprime"] = _dprime(auc), tuple(map(_dprime, interval))
            figures["localised"] = self.cases.share(self._localised())
        with_intervals, plain = self._eye_movements() if condition.moves_its_eyes else ({}, {})
        for name, (value, interval) in (figures | with_intervals).items():
            plain |= {name: value, f"{name}_ci": interval}
        return SearchResult(
            signal=condition.signal,
            task=condition.task,
            observer=condition.observer,
            policy=condition.searcher.policy if condition.moves_its_eyes else None,
            amplitude=condition.amplitude,
            trials=2 * len(absent),
            reason=AT_CEILING.format(auc=plain["auc"]) if plain["dprime"] is None else None,
            calibrated=condition.calibrated,
            sweep=condition.sweep,
            **plain,
        )

    def _localised(self) -> NDArray[np.bool_]:
        condition, signal = self.condition, self.condition.sight.signal
        offsets = np.array([reading.mark for reading in self._readings[1::2]]) - self._trials.location[1::2]
        least_px = condition.searcher.localisation_deg * condition.field.pixels_per_degree
        radii = [
            max(least_px / condition.scene.grid.steps_px[axis], np.abs(signal.visible(axis)).max()) for axis in (1, 2)
        ]
        near = np.hypot(*(offsets[:, 1:] / radii).T) <= 1
        return np.asarray(near & (offsets[:, 0] >= signal.visible(0)[0]) & (offsets[:, 0] <= signal.visible(0)[-1]))

    def _eye_movements(self) -> tuple[dict[str, Any], dict[str, Any]]:
        missed, looked_at = ~self._said_present[1::2], self._degrees <= self.condition.searcher.looked_at_deg
        used = np.array([(len(each.looks), each.looks[-1].end_s) for each in self._readings])
        fixations, seconds = used.reshape(-1, 2, 2).mean(axis=1).T
        shown = self._degrees[np.isfinite(self._degrees)]
        return {
            "never_looked_at": self.cases.share(missed & ~looked_at),
            "looked_at_and_dismissed": self.cases.share(missed & looked_at),
            "fixations": self.cases.mean(fixations),
            "seconds": self.cases.mean(seconds),
        }, {
            "coverage": float(np.mean([reading.coverage for reading in self._readings])),
            "stopped_early": float(np.mean([reading.ending != "time" for reading in self._readings])),
            "median_eccentricity_deg": float(np.median(shown)) if len(shown) else None,
        }

    def closest_eccentricities(self) -> Iterator[EccentricityShare]:
        bins, missed = np.floor(self._degrees), ~self._said_present[1::2]
        for degree in np.unique(bins).tolist():
            yield EccentricityShare(
                signal=self.condition.signal,
                eccentricity_deg=degree if math.isfinite(degree) else None,
                share=float(np.mean(bins == degree)),
                missed=float(np.mean((bins == degree) & missed)),
                sweep=self.condition.sweep,
            )

    def held_fixations(self) -> Iterator[HeldFixation]:
        condition, sight = self.condition, self.condition.sight
        if condition.task != "detection" or condition.bound:
            return
        absent, present = np.array(self.outcomes).transpose(1, 2, 0)
        for step, template in enumerate(sight.by_step.tolist()):
            if template < len(sight.seeing):
                dprime, interval = self.cases.dprime(absent[template], present[template])
                yield HeldFixation(
                    signal=condition.signal,
                    eccentricity_deg=step / condition.searcher.steps_per_degree,
                    dprime=dprime,
                    dprime_ci=interval,
                    closed_form=abs(condition.amplitude)
                    * condition.searcher.efficiency
                    * sight.dprimes[template].item(),
                    sweep=condition.sweep,
                )
