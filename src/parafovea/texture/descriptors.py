"""Descriptors that share no definition with the 36 features, with which to judge a fit. None depends on grey units."""

import numpy as np

from parafovea.compute.arrays import Floats
from parafovea.texture.smoothing import smoothed

OCTAVES = 4
_NEIGHBOURS = ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0))


def _band_statistics(band: Floats) -> list[float]:
    """A band's energy, the shape of its histogram, and how patchy and how oriented it is."""
    energy = float(np.mean(band**2)) + 1e-12
    unit = band / np.sqrt(energy)
    local = smoothed(unit**2, 2)
    down, across = np.gradient(unit)
    stretch, shear, total = (smoothed(x, 2) for x in (across**2 - down**2, 2 * across * down, across**2 + down**2))
    return [
        np.log(energy),
        float(np.mean(unit**2 * unit)),
        np.log(float(np.mean(np.square(unit**2))) + 1e-12),
        float(np.log(local + 1e-6).std()),
        float(np.mean(np.sqrt(stretch**2 + shear**2) / (total + 1e-12))),
        float(np.hypot(stretch.mean(), shear.mean()) / (total.mean() + 1e-12)),
    ]


def _local_patterns(image: Floats) -> Floats:
    """The shares of pixels with 0, 1, ... 8 brighter neighbours."""
    rows, cols = image.shape
    brighter = np.sum([image[i : rows - 2 + i, j : cols - 2 + j] > image[1:-1, 1:-1] for i, j in _NEIGHBOURS], axis=0)
    shares: Floats = np.bincount(brighter.ravel(), minlength=9) / brighter.size
    return shares


def texture_descriptors(image: Floats) -> Floats:
    """Six statistics of each octave of a Laplacian pyramid, and local binary patterns at a quarter of the size."""
    level = ((image - image.mean(dtype=np.float64)) / image.std(dtype=np.float64)).astype(np.float32)
    found: list[float] = []
    for octave in range(OCTAVES):
        if octave == 2:
            found.extend(_local_patterns(level))
        smooth = smoothed(level, 1)
        found.extend(_band_statistics(level - smooth))
        level = smooth[::2, ::2]
    return np.array(found)
