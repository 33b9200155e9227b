"""Gaze in tables: Tobii Pro Lab exports, Gazepoint logs, and any table of time, x and y."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from parafovea.compute.arrays import Floats
from parafovea.errors import InputError
from parafovea.gaze.options import GazeOptions
from parafovea.gaze.recording import Fixations, Recording, typical_step
from parafovea.io import Table, TableLike, read_table
from parafovea.io.sources import listing
from parafovea.io.tables import MISSING

Mask = NDArray[np.bool_]
PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6}
_PLAUSIBLE_HZ = (15, 3000)
_UNIT_SPELLINGS = {"s": ("s", "sec", "seconds"), "ms": ("ms",), "us": ("us", "μs")}


def time_columns(*stems: str, role: str = "time") -> dict[str, tuple[str, ...]]:
    """Aliases for a column of times, with and without a unit in its header."""
    units = {f"{role}_{unit}": each for unit, each in _UNIT_SPELLINGS.items()}
    return {role: stems} | {name: tuple(f"{s} {u}" for s in stems for u in each) for name, each in units.items()}


def stated_seconds(table: Table, role: str = "time", *, blanks: bool = False) -> Floats | None:
    """The column of `time_columns` whose header states a unit."""
    for unit, per_second in PER_SECOND.items():
        if f"{role}_{unit}" in table:
            return table.numbers(f"{role}_{unit}", words=MISSING if blanks else {}) / per_second
    return None


def _sample_times(table: Table, samples: Mask, options: GazeOptions, notes: list[str]) -> Floats:
    if (seconds := stated_seconds(table)) is None:
        if "time" not in table:
            raise InputError(f"{table.label} has no column of times: add one named time_s, time_ms or time_us")
        times = table.numbers("time")
        step = typical_step(times[samples])
        # The units are a thousand times apart, and trackers' rates less than that.
        fitting = [u for u, rate in PER_SECOND.items() if _PLAUSIBLE_HZ[0] * step <= rate <= _PLAUSIBLE_HZ[1] * step]
        if not (options.time_unit or fitting):
            raise InputError(f"{table.label}: times step by {step:g}, in no stated unit: give --time-unit s, ms or us")
        unit = options.time_unit or fitting[0]
        if not options.time_unit:
            rate = PER_SECOND[unit] / step
            notes.append(f"{table.label}: times were taken as {unit}, which makes {rate:.0f} Hz; see --time-unit.")
        seconds = times / PER_SECOND[unit]
    _require_order(table, seconds, samples)
    return seconds


def _require_order(table: Table, times: Floats, samples: Mask) -> None:
    in_order = np.ones(len(table), bool)
    in_order[np.flatnonzero(samples)[1:]] = np.diff(times[samples]) >= 0
    table.require(in_order, "time runs backwards: sort the rows, and give each recording its own file")


def _is(table: Table, column: str, value: str) -> Mask:
    labels, codes = table.labels(column)
    return np.array([label.casefold() == value.casefold() for label in labels])[codes]


def _changing_markers(table: Table, column: str, seconds: Floats) -> list[tuple[float, str]]:
    """Trackers repeat a marker on every sample until the next."""
    if column not in table:
        return []
    labels, codes = table.labels(column)
    rows = np.flatnonzero(np.diff(codes, prepend=-1)).tolist()
    return [(float(seconds[row]), labels[codes[row]]) for row in rows if labels[codes[row]] not in ("", "0")]


def _ends_of_runs(number: Floats, rows: Mask) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The first and last of `rows` for each fixation's number."""
    index = np.flatnonzero(rows)
    return index[np.diff(number[index], prepend=np.nan) != 0], index[np.diff(number[index], append=np.nan) != 0]


def read_plain(source: TableLike, options: GazeOptions) -> Recording:
    aliases = time_columns("time", "t", "timestamp") | {"marker": ("message", "event"), "valid": ()}
    x_name, y_name = options.channels or ("x", "y")
    optional = list(aliases)
    aliases |= {axis: (f"{axis}_px", f"gaze {axis}", f"gaze {axis} px", f"{axis} position") for axis in "xy"}
    table = read_table(source, required=[x_name, y_name], optional=optional, aliases=aliases, label="the gaze samples")
    notes = table.unused_note()
    seconds = _sample_times(table, np.ones(len(table), bool), options, notes)
    x, y = (table.numbers(name, words=MISSING) for name in (x_name, y_name))
    if "valid" in table:
        x[table.flags("valid", words={"valid": 1, "invalid": 0, "": 0}) == 0] = np.nan
    markers = _changing_markers(table, "marker", seconds)
    return Recording(table.label, seconds, x, y, "table", "unstated", markers=markers, notes=notes)


