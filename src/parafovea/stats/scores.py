"""d′ and AUC from an observer's scores, with intervals."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

from parafovea.compute.arrays import Floats
from parafovea.stats.jackknife import CONFIDENCE, Jackknife, t_quantile

Interval = tuple[float, float]


@dataclass(frozen=True)
class ScoreSummary:
    trials: int
    dprime: float
    dprime_ci: Interval
    auc: float
    auc_ci: Interval
    miss_rate: float


def rightly_ranked(scores: Floats, present: NDArray[np.bool_]) -> Floats:
    """The share of the other class that each case is ranked rightly against, with ties counted half."""
    order = np.argsort(scores)
    ordered, is_present = scores[order], present[order]
    bounds = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]))
    present_before = np.concatenate([[0], np.cumsum(is_present)])[bounds]
    absent_before, ties = bounds - present_before, np.diff(bounds)
    of_present = (absent_before[:-1] + absent_before[1:]) / (2 * absent_before[-1])
    of_absent = 1 - (present_before[:-1] + present_before[1:]) / (2 * present_before[-1])
    shares = np.empty(len(scores))
    shares[order] = np.where(is_present, np.repeat(of_present, ties), np.repeat(of_absent, ties))
    return shares


def _placements(absent: Floats, present: Floats) -> list[Floats]:
    scores = np.concatenate([absent, present])
    return np.split(rightly_ranked(scores, np.arange(len(scores)) >= len(absent)), [len(absent)])


def empirical_auc(absent: Floats, present: Floats) -> float:
    """The Mann-Whitney statistic."""
    return float(_placements(absent, present)[1].mean())


def delong_variance(absent: Floats, present: Floats) -> float:
    return float(sum(each.var(ddof=1) / len(each) for each in _placements(absent, present)))


def auc_interval(auc: float, margin: float, smaller_class: int) -> Interval:
    """`auc` ± `margin` on the logit scale.

    Perfectly separated scores have no spread, but n separate pairs all come out right with
    probability AUCⁿ, which bounds it.
    """
    if auc in (0, 1):
        bound = ((1 - CONFIDENCE) / 2) ** (1 / smaller_class)
        return (bound, 1.0) if auc else (0.0, 1 - bound)
    centre, reach = special.logit(auc), margin / (auc * (1 - auc))
    return float(special.expit(centre - reach)), float(special.expit(centre + reach))


def _noise(absent: Floats, present: Floats, pooled: bool) -> tuple[Floats, int]:
    """The deviations that give d′ its unit, and their degrees of freedom."""
    noise = np.concatenate([each - each.sum() / len(each) for each in (absent, present)[: 1 + pooled]])
    return noise, len(noise) - 1 - pooled


def _dprime(absent: Floats, present: Floats, pooled: bool) -> float:
    noise, freedom = _noise(absent, present, pooled)
    variance = float(noise @ noise) / freedom
    return float(present.sum() / len(present) - absent.sum() / len(absent)) / math.sqrt(variance) if variance else 0.0


def dprime_with_interval(
    scores: Floats, present: NDArray[np.bool_], *, pooled: bool = True, groups: NDArray[np.intp] | None = None
) -> tuple[float, Interval]:
    """As in `summarise_scores`."""
    negatives, positives = scores[~present], scores[present]
    dprime, (noise, freedom), margin = _dprime(negatives, positives, pooled), _noise(negatives, positives, pooled), 0.0
    if variance := float(noise @ noise) / freedom:
        kurtosis = max(3.0, float(np.mean(noise**4) / np.mean(noise**2) ** 2))
        of_means = float(negatives.var(ddof=1) / len(negatives) + positives.var(ddof=1) / len(positives)) / variance
        margin = t_quantile(freedom) * math.sqrt(of_means + dprime**2 * (kurtosis - 1) / (4 * freedom))
    if groups is not None:
        margin = max(margin, _group_margin(lambda a, p: _dprime(a, p, pooled), scores, present, groups))
    return dprime, (dprime - margin, dprime + margin)


def summarise_scores(
    scores: Floats,
    present: NDArray[np.bool_],
    *,
    false_alarm_rate: float,
    pooled: bool = True,
    groups: NDArray[np.intp] | None = None,
) -> ScoreSummary:
    """Summarise at least two trials of each class.

    Without `pooled`, d′ is in units of the signal-absent sd: right when the signal's strength varies
    between trials. Trials in one of `groups` may be correlated; intervals then come from the jackknife.
    """
    negatives, positives = scores[~present], scores[present]
    dprime, dprime_ci = dprime_with_interval(scores, present, pooled=pooled, groups=groups)
    auc = empirical_auc(negatives, positives)
    auc_margin = t_quantile(len(scores) - 2) * math.sqrt(delong_variance(negatives, positives))
    if groups is not None:
        auc_margin = max(auc_margin, _group_margin(empirical_auc, scores, present, groups))
    return ScoreSummary(
        trials=len(scores),
        dprime=dprime,
        dprime_ci=dprime_ci,
        auc=auc,
        auc_ci=auc_interval(auc, auc_margin, min(len(negatives), len(positives))),
        miss_rate=float(np.mean(positives <= np.quantile(negatives, 1 - false_alarm_rate))),
    )


def _group_margin(
    statistic: Callable[[Floats, Floats], float],
    scores: Floats,
    present: NDArray[np.bool_],
    groups: NDArray[np.intp],
) -> float:
    labels, sizes = np.unique(groups, return_counts=True)
    remainders = [(scores[~present & (groups != g)], scores[present & (groups != g)]) for g in labels]
    if min(len(scores) for pair in remainders for scores in pair) < 2:
        return 0.0
    whole = statistic(scores[~present], scores[present])
    return float(Jackknife.of(whole, [statistic(*pair) for pair in remainders], sizes).margin)
