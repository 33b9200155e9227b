import numpy as np
import pytest
from gaze.synthetic import asc_text, sampled, xdf_bytes
from readers.damage import survives_damage

from parafovea.errors import InputError
from parafovea.gaze.formats import eyelink, read_recording
from parafovea.gaze.options import GazeOptions
from parafovea.workflows.gaze import analyze_gaze

PATH = [(10.0, 10.2, 100, 200), (10.2, 10.4, 400, 250), (10.5, 10.7, 410, 600)]
SHORT = [(10.0, 10.01, 100, 200), (10.013, 10.02, 400, 250)]


def centres(result):
    return np.array([(row.x, row.y) for row in result.fixations])


@pytest.mark.parametrize(
    ("name", "samples", "fixations"),
    [
        ("sr_mono2000.asc", 8976, 13),
        ("sr_binoRemote250.asc", 5125, 8),
        ("prolab_24.21_300hz.tsv", 2899, 26),
        ("opengaze_api_log.tsv", 313, 13),
    ],
)
def test_known_counts(data, name, samples, fixations):
    result = analyze_gaze(data / "gaze" / name)
    assert (result.samples, len(result.fixations)) == (samples, fixations)


def test_every_asc_file_against_a_count_of_its_lines(data):
    paths = sorted((data / "gaze").glob("*.asc"))
    assert len(paths) == 8
    for path in paths:
        lines, recording = path.read_text("utf-8").splitlines(), read_recording(path)
        assert len(recording.time_s) == sum(line[:1].isdigit() for line in lines)
        assert len(recording.fixations.rows) == sum(line.startswith("EFIX") for line in lines)
        assert (np.diff(recording.time_s) > 0).all()


def test_detector_agrees_with_the_coder(data):
    from scipy.io import loadmat

    path = data / "gaze" / "TH34_img_Europe_labelled_MN.mat"
    coder, result = loadmat(path, simplify_cells=True)["ETdata"]["pos"][:, 5] == 1, analyze_gaze(path)
    middles = result.data[0].time_s + result.data[0].step_s / 2
    ours = np.any([(middles > row.start_s) & (middles < row.end_s) for row in result.fixations], axis=0)
    chance = ours.mean() * coder.mean() + (1 - ours.mean()) * (1 - coder.mean())
    assert (np.mean(ours == coder) - chance) / (1 - chance) >= 0.85


def test_gazepoint_fractions_and_markers(data):
    path = data / "gaze" / "opengaze_api_log.tsv"
    recording = read_recording(path, GazeOptions(screen_px=(1000, 500)))
    assert (recording.x[0], recording.y[0], len(recording.markers)) == pytest.approx((552.41, 184.53, 7))
    with pytest.raises(InputError, match="--screen-px"):
        analyze_gaze(path, detect=True, pixels_per_degree=40)


def test_asc_offsets_coordinates_and_changing_eyes(tmp_path, monkeypatch):
    monkeypatch.setattr(eyelink, "BLOCK_CHARACTERS", 100)
    both = "START 10100 LEFT RIGHT SAMPLES\n10100 10 20 5 30 40 5 .....\n10101 . . 0 30 40 5 .....\nEND 10101\n"
    text = asc_text(SHORT, messages=[(10.01, "-6 shown"), (10.02, "17")], coords="-640 -512 639 511") + both
    (tmp_path / "a.asc").write_text(text.replace("\n", "\r\n"))
    recording = read_recording(tmp_path / "a.asc", GazeOptions(screen_px=(2560, 2048)))
    assert recording.markers[1:] == [(10.016, "shown"), (10.02, "17")]
    np.testing.assert_array_equal(recording.x[[0, 10, -2, -1]], [1480, np.nan, 1320, 1340])
    assert (recording.fixations.rows[0].tolist(), recording.pixels_per_degree) == ([10, 10.01, 1480, 1424], 90)
    assert read_recording(tmp_path / "a.asc", GazeOptions(eye="left")).valid.sum() == 1


def test_asc_faults_are_named(tmp_path):
    path, text = tmp_path / "a.asc", asc_text(SHORT)
    for damaged, message in (
        (text.replace("10003\t  100.0", "10003\t  1x0.0"), "line 10 is damaged"),
        (text.replace("SAMPLES\tGAZE", "SAMPLES\tHREF"), "HREF"),
        ("10000 1 2 3\n", "no START"),
    ):
        path.write_text(damaged)
        with pytest.raises(InputError, match=message):
            read_recording(path)
    path.write_text(text[: text.index("10005\t") + 10].replace("10002", "#0002"))
    recording = read_recording(path)
    assert (len(recording.time_s), len(recording.notes)) == (4, 3)
    with pytest.raises(InputError, match="edf2asc"):
        read_recording(tmp_path / "a.edf")


