"""`search` as users call it."""

import csv
import json
import math
import pickle

import numpy as np
import pytest
from gaze.synthetic import asc_text
from PIL import Image

from parafovea.backgrounds import PowerLaw
from parafovea.cli import main
from parafovea.cli.printing import print_tables
from parafovea.compute.progress import watching
from parafovea.errors import InputError
from parafovea.experiment import Experiment
from parafovea.experiment.searching.paired import Cases
from parafovea.experiment.searching.run import paper_experiment, simulations
from parafovea.experiment.searching.simulation import Simulation
from parafovea.experiment.searching.summary import Summary
from parafovea.io import table_bytes
from parafovea.observers.searching.policies import Look
from parafovea.observers.searching.walk import Reading
from parafovea.papers.lago2017 import searcher_claims
from parafovea.report.search_tables import search_tables
from parafovea.stats.detectability import auc_from_dprime
from parafovea.workflows.calibrate import calibrate
from parafovea.workflows.gaze import analyze_gaze
from parafovea.workflows.predict import predict
from parafovea.workflows.search import search

OBSERVERS = {"foveated-cho": {"channels": {"frequencies_cpd": (4, 2, 1), "orientations": 2}}, "hotelling": {}}
STACK = {
    "background": {"shape": (8, 32, 48)},
    "display": {"pixels_per_degree": 10},
    "signals": {"spot": {"kind": "sphere", "diameter_px": 3, "amplitude": 150}},
    "observers": OBSERVERS,
}
IMAGE = STACK | {"background": {"shape": (32, 48)}, "tasks": {"search": {"viewing_time_s": 0.5}}}


def ratings(results):
    return [record.trials.rating.tolist() for record in results.records]


