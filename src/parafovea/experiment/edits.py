"""Changing an experiment by dotted keys, which is what flags and sweeps do."""

import itertools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from parafovea.backgrounds.model_files import FAMILIES, MODEL_NAMES
from parafovea.errors import InputError
from parafovea.experiment.schema import Experiment

_ALTERNATIVES = (
    {"amplitude", "contrast"},
    {"sd", "spectral_density"},
    {"diameter_px", "diameter_mm"},
    {"sigma_px", "sigma_mm"},
    {"width_px", "width_mm"},
    {"area_px", "area_mm", "area_deg"},
)
_REPLACES = {key: group - {key} for group in _ALTERNATIVES for key in group} | {
    "pixels_per_degree": {"distance_cm", "pixel_pitch_mm"},
    "distance_cm": {"pixels_per_degree"},
}


def edited(experiment: Experiment, changes: Mapping[str, object], *, origin: str = "") -> Experiment:
    """Set dotted keys, where `*` stands for every signal or observer. A value replaces its alternatives."""
    if not changes:
        return experiment
    data = experiment.settings()
    if "signals" not in experiment.model_fields_set and any(key in changes for key in OWN_BACKGROUNDS):
        del data["signals"]
    if "background.model" in changes:
        data["background"] = _with_model(data["background"], changes["background.model"], origin)
    # A whole table comes before its keys, or it would undo them.
    for key, value in sorted(changes.items(), key=lambda change: change[0] not in _SHORTHANDS):
        if key == "background.model":
            continue
        if key in _SHORTHANDS and any(other.startswith(f"{key}.") for other in changes):
            value = Experiment.parse({key: value}, origin=origin).settings()[key]
        if key.startswith("sweep."):
            data["sweep"][key.removeprefix("sweep.")] = value
        else:
            _assign(data, key, value, key)
    return Experiment.parse(data, origin=origin)


_SHORTHANDS = ("observers", "tasks")
"""Tables that a name or a list of names can stand for."""
OWN_BACKGROUNDS = ("background.images", "background.nps")
_ANY_MODEL = ("shape", "spacing_mm", "transfer")
_ANY_TEXTURE = ("periodic", "grey", "noise_sd")


def _with_model(background: dict[str, Any], model: object, origin: str) -> dict[str, Any]:
    """Another model, which keeps what the user had set of the keys that are not about the texture."""
    if "model" not in background:
        kept = {}
    elif model == background["model"]:
        return background
    else:
        bare = {"model": background["model"]} | ({"layers": background["layers"]} if "layers" in background else {})
        source = {"model": background["based_on"]} if "based_on" in background else bare
        start = Experiment.parse({"background": source}, origin=origin).background.settings()
        keys = _ANY_MODEL if "power-law" in (model, background["model"]) else _ANY_MODEL + _ANY_TEXTURE
        kept = {key: background.get(key) for key in keys if background.get(key) != start.get(key)}
    return Experiment.parse({"background": {"model": model, **kept}}, origin=origin).background.settings()


def _assign(table: dict[str, Any], path: str, value: object, whole_key: str) -> None:
    # Names may hold dots themselves, as in `signals."0.3 mm"`.
    head = max((key for key in table if f"{path}.".startswith(f"{key}.")), key=len, default=path.split(".")[0])
    rest = path[len(head) + 1 :]
    if not rest:
        if _changes_kind(table, head, value, whole_key):
            table.clear()
        for rival in _REPLACES.get(head, ()):
            table.pop(rival, None)
        table[head] = value
        return
    names_a_signal = whole_key == f"signals.{path}" and head != "*"
    if names_a_signal and head not in table and not whole_key.endswith(".kind"):
        raise InputError(f"{whole_key}: there is no signal {head!r}; the signals are {', '.join(table) or 'none'}")
    for child in table.values() if head == "*" else [table.setdefault(head, {})]:
        if not isinstance(child, dict):
            raise InputError(f"{whole_key}: {head} is a value, not a table")
        _assign(child, rest, value, whole_key)


def _changes_kind(table: dict[str, Any], key: str, value: object, whole_key: str) -> bool:
    """The other keys then belong to the kind that is being replaced."""
    if whole_key in OWN_BACKGROUNDS:
        return key not in table
    return key == "kind" and table.get("kind") != value


def sweep_points(experiment: Experiment) -> list[tuple[dict[str, Any], Experiment]]:
    """Every combination of the sweep's values, with its experiment. All are checked before any runs."""
    if not experiment.sweep:
        return [({}, experiment)]
    base = experiment.replace(sweep={})
    combinations = (dict(zip(experiment.sweep, v, strict=True)) for v in itertools.product(*experiment.sweep.values()))
    return [(values, edited(base, values, origin="sweep")) for values in combinations]


_PATH_KEYS = {"images", "nps", "transfer", "slice_transfer", "path", "fixations", "replay"}


def map_paths(data: Any, convert: Callable[[str | Path], str], key: str = "") -> Any:
    """Settings with `convert` applied to every path in them, swept ones included."""
    if isinstance(data, Mapping):
        return {name: map_paths(value, convert, name) for name, value in data.items()}
    if isinstance(data, list):
        return [map_paths(value, convert, key) for value in data]
    is_path = key.rpartition(".")[2] in _PATH_KEYS or (key.endswith("model") and data not in (*MODEL_NAMES, *FAMILIES))
    return convert(data) if isinstance(data, str | Path) and is_path else data
