"""The factor by which internal noise must scale a model's d′ to match people's."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from parafovea.compute.arrays import Floats
from parafovea.stats.detectability import auc_from_dprime, dprime_from_auc


@dataclass(frozen=True, eq=False)
class Mixture:
    """A condition whose trials have these d′ with these weights. What is left of the weight is unseen."""

    weights: Floats
    dprimes: Floats
    through_auc: bool
    """Summarise it by its AUC, as a person's ratings would be, and not by its mean."""

    @property
    def is_linear(self) -> bool:
        return not self.through_auc or bool(self.weights.max(initial=0) > 1 - 1e-9)

    def dprime(self, efficiency: float) -> float:
        if self.is_linear:
            return efficiency * float(self.weights @ self.dprimes)
        errors = self.weights @ auc_from_dprime(-efficiency * self.dprimes) + max(0, 1 - self.weights.sum()) / 2
        return -float(dprime_from_auc(max(float(errors), 1e-300)))


def squared_error(mixtures: Sequence[Mixture], human: Floats, weight: Floats, efficiency: float) -> float:
    return float(weight @ (human - [mixture.dprime(efficiency) for mixture in mixtures]) ** 2)


def best_efficiency(mixtures: Sequence[Mixture], human: Floats, weight: Floats) -> float:
    """By weighted least squares on d′; 0 or less if people or the model are at chance."""
    means = np.array([mixture.weights @ mixture.dprimes for mixture in mixtures])
    size = float(weight @ means**2)
    linear = float(weight @ (means * human)) / size if size else 0.0
    if linear <= 0 or all(mixture.is_linear for mixture in mixtures):
        return linear
    from scipy import optimize

    found = optimize.minimize_scalar(
        lambda log: squared_error(mixtures, human, weight, linear * math.exp(log)), bounds=(-1, 5), method="bounded"
    )
    return linear * math.exp(found.x)
