"""What every format reader returns: an array as its file holds it, before its axes are named."""

import math
import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from parafovea.compute.memory import require_memory
from parafovea.errors import InputError
from parafovea.io.sources import shape_text

Array = NDArray[Any]
Take = Callable[[int, int, int], Array]
"""(axis, start, stop) -> that range of one stored axis, and the whole of the others."""

Spacing = tuple[float | None, ...]

MM_PER_UNIT = {"m": 1e3, "cm": 10.0, "mm": 1.0, "inch": 25.4, "nm": 1e-6} | dict.fromkeys(
    ("um", "µm", "\\u00b5m", "micron", "microns"), 1e-3
)


@dataclass(frozen=True)
class Stored:
    label: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    take: Take
    axes: str | None = None
    """The axes as the file or its format states them."""
    spacing_mm: Spacing | None = None
    """In stored order: of every axis, of the axes of one image, or of rows and columns alone."""
    patients: tuple[int, ...] | None = None
    notes: tuple[str, ...] = ()
    names: Sequence[str] | None = None
    """The file behind each index of the first axis."""
    files: Sequence[Path] = ()
    """Of DICOM: one file in all, or one for each index of the first axis."""
    from_matlab: bool = False
    volume_fault: str | None = None
    """Why the slices do not make one evenly spaced volume."""

    def __post_init__(self) -> None:
        if self.dtype.kind == "c":
            raise InputError(f"{self.label} holds complex numbers: save their magnitude or real part")
        if self.dtype.kind not in "biuf":
            raise InputError(f"{self.label} holds text, records or objects: save a plain numeric array")
        if 0 in self.shape:
            raise InputError(f"{self.label} is empty ({shape_text(self.shape)}): save the images again")
        if not 2 <= len(self.shape) <= 4:
            raise InputError(
                f"{self.label} has the shape ({shape_text(self.shape)}), and images have 2 to 4 axes: "
                "reshape it to (images, rows, columns) or (images, slices, rows, columns)"
            )


class LoadedWhole:
    """A `Take` for formats that cannot be read in parts. It loads at the first read, once."""

    def __init__(self, load: Callable[[], Array]) -> None:
        self._load = load
        self._array: Array | None = None
        self._lock = threading.Lock()

    def __call__(self, axis: int, start: int, stop: int) -> Array:
        with self._lock:
            if self._array is None:
                self._array = self._load()
        return self._array[along(axis, start, stop)].copy()

    def __reduce__(self) -> tuple[type[Self], tuple[Callable[[], Array]]]:
        return type(self), (self._load,)


def along(axis: int, start: int, stop: int) -> tuple[slice, ...]:
    return (*[slice(None)] * axis, slice(start, stop))


def require_room(label: str, shape: Sequence[int], itemsize: int) -> None:
    """Refuse an array that cannot be held twice: as decoded, and as handed on."""
    require_memory(
        2 * math.prod(shape) * itemsize,
        what=f"loading {label} ({shape_text(shape)})",
        fix="store it as many smaller images in a .npy, .zarr or folder, which are read in parts",
    )


def group_numbers(patients: Iterable[Hashable]) -> tuple[int, ...]:
    """Replace identifiers by 0, 1, 2, ... in order of first appearance."""
    numbers: dict[Hashable, int] = {}
    return tuple(numbers.setdefault(patient, len(numbers)) for patient in patients)


def same_spacing(first: Spacing | None, second: Spacing | None, *, tolerance: float = 1e-4) -> bool:
    if first is None or second is None or len(first) != len(second):
        return first == second
    return all(math.isclose(a or 0, b or 0, rel_tol=tolerance) for a, b in zip(first, second, strict=True))


def spacing_text(spacing_mm: Spacing | None) -> str:
    stated = [step for step in spacing_mm or () if step]
    return f"a spacing of {shape_text(stated)} mm" if stated else "no spacing"


def grey(label: str, pixels: Array) -> Array:
    """The one grey channel of pixels whose last axis is grey and alpha, RGB or RGBA."""
    channels = pixels.shape[-1]
    if channels in (2, 4):
        alpha = pixels[..., -1]
        if alpha.min() != alpha.max():
            raise InputError(f"{label} has transparency or a second channel: export it as plain grey")
        pixels = pixels[..., :-1]
    if channels > 4 or (pixels != pixels[..., :1]).any():
        raise InputError(f"{label} is in colour, and only grey images can be measured: export it as grey")
    return pixels[..., 0]
