"""Flags that commands share."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from parafovea.errors import InputError

Json = Annotated[bool, Parameter(name="--json", help="Print one JSON document instead of tables.", show_default=False)]
Out = Annotated[Path | None, Parameter(help="A folder for results.json, CSV tables, plots and report.html.")]
Seed = Annotated[int | None, Parameter(help="The seed of every random number; 0 by default.")]
Workers = Annotated[int | None, Parameter(help="Cores to use; all by default. Results do not depend on it.")]
Scheduler = Annotated[
    str | None, Parameter(help="The address of a Dask scheduler, as in tcp://10.0.0.5:8786, to run on its workers.")
]
Device = Annotated[Literal["cpu", "gpu"] | None, Parameter(help="Where to compute; cpu by default.")]
Axes = Annotated[str | None, Parameter(help="The order of the stored axes: n (image), z, y, x, as in nyx or yxz.")]
Series = Annotated[
    str | None, Parameter(help="Which DICOM series of a folder: 3; or 3,5,7 or volumes, for a set of volumes.")
]
Fixations = Annotated[
    Path | None, Parameter(help="The output of gaze, or a table of closest eccentricities, to replace modelled ones.")
]
Changes = Annotated[
    list[str] | None,
    Parameter(name="--set", help="KEY=VALUE for any key of an experiment file, as in background.sd=10. Repeatable."),
]
Several = Parameter(consume_multiple=True)


def parse_changes(assignments: Sequence[str] | None, *, prefix: str = "") -> dict[str, object]:
    """Values are TOML, but words need no quotes and lists no brackets."""
    changes = {}
    for assignment in assignments or ():
        key, equals, text = assignment.partition("=")
        if not equals or not key.strip():
            raise InputError(f"{assignment!r} is not KEY=VALUE: write it as in background.sd=10")
        if prefix + key.strip() in changes:
            raise InputError(f"{key.strip()} is given twice: keep one")
        value = _value(text.strip())
        changes[prefix + key.strip()] = [value] if prefix and not isinstance(value, list) else value
    return changes


def _value(text: str) -> object:
    for candidate in (text, f"[{text}]"):
        try:
            return tomllib.loads(f"value = {candidate}")["value"]
        except tomllib.TOMLDecodeError:
            continue
    listed = "," in text or text.startswith("[")
    return [_value(item.strip()) for item in text.strip("[]").split(",")] if listed else text
