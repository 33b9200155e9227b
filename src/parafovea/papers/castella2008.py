"""Castella et al. (2008): Mammographic texture synthesis: second-generation clustered lumpy backgrounds."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from parafovea.backgrounds import Lumpy
from parafovea.backgrounds.model_files import VARIANTS
from parafovea.compute.arrays import Device, Floats
from parafovea.compute.parallel import serial_blas
from parafovea.compute.random import STREAM_VERSION
from parafovea.documents import plain, software_settings
from parafovea.errors import InputError
from parafovea.papers.claims import Claim, Reproduction, reproduction_tables
from parafovea.report.content import Report, TextTable, probability
from parafovea.report.texture_content import distance_cells, exponent_text, spectra_rows, spectra_table
from parafovea.stats.anova import one_way_anova, tukey_hsd
from parafovea.texture.comparison import Distances, WienerSpectrum
from parafovea.texture.fit_result import genes_for
from parafovea.texture.fitting import FitOptions, Generation, search
from parafovea.texture.genes import Genes
from parafovea.texture.reference import Reference, choice_rng, held_out
from parafovea.texture.summary import EMBEDDED_CREDIT, Summary
from parafovea.workflows.output import checked_folder, save

TITLE = "Castella et al. (2008), reproduced on digitised films"
START, REAL, GENETIC, WIDE = "opex99", "real", "simpiso, genetic", "simpiso, wide bounds"
SIGNIFICANT = 0.01
EXPONENTS_AGREE_WITHIN = 0.2
WIDE_BOUNDS = {
    "alpha": (1.68, 4.2),
    "beta": (0.5, 0.9),
    "length_px": (1.0, 6.0),
    "width_px": (0.5, 2.4),
    "spread_along_px": (6.0, 24.0),
    "spread_across_px": (6.0, 24.0),
    "clusters": (60.0, 720.0),
    "blobs": (2.0, 24.0),
}

DEPARTURES = [
    f"The reference is 165 regions of normal films at 0.2 mm, from {EMBEDDED_CREDIT}. The paper's 1,000 digital "
    "regions at 0.1 mm are not public, so compare ratios and orderings with it, not distances.",
    "The paper's Tables 1 to 4 were not at hand. The four variants are our fits, by CMA-ES within the paper's ±20%. "
    "The genetic algorithm runs here on simpiso; its population, crossover probability and mutation step are ours.",
    "The paper judges its fits on the regions that they saw. Ours saw two thirds of the patients. The claims "
    "use all 165 regions as the reference, with slight shrinkage, and the gain is also given for the other third.",
    "The features' quantisation, offsets and fractal scales, and the spectrum's window and band, are our choices.",
    "Blobs' tails are cut smoothly, and unequal offsets turn with their cluster. The bounds of the fibre layer and of "
    "the wide-bounds experiment are ours.",
    "Figure 6 and Table 3 are radiologists' grades, and need readers.",
]


@dataclass(frozen=True)
class Effort:
    images: int = 200
    genetic: FitOptions = FitOptions(method="genetic", population=10)  # noqa: RUF009
    wide: FitOptions = FitOptions(bounds=WIDE_BOUNDS, images_each=4, generations=20)  # noqa: RUF009


@dataclass(frozen=True, eq=False)
class Findings:
    models: dict[str, Lumpy]
    distances: dict[str, Floats]
    held_out_means: dict[str, float]
    history: list[Generation]
    wide_values: dict[str, float]
    spectra: dict[str, WienerSpectrum]

    def mean(self, series: str) -> float:
        return float(self.distances[series].mean())

    @property
    def compared(self) -> list[str]:
        """The series of the paper's Figure 3."""
        return [START, *VARIANTS, REAL]

    def tukey(self) -> list[dict[str, Any]]:
        names = self.compared
        pairs = tukey_hsd([self.distances[name] for name in names])
        return [
            {"first": names[e.first], "second": names[e.second], "difference": e.difference, "p": e.p} for e in pairs
        ]


