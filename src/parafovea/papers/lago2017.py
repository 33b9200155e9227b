"""Lago, Abbey and Eckstein (2017): Foveated model observers to predict human performance in 3D images."""

from collections.abc import Iterator
from pathlib import Path

from parafovea.compute.arrays import Device
from parafovea.documents import plain
from parafovea.experiment import Experiment
from parafovea.experiment.edits import edited
from parafovea.experiment.prediction import run_experiment
from parafovea.experiment.results import Prediction
from parafovea.experiment.schema import PAPER_CONTRASTS
from parafovea.experiment.searching.results import SearchResult, SearchResults
from parafovea.experiment.searching.run import paper_experiment, run_search
from parafovea.observers import NPWE, EccentricityLaw, FoveatedCHO
from parafovea.papers.claims import Claim, Reproduction, reproduction_tables
from parafovea.report.content import Report
from parafovea.report.search_tables import dprime_text, search_tables
from parafovea.workflows.output import checked_folder, save

TITLE = "Lago, Abbey and Eckstein (2017), reproduced with modelled fixations"
SMALL, LARGE = "microcalcification", "mass"
STANDARD = {"npw": "NPW", "npwe": "NPWE", "hotelling": "Hotelling", "cho": "CHO"}
FOVEATED = "foveated-cho"
PAPER_LAWS = {
    "foveated-geometric": EccentricityLaw(kind="geometric"),
    "foveated-linear": EccentricityLaw(kind="linear"),
}
SPATIAL_ONLY = "npwe-spatial-only"
SEARCH_TRIALS = 80

DEPARTURES = [
    "Fixations are modelled, not measured: the authors' eye-tracking data are not public. Detection is at the fovea. "
    "In search the signal and the fixations lie uniformly in the image, with one fixation for each 0.25 s "
    "that the signal's slices are on show.",
    f"The default eccentricity law, wavelength × ({EccentricityLaw().formula}), is not this paper's own. Its constants "
    "are from public code for the authors' later model (IEEE TMI 40:1021, 2021). The paper's \"linearly decreased by a "
    'factor of 0.3 per degree" can mean 0.7^−E or 1 + 0.3 E, and both are tested above. A third reading, '
    "frequency × (1 − 0.3 E), leaves no channel past 3.3°.",
    "The paper's eq. 5 multiplies the NPWE template by a scalar, which cannot change d′. We filter along the slices "
    "with its temporal filter, taking τ in milliseconds, and give the literal result too.",
    "The paper gives no mean or sd for its noise. We take 128 and 25 on a periodic grid, and contrast 1 as an "
    "amplitude of 128, so compare orderings with the paper, not values.",
    "Our choices where the paper is silent: channels have cosine phase and are dropped below 0.15 cycles/degree; "
    "a signal appears in the slices where it reaches 1% of its peak; observers ignore the volume's mean.",
    "The left half of Figure 3, and the histograms of Figure 4, are human data and need readers.",
]
SEARCHER_DEPARTURE = (
    "The simulated reader is our design, not the paper's. Its one internal noise, for both signals and tasks, was "
    'fitted to give the mass a search d′ of about 1.7, where the paper says "under 2": so that figure is no finding, '
    "and the microcalcification's is. Its other settings are assumed, and it has the later model's eccentricity law. "
    "The reversal rests on one of them: a look reaches as many slices as the signal spans. With 10 or 30 slices to "
    "each side for both signals, it is lost."
)


def _experiment(seed: int) -> Experiment:
    others = {name: FoveatedCHO(law=law, steps_per_degree=1) for name, law in PAPER_LAWS.items()}
    return Experiment(seed=seed, observers={**Experiment().observers, SPATIAL_ONLY: NPWE(temporal=False), **others})


def _ranking(prediction: Prediction, claim: str, observer: str, task: str, leader: str) -> Claim:
    small, large = (prediction.result(signal, observer, task).dprime or 0.0 for signal in (SMALL, LARGE))
    ours = f"d′ {small:.4g} for the {SMALL}, {large:.4g} for the {LARGE}"
    return Claim(claim, f"{leader} first", ours, small > large if leader == SMALL else large > small)


def _steeper_fall(prediction: Prediction) -> Claim:
    curves = {
        (p.signal, p.eccentricity_deg): p.dprime or 0.0 for p in prediction.eccentricity if p.observer == FOVEATED
    }
    kept = {signal: curves[signal, 5] / curves[signal, 0] for signal in (SMALL, LARGE)}
    ours = f"at 5° the {SMALL} keeps {kept[SMALL]:.0%} of its d′, and the {LARGE} {kept[LARGE]:.0%}"
    return Claim("The small signal's d′ falls faster with eccentricity", "Figure 4", ours, kept[SMALL] < kept[LARGE])


