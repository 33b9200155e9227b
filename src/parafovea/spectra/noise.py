"""The second-order statistics of a stationary background."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from parafovea.compute import fft
from parafovea.compute.arrays import Array, Floats, blocks, cache_block_size, namespace_of, on_gpu, to_host
from parafovea.geometry import Grid


@dataclass(frozen=True, eq=False)
class NoiseSpectrum:
    """A power spectrum S on a periodic grid, scaled so that its mean is the variance of a voxel.

    `planes` is the float32 half spectrum (slices, rows, cols // 2 + 1). Where S is the same at
    ±f along the slices, its first slices // 2 + 1 planes are enough. Sums are taken in float64.
    """

    grid: Grid
    planes: Array

    @classmethod
    def radial(cls, grid: Grid, power: Callable[[Array], Array], xp: Any = np) -> Self:
        """From S as a function of the squared frequency in cycles per pixel."""
        slices, rows, _ = grid.volume_shape
        fz, fy, fx = (xp.asarray(frequency**2, dtype=xp.float32) for frequency in grid.frequencies())
        in_plane = fy[: rows // 2 + 1, None] + fx[None, :]
        planes = xp.empty((slices // 2 + 1, rows, fx.shape[0]), dtype=xp.float32)
        for block in blocks(planes.shape[0], in_plane.size, block_size=cache_block_size(planes)):
            upper = power(fz[block, None, None] + in_plane)
            planes[block, : rows // 2 + 1, :] = upper
            planes[block, rows // 2 + 1 :, :] = xp.flip(upper[:, 1 : (rows + 1) // 2, :], axis=1)
        return cls(grid, planes)

    @property
    def xp(self) -> Any:
        return namespace_of(self.planes)

    @property
    def mirrored(self) -> bool:
        return bool(self.planes.shape[0] == self.grid.volume_shape[0] // 2 + 1)

    @cached_property
    def plane_index(self) -> NDArray[np.intp]:
        """Which of `planes` holds each frequency along the slices."""
        slices = self.grid.volume_shape[0]
        return fft.folded_index(slices) if self.mirrored else np.arange(slices)

    @cached_property
    def omits_mean(self) -> bool:
        """With no power at f = 0 the image's mean would give any signal away, so observers ignore it."""
        return bool(self.planes[0, 0, 0] == 0)

    @cached_property
    def column_weights(self) -> Floats:
        """Weights that turn a sum over a half plane into the mean over the whole plane."""
        _, rows, cols = self.grid.volume_shape
        return fft.column_multiplicity(cols) / (rows * cols)

    @cached_property
    def within_slice(self) -> Array:
        """The spectrum of one slice on its own: float64, (rows, cols // 2 + 1)."""
        xp = self.xp
        shares = np.bincount(self.plane_index) / len(self.plane_index)
        total = xp.zeros(self.planes.shape[1:], dtype=xp.float64)
        for index, share in enumerate(shares):
            total += xp.astype(self.planes[index, ...], xp.float64) * float(share)
        return total

    @cached_property
    def variance(self) -> float:
        sums = to_host(self.xp.sum(self.planes, axis=1)).astype(np.float64)
        return float(np.mean(sums[self.plane_index] @ self.column_weights))

    @cached_property
    def inverse(self) -> "NoiseSpectrum":
        """1 / S, and 0 where there is no power."""
        xp = self.xp
        with np.errstate(divide="ignore", over="ignore"):
            planes = 1 / self.planes
        planes[xp.isinf(planes)] = 0
        return NoiseSpectrum(self.grid, planes)

    def single_slice(self) -> "NoiseSpectrum":
        xp = self.xp
        return NoiseSpectrum(self.grid.slice_grid(), xp.astype(self.within_slice, xp.float32)[None, ...])

    @cached_property
    def _weighted_power(self) -> Array:
        """`planes` times `column_weights`; only the upper rows where the lower ones mirror them."""
        xp, rows = self.xp, self.planes.shape[1]
        upper, lower = self.planes[:, 1 : (rows + 1) // 2, :], xp.flip(self.planes[:, rows // 2 + 1 :, :], axis=1)
        kept = rows // 2 + 1 if bool(xp.all(upper == lower)) else rows
        return self.planes[:, :kept, :] * xp.asarray(self.column_weights)

    def _mirror_rows(self, filters: Array, block: slice) -> list[Array]:
        """The rows of `filters` that `_weighted_power` leaves to their mirror images in `block`."""
        xp, rows = self.xp, self.planes.shape[1]
        if self._weighted_power.shape[1] == rows:
            return []
        index = np.arange(block.start, block.stop)
        others = xp.asarray((2 * index % rows != 0).astype(np.float32)[:, None])
        return [xp.take(filters, xp.asarray(-index % rows), axis=1) * others]

    def cross_spectrum(self, filters: Array) -> NDArray[Any]:
        """H[k, r, s] = mean of S[k] · conj(filters[r]) · filters[s] over the plane, for each slice frequency k.

        `filters` are half spectra (count, rows, cols // 2 + 1). The covariance of the responses to
        filter r on slice n and to filter s on slice m is the real part of ifft(H)[n − m, r, s].
        """
        xp, count, power = self.xp, filters.shape[0], self._weighted_power
        first, second = np.triu_indices(count)
        parts = 1 if self.mirrored else 2  # with a mirrored spectrum the imaginary parts cancel
        sums = xp.zeros((parts * len(first), power.shape[0]), dtype=xp.float64)
        for block in blocks(power.shape[1], power.shape[2] * sums.shape[0], block_size=cache_block_size(filters)):
            # Each product is a dot product of two, or four, real numbers.
            pieces = [filters[:, block, :], *self._mirror_rows(filters, block)]
            values = xp.stack([part(piece) for piece in pieces for part in (xp.real, xp.imag)], axis=1)
            values = xp.reshape(values, (count, 2 * len(pieces), -1))
            products = [_summed_products(values[r, ...], values[r:, ...]) for r in range(count)]
            if parts == 2:
                turned = xp.stack([-values[:, 1::2, :], values[:, ::2, :]], axis=2)
                turned = xp.reshape(turned, values.shape)
                products += [_summed_products(turned[r, ...], values[r:, ...]) for r in range(count)]
            # Row by row, since NumPy keeps the GIL for a product with a small result.
            by_row = xp.permute_dims(xp.reshape(xp.concat(products), (sums.shape[0], -1, power.shape[2])), (1, 0, 2))
            sums += xp.sum(by_row @ xp.permute_dims(power[:, block, :], (1, 2, 0)), axis=0)
        upper = np.tensordot([1, 1j][:parts], to_host(sums).reshape(parts, len(first), -1), 1).T
        cross = np.empty((len(upper), count, count), complex)
        cross[:, second, first] = upper.conj()
        cross[:, first, second] = upper
        return cross[self.plane_index]

    def response_variance(self, profiles: NDArray[Any], planes: Array) -> float:
        """wᵀKw for the template whose `Layers.spectra` are given."""
        return float(response_covariance(self.cross_spectrum(planes), profiles[None])[0, 0])


def _summed_products(one: Array, others: Array) -> Array:
    """Of (k, f) and (s, k, f), over k."""
    if not on_gpu(one):
        return np.einsum("kf,skf->sf", one, others)  # with no temporary array
    return namespace_of(one).sum(one * others, axis=1)


def response_covariance(cross: NDArray[Any], profiles: NDArray[Any]) -> Floats:
    """The covariance of templates that share planes, from their `profiles` spectra (templates, planes, slices)."""
    by_frequency = profiles.transpose(2, 0, 1)
    covariance: Floats = (by_frequency.conj() @ cross @ by_frequency.transpose(0, 2, 1)).real.mean(axis=0)
    return covariance
