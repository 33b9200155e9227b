"""Tissue, ready to give samples and its spectrum."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from parafovea.backgrounds.lumpy.grey import DISPLAY
from parafovea.backgrounds.tissue.model import MOST_FACTORS, Tissue
from parafovea.backgrounds.tissue.traits import TRAITS, Traits
from parafovea.compute.arrays import Array, Device, Floats, namespace
from parafovea.compute.parallel import parallel_map
from parafovea.compute.random import Stream, trial_rng
from parafovea.geometry import Grid
from parafovea.spectra import NoiseSpectrum

NORMALS = MOST_FACTORS + len(TRAITS)
_LOW, _HIGH = np.array([(trait.low, trait.high) for trait in TRAITS.values()]).T


@dataclass(frozen=True, eq=False)
class TissueField:
    model: Tissue
    grid: Grid
    device: Device = "cpu"
    workers: int | None = None

    @cached_property
    def shares(self) -> Floats:
        shares = np.array([kind.share for kind in self.model.kinds.values()])
        fractions: Floats = shares / shares.sum()
        return fractions

    @cached_property
    def _distributions(self) -> list[tuple[Floats, Floats]]:
        """For each kind, the traits' means, and the matrix that turns standard normal values into their variation."""
        found = []
        for kind in self.model.kinds.values():
            traits = [kind.traits[name] for name in TRAITS]
            loadings = [np.pad(each.loadings, (0, MOST_FACTORS - len(each.loadings))) for each in traits]
            mixing = np.hstack([loadings, np.diag([each.own_sd for each in traits])])
            found.append((np.array([each.mean for each in traits]), mixing))
        return found

    def traits(self, chance: float, normal: Floats) -> Floats:
        """`chance`, from 0 to 1, picks the kind. `normal` has `MOST_FACTORS` values, then one for each trait."""
        mean, mixing = self._distributions[np.searchsorted(np.cumsum(self.shares)[:-1], chance, side="right")]
        values: Floats = mean + (mixing * normal).sum(axis=1)
        return values

    @staticmethod
    def named(values: Floats) -> Traits:
        return dict(zip(TRAITS, np.clip(values, _LOW, _HIGH).tolist(), strict=True))

    def render(self, values: Floats, rng: np.random.Generator, *, expose: bool = True) -> Floats:
        """float32 (rows, cols), from a value for each of `TRAITS`. `expose` keeps it off the film's shoulders."""
        from parafovea.backgrounds.tissue.anatomy import Anatomy
        from parafovea.backgrounds.tissue.canvas import canvas_for
        from parafovea.backgrounds.tissue.detector import recorded

        model, canvas = self.model, canvas_for(self.grid.volume_shape[1:])
        traits, mirrored = self.named(values), rng.random() < model.mirrored
        anatomy = Anatomy(traits, canvas, rng)
        tissue = anatomy.image(model.dome_px if model.dome else None)
        image = recorded(tissue, anatomy.sd, traits, model.film, canvas, rng, expose=expose)
        image = np.ascontiguousarray(image[:, ::-1]) if mirrored else image
        return DISPLAY.apply(image, 0) if model.grey == "display" else image

    def image(self, index: int, *, seed: int) -> Floats:
        rng = trial_rng(seed, Stream.BACKGROUND, index)
        return self.render(self.traits(rng.random(), rng.standard_normal(NORMALS)), rng)

    def sample(self, indices: range, *, seed: int, workers: int | None = 1) -> Array:
        images = np.empty((len(indices), *self.grid.volume_shape), np.float32)
        for offset, image in enumerate(parallel_map(lambda i: self.image(i, seed=seed), indices, workers=workers)):
            images[offset, 0] = image
        return namespace(self.device).asarray(images)

    def example_slice(self, *, seed: int) -> Floats:
        return self.image(0, seed=seed).astype(np.float64)

    @property
    def mean(self) -> float:
        if self.model.grey == "display":
            return DISPLAY.mean[0]
        levels = [kind.traits["level"].mean for kind in self.model.kinds.values()]
        return self.model.film.level + self.model.film.unit * float(self.shares @ levels)

    @property
    def mean_is_a_level(self) -> bool:
        shoulder = self.model.film.shoulder
        return self.model.grey == "display" or (shoulder[0] >= 0 if shoulder else self.mean > 0)

    @property
    def digests(self) -> Mapping[str, str]:
        """None: a model file's values are all in the settings."""
        return {}

    @cached_property
    def noise(self) -> NoiseSpectrum:
        from parafovea.backgrounds.tissue.spectrum import mean_spectrum

        power = mean_spectrum(self)
        return NoiseSpectrum(self.grid, namespace(self.device).asarray(power[None].astype(np.float32)))

    def origin_notes(self) -> Iterator[str]:
        if fitted := self.model.fitted:
            yield f"The model starts from a fit by parafovea to {fitted.to}. No radiologist has judged its images."
            yield from fitted.scale_notes(self.grid)
        if self.device == "gpu":
            yield "Tissue is rendered on the CPU."

    @property
    def notes(self) -> tuple[str, ...]:
        return (
            *self.origin_notes(),
            "Tissue is not Gaussian. A closed-form d′ does not need that, but its AUC assumes normal scores.",
            "Its spectrum is measured on some of its images, and leaves out their means and steady gradients. A "
            "closed-form d′ is good to about 15%; --trials measures d′ on the images themselves.",
        )