def rows_of(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("search")
    return search(STACK, trials=30, bounds=["hotelling"], out=folder), folder


def test_the_figures_add_up(saved):
    row, bound = saved[0].result("spot"), saved[0].result("spot", observer="scanning hotelling")
    assert row.hit_rate + row.never_looked_at + row.looked_at_and_dismissed == pytest.approx(1)
    assert row.seconds == pytest.approx(0.25 * row.fixations)
    assert row.auc == pytest.approx(auc_from_dprime(row.dprime))
    assert sum(each.share for each in saved[0].closest_eccentricities) == pytest.approx(1)
    assert bound.auc > row.auc
    assert bound.localised > row.localised
    assert (bound.auc, bound.dprime, bound.dprime_ci[1]) == (1, None, None)
    assert "unbounded" in bound.reason


def test_the_report_plays_one_frame_for_each_fixation(saved):
    results, folder = saved
    record = next(each for each in results.records if each.condition.moves_its_eyes)
    with Image.open(folder / "animation.png") as animation:
        assert animation.n_frames == 1 + len(record.readings[1].looks)
    page = (folder / "report.html").read_text("utf-8")
    assert all(words in page for words in ("Scan paths", "Slice against time", "are simulated", "not calibrated"))
    assert {row["reader_kind"] for row in rows_of(folder / "trials.csv")} == {"model"}


@pytest.mark.parametrize("name", ["", "results.json", "eccentricities.csv"])
def test_predict_takes_its_closest_fixations(saved, name):
    results, folder = saved
    predicted = predict(STACK | {"observers": {"foveated-cho": OBSERVERS["foveated-cho"]}}, fixations=folder / name)
    curve = np.array([(point.eccentricity_deg, point.dprime) for point in predicted.eccentricity]).T
    expected = np.interp([look.eccentricity_deg for look in results.closest_fixations], *curve).mean()
    assert predicted.result("spot", "foveated-cho", "search").dprime == pytest.approx(expected)
    assert any("a simulated reader's, not people's" in note for note in predicted.notes)


def test_a_stored_result_runs_again_on_any_number_of_workers(saved, capsys):
    main(["search", str(saved[1] / "results.json"), "--json", "--workers", "3"])
    assert json.loads(capsys.readouterr().out)["results"] == saved[0].to_dict()["results"]


def test_replaying_its_own_looks_gives_the_same_paths_and_places(saved):
    replayed = search(STACK | {"tasks": ["search"]}, trials=30, replay=saved[1] / "looks.csv", seed=5)
    original = next(each for each in saved[0].records if each.condition.moves_its_eyes)
    assert replayed.records[0].trials.location.tolist() == original.trials.location.tolist()
    for new, old in zip(replayed.records[0].readings[::2], original.readings[1::2], strict=True):
        assert np.array(new.looks) == pytest.approx(np.array(old.looks), abs=1e-4)


def test_few_trials_replay_every_reader_and_say_how_many(tmp_path):
    rows = [
        {"reader": reader, "trial": trial, "start_s": 0, "end_s": 0.25, "row": row, "col": 9}
        for reader, row in (("ann", 5), ("bob", 25))
        for trial in range(10)
    ]
    (tmp_path / "looks.csv").write_bytes(table_bytes(rows))
    found = search(IMAGE | {"tasks": ["search"]}, trials=8, replay=tmp_path / "looks.csv")
    assert [reading.looks[0].row for reading in found.records[0].readings[::2]] == [5, 5, 25, 25]
    assert all(words in " ".join(found.notes) for words in ("replays 4 of its 20", "ask for 40 trials"))


def test_progress_counts_trials(monkeypatch):
    monkeypatch.setattr("parafovea.experiment.searching.simulation.BATCH_VOXELS", 1)
    heard = []
    with watching(lambda *report: heard.append(report)):
        search(IMAGE, trials=6)
    assert [report[1:] for report in heard if report[0] == "Trials"] == [(0, 6), (2, 6), (4, 6), (6, 6)]


def test_the_tables_fit_a_terminal(saved, capsys):
    print_tables(search_tables(saved[0]))
    assert max(map(len, capsys.readouterr().out.splitlines())) <= 100


def test_a_bound_that_is_sharper_than_the_fovea_gets_a_finer_lattice():
    """Hotelling keys on a large disc's edge. On the fovea's lattice it would meet few of its false peaks."""
    disc = IMAGE | {"background": {"shape": (64, 64)}, "display": {"pixels_per_degree": 45}, "tasks": ["search"]}
    changes = {"signals.spot.diameter_px": 24, "signals.spot.amplitude": 5, "searcher.bounds": ["hotelling"]}
    automatic, every_pixel = (search(disc, trials=8, changes=changes | {"searcher.spacing_px": px}) for px in (None, 1))
    assert automatic.records[0].condition.sight.lattice.spacing[2] > 2
    assert ratings(automatic)[1] == pytest.approx(ratings(every_pixel)[1])


def test_a_mark_is_correct_within_a_long_signal_and_not_beside_it(tmp_path):
    np.save(tmp_path / "bar.npy", np.pad(np.ones((21, 3)), 2))
    bar = {"signals": {"bar": {"kind": "file", "path": tmp_path / "bar.npy", "amplitude": 50}}, "tasks": ["search"]}
    (job,) = simulations([({}, Experiment.parse(IMAGE | bar | {"trials": 4}))])
    (condition,) = job.conditions
    for offset, expected in ((0, 9, 0), 1), ((0, 0, 9), 0):
        marks = [tuple(np.add(condition.location(case), offset)) for case in range(2)]
        outcomes = [(Reading(1, mark, [Look(0, 1, 0, 0, 0, 0)]).packed(),) * 2 for mark in marks]
        assert Summary(condition, outcomes, Cases(job.groups), job.backgrounds).result().localised == expected


def test_an_interrupted_run_resumes_with_the_same_result(tmp_path, monkeypatch):
    monkeypatch.setattr("parafovea.experiment.searching.simulation.BATCH_VOXELS", 1)
    monkeypatch.setattr("parafovea.workflows.experiments.save", lambda *_: None)
    whole, run, started = search(STACK, trials=10), Simulation.__call__, []

    def interrupted(self, part):
        started.append(part)
        if started == [0, 1, 2, 3]:
            raise KeyboardInterrupt
        return run(self, part)

    monkeypatch.setattr(Simulation, "__call__", interrupted)
    with pytest.raises(KeyboardInterrupt):
        search(STACK, trials=10, out=tmp_path, workers=1)
    resumed = search(STACK, trials=10, out=tmp_path, workers=1)
    assert started == [0, 1, 2, 3, 3, 4]
    assert (resumed.results, ratings(resumed)) == (whole.results, ratings(whole))
    assert not list(tmp_path.iterdir())


def test_the_job_travels_as_settings():
    (job,) = simulations([({}, Experiment.parse(STACK | {"trials": 4}))])
    job.prepare()
    assert len(pickled := pickle.dumps(job)) < 5000
    assert pickle.loads(pickled)(0).tolist() == job(0).tolist()


def test_without_a_signal_auc_is_a_half():
    for row in search(IMAGE, trials=400, changes={"signals.spot.amplitude": 0}).results:
        assert row.auc == pytest.approx(0.5, abs=0.08)
        assert row.auc_ci[0] < 0.5 < row.auc_ci[1]


def test_held_fixation_follows_the_closed_form_and_a_dark_signal_is_as_visible():
    experiment = IMAGE | {"tasks": ["detection"], "sweep": {"signals.spot.amplitude": [60, -60]}}
    points = search(experiment, trials=1200).eccentricity
    closed = predict(IMAGE, changes={"signals.spot.amplitude": 60, "observers.*.internal_noise": 2.25}).eccentricity
    expected = {point.eccentricity_deg: point.dprime for point in closed}
    assert [point.closed_form for point in points] == pytest.approx([expected[p.eccentricity_deg] for p in points])
    assert [point.dprime for point in points] == pytest.approx([p.closed_form for p in points], rel=0.06, abs=0.15)


def test_a_sweep_gives_what_its_points_give_alone():
    swept = search(STACK, trials=6, policy=["guided", "drilling"], changes={"sweep.signals.spot.amplitude": [150, 90]})
    alone = search(STACK, trials=6, policy="drilling", changes={"signals.spot.amplitude": 90})
    assert np.array(ratings(swept)[-2:]) == pytest.approx(np.array(ratings(alone)), abs=1e-3)
    assert not swept.closest_fixations


def test_a_window_clips_the_signal_and_a_wide_one_changes_nothing():
    plain, wide, narrow = (
        search(IMAGE, trials=20, changes={"display.window": window, "signals.spot.amplitude": 400})
        for window in (None, (-1e4, 1e4), (0, 160))
    )
    assert np.array(ratings(wide)) == pytest.approx(np.array(ratings(plain)), abs=0.05)
    assert narrow.result("spot", task="detection").hit_rate < 0.5 < plain.result("spot", task="detection").hit_rate


def test_a_users_thick_slices_are_searched_with_nothing_assumed(tmp_path):
    np.save(tmp_path / "volumes.npy", PowerLaw(shape=(4, 64, 64)).load().sample(range(10), seed=0)[..., :32, :40])
    own = {
        "background": {"images": tmp_path / "volumes.npy", "axes": "nzyx", "spacing_mm": (1, 0.1, 0.1)},
        "signals": {"spot": {"kind": "sphere", "diameter_mm": 0.4, "amplitude": 4000}},
        "observers": OBSERVERS,
        "tasks": ["search"],
    }
    with pytest.raises(InputError, match="pixels_per_degree"):
        search(own)
    with pytest.raises(InputError, match="seconds_per_slice"):
        search(own | {"display": {"pixels_per_degree": 10}})
    found = search(own | {"display": {"pixels_per_degree": 10, "seconds_per_slice": 0.2}}, trials=24)
    assert found.result("spot").localised > 0.8
    assert any("share 10 backgrounds" in note for note in found.notes)


def test_on_very_smooth_lumps_the_signal_keeps_away_from_the_borders():
    lumpy = IMAGE | {"background": {"model": "rolland", "shape": (64, 64)}}
    found = search(lumpy, trials=40, changes={"signals.spot.amplitude": 1, "searcher.internal_noise": 0})
    assert found.records[0].condition.sight.lattice.first[1] > 1
    assert found.result("spot").false_alarm_rate < 0.2


def lumpy_search(model, shape, bound, sigma_px=0.6, **background):
    spot = {"kind": "gaussian", "sigma_px": sigma_px, "amplitude": 1, "seconds_per_slice": 0.1}
    background |= {"model": model, "shape": shape}
    experiment = {"background": background, "signals": {"spot": spot}, "tasks": ["search"]}
    return search(experiment, trials=24, changes={"searcher.bounds": [bound], "searcher.pairs_per_background": 1})


def test_a_scanning_hotelling_keeps_away_from_the_ends_of_a_stack():
    blobs = {"alpha": 1, "beta": 1.5, "length_px": 3, "width_px": 3, "clusters": 1000, "blobs": 1}
    blobs |= {"spread_along_px": 0, "spread_across_px": 0}
    found = lumpy_search("lumpy", (24, 48, 48), "hotelling", layers={"main": blobs})
    searching, scanning = found.records
    assert scanning.condition.sight.lattice.first[0] > searching.condition.sight.lattice.first[0]
    assert any("scanning hotelling observer responds to the images' borders" in note for note in found.notes)
    sight, ensemble = scanning.condition.sight, scanning.condition.scene.ensemble
    retina, volumes = sight.retina(), ensemble.sample(range(16), seed=9)
    spectra = [retina.spectra(volume, ensemble.mean, periodic=False) for volume in volumes]
    sds = np.std([retina.maps(each, np.arange(24), (0, 0)) for each in spectra], axis=(0, 2))
    assert sds[searching.condition.sight.lattice.first[0]] > 2
    assert sds[[sight.lattice.first[0], sight.lattice.last[0]]].max() < 1.4


@pytest.mark.parametrize(("shape", "sigma_px"), [((24, 48, 48), 0.6), ((32, 32), 4)])
def test_a_template_that_sees_the_borders_from_everywhere_is_refused_unless_they_meet(shape, sigma_px):
    with pytest.raises(InputError, match="spot: these images do not wrap around"):
        lumpy_search("rolland", shape, "hotelling", sigma_px)
    assert len(lumpy_search("rolland", shape, "hotelling", sigma_px, periodic=True).results) == 2


def test_the_output_of_gaze_is_replayed(tmp_path):
    """At zoom 2 from the corner (100, 50), image pixel (row 10, col 20) is at x 140.5, y 70.5."""
    (tmp_path / "ann.asc").write_text(
        asc_text([(10.0, 10.5, 140.5, 70.5), (10.5, 10.75, 180.5, 90.5), (10.75, 12, 0, 0)])
    )
    place = {"signal": "spot", "trial": 1, "signal_slice": 3, "signal_row": 20, "signal_col": 30}
    log = [place | {"time_s": time, "slice": shown} for time, shown in [(10, 0), (10.2, 1), (10.5, 3), (10.75, None)]]
    (tmp_path / "log.csv").write_bytes(table_bytes(log))
    geometry = {"pixels_per_degree": 20, "zoom": 2, "image_origin_px": (100, 50)}
    gaze = analyze_gaze(tmp_path / "ann.asc", trials=tmp_path / "log.csv", **geometry)
    (tmp_path / "gaze.json").write_text(json.dumps(gaze.to_dict()))
    found = search(STACK | {"tasks": ["search"]}, trials=4, replay=tmp_path / "gaze.json")
    expected = [(0, 0.25, 10, 20, 0, 0), (0.25, 0.5, 10, 20, 1, 1), (0.5, 0.75, 20, 40, 3, 3)]
    assert np.array(found.records[0].readings[0].looks) == pytest.approx(np.array(expected))
    assert found.closest_fixations[0].eccentricity_deg == pytest.approx(gaze.trials[0].eccentricity_deg)


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("trial,start_s,end_s,row,col\n1,0,0.3,5,5", "add a column slice"),
        ("trial,start_s,end_s,row,col,slice\n1,0,0.3,5,5,8", "count slices from 0"),
        ("trial,start_s,end_s,row,col,slice\n1,0,300,5,5,1", "in seconds"),
        ("trial,start_s,end_s,row,col,slice\n1,0,0.3,500,500,1", "do not lie on"),
        ("trial,start_s,end_s,row,col,slice\n1,0,0.3,0.5,0.4,1", "do not lie on"),
        ("trial,start_s,end_s,row,col,slice\n1,0,0.3,5,5,1\n1,0.1,0.4,5,5,1", "one eye"),
        ("trial,start_s,end_s,row,col,slice,signal\n1,0,0.3,5,5,1,mass", "no search trials of spot"),
        ("trial,start_s,end_s,row,col,slice,signal_row\n1,0,0.3,5,5,1,9", "incomplete"),
    ],
)
def test_gaze_that_cannot_be_replayed_is_refused(tmp_path, table, words):
    (tmp_path / "looks.csv").write_text(table)
    with pytest.raises(InputError, match=words):
        search(STACK, trials=4, replay=tmp_path / "looks.csv")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"policy": "replay"}, "needs recorded gaze"),
        ({"bounds": ["npw"]}, "no observer 'npw'"),
        ({"trials": 200_000}, "to 100,000"),
        ({"changes": {"searcher.observer": "hotelling"}}, "not a foveated observer"),
        ({"changes": {"display.seconds_per_slice": 1330}}, "times are in seconds"),
    ],
)
def test_wrong_settings_are_refused(options, words):
    with pytest.raises(InputError, match=words):
        search(STACK, **options)