def read_tobii(source: str | Path, options: GazeOptions) -> Recording:
    def in_pixels(stem: str) -> tuple[str, ...]:
        return stem, f"{stem} [DACS px]", f"{stem} [px]"

    side = options.eye or ""
    aliases = time_columns("recording timestamp")
    for axis, extent in (("x", "width"), ("y", "height")):
        aliases[f"gaze point {side} {axis}"] = in_pixels(f"gaze point {side} {axis}")
        aliases[f"fixation {axis}"] = in_pixels(f"fixation point {axis}")
        aliases[extent] = in_pixels(f"recording resolution {extent}")
    gaze = [f"gaze point {side} {axis}" for axis in "xy"]
    events = ["eye movement type", "eye movement type index", "fixation x", "fixation y"]
    optional = [*aliases, *events, "sensor", "event", "event value", "recording name", "participant name"]
    table = read_table(source, required=gaze, optional=optional, aliases=aliases)
    own = _one_recording(table, options.stream)
    has_event = ~_is(table, "event", "") if "event" in table else np.zeros(len(table), bool)
    samples = own & (_is(table, "sensor", "eye tracker") if "sensor" in table else ~has_event)
    notes: list[str] = []
    seconds = _sample_times(table, samples, options, notes)
    x, y = (table.numbers(name, words=MISSING)[samples] for name in gaze)
    fixations = None
    # Pro Lab's fixations are of the eyes that its filter was set to, which the export does not state.
    if all(name in table for name in events) and not options.eye:
        number, *centre = (table.numbers(name, words=MISSING) for name in events[1:])
        fixated = samples & _is(table, events[0], "fixation") & np.isfinite(number + centre[0] + centre[1])
        first, last = _ends_of_runs(number, fixated)
        ends = seconds[last] + typical_step(seconds[samples])
        rows = np.column_stack([seconds[first], ends, centre[0][first], centre[1][first]])
        fixations = Fixations(rows) if len(rows) else None
    texts = [table.labels(name) for name in ("event", "event value") if name in table]
    markers = [
        (float(seconds[row]), " ".join(labels[codes[row]] for labels, codes in texts).strip())
        for row in np.flatnonzero(own & has_event).tolist()
    ]
    size = [table.numbers(name, words=MISSING)[own][0] for name in ("width", "height") if name in table]
    return Recording(
        name=table.label,
        format="Tobii Pro Lab",
        time_s=seconds[samples],
        x=x,
        y=y,
        fixations=fixations,
        markers=markers,
        screen_px=(float(size[0]), float(size[1])) if len(size) == 2 and all(each > 0 for each in size) else None,
        notes=notes,
    )


def _one_recording(table: Table, wanted: str | None) -> Mask:
    columns = [name for name in ("recording name", "participant name") if name in table]
    rows = np.ones(len(table), bool)
    if wanted:
        rows = np.any([~rows, *(_is(table, name, wanted) for name in columns)], axis=0)
    for name in columns:
        labels, codes = table.labels(name)
        if len(np.unique(codes[rows])) != 1:
            raise InputError(f"{table.label} has the {name}s {listing(labels)}: pick one with --stream")
    if not rows.any():
        raise InputError(f"stream: {table.label} does not name its recordings: leave it out")
    return rows


def read_gazepoint(source: str | Path, options: GazeOptions) -> Recording:
    point = f"{(options.eye or 'best')[0].upper()}POG"
    events = ["FPOGS", "FPOGD", "FPOGX", "FPOGY", "FPOGID", "FPOGV"]
    required = [f"{point}{part}" for part in "XYV"]
    table = read_table(source, required=required, optional=["TIME", "USER", *events])
    # Gazepoint Analysis puts the date in the header.
    dated = [title for title in table.other_columns if title.upper().startswith("TIME(")]
    if "TIME" not in table and not dated:
        raise InputError(f"{table.label} has no column TIME: export it again with that column")
    seconds = table.numbers("TIME" if "TIME" in table else dated[0])
    _require_order(table, seconds, np.ones(len(table), bool))
    lost = np.where(table.flags(required[2]) == 1, 1, np.nan)
    x, y = (table.numbers(name, words=MISSING) * lost for name in required[:2])
    fixations = None
    if all(name in table for name in events) and not options.eye:
        # Each row restates the fixation so far, so its last valid row has the whole.
        _, last = _ends_of_runs(table.numbers("FPOGID"), table.flags("FPOGV") == 1)
        start, duration, *centre = (table.numbers(name)[last] for name in events[:4])
        fixations = Fixations(np.column_stack([start, start + duration, *centre])) if len(last) else None
    markers = _changing_markers(table, "USER", seconds)
    return Recording(table.label, seconds, x, y, "Gazepoint", "screen", fixations, markers)
