"""`parafovea spectrum`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from parafovea.backgrounds import Images, Regions
from parafovea.backgrounds.images import require_room_for_spectra
from parafovea.backgrounds.measurement import Spectrum, measure_spectrum
from parafovea.backgrounds.survey import survey
from parafovea.documents import software_settings
from parafovea.report.spectrum import spectrum_report
from parafovea.spectra.radial import fit_power_law
from parafovea.workflows.output import checked_folder, save


def spectrum(
    images: str | Path,
    *,
    region_shape: Sequence[int] | None = None,
    spacing_mm: float | Sequence[float] | None = None,
    band: tuple[float, float] | None = None,
    axes: str | None = None,
    series: str | None = None,
    out: str | Path | None = None,
    workers: int | None = None,
) -> Spectrum:
    """The noise power spectrum of signal-absent images, and its exponent over `band`, in cycles/mm.

    Each region has its mean removed and a Hann window. Where there are enough independent regions,
    their mean image is removed too.
    """
    folder = checked_folder(out)
    options = {
        "images": images,
        "region_shape": region_shape,
        "spacing_mm": spacing_mm,
        "axes": axes,
        "series": series,
    }
    source = Images.parse(options)
    tiles = source.tiles()
    require_room_for_spectra(tiles, workers)
    regions = Regions(tiles, survey(tiles, workers), workers=workers)
    groups = regions.groups if regions.has_independent_groups else None
    measured = measure_spectrum(regions, about_mean_image=groups is not None)
    rings = measured.rings_in(band)
    exponent, density = fit_power_law(measured.frequency[rings], measured.radial[rings])
    spread = None if groups is None else measured.exponent_jackknife(rings, groups)
    by_region = np.array([measured.exponent(power, rings) for power in measured.by_region])
    notes = list(regions.notes)
    if groups is None:
        notes.append(
            "These are too few independent regions for a standard error, or to tell a fixed structure from noise: "
            "give more, or cut them up with region_shape."
        )
    if tiles.grid.ndim == 3:
        notes.append("This is the 3D spectrum. For that of the slices, give a region_shape of two numbers.")
    result = Spectrum(
        regions=len(regions),
        shape=tiles.grid.shape,
        unit=tiles.grid.unit,
        sd=regions.sd,
        exponent=exponent,
        exponent_se=float(spread.standard_error) if spread else None,
        exponent_ci=(exponent - float(spread.margin), exponent + float(spread.margin)) if spread else None,
        region_exponent_mean=float(by_region.mean()),
        region_exponent_sd=float(by_region.std(ddof=1)) if len(by_region) > 1 else None,
        spectral_density=density,
        band=(float(measured.frequency[rings][0]), float(measured.frequency[rings][-1])),
        frequency=measured.frequency.tolist(),
        nps=measured.radial.tolist(),
        notes=notes,
        settings=software_settings() | source.settings() | {"band": band, "inputs": dict(regions.digests)},
        measurement=measured,
    )
    save(result, lambda: spectrum_report(result), folder, workers)
    return result
