"""Write docs/reference.md, the reference of the Python interface, from the source."""

import ast
import dataclasses
import inspect
import re
import textwrap
import typing
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from source_reading import (
    WHOLE_WORDS,
    classes_in,
    declarations,
    definitions,
    docstring,
    hints,
    own_classes,
    signature,
    type_text,
)

import parafovea
from parafovea.evaluation import Analysis, Sample
from parafovea.spec import Spec
from parafovea.texture.fitting import FitOptions
from parafovea.texture.regions import RegionOptions
from parafovea.texture.tissue_options import TissueOptions

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"
TASKS = {
    "Predicting": "predict search calibrate init reproduce Experiment Tasks Detection Search Searcher Display",
    "Scanner images": "evaluate compare spectrum",
    "Backgrounds": "sample generate PowerLaw Images MeasuredSpectrum Lumpy Clusters Lumps GreyLevels Tissue",
    "Signals": "Sphere Gaussian SignalFile",
    "Observers": "NPW NPWE EyeFilter Hotelling CHO FoveatedCHO EccentricityLaw",
    "Channels": "Gabor LaguerreGauss DenseDOG SparseDOG Square",
    "Textures": "regions features texture_features fit fit_groups realism",
    "Reader studies": "create_study serve_study export_study analyze_study Study roc grades Trials",
    "Gaze": "analyze_gaze read_recording closest_fixations Recording",
    "Files and errors": "read_images inspect Grid InputError __version__",
}
OPTIONS = (Sample, Analysis, RegionOptions, FitOptions, TissueOptions)
"""Those that functions take as `**options`."""
METHODS = {"named", "result", "rows", "read", "wait", "close", "to_dict"}
"""The methods that are for users."""
INTRODUCTION = """\
# The Python interface

<!-- Written by scripts/write_reference.py: edit the docstrings in the source, and run it again. -->

Every name here is `parafovea.NAME`, apart from those under the last two headings. See also [the examples](examples/).

- **Settings** are immutable, and checked when they are made. Give their fields by keyword. `replace(**changes)` gives
  a changed copy, and `settings()` plain data. A field that holds settings also takes a dictionary.
- **Results** are frozen dataclasses. `notes` lists assumptions and cautions, `settings` holds what the run was given,
  and `to_dict()` is what `--json` prints. An `Interval` is (low, high), at 95%.
- **Units** end the names: `_px`, `_mm`, `_cm`, `_deg`, `_s`, and `_cpd` for cycles/degree. Axes are slice, row, column.
- **Common arguments.** `out` is a folder for results.json, tables and report.html; without it nothing is written.
  `workers` is the number of cores to use, by default all of them. `device` is `"cpu"` or [`"gpu"`](gpu.md), and
  `scheduler` the address of a [Dask cluster](cluster.md). `axes` and `series` say [how to read images](files.md).
- **Types.** A `Source` is a path. A `Shape` is two or three lengths, and a `Spacing` one number or one for each axis.
  `Floats` is a NumPy array. An `ExperimentLike` is as [`predict`](#predict) says, and a `TableLike` as [`roc`](#roc)
  says. `AnySignal`, `AnyObserver` and the like are any of the classes under that heading. An empty default is `None`.
"""
LIMITS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}
PLAIN_NUMBERS = re.compile(r"\b(?:Positive|NonNegative)(Int|Float)\b")


def code(text: str) -> str:
    return f"`{text}`".replace("|", "\\|")


def one_line(text: str) -> str:
    return " ".join(text.split())


def default_text(cls: type[BaseModel], name: str) -> str:
    field = cls.model_fields[name]
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    if value == 0 and any(getattr(rule, "ge", 0) > 0 for rule in field.metadata):
        value = getattr(cls(), name)  # 0 only stands in for a default that other fields decide
    if isinstance(value, BaseModel):
        given = ", ".join(f"{key}={getattr(value, key)!r}" for key in sorted(value.model_fields_set))
        return code(f"{type(value).__name__}({given})".replace("'", '"'))
    if isinstance(value, dict) and value:
        return ", ".join(map(code, value))
    return "" if value is None else code(repr(value).replace("'", '"'))


def limits_text(field: FieldInfo) -> str:
    found = [(sign, getattr(rule, name, None)) for rule in field.metadata for name, sign in LIMITS.items()]
    return "".join(f", {sign} {limit:g}" for sign, limit in found if limit is not None)


def field_table(cls: type[BaseModel]) -> str:
    declared, rows = declarations(cls), []
    own_first = sorted(cls.model_fields.items(), key=lambda item: item[0] not in inspect.get_annotations(cls))
    for name, field in own_first:
        if typing.get_origin(field.annotation) is typing.Literal and len(typing.get_args(field.annotation)) == 1:
            continue  # a tag, which Python need not give
        kind = type_text(declared[name].annotation, declared[name].module)
        if limits_text(field):
            kind = PLAIN_NUMBERS.sub(lambda found: found[1].lower(), kind)
        meaning = one_line(field.description or declared[name].comment).replace("|", "\\|")
        kind = code(kind.removesuffix(" | None")) + limits_text(field)
        rows.append(f"| `{name}` | {kind} | {default_text(cls, name)} | {meaning} |")
    return "\n".join(["| Field | Type | Default | Meaning |", "|---|---|---|---|", *rows]) if rows else ""


