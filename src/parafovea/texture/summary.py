"""What is kept of a set of regions: a few numbers for each, and no pixels."""

import hashlib
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from parafovea.backgrounds import GreyLevels, Lumpy
from parafovea.backgrounds.measurement import Measurement
from parafovea.compute.arrays import Floats
from parafovea.compute.parallel import parallel_map
from parafovea.errors import InputError
from parafovea.geometry import Grid
from parafovea.io import ImageSet
from parafovea.spectra.estimate import periodograms, tapered
from parafovea.spectra.radial import Rings
from parafovea.texture.features import require_region_shape, texture_features

EMBEDDED = "mias"
EMBEDDED_CREDIT = "the mini-MIAS database (Suckling et al. 1994; research use only)"
DATA_FOLDER = Path(__file__).with_name("data")
MOST_GREY_PAIRS = 256
MOST_GROUPS_IN_INTERVALS = 40


@dataclass(frozen=True, eq=False, kw_only=True)
class Summary:
    """Arrays have one row for each region."""

    name: str
    grid: Grid
    features: Floats
    descriptors: Floats
    spectra: Floats
    """Radial averages under a Hann window, in grey² × pixel²."""
    grey: Floats
    """The mean, the lowest and highest value, and the step between levels (0 if they are not whole numbers)."""
    hashes: NDArray[np.uint64]
    patients: NDArray[np.intp]
    """Where none are stated, each region has its own number."""
    patients_stated: bool = False

    def __len__(self) -> int:
        return len(self.features)

    @classmethod
    def measure(
        cls,
        read: Callable[[int], tuple[NDArray[Any], str]],
        count: int,
        *,
        name: str,
        grid: Grid,
        workers: int | None,
        forks: bool = False,
    ) -> Self:
        """`read` gives an image, and its name for messages. `forks` is as in `parallel_map`."""
        from parafovea.texture.descriptors import texture_descriptors

        require_region_shape(grid.shape, name)
        rings = Rings(Grid(grid.shape))

        def look(index: int) -> tuple[Any, ...]:
            stored, label = read(index)
            image = stored.astype(np.float64)
            features = texture_features(image, name=label)
            spectrum = rings.average(periodograms(tapered(image[None])))
            grey = image.mean(), image.min(), image.max(), _step(image)
            digest = np.frombuffer(hashlib.sha256(image.data).digest(), np.uint64)[0]
            return features, texture_descriptors(image), spectrum, grey, digest

        rows = parallel_map(look, range(count), workers=workers, label=f"Measuring {name}", forks=forks)
        features, descriptors, spectra, grey, hashes = map(np.array, zip(*rows, strict=True))
        return cls(
            name=name,
            grid=grid,
            features=features,
            descriptors=descriptors,
            spectra=spectra,
            grey=grey,
            hashes=hashes,
            patients=np.arange(count),
        )

    @classmethod
    def of_images(cls, images: ImageSet, *, spacing_mm: float | None = None, workers: int | None = None) -> Self:
        grid = Grid.of(images.image_shape, (spacing_mm,) if spacing_mm else images.spacing_mm)
        if grid.ndim == 2 and not grid.cubic:
            raise InputError(f"{images.source} has pixels that are not square: resample it with regions --pixel-mm")

        def read(index: int) -> tuple[NDArray[Any], str]:
            return images.read(index, index + 1)[0], images.name(index)

        summary = cls.measure(read, len(images), name=images.source, grid=grid, workers=workers)
        first_with: dict[int, int] = {}
        for index, digest in enumerate(summary.hashes.tolist()):
            if (first := first_with.setdefault(digest, index)) != index:
                raise InputError(f"{images.name(index)} is the same as {images.name(first)}: leave one out")
        if images.patients is None:
            return summary
        return replace(summary, patients=np.array(images.patients), patients_stated=True)

    @classmethod
    def of_model(cls, model: Lumpy, indices: range, *, seed: int, name: str, workers: int | None = None) -> Self:
        field = model.load()

        def read(offset: int) -> tuple[Floats, str]:
            return field.image(indices[offset], seed=seed), f"an image of {name}"

        return cls.measure(read, len(indices), name=name, grid=field.grid, workers=workers, forks=True)

    @classmethod
    def embedded(cls) -> tuple[Self, NDArray[np.str_]]:
        """165 regions of normal films, and each one's tissue: F (fatty), G (glandular) or D (dense)."""
        with np.load(DATA_FOLDER / "mias_statistics.npz") as stored:
            rows = {name: stored[name] for name in _ROW_FIELDS}
            grid = Grid.of(stored["shape"].tolist(), stored["spacing_mm"].tolist())
            return cls(name=EMBEDDED, grid=grid, patients_stated=True, **rows), stored["tissue"]

    def to_bytes(self, **others: Any) -> bytes:
        """The file that `embedded` reads."""
        file, rows = io.BytesIO(), {name: getattr(self, name) for name in _ROW_FIELDS}
        np.savez_compressed(file, shape=self.grid.shape, spacing_mm=self.grid.spacing_mm or (), **rows, **others)
        return file.getvalue()

    def take(self, chosen: NDArray[Any] | Sequence[int]) -> Self:
        return replace(self, **{name: getattr(self, name)[chosen] for name in _ROW_FIELDS})

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.hashes.tobytes()).hexdigest()

    @property
    def patient_count(self) -> int:
        return len(np.unique(self.patients))

    def grey_levels(self) -> GreyLevels:
        """These regions' means and sds, with their rounding and their bit depth."""
        chosen = np.unique(np.linspace(0, len(self) - 1, MOST_GREY_PAIRS).round().astype(np.intp))
        means, lowest, highest, steps = self.grey.T
        sds = self.features[:, 0]
        step = int(np.gcd.reduce(steps.astype(np.int64))) if steps.all() else 0
        unsigned = step and lowest.min() >= 0
        return GreyLevels(
            mean=tuple(float(f"{value:.6g}") for value in means[chosen]),
            sd=tuple(float(f"{value:.4g}") for value in sds[chosen]),
            step=step if 0 < step <= sds.min() else None,
            limits=(0, 2 ** int(highest.max()).bit_length() - 1) if unsigned else None,
        )

    def dressed(self, model: Lumpy) -> Lumpy:
        """The model with these regions' size, pixel size and grey levels."""
        return model.replace(shape=self.grid.shape, spacing_mm=self.grid.spacing_mm, grey=self.grey_levels())

    @property
    def measurement(self) -> Measurement:
        return Measurement(self.grid, Rings(self.grid).frequency, self.spectra * self.grid.voxel_volume, np.zeros(0))

    def exponent(self) -> tuple[float, float | None]:
        """Of the mean spectrum over the usual band, with its standard error by the jackknife over patients."""
        measured, patient = self.measurement, np.unique(self.patients, return_inverse=True)[1]
        rings = measured.rings_in(None)
        groups = patient % MOST_GROUPS_IN_INTERVALS
        error = float(measured.exponent_jackknife(rings, groups).standard_error) if groups.max() >= 4 else None
        return measured.exponent(measured.radial, rings), error


_ROW_FIELDS = tuple(field.name for field in fields(Summary) if field.name not in ("name", "grid", "patients_stated"))


def _step(image: Floats) -> float:
    if np.abs(image).max() >= 2**53 or not np.array_equal(image, np.rint(image)):
        return 0
    return float(np.gcd.reduce(np.unique(image).astype(np.int64)))


def sample_regions() -> NDArray[np.uint16]:
    """Twelve regions of 256² at about 0.1 mm, for pictures: CBIS-DDSM (Sawyer-Lee et al. 2016), CC BY 3.0."""
    with np.load(DATA_FOLDER / "cbis_regions.npz") as stored:
        regions: NDArray[np.uint16] = stored["rois"]
        return regions
