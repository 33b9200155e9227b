"""Fitting tissue to real regions, so that the distribution of their statistics is matched, spread included."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import SupportsFloat

import numpy as np
from numpy.typing import NDArray

from parafovea.backgrounds.tissue import Film, Kind, Tissue, Varying
from parafovea.backgrounds.tissue.traits import AMPLITUDE_PERIODS_PX, AMPLITUDES, FIBRE_WEIGHTS, TRAITS
from parafovea.compute.arrays import Floats
from parafovea.compute.parallel import Resumable, parallel_map
from parafovea.compute.progress import report_progress
from parafovea.compute.random import Stream, trial_rng
from parafovea.texture.reference import choice_rng
from parafovea.texture.summary import Summary
from parafovea.texture.tissue_options import Round, TissueOptions
from parafovea.texture.tissue_statistics import (
    BAND_EDGES,
    BRIGHT_POINTS,
    FIRST_BAND,
    MEAN,
    RISING,
    bands_of,
    tissue_statistics,
)
from parafovea.texture.trait_estimation import Simulations, factored, likelihoods, updated

REGIONS_PER_KIND = 40
MOST_KINDS = 3
IMAGES_PER_JOB = 15
LEVELLING_ROUNDS, LEVELLING_IMAGES = 3, 15
WIDEST = 0.85
"""Of a trait's starting spread. Misfit would otherwise widen those traits that the statistics say little about."""
BRIGHT_POINT_SHARE = 0.85
"""Of the real regions' bright points, the most that the fit aims for: in a background they are false signals."""
EXPLORATION = 0.5
"""Added to the traits' spread in the first rounds, so that each one's effect can be seen."""
_NAMES = list(TRAITS)
_START, _SPREAD, _LOW, _HIGH = np.array(list(TRAITS.values())).T
_LEVEL, _NOISE, _SPECKS = map(_NAMES.index, ("level", "log_noise", "log_speck_count"))
_AMPLITUDES = [_NAMES.index(name) for name in AMPLITUDES]
_UNIT_POWER = 5.6
"""The log power between 11 and 22 cycles in 256 pixels that one unit of grey stands for."""


@dataclass(frozen=True, eq=False)
class _Simulate:
    """A job: the statistics of one batch of images, from each one's traits."""

    model: Tissue
    traits: Floats
    seed: int
    round: int

    def __call__(self, batch: int) -> Floats:
        field, first = self.model.load(), batch * IMAGES_PER_JOB
        # Two indices keep these streams apart from those of the images that a model gives.
        # Exposure would hide from the regression what a level that is too high does.
        images = (
            field.render(values, trial_rng(self.seed, Stream.BACKGROUND, index, self.round), expose=False)
            for index, values in enumerate(self.traits[first : first + IMAGES_PER_JOB], first)
        )
        return np.array([tissue_statistics(image) for image in images])


