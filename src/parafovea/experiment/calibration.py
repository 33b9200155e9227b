"""Fitting internal noise and the eccentricity law to people's d′."""

import itertools
import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from parafovea.compute.arrays import Floats
from parafovea.compute.parallel import serial_blas
from parafovea.documents import NOT_STORED, Document
from parafovea.errors import InputError
from parafovea.experiment.closed_form import Curve
from parafovea.experiment.files import run_settings
from parafovea.experiment.human import HumanResults, Measured
from parafovea.experiment.notes import notes_on
from parafovea.experiment.scene import Scene
from parafovea.experiment.schema import TASK_NAMES, Experiment
from parafovea.observers import EccentricityLaw, FoveatedCHO, ObserverSpec
from parafovea.observers.base import Calibration as CalibrationRecord
from parafovea.stats.efficiency import Mixture, best_efficiency, squared_error

LAW_BOUNDS = {"a": (0.01, 10.0), "b": (0.3, 4.0)}
FEWEST_ECCENTRICITIES = 3
FACTORS_PER_OCTAVE = 12


@dataclass(frozen=True, kw_only=True)
class ObserverFit:
    observer: str
    internal_noise: float | None
    law_a: float | None = None
    law_b: float | None = None
    """The law is 1 + a·E**b; None where it was not fitted."""
    reason: str | None = None


@dataclass(frozen=True, kw_only=True)
class Residual:
    observer: str
    signal: str
    task: str
    eccentricity_deg: float | None
    amplitude: float
    human: float
    model: float
    residual: float
    """Human minus model."""
    fitted: bool


@dataclass(frozen=True, kw_only=True)
class Unexplained:
    observer: str
    task: str
    conditions: int
    mean_residual: float
    rms_residual: float
    ranks_as_people_do: bool | None
    """Whether the signals come in the people's order; None with nothing to compare."""


@dataclass(frozen=True, kw_only=True)
class Calibration(Document):
    observers: list[ObserverFit]
    unexplained: list[Unexplained]
    residuals: list[Residual]
    notes: list[str]
    settings: dict[str, Any]
    experiment: Experiment = field(repr=False, metadata=NOT_STORED)
    """The experiment with the fitted observers."""


@dataclass(frozen=True, eq=False)
class _Problem:
    """One observer, and the human conditions that it has a prediction for."""

    scene: Scene
    name: str
    rows: list[Measured]
    human: Floats
    weight: Floats
    """0 for rows that are shown but not fitted."""
    from_auc: bool

    def _eccentricities(self, row: Measured) -> tuple[Floats, Floats]:
        """Nodes in degrees, and their weights."""
        if row.eccentricity_deg is not None:
            return np.array([row.eccentricity_deg]), np.ones(1)
        wanted = row.signal, self.name, row.task
        condition = next((c for c in self.scene.conditions if (c.signal, c.observer, c.task) == wanted), None)
        if condition is None:
            raise InputError(f"the human results include {row.task}, which the experiment leaves out: enable that task")
        return condition.nodes_deg, condition.weights

    def model(self, observer: ObserverSpec) -> list[Mixture] | str:
        """Each row without noise on the decision; or why it cannot be trusted."""
        mixtures = []
        for row in self.rows:
            nodes, weights = self._eccentricities(row)
            nodes, weights = nodes[weights > 0], weights[weights > 0]
            linear = map(observer.at, nodes.tolist()) if isinstance(observer, FoveatedCHO) else [observer]
            pairings = tuple(self.scene.pairing(row.signal, each) for each in linear)
            curve = Curve.at_unit_amplitude(self.scene.bench, pairings)
            if reason := curve.figures(weights, 1, 0.5).reason:
                return reason
            mixtures.append(Mixture(weights, abs(row.amplitude(self.scene)) * curve.dprime, self.from_auc))
        return mixtures

    @property
    def determines_law(self) -> bool:
        held = {row.eccentricity_deg for row, weight in zip(self.rows, self.weight, strict=True) if weight}
        return len(held - {None, 0.0}) >= FEWEST_ECCENTRICITIES and int(np.count_nonzero(self.weight)) > 3

    def fit_law(self, observer: FoveatedCHO) -> EccentricityLaw:
        """d′ depends on the law only through the wavelength factor, so it is tabulated against that once."""
        widest = max(observer.channels.frequencies_cpd) / observer.channels.lowest_cpd / (1 + 1e-9)
        factors = np.geomspace(1, widest, 2 + int(FACTORS_PER_OCTAVE * math.log2(widest)))
        signals = list(dict.fromkeys(row.signal for row in self.rows))
        pairings = [self.scene.pairing(s, observer.widened(f)) for s in signals for f in factors.tolist()]
        templates = self.scene.bench.templates(pairings)
        table = dict(zip(signals, np.reshape([templates[p].dprime for p in pairings], (len(signals), -1)), strict=True))
        terms = [(*self._eccentricities(row), abs(row.amplitude(self.scene)) * table[row.signal]) for row in self.rows]

        def misfit(logs: Any) -> float:
            a, b = np.exp(logs)
            model = [Mixture(w, np.interp(1 + a * e**b, factors, d, right=0), self.from_auc) for e, w, d in terms]
            efficiency = min(best_efficiency(model, self.human, self.weight), 1)
            return squared_error(model, self.human, self.weight, efficiency)

        from scipy import optimize

        # The curves ring, so there are many local minima: refine the best few of a grid.
        bounds = np.log(list(LAW_BOUNDS.values()))
        starts = sorted(itertools.product(*(np.linspace(low, high, 40) for low, high in bounds)), key=misfit)[:8]
        fits = [
            optimize.minimize(misfit, np.array(start), method="Nelder-Mead", bounds=bounds.tolist()) for start in starts
        ]
        a, b = np.exp(min(fits, key=lambda fit: fit.fun).x)
        return EccentricityLaw(a=float(f"{a:.5g}"), b=float(f"{b:.5g}"))


