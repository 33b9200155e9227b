"""`parafovea study create`, `serve`, `export` and `analyze`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from parafovea.errors import InputError
from parafovea.gaze.options import Eye, GazeOptions
from parafovea.io.sources import listing
from parafovea.report.study import analysis_report, export_report
from parafovea.study.analysis import analyse
from parafovea.study.creation import create
from parafovea.study.files import StudyLike, load_study
from parafovea.study.markers import MarkerKind, MarkerOutlet
from parafovea.study.progress import reader_summaries, scored
from parafovea.study.results import StudyAnalysis, StudyDesign, StudyExport, study_settings
from parafovea.study.store import Store
from parafovea.study.tables import TABLE_OF_KIND, answer_row, log_rows, response_rows, thin_cells
from parafovea.workflows.output import checked_folder, save

if TYPE_CHECKING:
    from parafovea.study.serving import StudyServer


def create_study(
    template: StudyLike,
    folder: str | Path,
    *,
    readers: int | Sequence[str] | None = None,
    demo: bool = False,
    seed: int | None = None,
    changes: Mapping[str, object] | None = None,
    workers: int | None = None,
) -> StudyDesign:
    """Design a reader study, check its stimuli, and store it in `folder`.

    `template` is lago2017, castella2008, a TOML file, a `Study` or its settings. `changes` sets dotted keys, such as
    `{"background.shape": [64, 256, 256]}`. `demo` makes it a few trials long.
    """
    folder = Path(folder).expanduser()
    checked_folder(folder)
    given = {key: value for key, value in (("readers", readers), ("seed", seed)) if value is not None}
    return create(load_study(template, {**(changes or {}), **given}, demo=demo), folder, workers)


def serve_study(
    folder: str | Path,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    markers: MarkerKind | MarkerOutlet | None = None,
    eyelink_address: str | None = None,
    add_readers: Sequence[str] = (),
    workers: int | None = None,
) -> "StudyServer":
    """Start the server, and return at once with its links. Call `wait()` to serve until Ctrl-C, and then `close()`.

    Port 0 is any free one. `markers` is "lsl", "eyelink", or any object with `send(text)` and `close()`.
    """
    from parafovea.study.serving import start_server

    return start_server(
        folder,
        host=host,
        port=port,
        markers=markers,
        eyelink_address=eyelink_address,
        add_readers=[add_readers] if isinstance(add_readers, str) else add_readers,
        workers=workers,
    )


def export_study(folder: str | Path, *, out: str | Path | None = None) -> StudyExport:
    """Write the answers so far as tables, by default in `folder`/export. The server may be running."""
    out = Path(folder).expanduser() / "export" if out is None else Path(out)
    checked_folder(out)
    with Store.open(folder) as store:
        study, readings = store.study, store.readings()
        readers = reader_summaries(store, readings)
    if not readings:
        raise InputError(f"{folder} has no answers yet: start it with `parafovea study serve`")
    name, thin = TABLE_OF_KIND[study.kind], thin_cells(study, scored(readings))
    kept = [each for each in scored(readings) if (each.reader, each.case.condition) not in thin]
    tables = {
        name: response_rows(study, kept),
        "answers": [answer_row(study, each) for each in readings],
        "log": [row for each in scored(readings) if each.fully_logged for row in log_rows(each)],
    }
    notes = []
    if unfinished := [row.reader for row in readers if not row.finished]:
        notes.append(f"These readers have not finished: {listing(unfinished, 8)}.")
    if thin:
        notes.append(
            f"Conditions with too few answers to analyse, of {listing(sorted({reader for reader, _ in thin}))}, "
            f"are in answers.csv and not in {name}.csv."
        )
    if partial := sum(not each.fully_logged for each in scored(readings)):
        notes.append(f"{partial} trials were interrupted, or too long to log, and are not in log.csv.")
    result = StudyExport(
        folder=str(out),
        rows={f"{stem}.csv": len(rows) for stem, rows in tables.items() if rows},
        readers=readers,
        notes=notes,
        settings=study_settings(study),
        tables=tables,
    )
    save(result, lambda: export_report(result), out)
    return result


def analyze_study(
    folder: str | Path,
    *,
    gaze: str | Path | Sequence[str | Path] = (),
    unfinished: bool = False,
    models: bool = True,
    search_trials: int = 0,
    pixels_per_degree: float | None = None,
    screen_px: Sequence[int] | None = None,
    eye: Eye | None = None,
    stream: str | None = None,
    channels: Sequence[str] | None = None,
    out: str | Path | None = None,
    workers: int | None = None,
) -> StudyAnalysis:
    """The readers' results and tests, beside the model observers' prediction. With `out`, that folder gets the report.

    `gaze` names eye-tracker recordings, which `screen_px`, `eye`, `stream` and `channels` describe as in
    `analyze_gaze`. `pixels_per_degree` is of the screen, and replaces the readers' own calibration.
    `search_trials` adds the searching observer, with that many simulated trials in each condition.
    """
    destination = checked_folder(out)
    tracker = {"screen_px": screen_px, "eye": eye, "stream": stream, "channels": channels}
    options = GazeOptions.parse(tracker | {"display": {"pixels_per_degree": pixels_per_degree}})
    with Store.open(folder) as store:
        recordings = [gaze] if isinstance(gaze, str | Path) else gaze
        result = analyse(
            store,
            recordings=recordings,
            gaze_options=options,
            unfinished=unfinished,
            models=models,
            search_trials=search_trials,
            workers=workers,
        )
    save(result, lambda: analysis_report(result), destination, workers)
    return result