class TissueSearch:
    """`statistics` has a row for each of `regions`."""

    def __init__(
        self,
        regions: Summary,
        statistics: Floats,
        options: TissueOptions,
        *,
        workers: int | None = None,
        journal: Path | None = None,
    ) -> None:
        self.regions, self.real, self.options = regions, statistics, options
        self.workers, self.journal = workers, journal
        self.rng, self.rounds_run = choice_rng(options.seed, "search"), 0
        low, self.centre, high = np.percentile(statistics, [16, 50, 84], axis=0)
        self.scale = np.maximum((high - low) / 2, statistics.std(axis=0) / 3)
        self.used = self.scale > 0
        self.used[RISING] = False
        self.bands = bands_of(regions.grid.shape)
        self.film = self._film()
        self.kind = self._kinds()
        self.count = int(self.kind.max()) + 1
        self.spread = _SPREAD.copy()
        self.spread[_LEVEL] = max(0.7 * self.scale[MEAN] / self.film.unit, 1)
        self.start = np.tile(_START, (self.count, 1))
        self.means = np.zeros_like(self.start)
        self.first_covariance = np.eye(len(TRAITS))
        octaves = np.log2(AMPLITUDE_PERIODS_PX)
        self.first_covariance[np.ix_(_AMPLITUDES, _AMPLITUDES)] += 2 * np.exp(-((octaves[:, None] - octaves) ** 2) / 18)
        for names in FIBRE_WEIGHTS.values():
            layer = [_NAMES.index(name) for name in names]
            self.first_covariance[np.ix_(layer, layer)] += 1.5
        self.covariances = np.array([self.first_covariance] * self.count)
        self.history: list[Round] = []

    def _scores(self, statistics: Floats) -> Floats:
        """In sds of the real regions, with the tails drawn in."""
        scores: Floats = 3 * np.arcsinh((statistics - self.centre)[:, self.used] / (3 * self.scale[self.used]))
        return scores

    def _powers(self, statistics: Floats) -> Floats:
        powers: Floats = statistics[:, FIRST_BAND : FIRST_BAND + len(self.bands)].mean(axis=0)
        return powers

    def _film(self) -> Film:
        grey, (_, lowest, highest, _) = self.regions.grey_levels(), self.regions.grey.T
        unit = math.exp((self._powers(self.real)[self.bands.index(4)] - _UNIT_POWER) / 2)
        return Film(
            level=_rounded(self.real[:, MEAN].mean(), 6),
            unit=_rounded(unit),
            shoulder=(_rounded(lowest.min(), 6), _rounded(highest.max(), 6)),
            step=grey.step,
            limits=grey.limits,
        )

    def _kinds(self) -> NDArray[np.intp]:
        """Clusters of regions, numbered from the darkest."""
        from scipy.cluster.vq import kmeans, vq

        scores = self._scores(self.real)
        count = min(max(len(scores) // REGIONS_PER_KIND, 1), MOST_KINDS)
        centres = kmeans(scores, count, rng=self.rng)[0]
        nearest = vq(scores, centres[np.argsort(centres[:, MEAN])])[0]
        return np.unique(nearest, return_inverse=True)[1]

    def model(self) -> Tissue:
        kinds = {}
        for kind, covariance in enumerate(self.covariances):
            loadings, own = factored(covariance)
            means = np.clip(self.start[kind] + self.spread * self.means[kind], _LOW, _HIGH)
            traits = {
                name: Varying(
                    mean=_rounded(means[i]),
                    own_sd=_rounded(self.spread[i] * own[i], 3),
                    loadings=tuple(np.round(self.spread[i] * loadings[i], 3) + 0.0),
                )
                for i, name in enumerate(TRAITS)
            }
            kinds["abc"[kind]] = Kind(share=_rounded(np.mean(self.kind == kind)), traits=traits)
        grid = self.regions.grid
        return Tissue(
            shape=grid.shape,
            spacing_mm=grid.spacing_mm,
            dome_px=max(grid.shape),
            mirrored=_rounded(np.mean(self.real[:, RISING] > 0), 2),
            film=self.film,
            kinds=kinds,
        )

    def _simulate(self, each: int, exploration: float) -> tuple[Floats, Floats, NDArray[np.intp]]:
        """Traits, statistics and kinds of `each` images of each kind."""
        kind, drawn = np.repeat(np.arange(self.count), each), []
        for mean, covariance in zip(self.means, self.covariances, strict=True):
            loadings, own = factored(covariance)
            root = np.linalg.cholesky(loadings @ loadings.T + np.diag(own**2 + exploration**2))
            normal = self.rng.standard_normal((each, len(TRAITS)))
            drawn.append(mean + (normal - normal.mean(axis=0)) @ root.T)
        traits = np.concatenate(drawn)
        job = _Simulate(self.model(), self.start[kind] + self.spread * traits, self.options.seed, self.rounds_run)
        kept = Resumable(job, self.journal / str(self.rounds_run)) if self.journal else job
        self.rounds_run += 1
        batches = parallel_map(
            kept, range(math.ceil(len(traits) / IMAGES_PER_JOB)), workers=self.workers, travels=True, forks=True
        )
        return traits, np.concatenate(list(batches)), kind

    def level(self) -> Tissue:
        """Bring the start to the regions' brightness and spectrum, which can be far from any usual values."""
        centres = np.log((BAND_EDGES[:-1] + BAND_EDGES[1:]) / 2)[self.bands]
        for _ in range(LEVELLING_ROUNDS):
            _, statistics, kinds = self._simulate(LEVELLING_IMAGES, 0)
            for kind, start in enumerate(self.start):
                real, ours = self.real[self.kind == kind], statistics[kinds == kind]
                gaps = (self._powers(real) - self._powers(ours)) / 2
                start[_LEVEL] = (real[:, MEAN].mean() - self.film.level) / self.film.unit
                start[_AMPLITUDES] += 0.8 * np.interp(-np.log(AMPLITUDE_PERIODS_PX), centres, gaps)
                start[_NOISE] += gaps[-2:].mean()
        return self.model()

    def run(self) -> Tissue:
        options, real = self.options, self._scores(self.real)
        widest = WIDEST * np.sqrt(np.diag(self.first_covariance))
        widest[[_LEVEL, _NOISE, *_AMPLITUDES]] = 5
        rounds: list[tuple[Floats, Floats, NDArray[np.intp]]] = []
        for generation in range(options.generations):
            report_progress("Fitting", generation, options.generations)
            exploration = EXPLORATION * max(1 - generation / (0.6 * options.generations), 0)
            traits, statistics, kinds = self._simulate(options.population // self.count, exploration)
            rounds.append((traits, self._scores(statistics), kinds))
            self._record(real, *rounds[-1][1:])
            traits, scores, kinds = (np.concatenate(part) for part in zip(*rounds, strict=True))
            ages = np.repeat(np.arange(len(rounds))[::-1], len(statistics))
            simulated = Simulations(traits, scores, kinds, ages)
            others = self.means.mean(axis=0), 0.8 * self.covariances.mean(axis=0) + 0.06 * self.first_covariance
            points = np.average(statistics[:, BRIGHT_POINTS], weights=np.bincount(self.kind)[rounds[-1][2]])
            room = math.log((BRIGHT_POINT_SHARE * self.real[:, BRIGHT_POINTS].mean() + 0.01) / (points + 0.01))
            for kind in range(self.count):
                likelihood = likelihoods(simulated, kind, real[self.kind == kind])
                mean, self.covariances[kind] = updated(
                    likelihood, self.means[kind], self.covariances[kind], others=others, widest=widest
                )
                mean[_SPECKS] = min(mean[_SPECKS], self.means[kind, _SPECKS] + room / self.spread[_SPECKS])
                self.means[kind] = np.clip(mean, *((end - self.start[kind]) / self.spread for end in (_LOW, _HIGH)))
        report_progress("Fitting", options.generations, options.generations)
        return self.model()

    def _record(self, real: Floats, scores: Floats, kinds: NDArray[np.intp]) -> None:
        weights = np.bincount(self.kind)[kinds]
        mean = np.average(scores, axis=0, weights=weights)
        sd = np.sqrt(np.average((scores - mean) ** 2, axis=0, weights=weights))
        gaps = mean - real.mean(axis=0), np.log((sd + 1e-3) / (real.std(axis=0) + 1e-3))
        self.history.append(Round(len(self.history) + 1, *(float(np.sqrt(np.mean(gap**2))) for gap in gaps)))


def _rounded(value: SupportsFloat, digits: int = 4) -> float:
    return float(f"{float(value):.{digits}g}")