def _find(effort: Effort, seed: int, workers: int | None) -> Findings:
    real = Summary.embedded()[0]
    unseen = held_out(real, choice_rng(0, "hold out"))  # the presets' own split
    assert unseen is not None
    seen = real.take(~unseen)
    models = {name: seen.dressed(Lumpy.named(name)) for name in (START, *VARIANTS)}
    searches, values = {}, {}
    for name, options in ((GENETIC, effort.genetic), (WIDE, effort.wide)):
        genes = genes_for(options)
        genes = Genes(seen.dressed(genes.start), genes.bounds)
        searches[name] = search(genes, Reference.of(seen), options.replace(seed=seed), workers=workers)
        models[name], values[name] = genes.model(searches[name].winner), genes.values(searches[name].winner)
    # Each series has its own images, as ANOVA assumes.
    summaries = {
        name: Summary.of_model(
            model, range(turn * effort.images, (turn + 1) * effort.images), seed=seed, name=name, workers=workers
        )
        for turn, (name, model) in enumerate(models.items(), 1)
    } | {REAL: real}
    whole, third = Reference.of(real), Reference.of(real.take(unseen))
    return Findings(
        models=models,
        distances={name: whole.distances(each.features) for name, each in summaries.items()},
        held_out_means={name: float(third.distances(summaries[name].features).mean()) for name in models},
        history=searches[GENETIC].history,
        wide_values=values[WIDE],
        spectra={name: WienerSpectrum.of(name, summaries[name]) for name in (REAL, START, *VARIANTS)},
    )


