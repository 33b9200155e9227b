"""Cutting regions or blocks out of one image."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat

from parafovea.compute.arrays import Floats
from parafovea.documents import Document
from parafovea.errors import InputError
from parafovea.geometry import Grid, Shape, Spacing, describe_shape
from parafovea.spec import Spec
from parafovea.texture.breast import Mask, Outline, outline_breast

PREVIEW_SIDE_PX = 400
ASSUMED_LONG_SIDE_MM = 240.0
"""Of a film whose pixel size is unknown. It sets only the margins."""
MOST_FLAT = 0.01
"""The share of a region that may sit at the whole image's lowest or highest value."""
MOST_ENLARGEMENT = 2.0


class RegionOptions(Spec):
    size: Shape = (256, 256)
    pixel_mm: PositiveFloat | None = Field(None, description="Resample to square pixels of this size.")
    spacing_mm: Spacing | None = Field(None, description="The images' own, in place of any that their files state.")
    overlap: float = Field(0, ge=0, le=0.9, description="The share of a side that neighbours may have in common.")
    per_image: int | None = Field(None, ge=1, description="Keep the most central ones.")
    skin_margin_mm: float = Field(10, ge=0, le=100)


@dataclass(frozen=True, eq=False)
class Cut:
    regions: NDArray[Any]
    origins: list[tuple[int, ...]]
    """Each region's first voxel, in the image as resampled."""
    spacing_mm: tuple[float, ...] | None
    shape: tuple[int, ...]
    preview: Floats
    outline: Outline
    """On the preview's pixels."""


@dataclass(frozen=True)
class CutImage:
    image: str
    patient: int
    """An anonymous number."""
    origins: list[tuple[int, ...]]


@dataclass(frozen=True, kw_only=True)
class CutRegions(Document):
    path: str
    count: int
    shape: tuple[int, ...]
    spacing_mm: tuple[float, ...] | None
    patients: int
    overlays: list[str]
    images: list[CutImage]
    notes: list[str]
    settings: dict[str, Any]


def _resized(plane: NDArray[Any], shape: tuple[int, ...], *, scale: tuple[float, ...] | None = None) -> Floats:
    """With a `scale`, by exactly that, with Lanczos's filter against aliasing. Without, by block means."""
    from PIL import Image

    box = (
        None
        if scale is None
        else (0, 0, min(shape[1] / scale[1], plane.shape[1]), min(shape[0] / scale[0], plane.shape[0]))
    )
    method = Image.Resampling.BOX if scale is None else Image.Resampling.LANCZOS
    return np.asarray(Image.fromarray(plane.astype(np.float32)).resize((shape[1], shape[0]), method, box))


def _enlarged(mask: Mask, shape: tuple[int, ...]) -> Mask:
    rows, cols = (
        ((np.arange(new) + 0.5) * old / new).astype(np.intp) for new, old in zip(shape, mask.shape[-2:], strict=True)
    )
    return mask[..., rows, :][..., cols]


def _resampled(volume: NDArray[Any], grid: Grid, pixel_mm: float, name: str) -> tuple[NDArray[Any], Grid]:
    if grid.spacing_mm is None:
        raise InputError(f"{name} states no pixel size, so it cannot be resampled: give spacing_mm")
    scale = tuple(step / pixel_mm for step in grid.spacing_mm[-2:])
    if max(scale) > MOST_ENLARGEMENT:
        raise InputError(
            f"{name} has pixels of {max(grid.spacing_mm[-2:]):g} mm, with no detail at {pixel_mm:g} mm: raise pixel_mm"
        )
    shape = tuple(
        max(1, math.floor(length * factor + 1e-9)) for length, factor in zip(grid.shape[-2:], scale, strict=True)
    )
    if shape != grid.shape[-2:]:
        volume = np.stack([_resized(plane, shape, scale=scale) for plane in volume])
    return volume, Grid((*grid.shape[:-2], *shape), (*grid.spacing_mm[:-2], pixel_mm, pixel_mm))


