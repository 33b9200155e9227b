"""`parafovea compare`."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any

from parafovea.compute.parallel import serial_blas
from parafovea.compute.progress import report_progress
from parafovea.compute.random import Stream, trial_rng
from parafovea.documents import software_settings
from parafovea.errors import InputError
from parafovea.evaluation import Analysis
from parafovea.evaluation.comparison import Comparison, ConditionResult, InsertStudy
from parafovea.evaluation.conditions import Condition, read_conditions
from parafovea.evaluation.estimates import figures_of, notes_on
from parafovea.evaluation.reading import Reading, read_sample
from parafovea.evaluation.regions import read_set
from parafovea.report.evaluation import comparison_report
from parafovea.workflows.analysis_options import analysis_of, given, require_unchanged, sample_options, stored_settings
from parafovea.workflows.output import checked_folder, save


def _require_comparable(conditions: Sequence[Condition], options: Mapping[str, Any]) -> None:
    sized = [condition for condition in conditions if condition.sample.has_diameter]
    unsized = [condition for condition in conditions if not condition.sample.has_diameter]
    if sized and unsized and "channels" not in options and options.get("observer", "cho") == "cho":
        raise InputError(f"{unsized[0].label} has no diameter, unlike {sized[0].label}: give one, or choose --channels")


def _insert_notes(
    insert: str, conditions: Sequence[Condition], readings: Sequence[Reading], names: int
) -> Iterator[str]:
    """Refuses an insert whose template has the wrong sign, which would turn every verdict round."""
    subject = f"The insert {insert}" if insert else "The insert"
    scores = [each.separation.distance * math.sqrt(each.separation.precision) for each in readings]
    if sum(scores) < -2.5 * math.sqrt(len(scores)):
        raise InputError(f"{subject} gives a negative d′: if it is dark, say so with --dark or a column named dark")
    if names > 1 and len({condition.name for condition in conditions}) == 1:
        yield f"{subject} is only under {conditions[0].name}, so it is compared with no other name: check its spelling."
    if len(observers := dict.fromkeys(each.description for each in readings)) > 1:
        yield f"{subject} is read by different observers: {'; '.join(observers)}. Check its diameter."


def _read_all(conditions: Sequence[Condition], analysis: Analysis, workers: int | None) -> list[Reading]:
    readings: list[Reading] = []
    read = lru_cache(maxsize=4)(read_set)
    owner: dict[tuple[str, str], Condition] = {}
    for condition in conditions:
        report_progress("Conditions", len(readings), len(conditions))
        try:
            readings.append(read_sample(condition.sample, analysis, workers=workers, read=read))
        except InputError as error:
            raise InputError(f"{condition.label}: {error}") from None
        first = owner.setdefault((condition.insert, readings[-1].digests["present"]), condition)
        if first is not condition:
            raise InputError(f"{condition.label} has the same signal-present images as {first.label}: check the table")
    return readings


def _gathered(conditions: Sequence[Condition], notes: Sequence[Sequence[str]]) -> list[str]:
    """Each note once, with the conditions that it is about unless it is about all."""
    about: dict[str, list[str]] = {}
    for condition, own in zip(conditions, notes, strict=True):
        for note in dict.fromkeys(own):
            about.setdefault(note, []).append(condition.label)
    return [
        note if len(labels) == len(conditions) else f"{'; '.join(labels)}: {note}" for note, labels in about.items()
    ]


def compare(
    table: str | Path,
    *,
    folder: str | Path | None = None,
    reference: str | None = None,
    reference_dose: float | None = None,
    seed: int | None = None,
    out: str | Path | None = None,
    workers: int | None = None,
    **options: Any,
) -> Comparison:
    """d′ for each condition of a table, their differences, and each insert's dose ratio at equal d′.

    `table` may be an earlier results.json. Its paths are relative to `folder`, by default its own.
    `reference` is the name that the others are compared with, and `reference_dose` its dose at which they are matched.
    `options` are those of `evaluate`, and fill what the table leaves out.
    """
    out_folder, options, stored = checked_folder(out), given(options), {}
    notes: list[str] = []
    if str(table).lower().endswith(".json"):
        stored = stored_settings(table, "compare", "comparison", options)
        conditions = [Condition.parse(each) for each in stored.get("conditions", ())]
        analysis = Analysis.parse(stored.get("analysis", {}))
    else:
        conditions, notes = read_conditions(table, sample_options(options), None if folder is None else Path(folder))
        _require_comparable(conditions, options)
        analysis = analysis_of(options, all(condition.sample.has_diameter for condition in conditions))
    reference = reference or stored.get("reference")
    reference_dose = stored.get("reference_dose") if reference_dose is None else reference_dose
    seed = stored.get("seed", 0) if seed is None else seed
    names = list(dict.fromkeys(condition.name for condition in conditions))
    if reference_dose is not None and not (reference_dose > 0 and conditions[0].dose):
        raise InputError("reference_dose must be above 0, and needs a table with doses")
    if reference is not None and reference not in names:
        raise InputError(f"reference {reference!r} is not in the table: use one of {', '.join(names)}")
    with serial_blas():
        readings = _read_all(conditions, analysis, workers)
        inputs = {
            f"{c.label}: {key}": d for c, r in zip(conditions, readings, strict=True) for key, d in r.digests.items()
        }
        require_unchanged(stored, inputs)
        figures = [figures_of(reading, analysis) for reading in readings]
        studies = []
        for number, insert in enumerate(dict.fromkeys(condition.insert for condition in conditions)):
            members = [index for index, condition in enumerate(conditions) if condition.insert == insert]
            chosen = (
                [conditions[i] for i in members],
                [readings[i] for i in members],
                [figures[i].dprime for i in members],
            )
            notes += _insert_notes(insert, *chosen[:2], len(names))
            studies.append(
                InsertStudy(*chosen, analysis.observer.efficiency, trial_rng(seed, Stream.INTERVALS, number))
            )
        differences = [row for study in studies for row in study.differences(reference)]
        ratios = [row for study in studies for row in study.dose_ratios(reference, reference_dose)]
    notes += _gathered(conditions, [list(notes_on(*pair)) for pair in zip(readings, figures, strict=True)])
    if len(differences) + len(ratios) > 1:
        notes.append(
            "Each 95% interval stands alone: among many comparisons, about 1 in 20 excludes the truth by chance."
        )
    settings = {
        "conditions": [condition.settings() for condition in conditions],
        "analysis": analysis.settings(),
        "reference": reference,
        "reference_dose": reference_dose,
        "seed": seed,
        "inputs": inputs,
    }
    result = Comparison(
        conditions=[
            ConditionResult(name=c.name, dose=c.dose, insert=c.insert, **asdict(each))
            for c, each in zip(conditions, figures, strict=True)
        ],
        differences=differences,
        dose_ratios=ratios,
        notes=notes,
        settings=software_settings() | settings,
        readings=readings,
    )
    save(result, lambda: comparison_report(result), out_folder, workers)
    return result
