"""One signal's templates at each eccentricity, and all that can be known of them before a trial."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import NDArray

from parafovea.backgrounds.gaussian_field import GaussianField
from parafovea.compute.arrays import Array, Floats, namespace_of, to_host
from parafovea.compute.parallel import parallel_map
from parafovea.geometry import Layers
from parafovea.observers.base import Template
from parafovea.observers.searching.filters import Filter, lattice_shift, slice_spectra
from parafovea.observers.searching.lattice import Lattice, Places
from parafovea.spectra import NoiseSpectrum

NOISE_STEPS_PER_SD = 20
NOISE_POINTS = 1 << 19
MOST_NOISE_IMAGES = 48


@dataclass(frozen=True, eq=False)
class Retina:
    """Maps are (slices, templates × points of a slice), in sds of each template's response to the background."""

    templates: Sequence[Template]
    """Each has a d′ that is finite and above 0."""
    signal: Layers
    noise: NoiseSpectrum
    lattice: Lattice
    workers: int | None = 1

    @cached_property
    def filters(self) -> list[Filter]:
        signal = Filter.whole(self.signal, self.noise)
        return list(
            parallel_map(lambda each: Filter.of(each, signal, self.noise), self.templates, workers=self.workers)
        )

    @property
    def width(self) -> int:
        """The columns of the spectrum that any template passes."""
        return max(each.width for each in self.filters)

    @cached_property
    def gains(self) -> Floats:
        """Each map's value at a signal of amplitude 1."""
        return np.array([each.response / each.noise_variance**0.5 for each in self.templates])

    def own_sd(self, internal_noise: float) -> Floats:
        """What the observer adds to each map at each look: noise in its channels, and K times the sd of the score."""
        channels = np.array([each.channel_variance / each.noise_variance for each in self.templates])
        return np.asarray(np.sqrt(channels + internal_noise**2 * (1 + channels)))

    @cached_property
    def correlation(self) -> Floats:
        """Between the templates' responses to the background at one place."""
        if len(self.filters) == 1:
            return np.ones((1, 1))
        covariance = np.empty((len(self.filters),) * 2)
        for (i, first), (j, second) in combinations_with_replacement(enumerate(self.filters), 2):
            covariance[i, j] = covariance[j, i] = first.covariance_density(second, self.noise).sum()
        sd = np.sqrt(np.diag(covariance))
        return np.asarray(covariance / sd / sd[:, None])

    def spectra(self, volume: Array, mean: float = 0.0, *, periodic: bool = True) -> Array:
        return centred_spectra(volume, self.noise, mean, self.width, periodic=periodic, workers=self.workers)

    def maps(self, spectra: Array, slices: NDArray[np.intp], origin: tuple[int, int], workers: int | None = 1) -> Array:
        xp = namespace_of(spectra)
        maps = xp.empty((len(slices), len(self.filters), *self.lattice.shape), dtype=xp.float32)
        shift = lattice_shift(self.noise.grid, origin, self.lattice.shape[0], self.width, xp)

        def fill(index: int) -> None:
            self.filters[index].respond(spectra, slices, shift, maps[:, index, ...])

        list(parallel_map(fill, range(len(self.filters)), workers=workers))
        return xp.reshape(maps, (len(slices), -1))

    @cached_property
    def echo(self) -> Array:
        """The maps of the signal alone, on the lattice's slices about it. A shifted lattice always sees the same."""
        grid, lattice, xp = self.noise.grid, self.lattice, self.noise.xp
        volume = xp.zeros(grid.volume_shape, dtype=xp.float32)
        self.signal.add_to(volume, amplitude=1.0, at=grid.centre)
        spanned = np.flatnonzero(np.any([each.profiles.any(axis=0) for each in self.filters], axis=0))
        reach = np.abs(spanned - grid.centre[0]).max() + self.signal.shape[0] // 2
        steps = min(reach, lattice.last[0] - lattice.first[0]) // lattice.slice_step
        slices = grid.centre[0] + lattice.slice_step * np.arange(-steps, steps + 1)
        return self.maps(self.spectra(volume), slices, grid.centre[1:], self.workers)

    def add_signal(self, maps: Array, places: Places, amplitude: float) -> None:
        """Responses are linear, so one background's maps serve with and without the signal."""
        at, reach = places.between(places.location[0], places.location[0]).start, self.echo.shape[0] // 2
        first, stop = max(0, at - reach), min(maps.shape[0], at + reach + 1)
        maps[first:stop, :] += amplitude * self.echo[first - at + reach : stop - at + reach, :]

    def noise_maps(self, seed: int) -> Array:
        """The maps of Gaussian backgrounds, as int8 (images, slices, ...), from which looks draw internal noise."""
        xp, lattice = self.noise.xp, self.lattice
        slices = np.arange(0, self.noise.grid.volume_shape[0], lattice.slice_step)
        count = int(np.clip(NOISE_POINTS // (len(slices) * lattice.size), 1, MOST_NOISE_IMAGES))
        field = GaussianField(self.noise, 0.0)

        def image_maps(index: int, workers: int | None = 1) -> Array:
            volume = field.sample(range(index, index + 1), seed=seed, workers=workers)[0, ...]
            spectra = centred_spectra(volume, self.noise, 0.0, self.width, periodic=True, workers=workers)
            del volume
            return self.maps(spectra, slices, (0, 0), workers)

        if count == 1:
            maps = image_maps(0, self.workers)[None, ...]
        else:
            _ = self.filters
            maps = xp.stack(list(parallel_map(image_maps, range(count), workers=self.workers)))
        rounded = xp.empty(maps.shape, dtype=xp.int8)
        for start in range(0, maps.shape[-1], lattice.size):
            own = maps[..., start : start + lattice.size]
            # A wide template has few independent responses here, so their sd is set, and not left to chance.
            own *= NOISE_STEPS_PER_SD / (float(xp.sum(own * own, dtype=xp.float64)) / own.size) ** 0.5
            rounded[..., start : start + lattice.size] = xp.astype(xp.round(xp.clip(own, -127, 127)), xp.int8)
        return rounded


def centred_spectra(
    volume: Array, noise: NoiseSpectrum, mean: float, width: int, *, periodic: bool, workers: int | None = 1
) -> Array:
    """`slice_spectra` about the background's `mean`, or about the volume's own if the observers ignore that.

    It overwrites `volume`.
    """
    xp, (_, rows, _) = namespace_of(volume), volume.shape
    if mean:
        volume -= mean
    spectra = slice_spectra(volume, width, periodic=periodic, workers=workers)
    if noise.omits_mean:
        spectra[:, rows // 2, 0] -= xp.mean(spectra[:, rows // 2, 0])
    return spectra


def response_widths(template: Template, signal: Layers, noise: NoiseSpectrum) -> tuple[float, float, float]:
    """The full width at half height of the response's correlation along each axis, in voxels."""
    xp, (slices, rows, cols) = noise.xp, noise.grid.volume_shape
    band = Filter.of(template, Filter.whole(signal, noise), noise)
    density = band.covariance_density(band, noise)
    planes = xp.zeros((len(band.profiles), rows, cols // 2 + 1), dtype=xp.complex128)
    planes[:, : len(band.row_frequencies), : band.width] = band.planes
    planes = xp.roll(planes, int(band.row_frequencies[0]), axis=1)
    profiles = band.profile_spectra
    along = np.einsum("rk,krs,sk->k", profiles.conj(), to_host(noise.cross_spectrum(planes)), profiles).real
    return (
        _width(along, np.arange(slices), slices),
        _width(density.sum(axis=1), band.row_frequencies, rows),
        _width(density.sum(axis=0), np.arange(band.width), cols),
    )


def _width(power: Floats, frequencies: NDArray[np.intp], length: int) -> float:
    correlation = np.fft.fft(np.bincount(frequencies % length, power, length)).real / power.sum()
    if not (below := np.flatnonzero(correlation < 0.5)).size:
        return float(length)
    lag = below[0]
    return float(2 * (lag - (0.5 - correlation[lag]) / (correlation[lag - 1] - correlation[lag])))
