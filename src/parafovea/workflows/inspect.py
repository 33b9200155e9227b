"""`parafovea inspect`."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from parafovea.compute.arrays import Floats, blocks
from parafovea.compute.parallel import parallel_map
from parafovea.documents import Document
from parafovea.io import read_images


@dataclass(frozen=True, kw_only=True)
class Inspection(Document):
    reading: str
    shape: tuple[int, ...]
    dtype: str
    spacing_mm: tuple[float, ...] | None
    min: float
    max: float
    mean: float
    slice_means: list[float]
    """Of every 2D plane, in order."""
    patients: int | None
    notes: list[str]


def inspect(
    path: str | Path, *, axes: str | None = None, series: str | None = None, workers: int | None = None
) -> Inspection:
    """What a file or folder is read as: its shape, pixel size and range of grey levels."""
    images = read_images(path, axes=axes, series=series)

    def look(block: slice) -> tuple[float, float, Floats]:
        planes = images.read(block.start, block.stop).reshape(-1, math.prod(images.image_shape[-2:]))
        return planes.min().item(), planes.max().item(), planes.mean(axis=1, dtype=np.float64)

    parts = blocks(len(images), math.prod(images.image_shape), block_size=1 << 20)
    lows, highs, means = zip(*parallel_map(look, parts, workers=workers, label="Reading images"), strict=True)
    slice_means = np.concatenate(means)
    constant = ["It is constant, so no other command can use it."] if min(lows) == max(highs) else []
    return Inspection(
        reading=images.reading,
        shape=images.shape,
        dtype=str(images.dtype),
        spacing_mm=images.spacing_mm,
        min=min(lows),
        max=max(highs),
        mean=float(slice_means.mean()),
        slice_means=slice_means.tolist(),
        patients=len(set(images.patients)) if images.patients else None,
        notes=[*images.notes, *constant],
    )
