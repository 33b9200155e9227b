"""Telling a tracker file's format, and reading it."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from parafovea.errors import InputError
from parafovea.gaze.formats.eyelink import read_eyelink
from parafovea.gaze.formats.labelled import read_labelled
from parafovea.gaze.formats.tables import read_gazepoint, read_plain, read_tobii
from parafovea.gaze.formats.xdf import read_xdf
from parafovea.gaze.options import GazeOptions
from parafovea.gaze.recording import Recording
from parafovea.io import TableLike, split_source
from parafovea.io.table_files import first_lines, is_workbook, read_sheets

RecordingLike = Recording | TableLike
_RATES_HZ = (5, 20_000)
_MOST_OFF_SCREEN = 0.25
_FARTHEST_PX = 20_000
"""Beyond this a position is a tracker's code for a lost eye, such as -32768 or 1e8."""
_LOSS_CODES = (0, -1, -99, -999, -9999, 9999)
"""So are these, where x and y both have them."""
_FRACTIONS_BELOW, _PIXELS_FROM = 2, 50


def read_recording(source: RecordingLike, options: GazeOptions | None = None) -> Recording:
    """Read EyeLink ASC, a Tobii Pro Lab export, a Gazepoint log, XDF, or a table of time, x and y."""
    options = options or GazeOptions()
    if isinstance(source, Recording):
        recording = source
    elif isinstance(source, str | Path):
        recording = _read_file(source, options)
    else:
        recording = read_plain(source, options)
    if not len(recording.time_s) and recording.fixations is None:
        raise InputError(f"{recording.name} has no gaze samples: export it again with its samples")
    time = recording.time_s
    if not (in_order := np.isfinite(time) & (time >= np.r_[time[:1], time[:-1]])).all():
        raise InputError(
            f"{recording.name}: time runs backwards, or is missing, at sample {in_order.argmin() + 1:,} "
            f"({time[in_order.argmin()]:.3f} s): give each recording its own file"
        )
    if recording.step_s and not 1 / _RATES_HZ[1] <= recording.step_s <= 1 / _RATES_HZ[0]:
        raise InputError(
            f"{recording.name} has a sample every {recording.step_s:.3g} s, outside {_RATES_HZ[0]} to "
            f"{_RATES_HZ[1]:,} Hz: check the unit of its times"
        )
    if options.eye and recording.format not in ("EyeLink ASC", "Tobii Pro Lab", "Gazepoint"):
        raise InputError(f"eye: {recording.name} does not name its eyes: pick columns with --channels X Y")
    return _with_note_on_origin(_in_pixels(_with_unit(_without_loss_codes(recording)), options))


def _read_file(source: str | Path, options: GazeOptions) -> Recording:
    path, sheet = split_source(source)
    suffix = path.suffix.lower()
    if suffix == ".edf":
        raise InputError(f"{path} is EyeLink's binary format: convert it with SR Research's edf2asc, and give the .asc")
    if suffix in (".xdf", ".xdfz"):
        return read_xdf(path, options)
    if suffix == ".mat":
        return read_labelled(path)
    head = str([each.rows[:20] for each in read_sheets(path, sheet)]) if is_workbook(path) else first_lines(path)
    if suffix == ".asc" or re.match(r"\*\* CONVERTED FROM", head):
        return read_eyelink(path, options)
    if options.channels is None and re.search(r"recording timestamp", head, re.IGNORECASE):
        return read_tobii(source, options)
    if options.channels is None and re.search(r"\b[BF]POGX\b", head, re.IGNORECASE):
        return read_gazepoint(source, options)
    return read_plain(source, options)


def _without_loss_codes(recording: Recording) -> Recording:
    x, y = recording.x, recording.y
    coded = ((x == y) & np.isin(x, _LOSS_CODES)) | (np.abs(x) > _FARTHEST_PX) | (np.abs(y) > _FARTHEST_PX)
    if not coded.any():
        return recording
    note = f"{recording.name}: {coded.sum():,} samples at a code such as (0, 0), or far off any screen, count as lost."
    lost = np.where(coded, np.nan, 1)
    return replace(recording, x=x * lost, y=y * lost, notes=[*recording.notes, note])


def _with_unit(recording: Recording) -> Recording:
    """In pixels, gaze does not stay near the screen's corner."""
    if recording.unit != "unstated":
        return recording
    some = np.flatnonzero(recording.valid)[:: 1 + len(recording.x) // 10_000]
    usual = np.median(np.maximum(np.abs(recording.x[some]), np.abs(recording.y[some]))) if len(some) else np.inf
    if _FRACTIONS_BELOW <= usual < _PIXELS_FROM:
        raise InputError(
            f"{recording.name}: half of the positions are within {usual:.3g} of 0, as degrees or centimetres would be: "
            "convert them to pixels from the screen's top left corner"
        )
    return replace(recording, unit="screen" if usual < _FRACTIONS_BELOW else "px")


def _with_note_on_origin(recording: Recording) -> Recording:
    """Positions measured from the screen's centre are mostly negative in x or y."""
    off = recording.off_screen(recording.x, recording.y) & recording.valid
    if off.sum() <= _MOST_OFF_SCREEN * recording.valid.sum():
        return recording
    note = (
        f"{recording.name}: {off.sum() / recording.valid.sum():.0%} of the samples are off the screen. Eccentricities "
        "are wrong unless positions are pixels from its top left corner, with y downwards."
    )
    return replace(recording, notes=[*recording.notes, note])


def _in_pixels(recording: Recording, options: GazeOptions) -> Recording:
    size = options.screen_px or recording.screen_px
    if recording.unit == "px":
        return recording if size == recording.screen_px else replace(recording, screen_px=size)
    if size is None:
        note = f"{recording.name} gives fractions of the screen; for pixels, give --screen-px WIDTH HEIGHT."
        return replace(recording, notes=[*recording.notes, note])
    own = recording.fixations and replace(recording.fixations, rows=recording.fixations.rows * (1, 1, *size))
    return replace(
        recording, x=recording.x * size[0], y=recording.y * size[1], fixations=own, unit="px", screen_px=size
    )
