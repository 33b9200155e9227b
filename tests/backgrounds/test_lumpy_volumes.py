import json
import math
import pickle
from dataclasses import replace

import numba
import numpy as np
import pytest

import parafovea
from parafovea import InputError
from parafovea.backgrounds import Clusters, Lumps, Lumpy
from parafovea.backgrounds.lumpy.volumes import render
from parafovea.backgrounds.lumpy.volumes.field import excess_kurtosis
from parafovea.backgrounds.lumpy.volumes.scatter import Box, Reach, blob_centre, draw_clusters, frame_of, pose_of
from parafovea.backgrounds.lumpy.volumes.spectrum import VolumeSpectrum

SHORT = Clusters(
    alpha=3, beta=0.9, length_px=5, width_px=2, spread_along_px=4, spread_across_px=1, clusters=400, blobs=4
)
TINY = SHORT.replace(beta=1.5, length_px=4, width_px=1.5, spread_along_px=2, clusters=1000)
PLATES = SHORT.replace(alpha=2, beta=1.2, length_px=3, width_px=12, clusters=100)


def field_of(layer, shape, **changes):
    return Lumpy(layers={"main": layer}, shape=shape, **changes).load()


@numba.njit
def blob_centres(clusters, reach):
    centres, done = np.empty((clusters.blobs.sum(), 3)), 0
    for cluster in range(len(clusters.key)):
        centre, axis = pose_of(clusters, cluster)
        for member in range(clusters.blobs[cluster]):
            z, y, x = blob_centre(centre, axis, frame_of(axis), reach, clusters.key[cluster], member)
            centres[done, 0], centres[done, 1], centres[done, 2] = z, y, x
            done += 1
    return centres


def drawn(field, population, key, direction, margin=0):
    """Clusters and their blobs, from a generous box that owes nothing to the renderer's plan."""
    half = tuple(side / 2 + margin for side in field.stack.extent)
    box = Box(tuple(side / 2 for side in field.stack.extent), half)
    reach = Reach(population.reach, population.reach, float(population.spread_u), float(population.spread_v))
    clusters = draw_clusters(
        population, key, direction, box, reach, field.stack.extent if field.model.periodic else None
    )
    return clusters, blob_centres(clusters, reach)


def direct_sum(field, voxels):
    keys, direction = field.draws(0, seed=1)
    planes, totals = field.stack.planes_per_slice, np.zeros(len(voxels))
    for population, key in zip(field.populations, keys, strict=True):
        clusters, centres = drawn(field, population, key, direction, margin=2)
        axes = np.repeat(clusters.axis, clusters.blobs, axis=0)
        for index, (z, y, x) in enumerate(voxels):
            for plane in range(planes):
                offsets = np.array([(z * planes + plane) * field.stack.steps[0], y, x]) - centres
                u = np.einsum("ij,ij->i", offsets, axes)
                v = np.sqrt(np.maximum(np.einsum("ij,ij->i", offsets, offsets) - u * u, 0))
                near = (np.abs(u) < population.half_box[0]) & (v < population.half_box[1])
                totals[index] += population.amplitude * population.shape(u[near], v[near]).sum() / planes
        totals += population.tail_mean
    return totals


@pytest.mark.parametrize(
    ("model", "count"),
    [
        (Lumpy.named("opex99", shape=(24, 48, 48)), 1),
        (Lumpy.named("doubori", shape=(20, 40, 40), grey="raw"), 2),
        (Lumpy.named("rolland", shape=(40, 70, 50), noise_sd=0), 100),
        (Lumpy(layers={"main": PLATES}, shape=(7, 70, 40), spacing_mm=(0.34, 0.1, 0.1), periodic=True), 100),
    ],
)
def test_volumes_are_within_one_percent_of_the_direct_sum(model, count):
    field = model.load()
    volume = field.image(0, seed=1)
    last = np.array(volume.shape) - 1
    peak = np.unravel_index(volume.argmax(), volume.shape)
    voxels = np.array([0 * last, last, peak, *np.random.default_rng(0).integers(0, last + 1, (count, 3))])
    assert any(shell.step for layer in field.volume_renderer.plan() for shell in layer)
    assert np.abs(volume[tuple(voxels.T)] - direct_sum(field, voxels)).max() < 0.01 * volume.std()


def test_gaussian_lumps_have_the_textbook_mean_and_spectrum():
    field = field_of(Lumps(sigma_px=3, lumps=500, amplitude=2), (32, 32, 32))
    density, mass = 500 / 256**2 / (3 * math.sqrt(2 * math.pi)), 2 * (2 * math.pi * 9) ** 1.5
    frequency = np.hypot(np.fft.rfftfreq(32)[:, None, None], field.grid.plane_frequency())
    expected = density * mass**2 * np.exp(-((2 * math.pi * 3 * frequency) ** 2))
    assert field.populations[0].density == pytest.approx(density)
    assert field.mean == pytest.approx(density * mass)
    np.testing.assert_allclose(field.noise.planes[frequency < 0.1], expected[frequency < 0.1], rtol=0.015)
    assert field.noise.variance == pytest.approx(density * 4 * (math.pi * 9) ** 1.5, rel=0.005)
    assert field.volume_spectrum.variance == pytest.approx(field.noise.variance, rel=0.005)


