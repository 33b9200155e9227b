"""Closed forms on models whose opposite edges do not meet."""

import numpy as np
import pytest

from parafovea import Experiment, PowerLaw, predict
from parafovea.experiment.scene import Scene
from parafovea.experiment.wrapping import unwrapped

SHORT = {"alpha": 2, "beta": 0.9, "length_px": 5, "width_px": 3, "spread_along_px": 3, "spread_across_px": 3}
BLOBS = {"model": "lumpy", "layers": {"main": SHORT | {"clusters": 600, "blobs": 4}}}


def experiment(shape, sigma_px, **background):
    return {
        "background": BLOBS | {"shape": shape} | background,
        "signals": {"mass": {"kind": "gaussian", "sigma_px": sigma_px, "amplitude": 1}},
        "observers": ["hotelling"],
        "tasks": ["detection"],
    }


@pytest.mark.parametrize(
    ("shape", "sigma_px", "spoilt"), [((48, 48), 2, False), ((48, 48), 10, True), ((47, 41), 10, False)]
)
@pytest.mark.parametrize("grey", ["raw", {"mean": 100, "sd": 10}])
def test_the_check_predicts_the_sd_of_scores_on_the_images(shape, sigma_px, spoilt, grey):
    """On odd sides the signal ends alike at both edges, so its template is small there."""
    scene = Scene(Experiment.parse(experiment(shape, sigma_px, grey=grey)))
    (pairing,) = scene.conditions[0].pairings
    template, images = scene.bench.templates([pairing])[pairing], scene.ensemble.sample(range(200), seed=0)
    measured = template.scorer()(images - scene.ensemble.mean).std() / template.noise_variance**0.5
    assert scene.bench.wrapping_ratios([pairing])[pairing] == pytest.approx(measured, rel=0.3)
    assert (measured > 2) == spoilt


@pytest.mark.parametrize(("shape", "narrow", "wide"), [((48, 48), 2, 10), ((16, 48, 48), 1, 4)])
def test_a_figure_that_the_edges_spoil_is_refused_unless_they_meet(shape, narrow, wide):
    inside, cut, periodic = (
        predict(experiment(shape, sigma_px, periodic=periodic)).results[0]
        for sigma_px, periodic in ((narrow, False), (wide, False), (wide, True))
    )
    assert min(inside.dprime, periodic.dprime) > 0
    assert (cut.dprime, cut.auc) == (None, None)
    assert "reaches their edges" in cut.reason


@pytest.mark.parametrize("shape", [(8, 6), (7, 9), (4, 6, 8), (5, 7, 5)])
def test_white_noise_stays_white_on_the_longer_grid(shape):
    noise = PowerLaw(shape=shape, exponent=0).load().noise
    wide = unwrapped(noise)
    assert wide.grid.shape == tuple(2 * length for length in shape)
    np.testing.assert_allclose(wide.planes, noise.planes.max(), rtol=1e-6)
    assert wide.variance == pytest.approx(noise.planes.max())


def test_the_check_counts_the_gradients_that_the_spectrum_of_tissue_leaves_out():
    tissue = {"background": {"model": "tissue", "shape": (64, 64)}}
    scene = Scene(Experiment.parse(experiment((64, 64), 12) | tissue))
    (pairing,) = scene.conditions[0].pairings
    template, images = scene.bench.templates([pairing])[pairing], scene.ensemble.sample(range(100), seed=1)
    measured = template.scorer()(images - images.mean(axis=(2, 3), keepdims=True)).std() / template.noise_variance**0.5
    assert measured > 2
    assert scene.bench.wrapping_ratios([pairing])[pairing] == pytest.approx(measured, rel=0.3)
