"""The mean power spectrum of tissue. The grey-level curve leaves no closed form, so it is measured on images.

They are always the same images, so the result is repeatable. It is smoothed over frequency and direction.
"""

from functools import lru_cache

import numpy as np
from scipy import special

from parafovea.backgrounds.tissue.anatomy import amplitude_profile
from parafovea.backgrounds.tissue.canvas import RADII, Sheet
from parafovea.backgrounds.tissue.field import NORMALS, TissueField
from parafovea.backgrounds.tissue.model import Tissue
from parafovea.compute.arrays import Floats
from parafovea.compute.parallel import parallel_map
from parafovea.compute.random import Stream, trial_rng
from parafovea.spectra.estimate import periodograms, tapered

IMAGES, FEWEST_IMAGES, SIDE_PX = 256, 64, 256
RINGS_PER_OCTAVE = 4
LOWEST_CYCLES = 1.9
"""In an image. Below this the traits' own spectrum is followed."""
_OWN_STREAM = 1 << 20


def mean_spectrum(field: TissueField) -> Floats:
    """The half spectrum on the field's grid, with nothing at f = 0: an image's level is not a part of its texture."""
    model = field.model
    # Only images that are each scaled to one sd have a spectrum that depends on their size.
    measured = model if model.grey == "display" else model.replace(shape=(SIDE_PX, SIDE_PX))
    profiles = _profiles(measured.model_dump_json(include=_SHAPES_THE_SPECTRUM), field.workers)
    sheet = Sheet(field.grid.volume_shape[1:])
    relative = np.ones(sheet.radius.shape)
    for profile, harmonic in zip(profiles[1:], _harmonics(sheet), strict=True):
        relative += sheet.radial(profile) * harmonic
    power: Floats = sheet.radial(profiles[0]) * np.maximum(relative, 0.05)
    power[0, 0] = 0
    return power


_SHAPES_THE_SPECTRUM = {"shape", "grey", "dome", "dome_px", "mirrored", "film", "kinds"}


def _harmonics(sheet: Sheet) -> list[Floats]:
    return [sheet.cos2, sheet.sin2, sheet.cos2**2 - sheet.sin2**2, 2 * sheet.cos2 * sheet.sin2]


@lru_cache(maxsize=16)
def _profiles(settings: str, workers: int | None) -> Floats:
    """Over `RADII`: the power, then each harmonic's weight relative to it."""
    field = Tissue.model_validate_json(settings).load()
    count = IMAGES if field.grid.size <= 2 * SIDE_PX**2 else FEWEST_IMAGES
    # A Latin hypercube spreads each trait more evenly than chance would.
    evenly = np.tile((np.arange(count)[:, None] + 0.5) / count, 1 + NORMALS)
    uniform = trial_rng(0, Stream.BACKGROUND, _OWN_STREAM, _OWN_STREAM).permuted(evenly, axis=0)
    traits = [field.traits(row[0], special.ndtri(row[1:])) for row in uniform]

    def slopes_power(index: int) -> Floats:
        """The slopes' spectrum is nearly flat, so little leaks through the window."""
        image = field.render(traits[index], trial_rng(0, Stream.BACKGROUND, index, _OWN_STREAM))
        corner = image[:-1, :-1]
        slopes = np.stack([image[1:, :-1] - corner, image[:-1, 1:] - corner])
        power: Floats = periodograms(tapered(slopes[:, None])).sum(axis=(0, 1), dtype=np.float64)
        return power

    total = sum(parallel_map(slopes_power, range(count), workers=workers, label="Spectrum of tissue", forks=True))
    rows, cols = field.grid.shape
    sheet = Sheet((rows - 1, cols - 1))
    expected = np.mean([amplitude_profile(field.named(values)) ** 2 for values in traits], axis=0)
    slope_gain = 4 * np.sin(np.pi * sheet.down) ** 2 + 4 * np.sin(np.pi * sheet.across) ** 2
    excess = total / count / (sheet.radial(expected) * np.maximum(slope_gain, 1e-12))
    profiles = _smoothed(excess, sheet)
    profiles[0] *= expected
    return profiles


def _smoothed(values: Floats, sheet: Sheet) -> Floats:
    used = sheet.radius >= min(LOWEST_CYCLES / min(sheet.shape), 0.25)
    used[sheet.shape[0] // 2 + 1 :, 0] = False  # mirror images
    octave, terms = np.log2(sheet.radius[used]), np.stack([np.ones_like(values), *_harmonics(sheet)])[:, used]
    ring = ((octave - octave.min()) * RINGS_PER_OCTAVE).astype(np.intp)
    centres, found = [], []
    for members in (ring == each for each in np.unique(ring)):
        basis = terms[:, members]
        # In the corners few directions are left, and the harmonics are held near 0.
        ridge = np.diag([0.0, *[0.02 * basis.shape[1] + 2] * (len(basis) - 1)])
        weights = np.linalg.solve(basis @ basis.T + ridge, basis @ values[used][members])
        centres.append(octave[members].mean())
        found.append([np.log(max(weights[0], 1e-30)), *weights[1:] / max(weights[0], 1e-30)])
    profiles = np.array([np.interp(np.log2(RADII + 1e-9), centres, each) for each in np.transpose(found)])
    profiles[0] = np.exp(profiles[0])
    return profiles
