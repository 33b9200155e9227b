"""A lumpy background in 3D, ready to give samples and its spectrum."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from parafovea.backgrounds.lumpy.ensemble import LumpyEnsemble, finish
from parafovea.backgrounds.lumpy.population import Population
from parafovea.backgrounds.lumpy.spectrum import UNRESOLVED, standardising_gains
from parafovea.backgrounds.lumpy.volumes.slices import Stack, Triple
from parafovea.backgrounds.lumpy.volumes.spectrum import VolumeSpectrum
from parafovea.backgrounds.lumpy.volumes.spheroids import spheroids_of
from parafovea.compute.arrays import Array, Floats, namespace
from parafovea.compute.fft import column_multiplicity
from parafovea.compute.parallel import parallel_map, serial_blas
from parafovea.spectra import NoiseSpectrum

if TYPE_CHECKING:
    from parafovea.backgrounds.lumpy.volumes.render import VolumeRenderer

PROBE_SHAPE = (8, 128, 128)
"""In pixels: the piece on which a note measures how far a model is from Gaussian."""
_STRONG_SHARE = 1e-5


def excess_kurtosis(values: Floats) -> float:
    """0 for a Gaussian."""
    squares = np.square(values - values.mean(dtype=np.float64), dtype=np.float64)
    return float(np.mean(squares**2) / np.mean(squares) ** 2 - 3)


@dataclass(frozen=True, eq=False)
class LumpyVolumes(LumpyEnsemble):
    @cached_property
    def populations(self) -> list[Population]:
        return [spheroids_of(layer.population) for layer in self.model.layers.values()]

    @cached_property
    def stack(self) -> Stack:
        return Stack.of(self.grid, self.model.planes_per_slice)

    @cached_property
    def volume_spectrum(self) -> VolumeSpectrum:
        return VolumeSpectrum(self.populations, self.stack, self.model.periodic)

    @cached_property
    def volume_renderer(self) -> "VolumeRenderer":
        from parafovea.backgrounds.lumpy.volumes.render import VolumeRenderer

        period, spectrum = self.stack.extent if self.model.periodic else None, self.volume_spectrum
        usual_sd = math.sqrt(max(spectrum.within_variance, 1e-4 * spectrum.variance))
        renderer = VolumeRenderer(self.populations, self.stack, period, usual_sd)
        renderer.require_feasible()
        return renderer

    @cached_property
    def noise(self) -> NoiseSpectrum:
        """With grey levels a volume's mean is set, not grown from blobs, so f = 0 is left out."""
        model, power = self.model, self.volume_spectrum.planes()
        power += np.float32(model.noise_sd**2)
        if model.grey:
            power[0, 0, 0] = 0
            self._standardise(power)
            power *= np.float32(np.mean(np.square(model.grey.sd)))
            power += np.float32((model.grey.step or 0) ** 2 / 12)
            power[0, 0, 0] = 0
        return NoiseSpectrum(self.grid, namespace(self.device).asarray(power))

    def _standardise(self, power: Floats) -> None:
        """In place, to the spectrum of volumes that are each brought to sd 1."""
        (slices, _, cols), periodic = self.stack.shape, NoiseSpectrum(self.grid, power).variance
        within = periodic if self.model.periodic else self.volume_spectrum.within_variance + self.model.noise_sd**2
        total = periodic * self.grid.size
        plane, row, col = np.nonzero(power > _STRONG_SHARE * total)
        counts = column_multiplicity(slices)[plane] * column_multiplicity(cols)[col]
        shares, gains = standardising_gains(power[plane, row, col] / total, counts)
        for each in power:
            each *= np.interp(each, shares * total, gains / within)

    def draws(self, index: int, *, seed: int) -> tuple[list[int], Triple | None]:
        """Each layer's key, and the favoured direction, which is uniform on the sphere."""
        chances = self._chances(seed, index)
        if chances.direction is None:
            return chances.keys, None
        # A key's own bits are free: its layer uses only hashes of it.
        height = chances.keys[0] * 2.0**-63 - 1
        radius = math.sqrt(1 - height**2)
        return chances.keys, (height, radius * math.sin(chances.direction), radius * math.cos(chances.direction))

    def _made(self, renderer: "VolumeRenderer", index: int, seed: int, workers: int | None) -> Floats:
        volume = renderer.render(*self.draws(index, seed=seed), workers)
        finished: Floats = finish(volume[None], [self._chances(seed, index)], [self.model])[0]
        return finished

    def image(self, index: int, *, seed: int, workers: int | None = 1) -> Floats:
        """float32 (slices, rows, cols)."""
        return self._made(self.volume_renderer, index, seed, workers)

    def sample(self, indices: range, *, seed: int, workers: int | None = 1) -> Array:
        with serial_blas():
            if len(indices) == 1:
                return namespace(self.device).asarray(self.image(indices[0], seed=seed, workers=workers)[None])
            volumes = np.empty((len(indices), *self.stack.shape), np.float32)
            for offset, volume in enumerate(parallel_map(lambda i: self.image(i, seed=seed), indices, workers=workers)):
                volumes[offset] = volume
        return namespace(self.device).asarray(volumes)

    def example_slice(self, *, seed: int) -> Floats:
        """The first volume's first slice. Its grey levels are set from that slice alone."""
        thin = self.volume_renderer.piece((1, *self.stack.shape[1:]))
        plane: Floats = self._made(thin, 0, seed, 1)[0]
        return plane.astype(np.float64)

    def origin_notes(self) -> Iterator[str]:
        yield from super().origin_notes()
        yield (
            "No real volumes have validated lumpy volumes. They are the 2D model's blobs turned about their length, "
            "and a slice is not the 2D texture."
        )
        yield f"{self._counts_note()} {self._kurtosis_note()}"
        if self.stack.planes_per_slice > 1:
            yield (
                f"A slice is {self.stack.thickness_px:.3g} pixels thick, and is the mean of "
                f"{self.stack.planes_per_slice} planes. No blur or artefact of a reconstruction is modelled."
            )
        if self.device == "gpu":
            yield "Lumpy volumes are rendered on the CPU."

    def _counts_note(self) -> str:
        counts = (
            f"{float(f'{each.cluster_density * math.prod(self.stack.extent):.3g}'):,.10g} {layer.kind} ({name})"
            for (name, layer), each in zip(self.model.layers.items(), self.populations, strict=True)
        )
        return f"On average a volume holds {' and '.join(counts)}."

    def _kurtosis_note(self) -> str:
        slices = math.ceil(PROBE_SHAPE[0] / max(self.stack.thickness_px, 1))
        piece, raw = self.volume_renderer.piece((slices, *PROBE_SHAPE[1:])), self.model.replace(grey=None)
        with serial_blas():
            detail = np.diff(LumpyVolumes(raw, self.grid)._made(piece, 0, 0, self.workers), 2)
        if not detail.any():
            return "Its blobs are so few that a sample held none."
        return (
            f"In a sample, before grey levels, second differences along the rows have an excess kurtosis of "
            f"{excess_kurtosis(detail):.2g}; Gaussian noise has 0."
        )

    def wrapping_excess(self) -> float:
        spectrum, minus_mean = self.volume_spectrum, self.model.grey is not None
        signal = [np.exp(-0.5 * (place / self._broad_sigma_px) ** 2) for place in self.grid.positions_px()]
        window = spectrum.window_variance(signal, minus_mean=minus_mean)
        closed, least = spectrum.periodic_variance(signal, minus_mean=minus_mean), UNRESOLVED * spectrum.variance
        return math.sqrt(max(window, least) / max(closed, least)) - 1
