"""`parafovea realism`."""

import math
from dataclasses import replace
from pathlib import Path

from parafovea.backgrounds import Lumpy, Tissue
from parafovea.backgrounds.model_files import MODEL_FILE, PRESETS, Texture, named_texture
from parafovea.compute.parallel import serial_blas
from parafovea.compute.random import STREAM_VERSION
from parafovea.documents import software_settings
from parafovea.errors import InputError
from parafovea.geometry import Grid, describe_shape
from parafovea.io import read_images
from parafovea.report.realism import realism_report
from parafovea.report.texture_content import model_pictures
from parafovea.texture.features import FEATURE_VERSION
from parafovea.texture.realism import FEWEST_TESTED, Realism, judge
from parafovea.texture.summary import Summary
from parafovea.texture.tissue_result import Drawn
from parafovea.workflows.output import checked_folder, save
from parafovea.workflows.real_regions import RealRegions, real_regions

MOST_IMAGES = 100_000
SAME_UNITS = "Two of the 36 features are sds, so both sets must be in the same units of grey."


def realism(
    tested: Texture | str | Path,
    *,
    reference: str | Path | None = None,
    count: int = 200,
    spacing_mm: float | None = None,
    axes: str | None = None,
    series: str | None = None,
    seed: int = 0,
    out: str | Path | None = None,
    workers: int | None = None,
) -> Realism:
    """How close a lumpy or tissue model, or a set of images, is to real regions; by default to those of mini-MIAS.

    A model gives `count` images of the reference's size, and a lumpy one takes its grey levels too. `spacing_mm`,
    `axes` and `series` describe the reference.
    """
    folder, model = checked_folder(out), _as_model(tested)
    if not FEWEST_TESTED <= count <= MOST_IMAGES:
        raise InputError(f"count is {count}: give a number from {FEWEST_TESTED} to {MOST_IMAGES:,}")
    real = real_regions(reference, axes=axes, series=series, spacing_mm=spacing_mm, workers=workers)
    notes, name = real.notes, "the model" if isinstance(tested, Texture) else str(tested)
    with serial_blas():
        if model is None:
            images = read_images(name, prefer="images")
            _require_comparable(Grid.of(images.image_shape, images.spacing_mm), name, real.summary)
            summary = Summary.of_images(images, workers=workers)
            summary, shown = replace(summary, grid=real.summary.grid), RealRegions(summary, images).pictures()["real"]
            notes.append(SAME_UNITS)
        else:
            _require_comparable(Grid.of(real.summary.grid.shape, model.spacing_mm), name, real.summary)
            if isinstance(model, Tissue):
                model = model.replace(shape=real.summary.grid.shape, spacing_mm=real.summary.grid.spacing_mm)
                summary = Drawn.of(model, count, seed=seed, name=name, workers=workers).summary
                notes.append(
                    f"The model's images are given the reference's size, but not its grey levels. {SAME_UNITS}"
                )
            else:
                model = real.summary.dressed(model)
                summary = Summary.of_model(model, range(count), seed=seed, name=name, workers=workers)
                notes.append("The model's images are given the reference's size and grey levels.")
            shown = model_pictures(model, seed)
            if model.fitted and model.fitted.digest == real.summary.digest:
                notes.append(
                    "The model was fitted to this reference, so the folds are held out from the statistics but not "
                    "from the fit. The fit's own report has the figures for patients that it never saw."
                )
        found = judge(summary, real.summary, seed=seed, workers=workers)
    settings = software_settings() | {
        "stream_version": STREAM_VERSION,
        "feature_version": FEATURE_VERSION,
        "tested": model.settings() if model else name,
        "reference": real.summary.name,
        "count": len(summary),
        "seed": seed,
        "inputs": {"reference": real.summary.digest, "tested": summary.digest},
    }
    result = replace(found, notes=[*notes, *found.notes], settings=settings)
    save(result, lambda: realism_report(result, real.pictures() | {"tested": shown}), folder, workers)
    return result


def _as_model(tested: Texture | str | Path) -> Texture | None:
    if isinstance(tested, Texture):
        return tested.require_2d() if isinstance(tested, Lumpy) else tested
    if tested == "power-law":
        raise InputError("realism takes textures and images: write power-law images with `parafovea generate` first")
    is_model = tested in PRESETS or Path(tested).suffix.lower() == ".toml" or (Path(tested) / MODEL_FILE).is_file()
    return _as_model(named_texture(str(tested))) if is_model else None


def _require_comparable(grid: Grid, name: str, real: Summary) -> None:
    if grid.shape != real.grid.shape:
        raise InputError(
            f"{name} has images of {describe_shape(grid.shape)} and {real.name} of {describe_shape(real.grid.shape)}, "
            "and features depend on size: give images of one size"
        )
    if (
        grid.spacing_mm
        and real.grid.spacing_mm
        and not math.isclose(grid.pixel_width, real.grid.pixel_width, rel_tol=0.02)
    ):
        raise InputError(
            f"{name} has pixels of {grid.pixel_width:g} mm and {real.name} of {real.grid.pixel_width:g} mm: "
            f"cut the reference with `parafovea regions --pixel-mm {grid.pixel_width:g}`, or fit again"
        )