def test_the_papers_contrasts_give_way_to_the_users():
    assert paper_experiment(dict.fromkeys(["background.shape"], 1)).tasks.search.contrast == 0.5437
    assert paper_experiment(dict.fromkeys(["sweep.signals.mass.amplitude"], 1)).tasks.search.contrast is None
    assert paper_experiment(dict.fromkeys(["background.images"], 1)).tasks.detection.contrast is None


def test_intervals_cover_when_cases_share_backgrounds():
    rng, groups, covered = np.random.default_rng(0), np.repeat(np.arange(12), 5), []
    truth = float(auc_from_dprime(1 / math.sqrt(2)))
    for _ in range(200):
        absent, present = rng.standard_normal(12)[groups] + rng.standard_normal((2, 60)) + [[0], [1]]
        intervals = Cases(groups).auc(absent, present)[1], Cases(groups).share(absent > 0)[1]
        covered.append([low < value < high for value, (low, high) in zip((truth, 0.5), intervals, strict=True)])
    assert np.mean(covered, axis=0).min() > 0.92


def test_a_perfect_score_is_worth_only_its_backgrounds():
    shared, apart = Cases(np.repeat(np.arange(5), 40)), Cases(np.arange(5))
    assert shared.share(np.zeros(200, bool)) == apart.share(np.zeros(5, bool))
    assert shared.auc(np.zeros(200), np.ones(200)) == apart.auc(np.zeros(5), np.ones(5))


