"""Turning what a caller names into an experiment, and running it."""

import shutil
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from parafovea.compute.arrays import Device
from parafovea.compute.cluster import on_cluster
from parafovea.experiment import Experiment
from parafovea.experiment.edits import edited
from parafovea.experiment.files import Loaded, load_experiment
from parafovea.report.content import Report
from parafovea.workflows.output import save

ExperimentLike = Experiment | Mapping[str, Any] | str | Path | None
Results = TypeVar("Results")


def resolve(experiment: ExperimentLike, changes: Mapping[str, object] | None, **options: object) -> Loaded:
    """`changes` maps dotted keys to values. `options` do too, where they are not None."""
    if isinstance(experiment, str | Path):
        loaded = load_experiment(experiment)
    else:
        loaded = Loaded(experiment if isinstance(experiment, Experiment) else Experiment.parse(experiment or {}))
    changes = {**(changes or {}), **{key: value for key, value in options.items() if value is not None}}
    # A file that is named again is meant as it is now.
    unchanged = {key: value for key, value in loaded.inputs.items() if not any(_affects(c, key) for c in changes)}
    return replace(loaded, experiment=edited(loaded.experiment, changes), inputs=unchanged)


def run_and_save(
    run: Callable[..., Results],
    loaded: Loaded,
    report: Callable[[Results], Report],
    folder: Path | None,
    *,
    journal_name: str,
    device: Device | None,
    workers: int | None,
    scheduler: str | None,
) -> Results:
    """Finished trials are kept in `folder` until the results are saved, so that an interrupted run resumes."""
    journal, device = folder and folder / journal_name, device or loaded.device or "cpu"
    with on_cluster(scheduler):
        found: Any = run(
            loaded.experiment, device=device, workers=workers, stored_inputs=loaded.inputs, journal=journal
        )
    found = replace(found, notes=[*loaded.notes, *found.notes])
    save(found, lambda: report(found), folder, workers)
    if journal:
        shutil.rmtree(journal, ignore_errors=True)
    results: Results = found
    return results


def _affects(change: str, input_key: str) -> bool:
    cutting = input_key == "background.images" and change.rpartition(".")[2] in (
        "axes",
        "series",
        "region_shape",
    )
    return cutting or f"{input_key}.".startswith(f"{change.removeprefix('sweep.')}.")
