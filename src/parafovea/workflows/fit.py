"""`parafovea fit`."""

import hashlib
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from parafovea.backgrounds import Tissue
from parafovea.backgrounds.lumpy import Fitted
from parafovea.backgrounds.model_files import FAMILIES, named_texture
from parafovea.compute.cluster import on_cluster
from parafovea.compute.parallel import serial_blas
from parafovea.compute.random import STREAM_VERSION
from parafovea.documents import json_text, software_settings
from parafovea.errors import InputError
from parafovea.report.fit import fit_report, group_report
from parafovea.report.tissue_fit import tissue_group_report, tissue_report
from parafovea.texture.features import FEATURE_VERSION
from parafovea.texture.fit_result import Fit, GroupFits, fit_regions, genes_for
from parafovea.texture.fitting import FitOptions
from parafovea.texture.reference import FEWEST_REGIONS
from parafovea.texture.tissue_options import TissueOptions
from parafovea.texture.tissue_result import TissueFit, TissueGroupFits, fit_tissue, statistics_of
from parafovea.workflows.output import checked_folder, save
from parafovea.workflows.real_regions import RealRegions, real_regions

JOURNAL = ".unfinished-fit"
FEWEST_IN_A_GROUP = 4
Options = FitOptions | TissueOptions


def fit(
    images: str | Path | None = None,
    *,
    spacing_mm: float | None = None,
    axes: str | None = None,
    series: str | None = None,
    out: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> Fit | TissueFit:
    """Fit a lumpy model, or `model="tissue"`, to real regions; without `images`, to the statistics of mini-MIAS.

    `options` are fields of `FitOptions` or `TissueOptions`, such as `model`, `generations` or `seed`. With `out`,
    that folder gets model.toml and the report, and an interrupted fit resumes.
    """
    folder, chosen = checked_folder(out), _options(options)
    with on_cluster(scheduler):
        real = real_regions(images, axes=axes, series=series, spacing_mm=spacing_mm, workers=workers)
        result = _fit_one(real, None, chosen, folder, workers)
    _forget_journal(folder)
    return result


def fit_groups(
    images: str | Path | None = None,
    *,
    group_by: str | Path,
    spacing_mm: float | None = None,
    axes: str | None = None,
    series: str | None = None,
    out: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> GroupFits | TissueGroupFits:
    """One `fit` for each group, each in its own folder of `out`.

    `group_by` is "patient", the name of an array in the images' .npz, or a table with the column `group`.
    """
    folder, chosen = checked_folder(out), _options(options)
    real = real_regions(images, axes=axes, series=series, spacing_mm=spacing_mm, workers=workers)
    groups = real.groups(str(group_by))
    fewest = FEWEST_REGIONS if isinstance(chosen, TissueOptions) else FEWEST_IN_A_GROUP
    small = [name for name, members in groups.items() if len(members) < fewest]
    if len(small) == len(groups):
        raise InputError(f"group_by: no group has the {fewest} regions that a fit needs: use larger groups")
    with on_cluster(scheduler):
        fits: dict[str, Any] = {
            name: _fit_one(real, (str(group_by), name), chosen, folder and folder / name, workers)
            for name in groups
            if name not in small
        }
    left_out = [f"Left out, with fewer than {fewest} regions: {', '.join(small)}."] if small else []
    result = (TissueGroupFits if isinstance(chosen, TissueOptions) else GroupFits)(
        groups=fits,
        notes=[
            *real.notes,
            *left_out,
            "Each group is judged against its own statistics, so distances do not rank them.",
        ],
        settings=_settings(real, chosen) | {"group_by": str(group_by)},
    )
    save(
        result,
        lambda: group_report(result) if isinstance(result, GroupFits) else tissue_group_report(result),
        folder,
        workers,
    )
    for name in fits:
        _forget_journal(folder and folder / name)
    return result


def _options(given: Mapping[str, Any]) -> Options:
    chosen = {
        key: str(value) if isinstance(value, Path) else value for key, value in given.items() if value is not None
    }
    if chosen.get("model") == "tissue":
        return TissueOptions.parse(chosen)
    options = FitOptions.parse(chosen)
    if options.model not in FAMILIES and isinstance(named_texture(options.model), Tissue):
        raise InputError(f"model: a fit of tissue starts afresh, not from {options.model}: give --model tissue")
    genes_for(options)  # refuses bad bounds before the images are read
    return options


def _settings(real: RealRegions, options: Options) -> dict[str, Any]:
    start = {"start": genes_for(options).start.settings()} if isinstance(options, FitOptions) else {}
    return software_settings() | {
        "stream_version": STREAM_VERSION,
        "feature_version": FEATURE_VERSION,
        "images": real.summary.name,
        "spacing_mm": real.summary.grid.spacing_mm,
        "inputs": {"images": real.summary.digest},
        "fit": options.settings(),
        **start,
    }


def _command(real: RealRegions, options: Options, group_by: str | None) -> str:
    words = ["parafovea", "fit", Path(real.summary.name).name, "--model", Path(options.model).name]
    defaults = FitOptions(method=options.method) if isinstance(options, FitOptions) else TissueOptions()
    usual = defaults.settings() | {"model": options.model, "method": "cma"}
    for key, value in options.settings().items():
        if key == "bounds":
            words += [word for name, (low, high) in value.items() for word in ("--bounds", f"{name}={low:g},{high:g}")]
        elif value != usual.get(key):
            words += ["--no-hold-out"] if key == "hold_out" else [f"--{key.replace('_', '-')}", str(value)]
    spacing = real.summary.grid.spacing_mm
    if real.images is not None and spacing and spacing != real.images.spacing_mm:
        words += ["--spacing-mm", str(spacing[-1])]
    return shlex.join(words + (["--group-by", Path(group_by).name] if group_by else []))


def _fit_one(
    real: RealRegions, group: tuple[str, str] | None, options: Options, folder: Path | None, workers: int | None
) -> Fit | TissueFit:
    members = real.groups(group[0])[group[1]] if group else None
    regions = (
        real.summary if members is None else replace(real.summary.take(members), name=f"group {group and group[1]}")
    )
    settings = _settings(real, options) | ({"group_by": group[0], "group": group[1]} if group else {})
    # Another fit's generations must never be replayed.
    identity = json_text([settings, regions.digest, regions.patients.tolist()])
    journal = folder and folder / JOURNAL / hashlib.sha256(identity.encode()).hexdigest()[:16]
    found: Fit | TissueFit
    with serial_blas():
        if isinstance(options, TissueOptions):
            statistics = statistics_of(real.images, workers)[slice(None) if members is None else members]
            found = fit_tissue(regions, statistics, options, workers=workers, journal=journal)
        else:
            found = fit_regions(regions, options, all_regions=real.summary, workers=workers, journal=journal)
    origin = Fitted(
        to=f"{found.regions_fitted} {real.description}" + (f", group {group[1]}" if group else ""),
        command=_command(real, options, group[0] if group else None),
        pixel_mm=regions.grid.spacing_mm[0] if regions.grid.spacing_mm else None,
        digest=real.summary.digest,
    )
    model: Any = found.model.replace(fitted=origin, based_on=None)
    result = replace(
        found, model=model, notes=[*real.notes, *found.notes], settings=settings | {"model": model.settings()}
    )
    report: Any = fit_report if isinstance(result, Fit) else tissue_report
    save(result, lambda: report(result, real.pictures(members)), folder, workers)
    return result


def _forget_journal(folder: Path | None) -> None:
    if folder:
        shutil.rmtree(folder / JOURNAL, ignore_errors=True)