def _problem(scene: Scene, name: str, human: HumanResults, fit_to: Collection[str]) -> _Problem:
    usable = [i for i, row in enumerate(human.conditions) if scene.is_foveated(name) or not row.eccentricity_deg]
    rows = [human.conditions[i] for i in usable]
    return _Problem(
        scene, name, rows, human.dprime[usable], human.weight[usable] * [r.task in fit_to for r in rows], human.from_auc
    )


def _fit(problem: _Problem, source: str, notes: list[str]) -> tuple[ObserverFit, ObserverSpec, list[Residual]]:
    name = problem.name
    observer = original = problem.scene.experiment.observers[name]

    def unfitted(reason: str) -> tuple[ObserverFit, ObserverSpec, list[Residual]]:
        return ObserverFit(observer=name, internal_noise=None, reason=reason), original, []

    if not problem.weight.any():
        return unfitted("No row to fit is at the fovea.")
    law_a = law_b = None
    if isinstance(observer, FoveatedCHO) and problem.determines_law:
        law = problem.fit_law(observer)
        observer, law_a, law_b = observer.replace(law=law), law.a, law.b
        if any(math.isclose(getattr(law, key), end, rel_tol=0.01) for key, ends in LAW_BOUNDS.items() for end in ends):
            notes.append(f"{name}'s law ended at a bound of the fit, so these data do not determine it.")
    elif isinstance(observer, FoveatedCHO):
        notes.append(
            f"{name}'s eccentricity law is unchanged: fitting it needs four conditions, "
            f"at {FEWEST_ECCENTRICITIES} or more eccentricities away from the fovea."
        )
    mixtures = problem.model(observer)
    if isinstance(mixtures, str):
        return unfitted(mixtures)
    efficiency = best_efficiency(mixtures, problem.human, problem.weight)
    if efficiency <= 0:
        return unfitted("People or the observer are at chance, so no amount of noise joins them.")
    observer = observer.replace(internal_noise=float(f"{math.sqrt(max(efficiency**-2 - 1, 0)):.6g}"), calibration=None)
    if efficiency > 1 + 1e-4:
        notes.append(f"People do {efficiency:.3g} times better than {name}, which internal noise cannot explain.")
    else:
        observer = observer.replace(calibration=CalibrationRecord(source=source, observer_sha256=observer.digest))
    model = [mixture.dprime(observer.efficiency) for mixture in mixtures]
    residuals = [
        Residual(
            observer=name,
            signal=row.signal,
            task=row.task,
            eccentricity_deg=row.eccentricity_deg,
            amplitude=row.amplitude(problem.scene),
            human=human,
            model=ours,
            residual=human - ours,
            fitted=weight > 0,
        )
        for row, human, ours, weight in zip(
            problem.rows, problem.human.tolist(), model, problem.weight.tolist(), strict=True
        )
    ]
    fit = ObserverFit(observer=name, internal_noise=observer.internal_noise, law_a=law_a, law_b=law_b)
    return fit, observer, residuals


def unexplained(residuals: list[Residual]) -> Iterator[Unexplained]:
    groups: dict[tuple[str, str], list[Residual]] = {}
    for row in residuals:
        groups.setdefault((row.observer, "peripheral detection" if row.eccentricity_deg else row.task), []).append(row)
    for (observer, task), rows in groups.items():
        errors = np.array([row.residual for row in rows])
        pairs = itertools.combinations(rows, 2)
        agreements = [
            (a.human - b.human) * (a.model - b.model) > 0
            for a, b in pairs
            if a.signal != b.signal and a.eccentricity_deg == b.eccentricity_deg and a.human != b.human
        ]
        yield Unexplained(
            observer=observer,
            task=task,
            conditions=len(rows),
            mean_residual=float(errors.mean()),
            rms_residual=float(np.sqrt(np.mean(errors**2))),
            ranks_as_people_do=all(agreements) if agreements else None,
        )


def calibrate_observers(scene: Scene, human_path: str, fit_to: Collection[str] = TASK_NAMES) -> Calibration:
    """One K for each observer, for all signals and tasks, by weighted least squares on d′."""
    experiment = scene.experiment
    if experiment.sweep:
        raise InputError("sweep: people saw one set of conditions; remove the sweep to calibrate")
    human = HumanResults.read(human_path, experiment.signals)
    if not any(row.task in fit_to for row in human.conditions):
        raise InputError(f"{human_path} has no rows for {' or '.join(fit_to)}: fit to another task")
    notes, fits, observers, residuals = list(human.notes), [], {}, []
    with serial_blas():
        for name in experiment.observers:
            fit, observers[name], rows = _fit(_problem(scene, name, human, fit_to), Path(human_path).name, notes)
            fits.append(fit)
            residuals += rows
    if not residuals:
        raise InputError(f"no observer could be fitted to {human_path}. {fits[-1].reason}")
    calibrated = experiment.replace(observers=observers)
    notes += notes_on(Scene(calibrated, bench=scene.bench))
    inputs = {key: [digest] for key, digest in (scene.digests(experiment.signals) | {"human": human.digest}).items()}
    options = {"human": str(Path(human_path).absolute()), "fit_to": list(fit_to)}
    return Calibration(
        observers=fits,
        unexplained=list(unexplained(residuals)),
        residuals=residuals,
        notes=list(dict.fromkeys(notes)),
        settings=run_settings(experiment, inputs, scene.bench.device) | options,
        experiment=calibrated,
    )