def _claims(prediction: Prediction) -> Iterator[Claim]:
    for observer, label in (STANDARD | {SPATIAL_ONLY: "NPWE with eq. 5 taken literally"}).items():
        yield _ranking(prediction, f"{label} ranks the small signal first, in any task", observer, "detection", SMALL)
    standard = [row.dprime or 0.0 for row in prediction.results if row.observer in STANDARD]
    yield Claim(
        "Without internal noise the standard observers' d′ is very high",
        "people's search d′ was under 2, at a contrast of 0.5437",
        f"{min(standard):.3g} to {max(standard):.3g}, at a contrast of 1",
        min(standard) > 2,
    )
    yield _steeper_fall(prediction)
    yield _ranking(
        prediction, "The foveated CHO ranks the small signal first in detection", FOVEATED, "detection", SMALL
    )
    for observer, law in {FOVEATED: EccentricityLaw(), **PAPER_LAWS}.items():
        source = "the later model's law" if observer == FOVEATED else "the paper's law read as"
        claim = f"The foveated CHO reverses the order in search, with modelled fixations and {source} {law.formula}"
        yield _ranking(prediction, claim, observer, "search", LARGE)
    yield Claim("People reverse the order between detection and search", "p < 0.05, 3 readers", "needs readers", None)


def searcher_claims(searched: SearchResults) -> Iterator[Claim]:
    """A ranking holds or fails only if the two intervals are apart."""
    for task, leader in zip(PAPER_CONTRASTS, (SMALL, LARGE), strict=True):
        small, large = (searched.result(signal, task=task) for signal in (SMALL, LARGE))
        first, second = (small, large) if leader == SMALL else (large, small)
        holds = True if _is_above(first, second) else False if _is_above(second, first) else None
        ours = f"d′ {dprime_text(small)} for the {SMALL}, {dprime_text(large)} for the {LARGE}"
        yield Claim(
            f"A simulated reader who moves its own eyes ranks the {leader} first in {task}",
            f"{leader} first for people, at a contrast of {PAPER_CONTRASTS[task]}",
            f"{ours}, in {small.trials} trials each" + ("; too few to tell them apart" if holds is None else ""),
            holds,
        )


def _is_above(upper: SearchResult, lower: SearchResult) -> bool:
    low, high = upper.dprime_ci[0], lower.dprime_ci[1]
    return low is not None and high is not None and low > high


def reproduce(
    *, out: str | Path | None, seed: int, device: Device, workers: int | None, trials: int = SEARCH_TRIALS
) -> Reproduction:
    """`trials` are those of the searching observer, for each signal and task; 0 leaves it out."""
    folder = checked_folder(out)
    searched = None
    if trials:
        experiment = edited(paper_experiment(), {"seed": seed, "trials": trials})
        searched = run_search(experiment, device=device, workers=workers)
    prediction = run_experiment(_experiment(seed), device=device, workers=workers)
    factor = next(row.time_factor for row in prediction.break_even if row.observer == FOVEATED)
    fragile = (
        [f"With the default law, the order in search changes at {factor:.3g} times the paper's viewing time."]
        if factor
        else []
    )
    result = Reproduction(
        title=TITLE,
        claims=[*_claims(prediction), *(searcher_claims(searched) if searched else ())],
        departures=[*DEPARTURES, SEARCHER_DEPARTURE] if searched else DEPARTURES,
        notes=[*fragile, *prediction.notes],
        settings=prediction.settings | ({"search": searched.settings["experiment"]} if searched else {}),
    )
    save(result, lambda: _report(result, prediction, searched), folder, workers)
    return result


def _report(result: Reproduction, prediction: Prediction, searched: SearchResults | None) -> Report:
    from parafovea.papers.lago2017_figures import figures, searcher_figure
    from parafovea.report.prediction import prediction_csv

    tables = reproduction_tables(result)
    plots = list(figures(prediction, standard=STANDARD, foveated=[FOVEATED, *PAPER_LAWS]))
    csv = {"claims": plain(result.claims), **prediction_csv(prediction)}
    if searched:
        tables += search_tables(searched)
        plots.append(searcher_figure(searched))
        csv["simulated_search"] = plain(searched.results)
    return Report(TITLE, tables, plots, csv)
