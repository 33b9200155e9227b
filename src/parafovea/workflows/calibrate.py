"""`parafovea calibrate`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from parafovea.compute.arrays import Device
from parafovea.errors import InputError
from parafovea.experiment.calibration import Calibration, calibrate_observers
from parafovea.experiment.files import experiment_toml, require_same_inputs
from parafovea.experiment.scene import Scene
from parafovea.experiment.schema import TASK_NAMES, TaskName
from parafovea.experiment.searching.calibration import with_searcher
from parafovea.io import write_files
from parafovea.report.calibration import calibration_report
from parafovea.workflows.experiments import ExperimentLike, resolve
from parafovea.workflows.output import checked_folder, save


def calibrate(
    experiment: ExperimentLike,
    *,
    human: str | Path,
    fit_to: Sequence[TaskName] = TASK_NAMES,
    trials: int | None = None,
    fixations: str | Path | None = None,
    changes: Mapping[str, object] | None = None,
    save_as: str | Path | None = None,
    out: str | Path | None = None,
    device: Device | None = None,
    workers: int | None = None,
) -> Calibration:
    """Fit each observer's internal noise, and the eccentricity law, to the d′ in the table `human`.

    With `trials`, the searching observer is fitted too, by simulating that many for each condition.
    The result's `experiment` has the fitted observers. It is written to the new file `save_as`, and
    to calibrated.toml in `out`.
    """
    folder, target = checked_folder(out), None if save_as is None else Path(save_as)
    if target and target.exists():
        raise InputError(f"{target} exists, and is left as it is: remove it, or name another file with --save-as")
    checked_folder(target and target.parent)
    loaded = resolve(experiment, changes, fixations=fixations)
    scene = Scene(loaded.experiment, device or loaded.device or "cpu", workers)
    require_same_inputs(loaded.inputs, scene.digests(loaded.experiment.signals))
    result = calibrate_observers(scene, str(human), fit_to)
    if trials is not None:
        result = with_searcher(result, scene, str(human), fit_to, trials)
    elif any(row.task == "search" for row in result.residuals):
        result.notes.append("The searching observer of `parafovea search` is not fitted: add --trials N for that.")
    if folder:
        save(result, lambda: calibration_report(result, experiment_toml(result.experiment, folder)), folder, workers)
    if target:
        write_files(target.parent, {target.name: experiment_toml(result.experiment, target.parent).encode()})
    return result