def test_calibrate_recovers_the_searchers_internal_noise(tmp_path):
    """From the model's own answers on the same images, so that only the fit's error is left."""
    people = search(IMAGE, trials=60, changes={"searcher.internal_noise": 3.2}).result("spot")
    (tmp_path / "readers.csv").write_text(f"signal,task,auc\nspot,search,{people.auc}\n")
    found = calibrate(IMAGE, human=tmp_path / "readers.csv", trials=60, save_as=tmp_path / "new.toml")
    assert found.observers[-1].internal_noise == pytest.approx(3.2, rel=0.1)
    assert abs(found.residuals[-1].residual) < 0.02
    assert search(tmp_path / "new.toml", trials=4, bounds=["hotelling"]).result("spot").calibrated
    assert not search(tmp_path / "new.toml", trials=4, policy="drilling").result("spot").calibrated
    for change in ({"observers.foveated-cho.law": "linear"}, {"tasks.search.seconds_per_fixation": 0.1}):
        assert not search(tmp_path / "new.toml", trials=4, changes=change).result("spot").calibrated


def test_a_ranking_is_claimed_only_with_intervals_apart():
    spot = STACK["signals"]["spot"]
    signals = {"microcalcification": spot | {"amplitude": 300}, "mass": spot | {"amplitude": 20}}
    assert [claim.holds for claim in searcher_claims(search(IMAGE | {"signals": signals}, trials=60))] == [True, False]
    alike = dict.fromkeys(signals, spot)
    assert [claim.holds for claim in searcher_claims(search(IMAGE | {"signals": alike}, trials=10))] == [None, None]


@pytest.mark.parametrize("nest", [lambda s: {"signals.mass": s}, lambda s: {"signals": {"mass": s}}])
def test_a_strength_inside_a_table_replaces_the_papers_contrasts(nest):
    changes = nest({"kind": "gaussian", "sigma_px": 4, "amplitude": 7}) | {"background.shape": (48, 48)}
    assert {row.amplitude for row in search(trials=4, changes=changes).results if row.signal == "mass"} == {7}
