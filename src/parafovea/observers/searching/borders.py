"""Where templates respond to the borders of images that do not wrap around."""

import math
from collections.abc import Iterable

import numpy as np

from parafovea.compute.arrays import Array, Floats, to_host
from parafovea.observers.searching.lattice import Lattice
from parafovea.observers.searching.retina import Retina

RAISED_SD, STRONG_SD = 1.25, 2.0
"""A response near a border, over that in the middle."""
WIDEST_MARGIN, WIDEST_STRONG_MARGIN = 0.125, 0.25
"""Chance can raise a response too, so only a strong one is followed far."""
CHANCE_POWER = 4.0
"""How far one image's mean square response may lie above that of its kind."""


def clear_of_borders(retina: Retina, backgrounds: Iterable[Array], *, along_slices: bool) -> Lattice | None:
    """The retina's lattice with margins, from `Retina.spectra` of some backgrounds. None if no margins will do.

    `along_slices` is for templates that reach past the signal's slices, and so to the stack's ends.
    """
    xp, lattice = retina.noise.xp, retina.lattice
    depth = lattice.grid.volume_shape[0]
    slices = np.arange(0, depth, lattice.slice_step) if along_slices else lattice.slices_through(lattice.first)
    usual = _middle(len(slices)) if along_slices else slice(0, len(slices))
    by_point, first, count = np.zeros(()), np.zeros(()), 0
    for spectra in backgrounds:
        power = xp.reshape(retina.maps(spectra, slices, (0, 0), retina.workers) ** 2, (len(slices), -1, *lattice.shape))
        by_point, first = by_point + to_host(xp.mean(power[usual, ...], axis=0)), first + to_host(power[:, 0, ...])
        count += 1
    # The other borders dilute a profile, but only the first template has enough responses to spare them.
    down, across = map(_middle, lattice.shape)
    margins = (
        _margin(first[None, :, down, across].mean(axis=(2, 3)), lattice.slice_step) if along_slices else 0,
        _margin(np.r_[by_point.mean(axis=2), by_point[:1, :, across].mean(axis=2)], lattice.spacing[1]),
        _margin(np.r_[by_point.mean(axis=1), by_point[:1, down].mean(axis=1)], lattice.spacing[2]),
    )
    clear = lattice.within(margins)
    places = [slices, *(np.arange(n) * step for n, step in zip(lattice.shape, lattice.spacing[1:], strict=True))]
    sides = zip(places, lattice.spacing, clear.first, clear.last, strict=True)
    box = np.ix_(*((at > low - step) & (at < high + step) for at, step, low, high in sides))
    # The spectrum expects a power of 1. A few varied images can exceed that by chance, but not more so at the borders.
    inside, whole = first[box].mean() / count, first.mean() / count
    chance = 0 if whole > RAISED_SD**2 * inside else CHANCE_POWER / math.sqrt(count)
    return clear if inside <= RAISED_SD**2 + chance else None


def _middle(length: int) -> slice:
    return slice(length // 4, length - length // 4)


def _margin(power: Floats, spacing: float) -> int:
    """From the mean square of each template's response along an axis."""
    points = power.shape[1]
    excess = (power + np.roll(power[:, ::-1], 1, axis=1)) / (2 * power[:, _middle(points)].mean(axis=1, keepdims=True))
    is_strong = excess[:, : 1 + int(WIDEST_MARGIN * points)].max(axis=1, keepdims=True) > STRONG_SD**2
    in_reach = np.arange(points) <= points * np.where(is_strong, WIDEST_STRONG_MARGIN, WIDEST_MARGIN)
    raised = np.flatnonzero(((excess > RAISED_SD**2) & in_reach).any(axis=0))
    return math.ceil((raised[-1] + 1) * spacing) if raised.size else 0
