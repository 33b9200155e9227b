"""One recording of gaze, whichever tracker made it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from parafovea.compute.arrays import Floats
from parafovea.io.tables import digest_of

_STEPS_IN_A_GAP = 3.5
_LONGEST_SACCADE_S = 0.1


@dataclass(frozen=True, eq=False)
class Fixations:
    rows: Floats
    """(fixations, 4): start_s, end_s, x and y, in order of start."""
    eyes: list[str] | None = None
    """Where the tracker marks each eye apart."""
    chosen: NDArray[np.bool_] | None = None
    """Those of one eye at a time. The nearer of two eyes would put every signal too close."""

    @property
    def of_one_eye(self) -> Floats:
        return self.rows if self.chosen is None else self.rows[self.chosen]


@dataclass(frozen=True, eq=False)
class Recording:
    """Positions are from the screen's top left corner, with y downwards."""

    name: str
    time_s: Floats
    """On the tracker's clock, never falling."""
    x: Floats
    y: Floats
    """NaN where the eye was lost."""
    format: str = "arrays"
    unit: Literal["px", "screen", "unstated"] = "px"
    """Screen pixels, or fractions of a screen whose size is unknown. `read_recording` decides an unstated one."""
    fixations: Fixations | None = None
    """The tracker's own."""
    markers: list[tuple[float, str]] = field(default_factory=list)
    screen_px: tuple[float, float] | None = None
    pixels_per_degree: float | None = None
    """As the file states it."""
    notes: list[str] = field(default_factory=list)

    @cached_property
    def step_s(self) -> float:
        return typical_step(self.time_s)

    @cached_property
    def valid(self) -> NDArray[np.bool_]:
        return np.isfinite(self.x) & np.isfinite(self.y)

    @cached_property
    def _follows(self) -> NDArray[np.bool_]:
        """Whether each sample but the first comes without a gap after the one before."""
        return np.diff(self.time_s) <= _STEPS_IN_A_GAP * self.step_s

    @property
    def duration_s(self) -> float:
        """From the first sample to the end of the last, with any pauses."""
        spans = self.spans(np.ones(len(self.time_s), bool)) if len(self.time_s) else self.tracked
        return float(spans[-1, 1] - spans[0, 0]) if len(spans) else 0.0

    def off_screen(self, x: Floats, y: Floats) -> NDArray[np.bool_]:
        """As far as the screen's size is known."""
        width, height = (1, 1) if self.unit == "screen" else self.screen_px or (np.inf, np.inf)
        return (x < 0) | (y < 0) | (x > width) | (y > height)

    def runs(self, mask: NDArray[np.bool_]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The first and last sample of each unbroken run in `mask`."""
        joined = mask[1:] & mask[:-1] & self._follows
        return np.flatnonzero(mask & ~np.r_[False, joined]), np.flatnonzero(mask & ~np.r_[joined, False])

    def spans(self, mask: NDArray[np.bool_]) -> Floats:
        """(runs, 2): the start and end of each run, in seconds."""
        first, last = self.runs(mask)
        return np.column_stack([self.time_s[first], self.time_s[last] + self.step_s])

    @cached_property
    def tracked(self) -> Floats:
        """(spans, 2): when the eye's position is known. With no samples, the fixations and saccades between them."""
        if len(self.time_s) or self.fixations is None:
            return self.spans(self.valid)
        spans = self.fixations.of_one_eye[:, :2].copy()
        spans[:-1, 1] = np.where(spans[1:, 0] - spans[:-1, 1] <= _LONGEST_SACCADE_S, spans[1:, 0], spans[:-1, 1])
        return spans

    @property
    def digest(self) -> str:
        return digest_of(self.time_s, self.x, self.y, self.fixations and self.fixations.rows, self.markers)


def typical_step(times: Floats) -> float:
    """The median step. Repeated time stamps are passed over."""
    steps = np.diff(times[:100_000])
    return float(np.median(steps[steps > 0])) if (steps > 0).any() else 0.0


def mean_of_eyes(positions: Floats) -> Floats:
    """(samples, eyes, 2) to (samples, 2), from the eyes that are tracked."""
    if positions.shape[1] == 1:
        return positions[:, 0]
    left, right = positions[:, 0], positions[:, 1]
    return np.where(np.isnan(left), right, np.where(np.isnan(right), left, (left + right) / 2))
