"""Running a search experiment: every signal and task at every point of its sweep."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from parafovea.compute.arrays import Device
from parafovea.compute.parallel import serial_blas
from parafovea.errors import InputError
from parafovea.experiment.edits import OWN_BACKGROUNDS, edited, sweep_points
from parafovea.experiment.files import identity, require_same_inputs, run_settings
from parafovea.experiment.scene import Scene
from parafovea.experiment.schema import PAPER_CONTRASTS, Experiment
from parafovea.experiment.searching.notes import search_notes
from parafovea.experiment.searching.paired import Cases
from parafovea.experiment.searching.replay import RecordedPaths
from parafovea.experiment.searching.results import SearchResults
from parafovea.experiment.searching.simulation import Point, Simulation
from parafovea.experiment.searching.summary import Summary

DEFAULT_TRIALS = 100
MOST_TRIALS = 100_000


def _whole_keys(changes: Mapping[str, object]) -> Iterator[str]:
    """With those inside tables, and inside a sweep's list of tables."""
    for key, value in changes.items():
        yield key
        for table in value if isinstance(value, list) else [value]:
            yield from (f"{key}.{inner}" for inner in _whole_keys(table if isinstance(table, Mapping) else {}))


def paper_experiment(changes: Mapping[str, object] | None = None) -> Experiment:
    """Lago 2017, at the paper's two contrasts unless `changes` give other strengths or a user's images."""
    keys = [key.removeprefix("sweep.") for key in _whole_keys(changes or {})]
    strength = any(key.startswith("signals.") and key.endswith((".amplitude", ".contrast")) for key in keys)
    if strength or any(key in OWN_BACKGROUNDS for key in keys):
        return Experiment()
    return Experiment.parse({"tasks": {task: {"contrast": value} for task, value in PAPER_CONTRASTS.items()}})


def simulations(points: Sequence[Point], device: Device = "cpu", workers: int | None = None) -> Iterator[Simulation]:
    """One for each set of a sweep's points that can share backgrounds."""
    for _, each in points:
        least = 2 * each.searcher.pairs_per_background + 2
        if not least <= each.trials + each.trials % 2 <= MOST_TRIALS:
            raise InputError(f"trials is {each.trials:,}: a search takes from {least} to {MOST_TRIALS:,}")
    sources = {each.searcher.replay for _, each in points if each.searcher.policy == "replay"}
    recorded = {source: RecordedPaths.read(source) for source in sorted(filter(None, sources))}
    alike: dict[object, list[Point]] = {}
    for point in points:
        alike.setdefault(Simulation.shared_by(point[1]), []).append(point)
    bench = None
    for shared in alike.values():
        scene = Scene(shared[0][1], device, workers, bench)
        bench = scene.bench
        yield Simulation(scene, shared, recorded)


def _digests(simulation: Simulation) -> list[tuple[str, str]]:
    scenes = dict.fromkeys(condition.scene for condition in simulation.conditions)
    found = [pair for scene in scenes for pair in scene.digests(scene.experiment.signals).items()]
    return list(dict.fromkeys(found + [("searcher.replay", each.digest) for each in simulation.recorded.values()]))


def run_search(
    experiment: Experiment,
    *,
    device: Device = "cpu",
    workers: int | None = None,
    stored_inputs: Mapping[str, list[str]] | None = None,
    journal: Path | None = None,
    variants: Sequence[dict[str, Any]] = (),
) -> SearchResults:
    """`stored_inputs` are hashes that the input files must still have. `journal` lets the trials resume.

    `variants` are changes to run one by one, in place of the sweep's every combination.
    """
    experiment = experiment if experiment.trials else experiment.replace(trials=DEFAULT_TRIALS)
    points = [(changes, edited(experiment, changes)) for changes in variants] or sweep_points(experiment)
    inputs: dict[str, list[str]] = {}
    summaries: list[Summary] = []
    notes: list[str] = []
    with serial_blas():
        for simulation in simulations(points, device, workers):
            for key, digest in _digests(simulation):
                require_same_inputs(stored_inputs or {}, {key: digest})
                inputs[key] = list(dict.fromkeys([*inputs.get(key, []), digest]))
            if len(set(simulation.groups.tolist())) < 2:
                raise InputError(f"trials: {experiment.trials} do not reach two independent images: ask for more")
            name = identity([each for _, each in simulation.points], inputs, device)
            outcomes = simulation.run(journal and journal / name)
            cases = Cases(simulation.groups)
            summaries += [
                Summary(condition, found, cases, simulation.backgrounds)
                for condition, found in zip(simulation.conditions, outcomes, strict=True)
            ]
            notes += search_notes(simulation)
    results = [summary.result() for summary in summaries]
    notes += [f"{row.signal}, {row.observer}: {row.reason}" for row in results if row.reason]
    return SearchResults(
        results=results,
        eccentricity=[row for summary in summaries for row in summary.held_fixations()],
        closest_eccentricities=[row for summary in summaries for row in summary.closest_eccentricities()],
        closest_fixations=[] if len(points) > 1 else [look for summary in summaries for look in summary.closest],
        notes=list(dict.fromkeys(notes)),
        settings=run_settings(experiment, inputs, device),
        records=[summary.record() for summary in summaries],
    )
