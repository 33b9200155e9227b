"""How close a texture is to real images."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from parafovea.compute.arrays import Floats
from parafovea.compute.parallel import parallel_map
from parafovea.documents import Document
from parafovea.errors import InputError
from parafovea.stats.scores import empirical_auc
from parafovea.texture.comparison import Distances, FeatureGap, WienerSpectrum, feature_gaps
from parafovea.texture.reference import FEWEST_REGIONS, ROBUST_SHRINKAGE, Reference, choice_rng, patient_folds
from parafovea.texture.summary import Summary

FOLDS = 5
HALVINGS = 3
FEWEST_TESTED = 10
NOT_A_RADIOLOGIST = "These are statistical figures. They say nothing of how real the images look to a radiologist."
Labels = NDArray[np.intp]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Classifier:
    classifier: str
    auc: float
    auc_sd: float
    """Between folds."""


@dataclass(frozen=True, kw_only=True)
class Realism(Document):
    mahalanobis: float
    """The mean distance of the tested images from the statistics of all folds of the reference but one."""
    mahalanobis_real: float
    """The same for the fold that was left out."""
    classifier_auc: float
    """The better classifier's. 0.5 is chance."""
    control_auc: float | None
    """The same for one half of the reference's patients against the other."""
    distances: dict[str, Distances]
    classifiers: list[Classifier]
    spectra: list[WienerSpectrum]
    features: list[FeatureGap]
    notes: list[str]
    settings: dict[str, Any]


def held_out_aucs(sets: tuple[Floats, Floats], tested: tuple[Mask, Mask], seed: int) -> dict[str, float]:
    """Each classifier's AUC on the `tested` rows of two sets, after it has learnt from the others."""
    from parafovea.texture.classifiers import logistic_scores, tree_scores

    values, test = np.concatenate(sets), np.concatenate(tested)
    second = np.arange(len(values)) >= len(sets[0])
    given = values[~test], second[~test], values[test]
    by_name = {"logistic regression": logistic_scores(*given), "randomised trees": tree_scores(*given, seed=seed)}
    return {name: empirical_auc(scores[~second[test]], scores[second[test]]) for name, scores in by_name.items()}


def over_folds(folds: list[dict[str, float]]) -> list[Classifier]:
    by_name = {name: [fold[name] for fold in folds] for name in folds[0]}
    return [Classifier(name, float(np.mean(aucs)), float(np.std(aucs, ddof=1))) for name, aucs in by_name.items()]


def _cross_validated(
    sets: tuple[Floats, Floats], folds: tuple[Labels, Labels], seed: int, workers: int | None
) -> list[Classifier]:
    def one_fold(left_out: int) -> dict[str, float]:
        return held_out_aucs(sets, (folds[0] == left_out, folds[1] == left_out), seed)

    return over_folds(list(parallel_map(one_fold, range(max(each.max() for each in folds) + 1), workers=workers)))


def _units(images: Summary, notes: list[str]) -> Labels:
    """What a fold keeps together: patients, where there are enough of them."""
    if images.patient_count >= FOLDS:
        return images.patients
    notes.append(
        f"{images.name} comes from only {images.patient_count} patient{'s' * (images.patient_count > 1)}, so folds "
        "split regions, not patients: the figures say nothing of other patients."
    )
    return np.arange(len(images))


def judge(tested: Summary, real: Summary, *, seed: int, workers: int | None = None) -> Realism:
    if len(tested) < FEWEST_TESTED:
        raise InputError(f"{tested.name} has {len(tested)} images, and a classifier needs {FEWEST_TESTED}: give more")
    if shared := len(np.intersect1d(tested.hashes, real.hashes)):
        raise InputError(f"{shared} images of {tested.name} are also in {real.name}: give sets that share none")
    rng, notes = choice_rng(seed, "folds"), list[str]()
    units = _units(real, notes)
    folds = patient_folds(units, FOLDS, rng)
    if len(real) - np.bincount(folds).max() < FEWEST_REGIONS:
        raise InputError(
            f"{real.name} has {len(real)} regions, and each of {FOLDS} folds must leave {FEWEST_REGIONS} for the "
            "features' covariance: give more, or cut smaller ones with `parafovea regions --size 128`"
        )
    tested_folds = patient_folds(_units(tested, notes), FOLDS, rng)
    distances = {}
    for suffix, shrinkage in (("", None), (f", shrinkage {ROBUST_SHRINKAGE}", ROBUST_SHRINKAGE)):
        references = [Reference.of(real.take(folds != fold), shrinkage=shrinkage) for fold in range(FOLDS)]
        for label, images, split in (("tested", tested, tested_folds), ("held-out real", real, folds)):
            parts = [each.distances(images.features[split == fold]) for fold, each in enumerate(references)]
            distances[label + suffix] = Distances.of(np.concatenate(parts))
    classifiers = _cross_validated((real.descriptors, tested.descriptors), (folds, tested_folds), seed, workers)
    if not real.patients_stated:
        notes.append(f"{real.name} names no patients, so each region counts as one.")
    if (control := control_auc(real.descriptors, units, rng, seed, workers)) is None:
        notes.append(
            f"There is no control of real against real: it needs {FOLDS} patients in each half of {real.name}, which "
            f"has {real.patient_count}. With so few, the classifier's AUC is also uncertain."
        )
    return Realism(
        mahalanobis=distances["tested"].mean,
        mahalanobis_real=distances["held-out real"].mean,
        classifier_auc=max(each.auc for each in classifiers),
        control_auc=control,
        distances=distances,
        classifiers=classifiers,
        spectra=[WienerSpectrum.of("real", real), WienerSpectrum.of("tested", tested)],
        features=feature_gaps(real, tested, Reference.of(real)),
        notes=[*notes, NOT_A_RADIOLOGIST],
        settings={},
    )


def control_auc(
    values: Floats, units: Labels, rng: np.random.Generator, seed: int, workers: int | None
) -> float | None:
    """One halving can differ by chance, so several are averaged."""
    aucs = [found for _ in range(HALVINGS) if (found := _one_halving(values, units, rng, seed, workers))]
    return float(np.mean(aucs, axis=0).max()) if aucs else None


def _one_halving(
    values: Floats, units: Labels, rng: np.random.Generator, seed: int, workers: int | None
) -> list[float] | None:
    half = patient_folds(units, 2, rng) == 0
    if min(len(np.unique(units[half])), len(np.unique(units[~half]))) < FOLDS:
        return None
    folds = patient_folds(units[half], FOLDS, rng), patient_folds(units[~half], FOLDS, rng)
    return [each.auc for each in _cross_validated((values[half], values[~half]), folds, seed, workers)]
