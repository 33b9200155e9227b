"""Figures and intervals from cases that were each read twice, and that may share backgrounds."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from parafovea.compute.arrays import Floats
from parafovea.stats.forced_choice import exact_interval
from parafovea.stats.jackknife import Jackknife, t_quantile
from parafovea.stats.scores import Interval, auc_interval, delong_variance, dprime_with_interval, empirical_auc

MOST_GROUPS = 100
_NORMAL_QUANTILE = t_quantile(math.inf)


def auc_across_cases(absent: Floats, present: Floats) -> float:
    """A case is not compared with itself: a shared background would make that too easy."""
    count, own = len(absent), np.sum(present > absent) + np.sum(present == absent) / 2
    return float((round(2 * empirical_auc(absent, present) * count**2) / 2 - own) / (count * (count - 1)))


@dataclass(frozen=True, eq=False)
class Cases:
    """An interval is the wider of two: for independent trials, and from the jackknife over groups."""

    groups: NDArray[np.intp]

    @cached_property
    def _labels(self) -> NDArray[np.intp]:
        return np.unique(self.groups, return_inverse=True)[1] % MOST_GROUPS

    @cached_property
    def _group_count(self) -> int:
        return len(np.unique(self.groups))

    @cached_property
    def _rests(self) -> list[NDArray[np.bool_]]:
        return [self._labels != label for label in range(self._labels.max() + 1)]

    def _group_margin(self, whole: float, without_group: list[float]) -> float:
        return float(Jackknife.of(whole, without_group, np.bincount(self._labels)).margin)

    def auc(self, absent: Floats, present: Floats) -> tuple[float, Interval]:
        auc = auc_across_cases(absent, present)
        margin = t_quantile(2 * len(absent) - 2) * math.sqrt(delong_variance(absent, present))
        if min(rest.sum() for rest in self._rests) > 1:
            left_out = [auc_across_cases(absent[rest], present[rest]) for rest in self._rests]
            margin = max(margin, self._group_margin(auc, left_out))
        return auc, auc_interval(auc, margin, self._group_count)

    def dprime(self, absent: Floats, present: Floats) -> tuple[float, Interval]:
        truth, groups = np.repeat([False, True], len(absent)), np.tile(self._labels, 2)
        return dprime_with_interval(np.r_[absent, present], truth, groups=groups)

    def _mean_margin(self, values: NDArray[np.generic]) -> float:
        numbers = values.astype(np.float64)
        return self._group_margin(float(numbers.mean()), [float(numbers[rest].mean()) for rest in self._rests])

    def mean(self, values: Floats) -> tuple[float, Interval]:
        mean, margin = float(values.mean()), self._mean_margin(values)
        return mean, (mean - margin, mean + margin)

    def share(self, happened: NDArray[np.bool_]) -> tuple[float, Interval]:
        """Clopper and Pearson's interval, for as many independent cases as these are worth.

        If all came out alike, nothing shows how far a group's cases agree, and each group counts as one.
        """
        share, count = float(happened.mean()), len(happened)
        if share in (0, 1):
            count = self._group_count
        elif self._group_count < count and (margin := self._mean_margin(happened)) > 1e-12:
            count = max(1, min(count, int(share * (1 - share) * (_NORMAL_QUANTILE / margin) ** 2)))
        low, high = exact_interval(round(share * count), count)
        return share, (min(low, share), max(high, share))