def _places(usable: Mask, size: tuple[int, int], overlap: float) -> list[tuple[int, int]]:
    """Windows wholly inside `usable`, packed in rows, from whichever first row gives most."""
    rows, cols = size
    step_y, step_x = (max(1, round(side * (1 - overlap))) for side in size)
    blocked = np.pad(np.cumsum(~usable, axis=0, dtype=np.int32), ((1, 0), (0, 0)))
    changes = np.diff(blocked[rows:] == blocked[:-rows], axis=1, prepend=False, append=False)

    def in_row(top: int) -> list[tuple[int, int]]:
        spans = [
            (start, stop - cols)
            for start, stop in changes[top].nonzero()[0].reshape(-1, 2).tolist()
            if stop - start >= cols
        ]
        return [
            (top, x) for first, last in spans for x in range(first + (last - first) % step_x // 2, last + 1, step_x)
        ]

    last_top = len(usable) - rows
    firsts = range(0, min(step_y, last_top + 1), max(1, step_y // 64))
    layouts = [[place for top in range(first, last_top + 1, step_y) for place in in_row(top)] for first in firsts]
    most = max(map(len, layouts), default=0)
    best = [layout for layout in layouts if len(layout) == most]
    return best[len(best) // 2] if best else []


def cut_regions(
    image: NDArray[Any], spacing_mm: tuple[float, ...] | None, options: RegionOptions, *, mask: Mask | None, name: str
) -> Cut:
    """`mask` says where regions may lie, in the image's own pixels. Without it the image must show a breast."""
    grid = Grid.of(image.shape, options.spacing_mm or spacing_mm)
    if len(options.size) > grid.ndim:
        raise InputError(f"{name} is 2D, and size {describe_shape(options.size)} is a block: give one or two numbers")
    volume = image.reshape(grid.volume_shape)
    clipped = (volume == volume.min()) | (volume == volume.max())
    if options.pixel_mm:
        volume, grid = _resampled(volume, grid, options.pixel_mm, name)
    plane = grid.shape[-2:]
    preview, outline = _outline(volume, grid, options, mask, name)
    allowed = outline.usable[None] if mask is None else mask.reshape(-1, *mask.shape[-2:])
    allowed, clipped = np.broadcast_to(_enlarged(allowed, plane), volume.shape), _enlarged(clipped, plane)
    slices, rows, cols = Grid(options.size).volume_shape
    windows = [
        (slice(z, z + slices), slice(y, y + rows), slice(x, x + cols))
        for z in range(0, len(volume) - slices + 1, max(1, round(slices * (1 - options.overlap))))
        for y, x in _places(np.logical_and.reduce(allowed[z : z + slices]), (rows, cols), options.overlap)
    ]
    windows = [each for each in windows if clipped[each].mean() <= MOST_FLAT and np.ptp(volume[each]) > 0]
    origins = np.array([[axis.start for axis in each] for each in windows], np.intp).reshape(-1, 3)
    chosen = np.arange(len(windows))
    if options.per_image and windows:
        remoteness = np.linalg.norm((origins - origins.mean(axis=0)) * grid.steps_px, axis=1)
        chosen = np.sort(np.argsort(remoteness, kind="stable")[: options.per_image])
    regions = np.array([volume[windows[index]] for index in chosen], volume.dtype).reshape(-1, *options.size)
    spacing = grid.spacing_mm and grid.spacing_mm[-len(options.size) :]
    return Cut(
        regions, [tuple(row[-grid.ndim :]) for row in origins[chosen].tolist()], spacing, grid.shape, preview, outline
    )


def _outline(
    volume: NDArray[Any], grid: Grid, options: RegionOptions, mask: Mask | None, name: str
) -> tuple[Floats, Outline]:
    height, width = grid.shape[-2] * grid.steps_px[1], grid.shape[-1]
    factor = max(1, max(height, width) / PREVIEW_SIDE_PX)
    small = max(1, round(height / factor)), max(1, round(width / factor))
    preview = _resized(volume[0] if len(volume) == 1 else volume.mean(axis=0), small)
    if mask is not None:
        shown = _enlarged(np.logical_or.reduce(mask.reshape(-1, *mask.shape[-2:])), small)
        return preview, Outline(shown, np.zeros_like(shown), shown)
    pixel_mm = grid.spacing_mm[-1] * factor if grid.spacing_mm else ASSUMED_LONG_SIDE_MM / max(small)
    outline = outline_breast(preview, pixel_mm, skin_margin_mm=options.skin_margin_mm)
    if outline is None:
        raise InputError(
            f"{name} does not show a bright breast against dark air: give a mask, or the mask `all` for the whole image"
        )
    return preview, outline
