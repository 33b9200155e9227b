"""`parafovea regions`."""

import hashlib
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from parafovea.compute.parallel import parallel_map
from parafovea.documents import json_text, software_settings
from parafovea.errors import InputError
from parafovea.geometry import describe_shape
from parafovea.io import ImageSet, atomic_path, image_files, read_images, read_table, split_source, write_files
from parafovea.io.formats import format_of
from parafovea.io.sources import listing
from parafovea.io.spool import Spool
from parafovea.io.stored import group_numbers, same_spacing
from parafovea.report.overlays import IMAGES_ON_A_PAGE, Panel, overlay, overlay_page
from parafovea.texture.breast import Mask
from parafovea.texture.regions import ASSUMED_LONG_SIDE_MM, CutImage, CutRegions, RegionOptions, cut_regions
from parafovea.workflows.real_regions import overruled_spacing

EVERYWHERE = "all"


@dataclass(frozen=True, eq=False)
class _Image:
    images: ImageSet
    index: int

    @cached_property
    def path(self) -> Path:
        return split_source(self.images.source)[0]

    @property
    def name(self) -> str:
        return self.images.name(self.index)

    @cached_property
    def stated_patient(self) -> Hashable | None:
        """Only to be compared with others. It must reach no output."""
        if file := self.images.dicom_file(self.index):
            from parafovea.io.formats.dicom_header import read_header

            header = read_header(file)
            return header.patient if header and header.patient else None
        return None if self.images.patients is None else (self.path, self.images.patients[self.index])


@dataclass(frozen=True)
class _Taken:
    """What stays in memory of one image."""

    origins: list[tuple[int, ...]]
    spacing_mm: tuple[float, ...] | None
    digest: str


def regions(
    images: str | Path | Sequence[str | Path],
    out: str | Path,
    *,
    size: int | Sequence[int] = 256,
    mask: str | Path | None = None,
    patients: str | Path | None = None,
    axes: str | None = None,
    series: str | None = None,
    workers: int | None = None,
    **options: Any,
) -> CutRegions:
    """Cut regions of tissue from whole mammograms into an .npz, with pictures of where they lie beside it.

    `size` is a side, (rows, cols) or (slices, rows, cols). `mask` replaces the search for a breast: "all", or
    images that are not 0 where regions may lie. `patients` is a table with the columns file and patient.
    `options` are the other fields of `RegionOptions`.
    """
    out, sides = Path(out), [size] if isinstance(size, int) else list(size)
    if out.suffix.lower() != ".npz":
        raise InputError(f"out: {out} must end in .npz, which keeps the pixel size and the patients")
    given = {"size": sides * 2 if len(sides) == 1 else sides, **options}
    chosen = RegionOptions.parse({key: value for key, value in given.items() if value is not None})
    sources = [str(images)] if isinstance(images, str | Path) else list(map(str, images))
    found = list(_open(sources, chosen, axes, series))
    masks = None if mask in (None, EVERYWHERE) else list(_open([str(mask)], chosen, axes, None))
    if out.resolve() in {each.path.resolve() for each in (*found, *(masks or ()))}:
        raise InputError(f"{out} is one of the inputs: write to another file")
    if masks and len(masks) not in (1, len(found)):
        raise InputError(f"{mask} holds {len(masks)} masks for {len(found)} images: give one, or one for each")
    numbers, patient_notes = _patients(found, patients)

    def cut(index: int) -> tuple[_Taken, NDArray[Any], Panel]:
        each = found[index]
        pixels = each.images.read(each.index, each.index + 1)[0]
        allowed = _mask(masks[index % len(masks)], each) if masks else np.ones((1, 1), bool) if mask else None
        made = cut_regions(pixels, each.images.spacing_mm, chosen, mask=allowed, name=each.name)
        taken = _Taken(made.origins, made.spacing_mm, hashlib.sha256(pixels).hexdigest())
        return taken, made.regions, overlay(made, Path(each.name).name)

    with atomic_path(out) as archive, TemporaryFile(dir=archive.parent) as scratch:
        spool, cuts, panels, pages = Spool(scratch), list[_Taken](), list[Panel](), dict[str, bytes]()
        for taken, rois, panel in parallel_map(cut, range(len(found)), workers=workers, label="Cutting"):
            spool.append(rois)
            cuts.append(taken)
            panels.append(panel)
            if len(panels) == IMAGES_ON_A_PAGE or len(cuts) == len(found):
                pages[f"{out.name}.overlay{f'-{len(pages) + 1}' if pages else ''}.png"] = overlay_page(panels)
                panels.clear()
        _require_one_set(found, cuts, chosen)
        counts = [len(each.origins) for each in cuts]
        labels = {"patient": np.repeat(numbers, counts), "source_image": np.repeat(np.arange(len(cuts)), counts)}
        spool.save_npz(archive, "rois", labels | ({"spacing_mm": cuts[0].spacing_mm} if cuts[0].spacing_mm else {}))
        result = CutRegions(
            path=str(out),
            count=sum(counts),
            shape=chosen.size,
            spacing_mm=cuts[0].spacing_mm,
            patients=len({number for number, count in zip(numbers, counts, strict=True) if count}),
            overlays=[str(out.with_name(name)) for name in pages],
            images=[
                CutImage(*row) for row in zip([e.name for e in found], numbers, [c.origins for c in cuts], strict=True)
            ],
            notes=[*_notes(found, cuts, chosen, masked=mask is not None), *patient_notes],
            settings=software_settings()
            | chosen.settings()
            | {
                "images": sources,
                "mask": mask and str(mask),
                "patients": patients and str(patients),
                "axes": axes,
                "series": series,
                "inputs": {"images": [each.digest for each in cuts]},
            },
        )
        write_files(out.parent, {f"{out.name}.json": json_text(result.to_dict()).encode(), **pages})
    for stale in out.parent.iterdir():
        if stale.name.startswith(f"{out.name}.overlay") and stale.suffix == ".png" and stale.name not in pages:
            stale.unlink()
    return result


