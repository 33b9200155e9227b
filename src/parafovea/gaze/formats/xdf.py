"""Lab Streaming Layer recordings, through pyxdf."""

import logging
import re
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from parafovea.errors import InputError
from parafovea.gaze.options import GazeOptions
from parafovea.gaze.recording import Recording
from parafovea.io.formats.quiet import no_warnings
from parafovea.io.sources import damaged, decoding, listing

Stream = dict[str, Any]
_SAMPLES_TAG = b"\3\0"
_POSITION = re.compile(r"(?:gaze|screen|[bf]pog|position)?[ _]?([xy])(?:[ _]?px)?", re.IGNORECASE)


def read_xdf(path: Path, options: GazeOptions) -> Recording:
    try:
        import pyxdf
    except ImportError:
        raise InputError(f'{path} is an XDF file, which needs pyxdf: run pip install "parafovea[lsl]"') from None

    # pyxdf skips damaged chunks, and says so only in its log.
    complaints, log = BufferingHandler(1 << 30), logging.getLogger("pyxdf")
    complaints.setLevel(logging.ERROR)
    log.addHandler(complaints)
    try:
        with decoding(path, "XDF"), no_warnings():
            _require_possible_counts(path)
            # Evening out the time stamps would hide dropped samples.
            streams = pyxdf.load_xdf(str(path), dejitter_timestamps=False)[0]
            gaze = _gaze_stream(path, streams, options.stream)
            order = np.argsort(gaze["time_stamps"], kind="stable")
            x, y = np.asarray(gaze["time_series"], np.float64)[order][:, _channels(path, gaze, options.channels)].T
            markers = [
                (float(time), sample[0] if isinstance(sample[0], str) else f"{sample[0]:.15g}")
                for stream in streams
                if _info(stream, "type").casefold().startswith("marker")
                for time, sample in zip(stream["time_stamps"], stream["time_series"], strict=True)
            ]
            is_whole = "footer" in gaze and not complaints.buffer
    finally:
        log.removeHandler(complaints)
    notes = [f"{path} is cut short or damaged: only the parts that could be read were used."] * (not is_whole)
    return Recording(str(path), gaze["time_stamps"][order], x, y, "XDF", "unstated", markers=markers, notes=notes)


def _require_possible_counts(path: Path) -> None:
    """pyxdf sets memory aside for as many samples as a chunk claims, which in a damaged one can be billions."""

    def number(file: BinaryIO) -> int | None:
        width = file.read(1)
        return int.from_bytes(file.read(width[0]), "little") if width in (b"\1", b"\4", b"\10") else None

    with path.open("rb") as file:
        size = path.stat().st_size if file.read(4) == b"XDF:" else 0
        while file.tell() < size and (length := number(file)):
            end = file.tell() + length
            if file.read(6)[:2] == _SAMPLES_TAG and (number(file) or 0) > min(length, size):
                raise damaged(path, "XDF")
            file.seek(min(end, size))


def _info(stream: Stream, key: str) -> str:
    return str((stream["info"].get(key) or [""])[0] or "")


def _gaze_stream(path: Path, streams: list[Stream], name: str | None) -> Stream:
    key, value = ("name", name) if name else ("type", "gaze")
    found = [stream for stream in streams if _info(stream, key).casefold() == value.casefold()]
    if len(found) != 1:
        names = listing([_info(stream, "name") for stream in streams]) or "none"
        raise InputError(f"{path} has {len(found)} streams of {key} {value}: pick one with --stream; it has {names}")
    return found[0]


def _channels(path: Path, stream: Stream, wanted: tuple[str, str] | None) -> list[int]:
    numbers = [str(number + 1) for number in range(int(_info(stream, "channel_count")))]
    try:
        labels = [str(each["label"][0]) for each in stream["info"]["desc"][0]["channels"][0]["channel"]]
    except (KeyError, IndexError, TypeError):
        labels = list("xy") if len(numbers) == 2 else numbers
    if wanted:
        found = [(labels if name in labels else numbers).index(name) for name in wanted if name in labels + numbers]
    else:
        axes = [match[1].lower() if (match := _POSITION.fullmatch(label)) else "" for label in labels]
        found = [axes.index(axis) for axis in "xy" if axes.count(axis) == 1]
    if len(found) != 2:
        raise InputError(
            f"{path}: which channels of {_info(stream, 'name')} are x and y? "
            f"Give --channels X Y from {listing(labels)}, measured from the screen's top left corner"
        )
    return found
