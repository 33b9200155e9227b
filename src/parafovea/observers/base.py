"""The contract of an observer."""

import hashlib
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Protocol

import numpy as np
from pydantic import Field

from parafovea.compute.arrays import Array, Floats, matrix_product, namespace_of, to_host
from parafovea.geometry import Display, Grid, Layers
from parafovea.spec import Spec
from parafovea.spectra import NoiseSpectrum

Scorer = Callable[[Array], Floats]
"""wᵀg for each of (count, slices, rows, cols) float32 images."""


@dataclass(frozen=True, eq=False)
class Template(ABC):
    """A linear template w, for a signal s of amplitude 1 at the image's centre.

    Where the noise has no power at f = 0, w is meant for images whose mean has been removed.
    """

    response: float
    """wᵀs."""
    noise_variance: float
    """wᵀKw."""
    channel_variance: float
    """What noise in the observer's own channels adds to the variance of its score."""
    grid: Grid

    @property
    def dprime(self) -> float:
        """wᵀs / √(wᵀKw + channel variance). Infinite if the signal reaches where there is no noise."""
        if self.response <= 0:
            return 0.0
        variance = self.noise_variance + self.channel_variance
        return self.response / math.sqrt(variance) if variance > 0 else math.inf

    @abstractmethod
    def slices(self, which: slice) -> Floats:
        """(slices, rows, cols) of w."""

    def central_slice(self) -> Floats:
        plane: Floats = self.slices(slice(self.grid.centre[0], self.grid.centre[0] + 1))[0]
        return plane

    @abstractmethod
    def scorer(self, xp: Any = np) -> Scorer: ...


class Observer(Protocol):
    def template(self, signal: Layers, noise: NoiseSpectrum, display: Display) -> Template: ...


class Calibration(Spec):
    """What `calibrate` found. It counts only while the observer still has these values."""

    source: str
    observer_sha256: str


class ObserverBase(Spec):
    not_calibrated: ClassVar[set[str]] = {"calibration"}
    """Keys that may change without undoing a calibration."""

    internal_noise: float = Field(
        0.0, ge=0, description="K: noise on the decision, in sds of the score. It divides d′ by √(1 + K²)."
    )
    calibration: Calibration | None = None

    @property
    def efficiency(self) -> float:
        """What internal noise multiplies d′ by."""
        return 1 / math.hypot(1, self.internal_noise)

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json(exclude=self.not_calibrated, exclude_none=True).encode()).hexdigest()

    @property
    def calibrated(self) -> bool:
        return self.calibration is not None and self.calibration.observer_sha256 == self.digest


@dataclass(frozen=True, eq=False)
class LayeredTemplate(Template):
    layers: Callable[[], Layers]
    """Made on demand: a closed form needs no pixels."""
    ignores_mean: bool = False

    def slices(self, which: slice) -> Floats:
        layers = self.layers().on(self.grid)
        return Layers(layers.profiles[:, which], layers.planes).dense()

    def scorer(self, xp: Any = np) -> Scorer:
        layers = self.layers().on(self.grid)
        planes = layers.planes.reshape(len(layers.planes), -1)
        # Wide channels on a small image are nearly constant, and float32 would lose all else beside that.
        means = planes.mean(axis=1)
        levels = means @ layers.profiles
        if self.ignores_mean and levels.all():
            levels -= levels.mean()
        planes = np.vstack([planes - means[:, None], np.ones(planes.shape[1])])
        profiles = np.vstack([layers.profiles, levels])
        used = np.flatnonzero(profiles.any(axis=0))
        span = slice(used[0], used[-1] + 1) if used.size else slice(0, 1)
        scale = np.abs(planes).max(axis=1, keepdims=True).clip(1e-300)  # keeps them in the range of float32
        return partial(_score_layers, xp.asarray(planes / scale, dtype=xp.float32), profiles * scale, span)


def _score_layers(planes: Array, profiles: Floats, span: slice, images: Array) -> Floats:
    xp = namespace_of(images)
    slices = xp.reshape(images, (*images.shape[:2], -1))[:, span, :]
    if 1 in slices.shape[:2]:  # then it is one matrix, with no copy
        responses = matrix_product(xp.reshape(slices, (-1, slices.shape[2])), planes.T)
        responses = xp.reshape(responses, (*slices.shape[:2], -1))
    else:
        responses = slices @ planes.T
    scores: Floats = np.einsum("nzr,rz->n", to_host(responses).astype(np.float64), profiles[:, span])
    return scores
