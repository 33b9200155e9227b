"""One background, and everything that has been computed on it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, product

import numpy as np

from parafovea.backgrounds import AnyBackground, Ensemble, Regions
from parafovea.backgrounds.gaussian_field import GaussianField
from parafovea.backgrounds.tissue.field import TissueField
from parafovea.backgrounds.transfer import Transfer
from parafovea.compute.arrays import Array, Device, Floats, namespace_of
from parafovea.compute.parallel import parallel_map
from parafovea.experiment.wrapping import unwrapped, usual_gradients, wrapping_ratio
from parafovea.geometry import Display, Grid
from parafovea.observers import Observer, Template
from parafovea.signals import Rendered, Signal
from parafovea.spectra import NoiseSpectrum
from parafovea.spectra.resolution import wide_field_and_its_crops

PILOT_VOXELS = 1 << 21
MOST_PILOTS = 32


@dataclass(frozen=True)
class Pairing:
    """All that a template depends on besides the noise. Amplitude and decision noise only scale its d′."""

    observer: Observer
    signal: Signal
    display: Display


@dataclass(frozen=True, eq=False)
class Sensitivity:
    """How a d′ from an estimated spectrum depends on the sample of regions, and on their size."""

    without_group: Floats
    size_ratio: float
    """d′ from regions of this size, over d′ of the wide field that they would be cut from."""


def _by_observer(pairings: Iterable[Pairing]) -> list[list[Pairing]]:
    """One worker takes all of an observer's signals, which share work."""
    alike = defaultdict(list)
    for pairing in dict.fromkeys(pairings):
        alike[pairing.observer].append(pairing)
    return list(alike.values())


class Workbench:
    """Sweeps and fits come back to the same templates, so they are kept."""

    def __init__(self, background: AnyBackground, device: Device = "cpu", workers: int | None = None) -> None:
        self.background, self.device = background, device
        self.workers = 1 if device == "gpu" else workers  # a GPU has one queue, and threads only contend for it
        self.ensemble: Ensemble = background.load(device=device, workers=workers)
        self.transfer = Transfer.load(background, self.ensemble.grid)
        self._rendered: dict[tuple[Signal, Grid], Rendered] = {}
        self._templates: dict[Pairing, Template] = {}
        self._wrapping_ratios: dict[Pairing, float] = {}
        self._sensitivities: dict[Pairing, Sensitivity] = {}

    @property
    def regions(self) -> Regions | None:
        """The user's images, if the spectrum is estimated from them."""
        return self.ensemble if isinstance(self.ensemble, Regions) else None

    def rendered(self, signal: Signal, grid: Grid) -> Rendered:
        if (signal, grid) not in self._rendered:
            sharp, finer_by = signal.render(grid), None
            if sharp.voxel_means and self.transfer.digests:
                finer_by = self.transfer.oversampling(sharp.layers)
                sharp = signal.render(grid.refined(finer_by))
            blurred = self.transfer.blur(sharp.layers, grid, finer_by=finer_by)
            self._rendered[signal, grid] = replace(sharp, layers=blurred)
        return self._rendered[signal, grid]

    def build(
        self, pairings: Iterable[Pairing], noise: NoiseSpectrum, *, workers: int | None = 1, label: str = ""
    ) -> dict[Pairing, Template]:
        """Templates on any spectrum."""
        alike = _by_observer(pairings)
        layers = {each.signal: self.rendered(each.signal, noise.grid).layers for each in chain(*alike)}

        def job(own: list[Pairing]) -> dict[Pairing, Template]:
            return {each: each.observer.template(layers[each.signal], noise, each.display) for each in own}

        parts = parallel_map(job, alike, workers=workers, label=label)
        return {pairing: template for part in parts for pairing, template in part.items()}

    def templates(self, pairings: Iterable[Pairing]) -> dict[Pairing, Template]:
        wanted = list(pairings)
        if new := [pairing for pairing in wanted if pairing not in self._templates]:
            self._templates |= self.build(new, self.ensemble.noise, workers=self.workers, label="Observers")
        return {pairing: self._templates[pairing] for pairing in wanted}

    @property
    def is_periodic(self) -> bool:
        return isinstance(self.ensemble, GaussianField) or bool(getattr(self.background, "periodic", False))

    def pilots(self) -> list[Array]:
        """A few backgrounds, the same for any seed, which the caller may overwrite. Small ones are made only once."""
        if self.ensemble.grid.size > PILOT_VOXELS:
            return [self.ensemble.sample(range(1), seed=0, workers=self.workers)[0, ...]]
        return [namespace_of(each).asarray(each, copy=True) for each in self._small_pilots]

    @cached_property
    def _small_pilots(self) -> list[Array]:
        available = len(self.regions or range(MOST_PILOTS))
        count = min(PILOT_VOXELS // self.ensemble.grid.size, MOST_PILOTS, available)
        indices = [index * available // count if self.regions else index for index in range(count)]
        return [self.ensemble.sample(range(i, i + 1), seed=0, workers=self.workers)[0, ...] for i in indices]

    def wrapping_ratios(self, pairings: Iterable[Pairing]) -> dict[Pairing, float]:
        """For a model whose images are not periodic: each closed form's d′, over the d′ on those images."""
        templates, noise = self.templates(pairings), self.ensemble.noise
        if new := [pairing for pairing in templates if pairing not in self._wrapping_ratios]:
            wide = unwrapped(noise)
            gradients = usual_gradients(self.pilots()) if isinstance(self.ensemble, TissueField) else None
            ratios = parallel_map(
                lambda pairing: wrapping_ratio(templates[pairing], noise, wide, gradients),
                new,
                workers=self.workers,
                label="Checking the edges",
            )
            self._wrapping_ratios |= zip(new, ratios, strict=True)
        return {pairing: self._wrapping_ratios[pairing] for pairing in templates}

    @cached_property
    def _wide_and_cropped(self) -> tuple[NoiseSpectrum, NoiseSpectrum]:
        return wide_field_and_its_crops(self.ensemble.noise)

    def sensitivities(self, pairings: Iterable[Pairing]) -> dict[Pairing, Sensitivity]:
        wanted, regions = list(pairings), self.regions
        assert regions is not None
        alike = _by_observer(pairing for pairing in wanted if pairing not in self._sensitivities)
        if new := list(chain(*alike)):

            def dprimes(noise: NoiseSpectrum, chosen: list[Pairing]) -> list[float]:
                templates = self.build(chosen, noise)
                return [templates[pairing].dprime for pairing in chosen]

            left_out = parallel_map(
                lambda group: dprimes(regions.noise_without(group), new),
                range(regions.groups.max() + 1),
                workers=self.workers,
                label="Intervals",
                forks=True,
            )
            without_group = np.array(list(left_out)).T
            by_size = parallel_map(
                lambda job: dprimes(*job),
                list(product(self._wide_and_cropped, alike)),
                workers=self.workers,
                label="Checking region size",
                forks=True,
            )
            wide, cropped = np.concatenate(list(by_size)).reshape(2, -1)
            ratios = np.divide(cropped, wide, out=np.ones(len(new)), where=(wide > 0) & np.isfinite(wide))
            self._sensitivities |= zip(new, map(Sensitivity, without_group, ratios.tolist()), strict=True)
        return {pairing: self._sensitivities[pairing] for pairing in wanted}
