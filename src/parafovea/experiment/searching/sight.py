"""The templates with which one signal is sought, and the places where it can be."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from parafovea.compute.arrays import Floats
from parafovea.compute.memory import require_memory
from parafovea.errors import InputError
from parafovea.experiment.closed_form import UNBOUNDED
from parafovea.experiment.scene import Scene
from parafovea.experiment.workbench import Pairing, Workbench
from parafovea.geometry import Layers
from parafovea.io.tables import digest_of
from parafovea.observers import FoveatedCHO, Template
from parafovea.observers.searching.borders import clear_of_borders
from parafovea.observers.searching.lattice import Lattice
from parafovea.observers.searching.retina import Retina, response_widths
from parafovea.spectra import NoiseSpectrum
from parafovea.trials.eccentricity import WIDEST_ECCENTRICITY_DEG

CELLS_PER_STEP = 3
BORDERS_EVERYWHERE = (
    "these images do not wrap around, and the template responds to their borders even in the middle: "
    "use larger images, or background.periodic = true for a lumpy model"
)


def foveated_observer(scene: Scene) -> FoveatedCHO:
    """The one whose channels and eccentricity law the searcher has."""
    name = scene.experiment.searcher.observer
    foveated = {key: each for key, each in scene.experiment.observers.items() if isinstance(each, FoveatedCHO)}
    if name is not None and name not in foveated:
        raise InputError(
            f"searcher.observer: {name!r} is not a foveated observer of the experiment, "
            f"which has {', '.join(foveated) or 'none'}"
        )
    return foveated[name] if name else next(iter(foveated.values()), FoveatedCHO())


def vision_digest(scene: Scene) -> str:
    observer = foveated_observer(scene).replace(internal_noise=0.0)
    return digest_of(observer.digest, scene.experiment.tasks.search.seconds_per_fixation)


@dataclass(frozen=True)
class Sight:
    """Equal sights have the same maps, so conditions that differ only in time, noise or policy share them."""

    bench: Workbench
    pairings: tuple[Pairing, ...]
    """For each step of eccentricity. A scanning observer has one."""
    lattice: Lattice
    cell_px: float

    @classmethod
    def foveated(cls, scene: Scene, signal: str, made: dict[Any, "Sight"]) -> "Sight":
        """`made` keeps each for the next time that it is asked for."""
        searcher, observer, display = scene.experiment.searcher, foveated_observer(scene), scene.display(signal)
        _, rows, cols = scene.grid.volume_shape
        farthest = min(display.to_degrees(math.hypot(rows * scene.grid.steps_px[1], cols)), WIDEST_ECCENTRICITY_DEG)
        steps = np.arange(math.ceil(farthest * searcher.steps_per_degree) + 1) / searcher.steps_per_degree
        untimed = display.model_copy(update={"seconds_per_slice": None})
        shape = scene.pairing(signal, observer.at(0)).signal
        pairings = tuple(Pairing(observer.at(step), shape, untimed) for step in steps.tolist())
        if (key := (pairings, searcher.steps_per_degree, searcher.spacing_px)) in made:
            return made[key]
        fovea, layers = scene.bench.templates(pairings[:1])[pairings[0]], scene.layers(signal)
        _require_usable(fovea, f"signals.{signal}")
        widths = response_widths(fovea, layers, scene.ensemble.noise)
        lattice = Lattice.fitting(
            scene.grid, widths, *layers.origins_within(scene.grid.volume_shape), searcher.spacing_px
        )
        cell_px = display.image_pixels_per_degree / searcher.steps_per_degree / CELLS_PER_STEP
        sight = cls(scene.bench, pairings, lattice, cell_px)
        made[key] = sight._clear_of_borders(scene, f"signals.{signal}", along_slices=observer.design == "volumetric")
        return made[key]

    def _clear_of_borders(self, scene: Scene, where: str, *, along_slices: bool) -> Self:
        """On a very smooth background even the bend where two borders meet passes for a signal: keep away from it."""
        if scene.bench.is_periodic:
            return self
        retina, mean = self.retina(), scene.ensemble.mean
        spectra = (retina.spectra(volume, mean, periodic=False) for volume in scene.bench.pilots())
        if (lattice := clear_of_borders(retina, spectra, along_slices=along_slices and scene.is_stack)) is None:
            raise InputError(f"{where}: {BORDERS_EVERYWHERE}")
        return replace(self, lattice=lattice)

    def scanning(self, scene: Scene, signal: str, name: str, made: dict[Any, "Sight"]) -> "Sight":
        """The same box, less any margins of its own, all scored by one observer on a lattice that is fine enough."""
        if (observer := scene.experiment.observers.get(name)) is None:
            known = ", ".join(scene.experiment.observers)
            raise InputError(f"searcher.bounds: the experiment has no observer {name!r}: use one of {known}")
        pairing = scene.pairing(signal, observer.at(0) if isinstance(observer, FoveatedCHO) else observer)
        box, spacing_px = (self.lattice.first, self.lattice.last), scene.experiment.searcher.spacing_px
        if (key := (pairing, box, spacing_px, self.cell_px)) not in made:
            template = scene.bench.templates([pairing])[pairing]
            _require_usable(template, where := f"searcher.bounds: {name} for {signal}")
            widths = response_widths(template, self.signal, scene.ensemble.noise)
            sight = Sight(self.bench, (pairing,), Lattice.fitting(scene.grid, widths, *box, spacing_px), self.cell_px)
            made[key] = sight._clear_of_borders(scene, where, along_slices=True)
        return made[key]

    @cached_property
    def signal(self) -> Layers:
        return self.bench.rendered(self.pairings[0].signal, self.lattice.grid).layers

    @cached_property
    def seeing(self) -> list[Pairing]:
        """The distinct pairings that see anything."""
        return [key for key, each in self.bench.templates(self.pairings).items() if 0 < each.dprime < math.inf]

    @cached_property
    def by_step(self) -> NDArray[np.intp]:
        """Which of `seeing` serves each step, and then all beyond; `len(seeing)` where none does."""
        index = {pairing: number for number, pairing in enumerate(self.seeing)}
        return np.array([*(index.get(pairing, len(index)) for pairing in self.pairings), len(index)])

    @cached_property
    def dprimes(self) -> Floats:
        """The closed form for each of `seeing`, at an amplitude of 1."""
        return np.array([template.dprime for template in self.bench.templates(self.seeing).values()])

    @property
    def map_bytes(self) -> int:
        slices = -(-self.lattice.grid.volume_shape[0] // self.lattice.slice_step)
        return 4 * slices * self.lattice.size * len(self.seeing)

    def retina(self, noise: NoiseSpectrum | None = None) -> Retina:
        """On the background's own spectrum, or on another."""
        require_memory(
            2 * self.map_bytes,
            what=f"a search with {len(self.seeing)} templates",
            fix="raise searcher.spacing_px, or use a smaller shape",
        )
        bench = self.bench
        made = bench.templates(self.seeing) if noise is None else bench.build(self.seeing, noise)
        templates: Sequence[Template] = [made[pairing] for pairing in self.seeing]
        return Retina(templates, self.signal, noise or bench.ensemble.noise, self.lattice, bench.workers)


def _require_usable(template: Template, where: str) -> None:
    if template.dprime == math.inf:
        raise InputError(f"{where}: {UNBOUNDED}")
    if template.dprime == 0:
        raise InputError(f"{where}: no channel responds to the signal: check the display and frequencies_cpd")