@pytest.mark.parametrize("rate", [60, 250, 2000])
@pytest.mark.parametrize(("header", "factor"), [("time_s", 1), ("Time (ms)", 1e3), ("timestamp", 1e6), ("t", 1)])
def test_detection_at_any_rate_and_unit(rate, header, factor):
    time, x, y = sampled(PATH, rate)
    result = analyze_gaze({header: time * factor, "x": x, "y": y}, pixels_per_degree=45)
    np.testing.assert_allclose(centres(result), np.array(PATH)[:, 2:])
    np.testing.assert_allclose([(f.start_s, f.end_s) for f in result.fixations], np.array(PATH)[:, :2], atol=0.017)


def test_a_gap_in_time_ends_a_fixation():
    time = np.r_[0:200, 500:700]
    result = analyze_gaze({"time_ms": time, "x": np.full(400, 50), "y": np.full(400, 50)}, pixels_per_degree=45)
    assert [row.duration_s for row in result.fixations] == [0.2, 0.2]


def test_nothing_is_assumed():
    time, x, y = sampled(PATH)
    with pytest.raises(InputError, match="--pixels-per-degree"):
        analyze_gaze({"time_s": time, "x": x, "y": y})
    with pytest.raises(InputError, match="row 2: time runs backwards"):
        analyze_gaze({"time_s": time[::-1], "x": x, "y": y})
    with pytest.raises(InputError, match="a sample every 1 s"):
        analyze_gaze({"time_s": time * 1e3, "x": x, "y": y})
    with pytest.raises(InputError, match="--time-unit"):
        analyze_gaze({"time": time * 100, "x": x, "y": y})


def test_xdf(tmp_path):
    pytest.importorskip("pyxdf")
    time, x, y = sampled(PATH, 100)
    path, content = tmp_path / "a.xdf", xdf_bytes(time, {"pupil": x * 0, "gaze_y": y, "gaze_x": x}, [(10.1, "go")])
    path.write_bytes(content)
    result = analyze_gaze(path, pixels_per_degree=45)
    np.testing.assert_allclose(centres(result), np.array(PATH)[:, 2:])
    assert (result.data[0].markers, result.notes) == ([(10.1, "go")], [])
    path.write_bytes(content[:-10])
    assert read_recording(path).x[0] == 100
    one_marker = b"\2\0\0\0\4\1\0\0\0"
    path.write_bytes(content.replace(one_marker, one_marker[:-2] + b"\1\0"))
    with pytest.raises(InputError, match="damaged"):
        read_recording(path)
    path.write_bytes(xdf_bytes(time, {"a": x, "b": y}))
    with pytest.raises(InputError, match="--channels X Y from a, b"):
        read_recording(path)
    assert read_recording(path, GazeOptions(channels=("b", "1"))).x[0] == 200


def with_geometry(path):
    return analyze_gaze(path, pixels_per_degree=45, screen_px=(1280, 1024))


def test_damaged_synthetic_files(tmp_path):
    survives_damage(tmp_path / "a.asc", asc_text(SHORT, messages=[(10, "3 go")]).encode(), with_geometry)
    rows = "".join(f"{t:.3f},{x},{y}\n" for t, x, y in zip(*sampled(SHORT), strict=True))
    survives_damage(tmp_path / "a.csv", f"time,x,y\n{rows}".encode(), with_geometry)


@pytest.mark.parametrize("name", ["prolab_24.21_300hz.tsv", "opengaze_api_log.tsv", "pm_eyelink_binocular_example.asc"])
def test_damaged_real_files(data, tmp_path, name):
    lines = (data / "gaze" / name).read_bytes().splitlines(keepends=True)
    survives_damage(tmp_path / name, b"".join(lines if name.endswith("asc") else lines[:12]), with_geometry)


def test_recordings_of_one_name_stay_apart():
    tables = [dict(zip(("time_s", "x", "y"), sampled(path), strict=True)) for path in (PATH, PATH[:1])]
    result = analyze_gaze(*tables, pixels_per_degree=45)
    assert [sum(row.recording == each.recording for row in result.fixations) for each in result.recordings] == [3, 1]


@pytest.mark.parametrize("centre", [0, 15])
def test_positions_in_degrees_are_refused(centre):
    x, y = centre + np.random.default_rng(0).uniform(-10, 10, (2, 200))
    with pytest.raises(InputError, match="as degrees or centimetres would be"):
        analyze_gaze({"time_s": np.arange(200) / 100, "x": x, "y": y}, pixels_per_degree=40)


@pytest.mark.parametrize(("code", "place"), [(-1, (400, 300)), (9999, (0.5, 0.5)), (1e8, (0.5, 0.5))])
def test_the_unit_does_not_depend_on_how_long_the_eye_is_lost(code, place):
    x, y = (np.r_[np.full(300, code), np.full(100, each)] for each in place)
    found = analyze_gaze({"time_s": np.arange(400) / 100, "x": x, "y": y}, pixels_per_degree=40, screen_px=(800, 600))
    assert [(each["x"], each["y"]) for each in found.to_dict()["fixations"]] == [(400, 300)]