def test_exponential_blobs_have_their_known_transform():
    layer = SHORT.replace(alpha=1, beta=1, length_px=4, width_px=4, spread_along_px=5, spread_across_px=5)
    field, frequency = field_of(layer, (8, 8, 8)), np.geomspace(1e-3, 2, 20)
    blob = 8 * math.pi * 64 / (1 + (2 * math.pi * 4 * frequency) ** 2) ** 2
    clusters = 400 / 256**2 * (2 * math.pi * 16) / (8 * math.pi * 64)
    expected = clusters * blob**2 * (4 + 16 * np.exp(-((2 * math.pi * 5 * frequency) ** 2)))
    np.testing.assert_allclose(field.volume_spectrum.at(frequency), expected, rtol=0.01)


def test_opex99_keeps_its_mean_and_nearly_all_the_variance_of_endless_blobs():
    field = Lumpy.named("opex99", shape=(8, 8, 8)).load()
    whole = VolumeSpectrum([replace(field.populations[0], tail_loss=1e-5)], field.stack)
    assert field.mean == pytest.approx(Lumpy.named("opex99").load().mean)
    assert 0.955 < field.volume_spectrum.variance / whole.variance < 1


@pytest.mark.parametrize(
    "changes",
    [
        {"orientation": "favoured", "noise_sd": 0.02},
        {"grey": {"mean": 100, "sd": 10, "step": 1}},
        {"spacing_mm": (0.2, 0.1, 0.1)},
    ],
)
def test_periodic_samples_have_the_closed_form_mean_and_spectrum(changes):
    field = field_of(TINY, (12, 24, 24), periodic=True, **changes)
    volumes = field.sample(range(80), seed=0).astype(np.float64)
    power = np.mean(np.abs(np.fft.rfftn(volumes - field.mean, axes=(1, 2, 3))) ** 2, axis=0) / field.grid.size
    expected = field.noise.planes[field.noise.plane_index]
    fz, _, _ = field.grid.frequencies()
    shell = np.rint(10 * np.hypot(fz[:, None, None], field.grid.plane_frequency())).astype(int)
    assert volumes.mean() == pytest.approx(field.mean, rel=0.04)
    for chosen in [*(shell == k for k in range(1, 8)), np.abs(fz) == np.abs(fz).max()]:
        assert np.mean(power[chosen] / expected[chosen]) == pytest.approx(1, abs=0.08)


def test_corners_match_the_centre_and_the_closed_form():
    field = field_of(TINY.replace(clusters=2500), (17, 17, 17))
    volumes = field.sample(range(150), seed=0).astype(np.float64)
    corners, centres = volumes[:, ::16, ::16, ::16], volumes[:, 6:11:4, 6:11:4, 6:11:4]
    sd = math.sqrt(field.volume_spectrum.variance)
    assert corners.mean() == pytest.approx(field.mean, abs=3 * sd / math.sqrt(1200))
    assert centres.mean() == pytest.approx(field.mean, abs=3 * sd / math.sqrt(400))
    assert corners.std() == pytest.approx(sd, rel=0.12)
    assert volumes.var(axis=(1, 2, 3)).mean() == pytest.approx(field.volume_spectrum.within_variance, rel=0.06)


@pytest.mark.parametrize("slices", [1, 8])
def test_a_stack_that_is_thinner_than_its_blobs_has_the_spectrum_of_its_slices(slices):
    field = field_of(Lumps(sigma_px=5, lumps=100), (slices, 64, 64))
    frequency = field.grid.plane_frequency()
    expected = 100 / 256**2 / math.sqrt(2) * (50 * math.pi) ** 2 * np.exp(-((10 * math.pi * frequency) ** 2))
    np.testing.assert_allclose(field.noise.within_slice[frequency < 0.06], expected[frequency < 0.06], rtol=0.015)


def test_a_small_volume_gets_a_note_on_how_wrong_the_periodic_closed_form_is():
    field = field_of(Lumps(sigma_px=12, lumps=100), (8, 24, 24))
    places = field.grid.positions_px()
    z, y, x = profiles = [np.exp(-0.5 * (place / 3) ** 2) for place in places]
    exact = 100 / 256**2 * math.pi * 144 / math.sqrt(2)
    for place, profile in zip(places, profiles, strict=True):
        exact *= profile @ np.exp(-(np.subtract.outer(place, place) ** 2) / 576) @ profile
    gain = np.abs(np.fft.rfftn(z[:, None, None] * y[:, None] * x)) ** 2
    closed = np.sum(field.noise.planes[field.noise.plane_index] * gain * field.noise.column_weights) / 8
    assert field.wrapping_excess() == pytest.approx(math.sqrt(exact / closed) - 1, abs=0.005)
    assert any("too low" in note for note in field.notes)


