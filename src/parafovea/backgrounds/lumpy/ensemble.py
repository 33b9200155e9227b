"""What lumpy images and lumpy volumes share: their random draws, their grey levels and their notes."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from parafovea.backgrounds.lumpy.model import Lumpy
from parafovea.backgrounds.lumpy.population import Population
from parafovea.compute.arrays import Array, Device, namespace_of
from parafovea.compute.random import Stream, trial_rng
from parafovea.geometry import Grid

NOTABLE_WRAPPING = 0.02


class _Chances(NamedTuple):
    keys: list[int]
    direction: float | None
    grey: float
    noise: int


def finish(images: Array, chances: Sequence[_Chances], models: Sequence[Lumpy]) -> Array:
    """Detector noise and grey levels, in place. Each image has its chances and its model, with the same grey levels."""
    if any(noise_sds := [model.noise_sd for model in models]):
        from parafovea.compute.noise import white_noise

        xp, keys = namespace_of(images), np.array([each.noise for each in chances], np.uint64)
        sds = xp.reshape(xp.asarray(noise_sds, dtype=xp.float32), (-1,) + (1,) * (images.ndim - 1))
        images += sds * white_noise(images.shape[1:], keys, xp)
    return grey.apply(images, np.array([each.grey for each in chances])) if (grey := models[0].grey) else images


@dataclass(frozen=True, eq=False)
class LumpyEnsemble(ABC):
    model: Lumpy
    grid: Grid
    device: Device = "cpu"
    workers: int | None = 1

    @cached_property
    def populations(self) -> list[Population]:
        return [layer.population for layer in self.model.layers.values()]

    @property
    def mean(self) -> float:
        grey = self.model.grey
        return float(np.mean(grey.mean)) if grey else sum(population.mean for population in self.populations)

    @property
    def mean_is_a_level(self) -> bool:
        return min(self.model.grey.mean) > 0 if self.model.grey else True

    @property
    def digests(self) -> Mapping[str, str]:
        """None: a model file's values are all in the settings."""
        return {}

    def _chances(self, seed: int, index: int) -> _Chances:
        bits = trial_rng(seed, Stream.BACKGROUND, index).bit_generator
        turn, grey, *keys, noise = bits.random_raw(3 + len(self.populations)).tolist()
        direction = 2 * math.pi * (turn >> 11) * 2.0**-53 if self.model.orientation == "favoured" else None
        return _Chances(keys, direction, (grey >> 11) * 2.0**-53, noise)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        return (*self.origin_notes(), *self._observer_notes())

    def origin_notes(self) -> Iterator[str]:
        if fitted := self.model.fitted:
            yield f"The model starts from a fit by parafovea to {fitted.to}; its parameters are not a paper's."
            yield from fitted.scale_notes(self.grid)

    def _observer_notes(self) -> Iterator[str]:
        model = self.model
        yield "Lumpy images are not Gaussian. A closed-form d′ does not need that, but its AUC assumes normal scores."
        if model.fitted:
            yield "A fit matches texture features, not the spectrum: d′ on it can differ widely from d′ on real images."
        if model.grey:
            yield (
                "Each image is scaled to its own mean and sd, so observers ignore its mean, and the spectrum is "
                "approximate. --trials measures d′ on the images themselves."
            )
        if not model.noise_sd:
            yield "The model has no detector noise, which flatters prewhitening observers: background.noise_sd adds it."
        if not model.periodic and abs(excess := self.wrapping_excess()) > NOTABLE_WRAPPING:
            yield (
                "The closed form takes the images as periodic, and they are not. For NPW and a Gaussian signal with "
                f"σ = {self._broad_sigma_px:.3g} pixels, that makes d′ {abs(excess):.0%} too "
                f"{'high' if excess > 0 else 'low'}: use --trials, a larger shape, or background.periodic = true."
            )

    @property
    def _broad_sigma_px(self) -> float:
        side = min(self.grid.shape[-2:])
        return min(10.0, side / 8) if side <= 256 else side / 25

    @abstractmethod
    def wrapping_excess(self) -> float:
        """The share by which the closed form overstates NPW's d′ for a broad signal, if images are not periodic."""
