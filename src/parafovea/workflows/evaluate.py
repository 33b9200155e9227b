"""`parafovea evaluate`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from parafovea.compute.parallel import serial_blas
from parafovea.documents import software_settings
from parafovea.errors import InputError
from parafovea.evaluation import Analysis, Sample
from parafovea.evaluation.estimates import Evaluation, figures_of, notes_on, regions_for_width
from parafovea.evaluation.reading import read_sample
from parafovea.evaluation.regions import Reader, read_set
from parafovea.io import ImageSet
from parafovea.io.in_memory import images_in_memory
from parafovea.report.evaluation import evaluation_report
from parafovea.workflows.analysis_options import analysis_of, given, require_unchanged, sample_options, stored_settings
from parafovea.workflows.output import checked_folder, save

DEFAULT_WIDTH = 0.5


def _named(absent: Any, present: Any) -> tuple[dict[str, Any], Reader]:
    """Arrays get names, which messages and settings use as they would a file's."""
    names: dict[str, Any] = {}
    arrays = {}
    for side, images in {"absent": absent, "present": present}.items():
        if images is None or isinstance(images, str | Path):
            names[side] = images or names.get("absent")
        else:
            names[side] = f"<{side} array>"
            arrays[names[side]] = images

    def read(source: str, axes: str | None, series: str | None) -> ImageSet:
        return (
            images_in_memory(arrays[source], source, axes=axes) if source in arrays else read_set(source, axes, series)
        )

    return names, read


def evaluate(
    absent: str | Path | NDArray[Any],
    present: str | Path | NDArray[Any] | None = None,
    *,
    width: float | None = None,
    out: str | Path | None = None,
    workers: int | None = None,
    **options: Any,
) -> Evaluation:
    """An observer's d′ and AUC on signal-absent and signal-present images, with exact intervals.

    Each is a file, a folder or an array.
    Without `present`, `absent` is one series that holds both classes, or an earlier results.json.
    `options` are the command's flags: the fields of `Sample` and `Analysis`, and `channels`,
    `channel_count`, `width_px`, `design`, `pixels_per_degree` and the like. `observer` and `channels`
    may be names or specifications. `width` is the interval width for which images are counted.
    """
    folder, options, stored = checked_folder(out), given(options), {}
    sources, read = _named(absent, present)
    if present is None and str(sources["absent"]).lower().endswith(".json"):
        stored = stored_settings(sources["absent"], "evaluate", "evaluation", options)
        sample, analysis = Sample.parse(stored.get("sample", {})), Analysis.parse(stored.get("analysis", {}))
    else:
        sample = Sample.parse(sources | sample_options(options))
        analysis = analysis_of(options, sample.has_diameter)
    wanted = stored.get("width", DEFAULT_WIDTH) if width is None else width
    if not 1e-3 <= wanted <= 100:
        raise InputError(f"width is {wanted:g}: give the wanted width of the interval in d′, from 0.001 to 100")
    with serial_blas():
        reading = read_sample(sample, analysis, workers=workers, read=read)
    require_unchanged(stored, reading.digests)
    figures = figures_of(reading, analysis)
    settings = {
        "sample": sample.settings(),
        "analysis": analysis.settings(),
        "width": wanted,
        "inputs": reading.digests,
    }
    result = Evaluation(
        **asdict(figures),
        wanted_width=wanted,
        regions_for_width=regions_for_width(reading, analysis, wanted, figures.dprime),
        notes=list(dict.fromkeys(notes_on(reading, figures))),
        settings=software_settings() | settings,
        reading=reading,
    )
    save(result, lambda: evaluation_report(result), folder, workers)
    return result
