"""The folder that `--out` names."""

import itertools
import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from parafovea.documents import Document, json_text
from parafovea.errors import InputError
from parafovea.io import write_files
from parafovea.report.content import Report


def checked_folder(out: str | Path | None) -> Path | None:
    """Fail before the work, not after it. Nothing is created yet."""
    if out is None:
        return None
    folder = Path(out)
    existing = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
    if not existing.is_dir():
        raise InputError(f"out: {existing} is a file: name a folder")
    if not os.access(existing, os.W_OK):
        raise InputError(f"out: {existing} cannot be written to: name another folder")
    return folder


def save(result: Document, make_report: Callable[[], Report], folder: Path | None, workers: int | None = None) -> None:
    """Write results.json, the tables, the plots and the page, all or none.

    They replace the last run of the same command. Any other file in their way is kept, in a new subfolder.
    """
    if folder is None:
        return
    from parafovea.report.page import report_files

    document = result.to_dict()
    files = report_files(make_report, document, workers)
    files["results.json"] = json_text(document | {"files": sorted(files)}).encode()
    kind, earlier = _earlier_run(folder)
    ours = earlier if kind == document["format"] else set()
    in_the_way = (earlier | {name for name in files if (folder / name).exists()}) - ours
    settings = json.dumps(document["settings"])
    for name in files.keys() | earlier:
        if json.dumps(str((folder / name).absolute())) in settings:
            raise InputError(f"out: {folder / name} is an input, and would be replaced: name another folder")
    if in_the_way:
        kept = next(path for n in itertools.count(1) if not (path := folder / f"replaced-{n}").exists())
        kept.mkdir()
        for name in in_the_way:
            (folder / name).rename(kept / name)
        result.notes.append(f"Files that were in the way are now in {kept}.")
    write_files(folder, files)
    for name in ours - files.keys():  # they would pass for part of the new result
        (folder / name).unlink(missing_ok=True)


def _earlier_run(folder: Path) -> tuple[str | None, set[str]]:
    """The format of the result that the folder holds, and those of its files that are still there."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        stored = json.loads((folder / "results.json").read_bytes())
        present = {path.name for path in folder.iterdir() if path.is_file()}
        return stored["format"], present & {"results.json", *stored["files"]}
    return None, set()
