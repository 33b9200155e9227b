"""One streaming pass that reduces each region to a few numbers."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.fft
import xxhash
from numpy.typing import NDArray

from parafovea.compute import fft
from parafovea.compute.arrays import Floats, blocks, matrix_product
from parafovea.compute.parallel import parallel_map
from parafovea.errors import InputError
from parafovea.evaluation.regions import Classes, RegionSet

READ_VALUES = 1 << 20
LARGE_SET_VALUES = 1 << 23
SKETCH_VOXELS = 256
BAND_MODES = 128
SKETCHED_UNITS = 250


@dataclass(frozen=True, eq=False)
class Outputs:
    """Each array starts with the axes (units, corners)."""

    values: Floats
    """The response to each filter."""
    sketches: Floats
    """The same few voxels, of the first units only."""
    in_band: Floats
    """Of the same units, the frequencies that the observer uses, weighted as it weights them."""
    digests: NDArray[np.void]

    @property
    def digest(self) -> str:
        return xxhash.xxh3_128_hexdigest(self.digests.tobytes())


@dataclass(frozen=True, eq=False)
class Band:
    """The strongest Fourier modes of an observer's filters."""

    shape: tuple[int, int, int]
    waves: Floats
    """(cols, 2 × used columns): the transform along a row, as real and imaginary parts, for the few that are used."""
    modes: NDArray[np.intp]
    """Positions in a spectrum of those columns alone."""
    gains: Floats

    @classmethod
    def of(cls, filters: Floats, shape: tuple[int, int, int]) -> Self:
        units = filters / np.maximum(np.linalg.norm(filters, axis=1, keepdims=True), 1e-300)
        power = np.asarray(sum(np.abs(fft.rfftn(each.reshape(shape), 3)).ravel() ** 2 for each in units))
        strongest = np.argsort(power)[-BAND_MODES:]
        lines, columns = np.divmod(strongest, shape[2] // 2 + 1)
        used, columns = np.unique(columns, return_inverse=True)
        waves = np.exp(-2j * np.pi / shape[2] * np.outer(np.arange(shape[2]), used)).view(np.float64)
        return cls(shape, waves, lines * len(used) + columns, np.sqrt(power[strongest]))

    def sketch(self, regions: NDArray[Any]) -> Floats:
        if not len(regions):
            return np.empty((0, 2 * len(self.modes)))
        dtype = np.result_type(regions.dtype, np.float32)
        by_row = regions.reshape(-1, self.shape[2]).astype(dtype, copy=False) @ self.waves.astype(dtype)
        by_row = by_row.view(np.result_type(dtype, np.complex64)).reshape(len(regions), *self.shape[:2], -1)
        spectra = scipy.fft.fftn(by_row, axes=(1, 2) if self.shape[0] > 1 else (2,), overwrite_x=True)
        chosen = spectra.reshape(len(regions), -1)[:, self.modes] * self.gains
        return np.hstack([chosen.real, chosen.imag])


@dataclass(frozen=True, eq=False)
class _Projection:
    """Filters as an orthonormal basis, so that similar channels do not magnify float32's rounding."""

    basis: Floats
    totals: Floats
    mixing: Floats

    @classmethod
    def of(cls, basis: Floats, mixing: Floats, dtype: np.dtype[Any]) -> Self:
        padding = -basis.shape[1] % 8  # whole vectors multiply a third faster
        basis = np.ascontiguousarray(np.pad(basis, ((0, 0), (0, padding))), dtype)
        return cls(basis, basis.sum(axis=0, dtype=np.float64), np.pad(mixing, ((0, padding), (0, 0))))

    def __call__(self, regions: NDArray[Any], some_voxels: NDArray[Any]) -> Floats:
        """A grey level far above the noise is taken out first, or it would use up the precision."""
        dtype, sample = self.basis.dtype, some_voxels[0].astype(np.float64)
        level = float(dtype.type(sample.mean())) if abs(sample.mean()) > 4 * sample.std() else 0.0
        centred = np.subtract(regions, level, dtype=dtype) if level else regions.astype(dtype, copy=False)
        return np.asarray((matrix_product(centred, self.basis) + level * self.totals) @ self.mixing)


def apply_filters(classes: Classes, filters: Floats, band: Band, workers: int | None) -> tuple[Outputs, Outputs]:
    """`filters` is (count, voxels). Both classes go through one map, so that a small set has work for two cores."""
    voxels, (basis, mixing) = filters.shape[1], np.linalg.qr(filters.T)
    picks = np.sort(np.random.default_rng(0).choice(voxels, min(SKETCH_VOXELS, voxels), replace=False))
    projections = {}
    for regions in classes.both:
        precision = np.float32 if len(regions) * voxels > LARGE_SET_VALUES else np.float64
        projections[regions] = _Projection.of(basis, mixing, np.result_type(regions.images.dtype, precision))

    def look(part: tuple[RegionSet, slice]) -> tuple[Floats, Floats, Floats, bytes]:
        regions, units = part
        corners = len(regions.corners)
        flat = np.ascontiguousarray(regions.read(units)).reshape(-1, voxels)
        picked = flat[:, picks]
        for index in np.flatnonzero(picked.min(axis=1) == picked.max(axis=1)).tolist():
            if flat[index].min() == flat[index].max():
                name = regions.name(units.start + index // corners, index % corners)
                raise InputError(f"{name} is constant, so it holds no noise: leave it out")
        values = projections[regions](flat, picked)
        sketched = max(0, SKETCHED_UNITS - units.start) * corners
        digests = b"".join(xxhash.xxh3_128_digest(region.data) for region in flat)
        return values, picked[:sketched].astype(np.float64), band.sketch(flat[:sketched]), digests

    parts = [
        (regions, units)
        for regions in classes.both
        for units in blocks(len(regions.starts), regions.unit_size, block_size=READ_VALUES)
    ]
    looks = list(zip(parts, parallel_map(look, parts, workers=workers, label="Reading images"), strict=True))

    def joined(regions: RegionSet) -> Outputs:
        *arrays, digests = zip(*(found for part, found in looks if part[0] is regions), strict=True)
        corners = len(regions.corners)
        values, sketches, in_band = (np.concatenate(each).reshape(-1, corners, each[0].shape[1]) for each in arrays)
        return Outputs(values, sketches, in_band, np.frombuffer(b"".join(digests), "V16").reshape(-1, corners))

    return joined(classes.absent), joined(classes.present)


def mean_region(regions: RegionSet, workers: int | None = 1) -> Floats:
    parts = blocks(len(regions.starts), regions.unit_size, block_size=READ_VALUES)
    sums = parallel_map(lambda units: regions.read(units).sum(axis=(0, 1), dtype=np.float64), parts, workers=workers)
    return np.asarray(sum(sums) / len(regions))
