import numpy as np
import pytest
from scipy.interpolate import BSpline, make_interp_spline

from parafovea.compute.splines import interpolation_matrix, spline_basis


def test_the_basis_is_scipys():
    knots = np.sort(np.random.default_rng(0).random(20))
    points = np.linspace(knots[3], knots[-4], 50)
    expected = BSpline.design_matrix(points, knots, 3).toarray()
    np.testing.assert_allclose(spline_basis(points, knots, 3).toarray(), expected, atol=1e-12)


@pytest.mark.parametrize(("count", "degree"), [(6, 5), (7, 5), (40, 5), (9, 3)])
def test_interpolation_is_scipys(count, degree):
    nodes = -2 + 1.7 * np.arange(count)
    points = np.linspace(nodes[0], nodes[-1], 33)
    expected = make_interp_spline(nodes, np.eye(count), degree)(points)
    np.testing.assert_allclose(interpolation_matrix(points, nodes, degree), expected, atol=1e-12)
