"""B-splines as matrices. Importing scipy.interpolate would cost more than making an image."""

from typing import Any

import numpy as np
from scipy import sparse

from parafovea.compute.arrays import Floats


def spline_basis(points: Floats, knots: Floats, degree: int) -> Any:
    """Sparse (points, splines), by de Boor's recurrence."""
    count = len(knots) - degree - 1
    span = np.clip(np.searchsorted(knots, points, "right") - 1, degree, count - 1)[:, None]
    weights: Floats = np.ones((len(points), 1))
    for order in range(1, degree + 1):
        left, right = knots[span + np.arange(1 - order, 1)], knots[span + np.arange(1, order + 1)]
        rising = weights * (points[:, None] - left) / (right - left)
        weights = np.pad(weights - rising, ((0, 0), (0, 1))) + np.pad(rising, ((0, 0), (1, 0)))
    columns, starts = span + np.arange(-degree, 1), np.arange(len(points) + 1) * (degree + 1)
    return sparse.csr_array((weights.ravel(), columns.ravel(), starts), shape=(len(points), count))


def interpolation_matrix(points: Floats, nodes: Floats, degree: int) -> Floats:
    """(points, nodes), for the spline of odd `degree` through values at the nodes, with not-a-knot ends."""
    inner = nodes[degree // 2 + 1 : -(degree // 2 + 1)]
    knots = np.concatenate([np.repeat(nodes[0], degree + 1), inner, np.repeat(nodes[-1], degree + 1)])
    matrix: Floats = spline_basis(points, knots, degree) @ np.linalg.inv(spline_basis(nodes, knots, degree).toarray())
    return matrix