def _gain_claims(found: Findings) -> Iterator[Claim]:
    for claim, names in (("Fitting", VARIANTS), ("The genetic algorithm", (GENETIC,))):
        gains = [found.mean(START) / found.mean(name) for name in names]
        unseen = [found.held_out_means[START] / found.held_out_means[name] for name in names]
        ours = "; ".join(f"{n}: {g:.1f} ({u:.1f} held out)" for n, g, u in zip(names, gains, unseen, strict=True))
        yield Claim(
            f"{claim} lowers the distance of opex99", "by a factor of at least 2", ours, min(gains + unseen) >= 2
        )
    medians = [each.median for each in found.history]
    early, tenth = max(1, len(medians) * 3 // 10), max(1, len(medians) // 10)
    first, then, last = medians[0], np.mean(medians[max(0, early - tenth) : early]), np.mean(medians[-tenth:])
    yield Claim(
        "Fitness falls for the first generations, and then wanders",
        "it falls for 20 to 30 of 100",
        f"the median is {first:.1f} at first, {then:.1f} by generation {early}, and {last:.1f} at the end",
        bool(first > last and first - then > 0.8 * (first - last)),
    )


def _difference_claims(found: Findings) -> Iterator[Claim]:
    test = one_way_anova([found.distances[name] for name in found.compared])
    ours = f"F({test.df1}, {test.df2}) = {test.f or 0:.1f}, p {probability(test.p)}"
    yield Claim(
        "The series differ in distance (ANOVA)", "F = 615.7, p < 0.001", ours, test.p is not None and test.p < 0.001
    )
    chances = {frozenset((row["first"], row["second"])): row["p"] for row in found.tukey()}

    def apart(claim: str, one: str, others: list[str], sign: int) -> Claim:
        """`sign` is that of the difference that is claimed, or 0 for either."""
        gaps = {name: (found.mean(one) - found.mean(name), chances[frozenset((one, name))]) for name in others}
        ours = "; ".join(f"{gap:+.1f} from {name} (p {probability(p)})" for name, (gap, p) in gaps.items())
        holds = all(sign * gap >= 0 and p is not None and p < SIGNIFICANT for gap, p in gaps.values())
        return Claim(claim, "p < 0.01 (Tukey)", ours, holds)

    yield apart("opex99 is farther than every other series", START, [*VARIANTS, REAL], 1)
    yield apart("Real images stay closer than every model", REAL, [START, *VARIANTS], -1)
    others = [name for name in VARIANTS if name != "doubiso"]
    yield apart("doubiso differs from the other fits", "doubiso", others, 0)
    real = Distances.of(found.distances[REAL])
    ours = f"{real.mean:.1f} ± {real.sd:.1f}; 36 features give about 6 by construction, and less with shrinkage"
    yield Claim("Real images' distance from their own statistics", "5.7 ± 1.8", ours, abs(real.mean - 5.7) < 1.8)


def _other_claims(found: Findings) -> Iterator[Claim]:
    real, synthetic = found.spectra[REAL], found.spectra["doubiso"]
    yield Claim(
        f"Real images and doubiso have nearly the same spectral exponent (taken as within {EXPONENTS_AGREE_WITHIN})",
        "3.02 ± 0.02 and 2.92 ± 0.01",
        f"{exponent_text(real)} and {exponent_text(synthetic)}",
        abs(real.exponent - synthetic.exponent) <= EXPONENTS_AGREE_WITHIN,
    )
    exponents = [found.spectra[name].exponent for name in VARIANTS]
    yield Claim(
        f"The four fits have very similar spectra (exponents within {EXPONENTS_AGREE_WITHIN})",
        "stated, not shown",
        f"{min(exponents):.2f} to {max(exponents):.2f}",
        max(exponents) - min(exponents) <= EXPONENTS_AGREE_WITHIN,
    )
    wide, narrow = found.mean(WIDE), found.mean("simpiso")
    chance = one_way_anova([found.distances[WIDE], found.distances["simpiso"]]).p
    yield Claim(
        "Wider bounds lower the distance further",
        "to about 10 to 15",
        f"{narrow:.1f} to {wide:.1f}, p {probability(chance)}",
        wide < narrow and chance is not None and chance < SIGNIFICANT,
    )
    sizes = {key: found.wide_values[key] for key in ("length_px", "width_px")}
    yield Claim(
        "With wider bounds the blobs shrink to the lower bounds (taken as the lowest tenth of the range)",
        "Lx and Ly at their minima",
        "; ".join(
            f"{key} {size:.2f}, in {WIDE_BOUNDS[key][0]} to {WIDE_BOUNDS[key][1]}" for key, size in sizes.items()
        ),
        all(size - WIDE_BOUNDS[key][0] < 0.1 * np.ptp(WIDE_BOUNDS[key]) for key, size in sizes.items()),
    )
    yield Claim("With wider bounds the images lose all realism", "by eye", "needs readers; see Figure 4", None)
    yield Claim("doubiso looks the most realistic (Figure 6, Table 3)", "p < 0.05, 5 readers", "needs readers", None)


def reproduce(
    *, out: str | Path | None, seed: int, device: Device, workers: int | None, effort: Effort | None = None
) -> Reproduction:
    folder, effort = checked_folder(out), effort or Effort()
    if device != "cpu":
        raise InputError("device: castella2008 runs on the CPU; leave it out")
    with serial_blas():
        found = _find(effort, seed, workers)
    result = Reproduction(
        title=TITLE,
        claims=[*_gain_claims(found), *_difference_claims(found), *_other_claims(found)],
        departures=DEPARTURES,
        notes=[
            "ANOVA and Tukey's test assume equal variances, as in the paper. opex99's is far the largest, which "
            "hides small differences among the other series.",
            "The real region in Figure 4 is from CBIS-DDSM (Sawyer-Lee et al. 2016, CC BY 3.0), at 0.1 mm: "
            "mini-MIAS may not be passed on.",
        ],
        settings=software_settings()
        | {"stream_version": STREAM_VERSION, "seed": seed, "images": effort.images}
        | {"genetic": effort.genetic.settings(), "wide": effort.wide.settings()}
        | {"models": {name: model.settings() for name, model in found.models.items()}},
    )
    save(result, lambda: _report(result, found, seed), folder, workers)
    return result


def _report(result: Reproduction, found: Findings, seed: int) -> Report:
    from parafovea.papers.castella2008_figures import construction_gif, figures

    distances, spectra = (
        {name: Distances.of(each) for name, each in found.distances.items()},
        list(found.spectra.values()),
    )
    rows = [{"series": name} | distance_cells(each) for name, each in distances.items()]
    csv = {
        "claims": plain(result.claims),
        "distances": [{"series": name, "distance": d} for name, each in found.distances.items() for d in each.tolist()],
        "tukey": found.tukey(),
        "history": plain(found.history),
        "spectra": spectra_rows(spectra),
    }
    return Report(
        TITLE,
        [*reproduction_tables(result), TextTable("Mahalanobis distances", rows), spectra_table(spectra)],
        list(figures(found.models, found.history, distances, spectra, seed)),
        csv,
        {"figure1.gif": construction_gif(found.models["doubiso"], seed)},
    )
