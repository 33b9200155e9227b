"""The two classifiers that judge a texture. Each learns from `known` rows, and scores `tested` ones from 0 to 1.

Both weigh the two classes alike. Importing scikit-learn, with which the tests compare them, would take longer than a
whole judgement.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from parafovea.compute.arrays import Floats
from parafovea.compute.compiled import exact_kernel
from parafovea.compute.elements import uniform
from parafovea.compute.random import Stream, noise_keys

Mask = NDArray[np.bool_]
TREES = 60
SMALLEST_LEAF = 2
_NEWTON_STEPS = 100


def _balanced(positive: Mask) -> Floats:
    weights: Floats = len(positive) / (2 * np.bincount(positive)[positive.astype(np.intp)])
    return weights


def logistic_scores(known: Floats, positive: Mask, tested: Floats) -> Floats:
    """Logistic regression on standardised values, with a standard normal prior on each slope."""
    centre, scale = known.mean(axis=0), np.where(np.ptp(known, axis=0) > 0, known.std(axis=0), 1)
    design, new = (np.c_[(rows - centre) / scale, np.ones(len(rows))] for rows in (known, tested))
    weights, prior = _balanced(positive), np.r_[np.ones(known.shape[1]), 0]

    def loss(slopes: Floats) -> float:
        return float(weights @ np.logaddexp(0, (1 - 2 * positive) * (design @ slopes)) + prior @ slopes**2 / 2)

    slopes = np.zeros(len(prior))
    for _ in range(_NEWTON_STEPS):
        chance = special.expit(design @ slopes)
        gradient = (weights * (chance - positive)) @ design + prior * slopes
        step = np.linalg.solve(design.T * (weights * chance * (1 - chance)) @ design + np.diag(prior), gradient)
        if gradient @ step < 1e-12 * len(known):
            break
        while loss(slopes - step) > loss(slopes):
            step /= 2
        slopes = slopes - step
    scores: Floats = special.expit(new @ slopes)
    return scores


def tree_scores(known: Floats, positive: Mask, tested: Floats, *, seed: int) -> Floats:
    """Extremely randomised trees (Geurts, Ernst and Wehenkel, Mach Learn 63:3, 2006), split by the Gini index."""
    values, weights = np.ascontiguousarray(np.concatenate([known, tested]).T, np.float64), _balanced(positive)
    by_class = np.stack([weights * ~positive, weights * positive], axis=1)
    keys = noise_keys(seed, Stream.TREES, range(TREES))
    scores: Floats = np.mean([_tree(values, by_class, key) for key in keys], axis=0)
    return scores


@exact_kernel
def _tree(values: Floats, by_class: Floats, key: Any) -> Floats:
    """`values` are (descriptors, rows). The tested rows come last, and go down the tree while it grows."""
    count, known, draws = len(values), len(by_class), 0
    descriptors, scores = np.arange(count), np.empty(values.shape[1] - known)
    nodes = [(np.arange(known), np.arange(known, values.shape[1]))]
    while nodes:
        rows, tested = nodes.pop()
        negative, positive = by_class[rows, 0].sum(), by_class[rows, 1].sum()
        purest, chosen, chosen_cut, tried = 0.0, -1, 0.0, 0
        for drawn in range(count if negative and positive and len(tested) else 0):
            other = drawn + int(uniform(key, draws) * (count - drawn))
            descriptors[drawn], descriptors[other] = descriptors[other], descriptors[drawn]
            own = values[descriptors[drawn]][rows]
            low, high = own.min(), own.max()
            cut, draws, tried = low + uniform(key, draws + 1) * (high - low), draws + 2, tried + (high > low)
            purity = _purity(own <= cut, rows, by_class)
            if purity > purest:
                purest, chosen, chosen_cut = purity, descriptors[drawn], cut
            if tried == int(math.sqrt(count)):
                break
        if chosen < 0:
            scores[tested - known] = positive / (negative + positive)
        else:
            below, tested_below = values[chosen][rows] <= chosen_cut, values[chosen][tested] <= chosen_cut
            nodes.append((rows[below], tested[tested_below]))
            nodes.append((rows[~below], tested[~tested_below]))
    return scores


@exact_kernel
def _purity(below: Mask, rows: Any, by_class: Floats) -> float:
    """The total weight less the two sides' Gini impurity, or 0 if one would be too small."""
    if not SMALLEST_LEAF <= below.sum() <= len(rows) - SMALLEST_LEAF:
        return 0.0
    sides = np.zeros((2, 2))
    for index, row in enumerate(rows):
        for label in range(2):
            sides[1 if below[index] else 0, label] += by_class[row, label]
    return float(((sides * sides).sum(axis=1) / sides.sum(axis=1)).sum())
