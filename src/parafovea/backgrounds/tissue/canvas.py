"""The periodic sheets that an image is cut from: a fine one, and a coarse one that reaches far past the edges."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from parafovea.compute import fft
from parafovea.compute.arrays import Floats
from parafovea.compute.splines import spline_basis

Spectrum = NDArray[Any]
SMALLEST_SIDE_PX = 256
FINE_MARGIN_PX = 32
COARSE_MARGIN_PX = 700
COARSE_STEP_PX = 8
_RINGS = 1200
RADII = (np.arange(1024) / _RINGS) ** 2
"""Radial profiles are worked out at these frequencies, in cycles per pixel."""


class Sheet:
    """Frequencies of a half spectrum, in cycles per pixel of the image."""

    def __init__(self, shape: tuple[int, int], step_px: int = 1) -> None:
        self.shape, self.step_px = shape, step_px
        self.down = np.fft.fftfreq(shape[0], step_px).astype(np.float32)[:, None]
        self.across = np.fft.rfftfreq(shape[1], step_px).astype(np.float32)
        self.radius = np.hypot(self.down, self.across)
        self.cos, self.sin = (each / np.maximum(self.radius, 1e-9) for each in (self.across, self.down))
        self.cos2, self.sin2 = self.cos**2 - self.sin**2, 2 * self.cos * self.sin
        # The inverse transform drops the imaginary half of the columns that are their own mirror image.
        self._white_power = (2 * math.prod(shape) / fft.column_multiplicity(shape[1])).astype(np.float32)
        self._ring = np.rint(np.sqrt(self.radius) * _RINGS).astype(np.intp)

    def radial(self, profile: Floats) -> Floats:
        """A profile over `RADII`, at each frequency."""
        gain: Floats = profile.astype(np.float32).take(self._ring)
        return gain

    def along(self, direction: float) -> Floats:
        """1 for waves that travel in this direction, and −1 for those across it."""
        alignment: Floats = self.cos2 * math.cos(2 * direction) + self.sin2 * math.sin(2 * direction)
        return alignment

    def white(self, rng: np.random.Generator) -> Spectrum:
        """The transform of white noise with unit variance."""
        size, turn = rng.random((2, *self.radius.shape), np.float32)
        size, turn = np.sqrt(np.log(1 - size) * -self._white_power), turn * (2 * np.pi)
        noise = np.empty(size.shape, np.complex64)
        noise.real, noise.imag = size * np.cos(turn), size * np.sin(turn)
        return noise

    def image(self, spectrum: Spectrum) -> Floats:
        """It may overwrite `spectrum`."""
        image: Floats = fft.irfft2(spectrum, self.shape[1])
        return image

    def variance(self, gain: Floats) -> float:
        """Of white noise through this filter."""
        return float(np.square(gain).sum(axis=0) @ fft.column_multiplicity(self.shape[1])) / math.prod(self.shape)

    def field(self, gain: Floats, rng: np.random.Generator) -> Floats:
        """Gaussian noise with unit variance."""
        return self.image(self.white(rng) * (gain / math.sqrt(self.variance(gain))))


@dataclass(frozen=True, eq=False)
class Canvas:
    shape: tuple[int, int]
    fine: Sheet
    coarse: Sheet
    splines: tuple[Any, ...]

    @property
    def area(self) -> float:
        """Of the fine sheet, in squares of 256 × 256 pixels."""
        return math.prod(self.fine.shape) / 256**2

    def enlarged(self, coarse: Floats) -> Floats:
        """The part of a coarse image that lies under the fine sheet, by cubic B-splines."""
        down, across = self.splines
        fine: Floats = down @ np.ascontiguousarray((across @ coarse[: down.shape[1], : across.shape[1]].T).T)
        return fine

    def cut(self, fine: Floats) -> Floats:
        return fine[: self.shape[0], : self.shape[1]]


@lru_cache(maxsize=2)
def canvas_for(shape: tuple[int, int]) -> Canvas:
    rows, cols = (scipy.fft.next_fast_len(max(side, SMALLEST_SIDE_PX) + FINE_MARGIN_PX, real=True) for side in shape)
    down, across = (
        scipy.fft.next_fast_len((side + COARSE_MARGIN_PX) // COARSE_STEP_PX, real=True) for side in (rows, cols)
    )
    splines = tuple(
        spline_basis(np.arange(side) / COARSE_STEP_PX, np.arange(-3.0, side // COARSE_STEP_PX + 5), 3).astype(
            np.float32
        )
        for side in (rows, cols)
    )
    return Canvas(shape, Sheet((rows, cols)), Sheet((down, across), COARSE_STEP_PX), splines)