def test_a_periodic_volume_goes_on_past_its_faces():
    renderer = field_of(SHORT, (10, 20, 30), periodic=True).volume_renderer
    twice = renderer.piece((20, 40, 60)).render([5], None)
    np.testing.assert_allclose(twice, np.tile(twice[:10, :20, :30], (2, 2, 2)), atol=0.02 * twice.std())


def test_axes_and_offsets_have_their_stated_laws():
    field = field_of(SHORT, (200, 200, 200), orientation="favoured")
    directions = np.array([field.draws(index, seed=0)[1] for index in range(600)])
    np.testing.assert_allclose(directions.T @ directions / 600, np.eye(3) / 3, atol=0.04)
    tilted, _ = drawn(field, field.populations[0], 1, tuple(directions[0]))
    assert np.mean(np.arccos(tilted.axis @ directions[0]) ** 2) == pytest.approx(2 * (math.pi / 6) ** 2, rel=0.03)
    clusters, centres = drawn(field, field.populations[0], 1, None)
    np.testing.assert_allclose(clusters.axis.T @ clusters.axis / len(clusters.axis), np.eye(3) / 3, atol=0.01)
    offsets = centres - np.repeat(clusters.centre, clusters.blobs, axis=0)
    along = np.sum(offsets * np.repeat(clusters.axis, clusters.blobs, axis=0), axis=1)
    assert [along.var(), np.mean(np.sum(offsets**2, axis=1) - along**2)] == pytest.approx([16, 2], rel=0.03)


def test_a_volume_depends_only_on_its_seed_and_index(monkeypatch):
    monkeypatch.setattr(render, "TILE", (8, 16, 32))
    monkeypatch.setattr(render, "JOB_COST", 1e5)
    model = Lumpy(layers={"main": PLATES}, shape=(12, 40, 40), noise_sd=0.1, grey="display")
    volumes = model.load().sample(range(3), seed=4, workers=2)
    again = pickle.loads(pickle.dumps(model)).load()
    np.testing.assert_array_equal(again.sample(range(2, 3), seed=4, workers=3)[0], volumes[2])
    assert not np.array_equal(volumes[0], volumes[1])
    assert volumes.mean(axis=(1, 2, 3)) == pytest.approx(110, abs=1)


def test_the_example_slice_is_the_first_of_the_first_volume():
    field = field_of(PLATES, (12, 40, 40))
    volume = field.image(0, seed=2)
    np.testing.assert_allclose(field.example_slice(seed=2), volume[0], atol=0.02 * volume.std())


def test_fine_detail_is_far_from_gaussian():
    assert abs(excess_kurtosis(np.random.default_rng(0).standard_normal(50_000))) < 0.1
    assert excess_kurtosis(np.diff(field_of(SHORT, (16, 64, 64)).image(0, seed=0), 2)) > 10


def test_trials_agree_with_the_closed_form_for_the_foveated_observer():
    experiment = {
        "background": Lumpy(layers={"main": TINY}, shape=(8, 32, 32), noise_sd=0.05),
        "signals": {"mass": {"kind": "gaussian", "sigma_px": 1.5, "amplitude": 0.3}},
        "observers": ["npw", "foveated-cho"],
        "tasks": ["detection"],
    }
    prediction = parafovea.predict(experiment, trials=300)
    for row in prediction.results:
        assert row.simulated.dprime == pytest.approx(row.dprime, rel=0.25)
    assert any("No real volumes" in note for note in prediction.notes)


def test_generate_gives_a_2d_preset_cubic_voxels_and_says_what_is_unvalidated(tmp_path):
    path = tmp_path / "a.npy"
    made = parafovea.generate("rolland", path, shape=(6, 16, 20), count=2)
    assert np.load(path).shape == (2, 6, 16, 20)
    assert all(words in " ".join(made.notes) for words in ("No real volumes", "not the 2D texture", "kurtosis"))
    assert json.loads((tmp_path / "a.npy.json").read_text())["settings"]["experiment"]["background"]["shape"][0] == 6
    assert Lumpy.named("doubiso", shape=(6, 16, 20)).load().grid.spacing_mm == (0.2, 0.2, 0.2)


def test_blobs_that_cannot_be_summed_in_3d_are_refused():
    layer = SHORT.replace(alpha=8, beta=1, length_px=1, width_px=1, clusters=1e5, blobs=35)
    with pytest.raises(InputError, match="summed in 3D"):
        _ = field_of(layer, (64, 256, 256)).volume_renderer


def test_what_needs_2d_refuses_volumes():
    with pytest.raises(InputError, match="texture features are 2D"):
        Lumpy.named("opex99", shape=(8, 64, 64)).require_2d()
