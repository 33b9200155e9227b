"""The places that a search scores."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from parafovea.compute.arrays import Floats
from parafovea.geometry import Grid

Voxel = tuple[int, int, int]
SAMPLES_PER_WIDTH = 4
MOST_PLACES = 5_500_000


@dataclass(frozen=True)
class Lattice:
    """Evenly spaced points over the whole image. In each trial it is shifted so that one lies on the signal."""

    grid: Grid
    slice_step: int
    shape: tuple[int, int]
    """Points down and across a slice. They need not divide its rows and columns."""
    first: Voxel
    last: Voxel
    """The box in which a signal can be."""
    widths: tuple[float, float, float]
    """Of the foveal response's correlation at half height, in voxels."""

    @classmethod
    def fitting(
        cls, grid: Grid, widths: tuple[float, float, float], first: Voxel, last: Voxel, spacing_px: float | None
    ) -> Self:
        """As fine as the foveal response needs, unless that is more than `MOST_PLACES`."""
        from scipy.fft import next_fast_len

        slices, rows, cols = grid.volume_shape
        step, down, across = (max(1.0, width / SAMPLES_PER_WIDTH) for width in widths)
        if spacing_px is None:
            excess = math.sqrt(max(1.0, (slices // int(step)) * (rows / down) * (cols / across) / MOST_PLACES))
            down, across = down * excess, across * excess
        else:
            depth, height, _ = grid.steps_px
            step, down, across = min(step, max(1.0, spacing_px / depth)), max(1.0, spacing_px / height), spacing_px
        shape = min(rows, next_fast_len(round(rows / down) or 1)), min(cols, next_fast_len(round(cols / across) or 1))
        return cls(grid, int(step), shape, first, last, widths)

    @property
    def size(self) -> int:
        """Points in a slice."""
        return self.shape[0] * self.shape[1]

    @property
    def spacing(self) -> tuple[float, float, float]:
        """In voxels."""
        _, rows, cols = self.grid.volume_shape
        return self.slice_step, rows / self.shape[0], cols / self.shape[1]

    @property
    def is_coarse(self) -> bool:
        """Whether peaks of the foveal response can fall between its points."""
        return any(step > max(1.0, width / 2) for step, width in zip(self.spacing, self.widths, strict=True))

    @property
    def log_odds_against(self) -> float:
        """Against any one place. A peak of the likelihood ratio is narrower than the response, by about its d′."""
        sides = zip(self.first, self.last, self.widths, self.spacing, strict=True)
        counts = ((last - first + 1) / max(width / SAMPLES_PER_WIDTH, step) for first, last, width, step in sides)
        return sum(math.log(max(1.0, count)) for count in counts)

    def within(self, margins: Voxel) -> Self:
        """With its box at least so many slices, rows and columns from the borders, along the axes that have room."""
        ends = np.subtract(self.grid.volume_shape, 1)
        first, last = np.maximum(self.first, margins), np.minimum(self.last, ends - margins)
        first, last = np.where(first <= last, [first, last], [self.first, self.last]).tolist()
        return replace(self, first=tuple(first), last=tuple(last))

    def holds(self, location: Voxel) -> bool:
        return all(first <= at <= last for first, at, last in zip(self.first, location, self.last, strict=True))

    def slices_through(self, location: Voxel) -> NDArray[np.intp]:
        start = self.first[0] + (location[0] - self.first[0]) % self.slice_step
        return np.arange(start, self.last[0] + 1, self.slice_step)


@dataclass(frozen=True, eq=False)
class Places:
    """A lattice's points within its box, for one trial. Point 0 of a slice's map is the one at `location`.

    Neighbouring points form a cell, whose points share an eccentricity and so a history of looks.
    """

    lattice: Lattice
    location: Voxel
    cell_px: float

    @cached_property
    def slices(self) -> NDArray[np.intp]:
        return self.lattice.slices_through(self.location)

    def _along(self, axis: int) -> tuple[NDArray[np.intp], Floats]:
        """The index and position of each point, as (cells, points in a cell). The last point fills the last cell."""
        lattice, spacing = self.lattice, self.lattice.spacing[axis]
        at = self.location[axis]
        steps = np.arange(-int((at - lattice.first[axis]) / spacing), int((lattice.last[axis] - at) / spacing) + 1)
        in_cell = min(len(steps), max(1, round(self.cell_px / lattice.grid.steps_px[axis] / spacing)))
        cells = np.pad(steps, (0, -len(steps) % in_cell), "edge").reshape(-1, in_cell)
        return cells % lattice.shape[axis - 1], at + cells * spacing

    @cached_property
    def _axes(self) -> tuple[tuple[NDArray[np.intp], Floats], tuple[NDArray[np.intp], Floats]]:
        return self._along(1), self._along(2)

    @cached_property
    def points(self) -> NDArray[np.intp]:
        """(points in a cell, cells): where each is in a slice's map."""
        (down, _), (across, _) = self._axes
        index = down.T[:, None, :, None] * self.lattice.shape[1] + across.T[None, :, None, :]
        return index.reshape(down.shape[1] * across.shape[1], -1)

    @cached_property
    def _centres(self) -> tuple[Floats, Floats]:
        (_, rows), (_, cols) = self._axes
        return rows.mean(axis=1), cols.mean(axis=1)

    def centre(self, cell: int) -> tuple[float, float]:
        rows, cols = self._centres
        return float(rows[cell // len(cols)]), float(cols[cell % len(cols)])

    def position(self, point: int, cell: int) -> tuple[float, float]:
        (_, rows), (_, cols) = self._axes
        return (
            float(rows[cell // len(cols), point // cols.shape[1]]),
            float(cols[cell % len(cols), point % cols.shape[1]]),
        )

    def distances_px(self, row: float, col: float) -> Floats:
        """From a fixation to each cell."""
        rows, cols = self._centres
        squared: Floats = ((rows[:, None] - row) * self.lattice.grid.steps_px[1]) ** 2 + (cols - col) ** 2
        return np.sqrt(squared).ravel()

    def between(self, first_slice: float, last_slice: float) -> slice:
        """Which of `slices` lie in this range."""
        return slice(int(self.slices.searchsorted(first_slice)), int(self.slices.searchsorted(last_slice, "right")))