def methods(cls: type) -> str:
    nodes = {
        node.name: (node, base.__module__)
        for base in own_classes(cls)
        for node in definitions(base.__module__)[base.__name__].body
        if isinstance(node, ast.FunctionDef) and node.name in METHODS
    }
    lines = [
        f"- `{one_line(signature(*each))}` {one_line(ast.get_docstring(each[0]) or '')}" for each in nodes.values()
    ]
    return "\n".join(line.rstrip() for line in lines)


def shown_attributes(cls: type) -> dict[str, list[type]]:
    """With the classes that each holds. What is kept only in memory is left out, unless it is of a public class."""
    held = {field: classes_in(hints(cls)[field.name]) for field in dataclasses.fields(cls)}
    return {
        field.name: classes
        for field, classes in held.items()
        if not field.name.startswith("_") and (field.metadata.get("stored", True) or any(map(is_public, classes)))
    }


def links(classes: list[type]) -> str:
    return " or ".join(f"[{cls.__name__}](#{anchor(cls, cls.__name__)})" for cls in classes)


def attributes(cls: type) -> str:
    declared, parts = declarations(cls), []
    for name, classes in shown_attributes(cls).items():
        about = "; ".join(filter(None, [links(classes), one_line(declared[name].comment).removesuffix(".")]))
        parts.append(f"`{name}` ({about})" if about else f"`{name}`")
    return textwrap.fill(", ".join(parts) + ".", 120, **WHOLE_WORDS)


def reached(start: list[type]) -> list[type]:
    """Those classes and, in turn, the classes in their fields."""
    found = list(dict.fromkeys(start))
    for cls in found:
        if issubclass(cls, BaseModel):
            held = [classes_in(field.annotation) for field in cls.model_fields.values()]
        else:
            held = list(shown_attributes(cls).values())
        found += dict.fromkeys(new for classes in held for new in classes if new not in found)
    return found


def title(cls: type) -> str:
    """With its package, since several results share a name."""
    if not is_public(cls):
        return f"{cls.__module__.split('.')[1]}: {cls.__name__}"
    return cls.__name__ + " settings" * (cls.__name__.lower() in parafovea.__all__)  # or Search would link to search


def anchor(value: object, name: str) -> str:
    return re.sub(":? ", "-", title(value) if isinstance(value, type) else name).lower()


def is_public(cls: type) -> bool:
    return getattr(parafovea, cls.__name__, None) is cls


def class_entry(cls: type) -> Iterator[str]:
    yield f"### {title(cls)}"
    yield docstring(cls)
    if issubclass(cls, BaseModel):
        yield field_table(cls)
    elif dataclasses.is_dataclass(cls):
        yield attributes(cls)
    yield methods(cls)


def entry(name: str) -> Iterator[str]:
    value = getattr(parafovea, name)
    if isinstance(value, type):
        yield from class_entry(value)
    elif callable(value):
        yield f"### {name}"
        yield f"```python\n{signature(definitions(value.__module__)[value.__name__], value.__module__)}\n```"
        yield inspect.getdoc(value) or ""
        if returned := classes_in(hints(value)["return"]):
            yield f"Returns {links(returned)}."
    else:
        yield f"### `{name}`\n\nThe release, as text."


def page() -> str:
    tasks = {task: names.split() for task, names in TASKS.items()}
    if odd := set(parafovea.__all__) ^ {name for names in tasks.values() for name in names}:
        raise ValueError(f"TASKS in scripts/write_reference.py and __init__.pyi differ in {', '.join(sorted(odd))}")
    public = [getattr(parafovea, name) for names in tasks.values() for name in names]
    specs = [value for value in public if isinstance(value, type) and issubclass(value, Spec)]
    returned = [cls for value in public if inspect.isfunction(value) for cls in classes_in(hints(value)["return"])]
    others = {
        "Options and nested settings": reached([*OPTIONS, *specs]),
        "Results": reached(returned),
    }
    linked = {name: f"[`{name}`](#{anchor(getattr(parafovea, name), name)})" for name in parafovea.__all__}
    index = [f"| {task} | {', '.join(linked[name] for name in names)} |" for task, names in tasks.items()]
    parts = [INTRODUCTION.rstrip(), "\n".join(["| Task | Names |", "|---|---|", *index])]
    for task, names in tasks.items():
        parts += [f"## {task}", *(part for name in names for part in entry(name))]
    written = {value for value in public if isinstance(value, type)}
    for heading, classes in others.items():
        parts += [f"## {heading}", *(part for cls in classes if cls not in written for part in class_entry(cls))]
        written |= set(classes)
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
