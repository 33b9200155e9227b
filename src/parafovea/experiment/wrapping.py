"""What a closed form gets wrong by taking images as periodic, when their opposite edges do not meet.

The spectrum is interpolated onto a grid twice as long. A template, padded with zeros, cannot reach round that one.
"""

import math
from collections.abc import Sequence

import numpy as np

from parafovea.compute import fft
from parafovea.compute.arrays import Array, Floats, blocks, namespace_of, to_host
from parafovea.geometry import Grid, Layers
from parafovea.geometry.layers import centred
from parafovea.observers.base import LayeredTemplate, Template
from parafovea.spectra import NoiseSpectrum

MOST_VOXELS = 1 << 25
"""The shortest axis is always doubled, and the others while the grid stays within this."""


def _with_midpoints(amplitudes: Floats, axis: int, count: int) -> Floats:
    """From square roots of the power, the power at twice as many frequencies: `count` of them."""
    length, index = amplitudes.shape[axis], np.arange(count)
    # A half axis of an odd length ends between its last frequency and the mirror image of that.
    above = (index + 1) // 2 % length if count == 2 * length else np.minimum((index + 1) // 2, length - 1)
    power: Floats = amplitudes.take(index // 2, axis) * amplitudes.take(above, axis)
    return power


def unwrapped(noise: NoiseSpectrum) -> NoiseSpectrum:
    shape, planes = list(noise.grid.volume_shape), to_host(noise.planes).copy()
    if noise.omits_mean:
        planes[0, 0, 0] = planes[:2, :2, :2].max()
    for turn, axis in enumerate(sorted((axis for axis in range(3) if shape[axis] > 1), key=shape.__getitem__)):
        if turn == 0 or 2 * math.prod(shape) <= MOST_VOXELS:
            is_half = axis == 2 or (axis == 0 and noise.mirrored)
            planes = _with_midpoints(np.sqrt(planes), axis, shape[axis] + 1 if is_half else 2 * shape[axis])
            shape[axis] *= 2
    return NoiseSpectrum(Grid(tuple(shape[-noise.grid.ndim :])), noise.xp.asarray(planes))


def usual_gradients(images: Sequence[Array]) -> Array:
    """(2, 1, rows, cols): a ramp down and one across, each with the root mean square of the images' own rise."""
    planes = np.stack([to_host(each)[0] for each in images]).astype(np.float64)
    down, across = (np.linspace(-0.5, 0.5, length) for length in planes.shape[1:])
    rises = (planes[:, -1] - planes[:, 0]).mean(axis=1), (planes[:, :, -1] - planes[:, :, 0]).mean(axis=1)
    sizes = np.sqrt(np.mean(np.square(rises), axis=1))
    ramps = np.stack(np.broadcast_arrays(sizes[0] * down[:, None], sizes[1] * across))
    return namespace_of(images[0]).asarray(ramps[:, None].astype(np.float32))


def wrapping_ratio(template: Template, noise: NoiseSpectrum, wide: NoiseSpectrum, gradients: Array | None) -> float:
    """The closed form's d′, over the template's on images that do not wrap.

    `wide` is `unwrapped(noise)`. `gradients` are the `usual_gradients`, if the spectrum leaves them out.
    """
    if not 0 < template.dprime < math.inf:
        return 1.0
    variance = _variance(template, noise.omits_mean, wide) + template.channel_variance
    if gradients is not None:
        variance += float(np.sum(template.scorer(noise.xp)(gradients) ** 2))
    return math.sqrt(max(variance, 1e-300) / (template.noise_variance + template.channel_variance))


def _variance(template: Template, omits_mean: bool, wide: NoiseSpectrum) -> float:
    grid, xp = template.grid, wide.xp
    if isinstance(template, LayeredTemplate):
        layers = template.layers().on(grid)
        if omits_mean:
            level = np.full((1, layers.shape[0]), -layers.total / grid.size)
            layers = Layers(np.r_[layers.profiles, level], np.r_[layers.planes, np.ones((1, *layers.shape[1:]))])
        return wide.response_variance(*layers.spectra(wide.grid, xp))
    parts = blocks(grid.volume_shape[0], grid.slice_grid().size, block_size=1 << 24)
    dense = np.concatenate([template.slices(part).astype(np.float32) for part in parts])
    spectrum = fft.rfftn(centred(dense, wide.grid.volume_shape), 3)
    planes = to_host(wide.planes)
    sums = [np.sum(np.abs(spectrum[k]) ** 2 * planes[index], axis=0) for k, index in enumerate(wide.plane_index)]
    return float(np.mean(np.array(sums, np.float64) @ wide.column_weights))
