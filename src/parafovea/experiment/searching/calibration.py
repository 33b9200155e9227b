"""Fitting the searcher's internal noise to people's d′."""

import math
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from parafovea.compute.arrays import Floats
from parafovea.errors import InputError
from parafovea.experiment.calibration import Calibration, ObserverFit, Residual, unexplained
from parafovea.experiment.human import HumanResults, Measured
from parafovea.experiment.scene import Scene
from parafovea.experiment.searching.run import run_search
from parafovea.experiment.searching.sight import foveated_observer, vision_digest
from parafovea.observers.searching.settings import SearcherCalibration
from parafovea.stats.detectability import dprime_from_auc

NAME = "searcher"
FEWEST_TRIALS = 20
SIMULATED_NOISES = (0.0, 0.5, 1.0, 1.4, 1.9, 2.6, 3.6, 5.0, 8.0, 15.0)
NOISES = np.linspace(0, SIMULATED_NOISES[-1], 3001)


def _detection(scene: Scene, row: Measured) -> Floats:
    """d′ at each of `NOISES`. One look at a known place has a closed form."""
    pairing = scene.pairing(row.signal, foveated_observer(scene).at(row.eccentricity_deg or 0.0))
    return np.asarray(
        abs(row.amplitude(scene)) * scene.bench.templates([pairing])[pairing].dprime / np.hypot(1, NOISES)
    )


def _searches(scene: Scene, rows: list[Measured], trials: int) -> tuple[Floats, Floats]:
    """For each row, d′ at each of `NOISES`, and half the width of its interval. All read the same images."""
    experiment = scene.experiment
    variants = [
        {
            "signals": {row.signal: experiment.signals[row.signal].settings()},
            "tasks.detection.enabled": False,
            "tasks.search.enabled": True,
            "tasks.search.amplitude": row.amplitude(scene),
            "searcher.bounds": [],
            "searcher.internal_noise": noise,
        }
        for row in rows
        for noise in SIMULATED_NOISES
    ]
    bench = scene.bench
    found = run_search(experiment.replace(trials=trials), device=bench.device, workers=bench.workers, variants=variants)
    from scipy import interpolate, optimize

    # A perfect score stands for one that lost half a comparison.
    least = 2 / trials**2
    aucs = np.clip([(row.auc, *row.auc_ci) for row in found.results], least, 1 - least)
    dprimes, lows, highs = dprime_from_auc(aucs).T.reshape(3, len(rows), -1)
    falling = [optimize.isotonic_regression(each, increasing=False).x for each in dprimes]
    curves = interpolate.PchipInterpolator(SIMULATED_NOISES, np.array([falling, (highs - lows) / 2]), axis=2)(NOISES)
    return curves[0], curves[1]


def with_searcher(
    calibration: Calibration, scene: Scene, human_path: str, fit_to: Collection[str], trials: int
) -> Calibration:
    """Add one K for the searcher, for all signals and tasks, by weighted least squares on d′.

    The searcher takes the eccentricity law that `calibration` has fitted.
    """
    if trials < FEWEST_TRIALS:
        raise InputError(f"trials is {trials}: fitting the searcher takes at least {FEWEST_TRIALS}")
    scene = Scene(calibration.experiment, bench=scene.bench)
    human = HumanResults.read(human_path, scene.experiment.signals)
    rows = human.conditions
    if not (searches := [row for row in rows if row.task == "search"]):
        raise InputError(f"{human_path} has no search rows, so there is nothing to simulate: leave out --trials")
    curves, margins = _searches(scene, searches, trials)
    model = np.array([curves[searches.index(row)] if row in searches else _detection(scene, row) for row in rows])
    weight = human.weight * [row.task in fit_to for row in rows]
    best = int((weight @ (model - human.dprime[:, None]) ** 2).argmin())
    searcher = scene.experiment.searcher.replace(internal_noise=round(float(NOISES[best]), 3), calibration=None)
    notes = [
        f"The searcher's d′ in search comes from {trials:,} simulated trials, and is good to about "
        f"±{margins[:, best].max():.2f}: raise --trials for a closer fit."
    ]
    if best == 0:
        notes.append(
            "People do better than the searcher with no internal noise: allow it more time, or another policy."
        )
    elif math.isclose(NOISES[best], NOISES[-1]):
        notes.append(
            f"The searcher's internal noise ended at the fit's bound of {NOISES[-1]:g}, so it is not calibrated."
        )
    else:
        record = SearcherCalibration(
            source=Path(human_path).name, observer_sha256=searcher.digest, vision_sha256=vision_digest(scene)
        )
        searcher = searcher.replace(calibration=record)
    residuals = [
        Residual(
            observer=NAME,
            signal=row.signal,
            task=row.task,
            eccentricity_deg=row.eccentricity_deg,
            amplitude=row.amplitude(scene),
            human=people,
            model=ours,
            residual=people - ours,
            fitted=share > 0,
        )
        for row, people, ours, share in zip(
            rows, human.dprime.tolist(), model[:, best].tolist(), weight.tolist(), strict=True
        )
    ]
    return replace(
        calibration,
        observers=[*calibration.observers, ObserverFit(observer=NAME, internal_noise=searcher.internal_noise)],
        unexplained=[*calibration.unexplained, *unexplained(residuals)],
        residuals=[*calibration.residuals, *residuals],
        notes=[*calibration.notes, *notes],
        settings=calibration.settings | {"search_trials": trials},
        experiment=scene.experiment.replace(searcher=searcher),
    )