def _open(sources: Sequence[str], options: RegionOptions, axes: str | None, series: str | None) -> Iterator[_Image]:
    """Mammograms differ in size, so a folder is read file by file unless it holds the slices of a volume."""
    if not sources:
        raise InputError("images: give at least one file or folder")
    in_3d = len(options.size) == 3
    for source in sources:
        path = split_source(source)[0]
        whole = in_3d or series is not None or not path.is_dir() or format_of(path) is not None
        for each in [source] if whole else image_files(path):
            images = read_images(each, axes=axes, series=series, prefer="volume" if in_3d else "images")
            yield from (_Image(images, index) for index in range(len(images)))


def _mask(mask: _Image, image: _Image) -> Mask:
    shape, wanted = mask.images.image_shape, image.images.image_shape
    if shape not in (wanted, wanted[-2:]):
        raise InputError(
            f"{mask.name} is {describe_shape(shape)} and {image.name} is {describe_shape(wanted)}: "
            "give a mask of the image's size"
        )
    allowed: Mask = mask.images.read(mask.index, mask.index + 1)[0] != 0
    return allowed


def _patients(found: Sequence[_Image], table_path: str | Path | None) -> tuple[tuple[int, ...], list[str]]:
    if table_path is None:
        unknown = sum(each.stated_patient is None for each in found)
        cause = (
            f"Images that name no patient count as one each: {unknown}."
            if unknown
            else "Every image names another patient."
        )
        advice = "If some are of the same woman, give patients: a table with the columns file and patient."
        numbers = group_numbers(each if each.stated_patient is None else each.stated_patient for each in found)
        all_differ = len(set(numbers)) == len(found) > 1
        return numbers, [f"{cause} {advice}"] * (unknown > 1 or all_differ)
    table, by_file = read_table(table_path, required=["file", "patient"]), dict[str, int]()
    for row, (file, patient) in enumerate(zip(table.text("file"), table.names("patient")[1].tolist(), strict=True)):
        if by_file.setdefault(file.replace("\\", "/"), patient) != patient:
            raise InputError(f"{table.where(row)}: {file} has two patients: give each file one")

    def patient_of(image: _Image) -> int:
        matches = [file for file in by_file if image.path.absolute().as_posix().endswith("/" + file.lstrip("/"))]
        if not matches:
            raise InputError(f"{table_path} has no row for {image.path.name}: add one")
        return by_file[max(matches, key=len)]

    return group_numbers(map(patient_of, found)), []


def _require_one_set(found: Sequence[_Image], cuts: Sequence[_Taken], options: RegionOptions) -> None:
    first_with: dict[str, _Image] = {}
    for image, cut in zip(found, cuts, strict=True):
        if (twin := first_with.setdefault(cut.digest, image)) is not image:
            raise InputError(f"{image.name} is the same as {twin.name}: leave one out")
        if not same_spacing(cut.spacing_mm, cuts[0].spacing_mm):
            sizes = [
                f"{describe_shape(each.spacing_mm)} mm" if each.spacing_mm else "no stated size"
                for each in (cut, cuts[0])
            ]
            raise InputError(
                f"{image.name} has pixels of {sizes[0]} and {found[0].name} of {sizes[1]}: "
                "resample them with pixel_mm, or cut them separately"
            )
    if not any(cut.origins for cut in cuts):
        raise InputError(
            f"no region of {describe_shape(options.size)} fits in the unsaturated tissue of "
            f"{listing([each.name for each in found], 3)}: use a smaller size or skin_margin_mm, or give a mask"
        )


def _notes(found: Sequence[_Image], cuts: Sequence[_Taken], options: RegionOptions, *, masked: bool) -> Iterator[str]:
    yield from dict.fromkeys(note for each in found for note in each.images.notes)
    yield from dict.fromkeys(note for each in found for note in overruled_spacing(each.images, options.spacing_mm))
    if not masked:
        yield "Look at the overlay: the breast and muscle are found automatically, but not lesions, clips or folds."
    if cuts[0].spacing_mm is None:
        yield "No pixel size is stated: give spacing_mm." + (
            "" if masked else f" Margins take an image's longer side as {ASSUMED_LONG_SIDE_MM:g} mm."
        )
    if empty := [each.name for each, cut in zip(found, cuts, strict=True) if not cut.origins]:
        yield f"No region fits in {listing(empty)}."
    if options.overlap:
        yield "Regions overlap, so they are not independent."
    if len({each.images.dtype for each in found}) > 1:
        yield "The images have different number types: check that they share a grey scale."
