import numpy as np
import pydicom
import pytest
from scipy import ndimage

from parafovea import InputError
from parafovea.io import read_images
from parafovea.texture.breast import outline_breast
from parafovea.texture.regions import RegionOptions, cut_regions
from parafovea.workflows.regions import regions


def phantom(seed=0):
    """An oblique view at 0.5 mm: tissue near 100, muscle near 180, a label, and air near 0."""
    y, x = np.indices((480, 360))
    breast = (((y - 280) / 150) ** 2 + (x / 220) ** 2 < 1) | ((y < 280) & (x < 110))
    image = 100.0 * breast + 80 * (x / 90 + y / 260 < 1)
    image[30:70, 250:330] = 250
    return image + np.random.default_rng(seed).normal(0, 2, image.shape)


@pytest.mark.parametrize(
    "turn", [lambda a: a, np.fliplr, np.flipud, np.rot90], ids=["left", "right", "upside down", "turned"]
)
def test_regions_hold_only_tissue(turn):
    image = turn(phantom())
    cut = cut_regions(image, (0.5, 0.5), RegionOptions(size=(32, 32)), mask=None, name="phantom")
    assert len(cut.regions) > 25
    assert np.abs(cut.regions - 100).max() < 12
    top, left = cut.origins[3]
    np.testing.assert_array_equal(cut.regions[3], image[top : top + 32, left : left + 32])


@pytest.mark.parametrize("seed", range(3))
def test_a_muscle_is_cut_only_where_there_is_one(seed):
    y, x = np.indices((240, 180))
    breast, muscle = np.hypot((y - 110) / 125, x / 170) < 1, x / 60 + y / 130 < 1
    texture = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=y.shape), 2)
    image = (100 + 5 * texture / texture.std()) * breast
    assert not outline_breast(image, 0.5, skin_margin_mm=10).muscle.any()
    assert not outline_breast(image + 25 * muscle * breast, 0.5, skin_margin_mm=10).usable[muscle].any()


def test_regions_of_real_films_avoid_the_muscle_and_the_air(data, tmp_path):
    films = [data / "mammograms" / f"mias_mdb{number}.pgm" for number in ("003", "009")]
    result = regions(films, tmp_path / "rois.npz", size=128, spacing_mm=0.2)
    images = read_images(tmp_path / "rois.npz")
    assert (images.image_shape, images.spacing_mm, set(images.patients)) == ((128, 128), (0.2, 0.2), {0, 1})
    assert images.read(0, len(images)).min() > 70
    # Model-labelled: both muscles lie above the line from (0, 680) to (330, 835).
    assert all(left + 128 < 680 + 155 * top / 330 for each in result.images for top, left in each.origins)
    assert (tmp_path / "rois.npz.overlay.png").exists()


def test_patients_of_dicom_files_are_kept_as_numbers_only(data, tmp_path):
    dataset = pydicom.dcmread(data / "images" / "dicom" / "multiframe_enhanced_ct.dcm")
    frame, folder = np.random.default_rng(0).integers(0, 4096, (400, 400), np.uint16), tmp_path / "scans"
    folder.mkdir()
    del dataset.PerFrameFunctionalGroupsSequence
    for index, patient in enumerate(["SECRET-1", "SECRET-2", "SECRET-1"]):
        dataset.PatientID = patient
        dataset.set_pixel_data(np.ascontiguousarray(frame[200 : 300 + index, 200:300]), "MONOCHROME2", 16)
        dataset.save_as(folder / f"{index}.dcm")
    regions(folder, tmp_path / "out" / "rois.npz", size=64, mask="all")
    assert read_images(tmp_path / "out" / "rois.npz").patients == (0, 1, 0)
    assert not any(b"SECRET" in path.read_bytes() for path in (tmp_path / "out").iterdir())


def test_a_table_names_the_patients(tmp_path):
    for index in range(3):
        np.save(tmp_path / f"{index}.npy", phantom(index))
    (tmp_path / "who.csv").write_text("file,patient\n2.npy,Ann\n0.npy,Ann\n1.npy,Bea\n")
    result = regions(tmp_path, tmp_path / "out" / "rois.npz", size=64, per_image=1, patients=tmp_path / "who.csv")
    assert read_images(result.path).patients == (0, 1, 0)
    assert result.settings["patients"] == str(tmp_path / "who.csv")


@pytest.mark.parametrize(("given", "notes"), [(None, 0), (0.5, 0), (0.4, 1)])
def test_replacing_a_stated_pixel_size_is_noted(given, notes, tmp_path):
    np.savez(tmp_path / "film.npz", image=phantom(), spacing_mm=0.5)
    result = regions(tmp_path / "film.npz", tmp_path / "rois.npz", size=64, spacing_mm=given)
    assert result.spacing_mm == (given or 0.5,) * 2
    assert sum("0.5 × 0.5 mm with 0.4 × 0.4 mm" in note for note in result.notes) == notes
    assert sum("replaces" in note for note in result.notes) == notes


def test_resampling_keeps_lengths_in_millimetres():
    y, x = np.indices((300, 400))
    wave = np.sin(2 * np.pi * (x + 0.5) * 0.07 / 5) + np.sin(2 * np.pi * (y + 0.5) * 0.05 / 3) + 1e-4 * x
    options = RegionOptions(size=(64, 64), pixel_mm=0.2)
    cut = cut_regions(wave, (0.05, 0.07), options, mask=np.ones((1, 1), bool), name="wave")
    y_mm, x_mm = (np.indices((64, 64)) + np.reshape(cut.origins[0], (2, 1, 1)) + 0.5) * 0.2
    assert cut.spacing_mm == (0.2, 0.2)
    np.testing.assert_allclose(cut.regions[0], np.sin(2 * np.pi * x_mm / 5) + np.sin(2 * np.pi * y_mm / 3), atol=0.06)


def test_blocks_lie_inside_a_mask(tmp_path):
    mask = np.zeros((20, 60, 60))
    mask[4:, 10:50, 20:60] = 1
    np.save(tmp_path / "mask.npy", mask)
    np.save(tmp_path / "scan.npy", 100 * mask + np.random.default_rng(0).normal(size=mask.shape))
    regions(
        tmp_path / "scan.npy",
        tmp_path / "b.npz",
        size=(4, 16, 16),
        mask=tmp_path / "mask.npy",
        spacing_mm=(1, 0.1, 0.1),
    )
    blocks = read_images(tmp_path / "b.npz")
    assert (len(blocks), blocks.image_shape, blocks.spacing_mm) == (16, (4, 16, 16), (1, 0.1, 0.1))
    assert blocks.read(0, 16).min() > 90


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (np.ones((300, 300)), {}, "does not show a bright breast"),
        (np.random.default_rng(0).normal(size=(300, 300)), {}, "does not show a bright breast"),
        (phantom(), {"size": 400}, "no region of 400 × 400 fits"),
        (phantom(), {"pixel_mm": 0.1}, "states no pixel size"),
        (phantom(), {"size": (4, 32, 32)}, "is 2D"),
        (phantom(), {"overlap": 1}, "overlap"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(image, options, message, tmp_path):
    np.save(tmp_path / "image.npy", image)
    with pytest.raises(InputError, match=message):
        regions(tmp_path / "image.npy", tmp_path / "rois.npz", **options)
    assert [path.name for path in tmp_path.iterdir()] == ["image.npy"]


def test_images_of_several_types_are_joined_in_order_with_a_page_for_each_twelve(tmp_path):
    rng, types = np.random.default_rng(0), [np.uint8, np.int16, np.float32] * 5
    images = [rng.uniform(0, 250, (70, 20 if index == 1 else 100)).astype(each) for index, each in enumerate(types)]
    for index, image in enumerate(images):
        image[0, 0], image[0, 1] = 0, 255
        np.save(tmp_path / f"{index:02}.npy", image)
    result = regions(tmp_path, tmp_path / "out" / "rois.npz", size=32, mask="all")
    places = [(index, y, x) for index, each in enumerate(result.images) for y, x in each.origins]
    with np.load(result.path) as stored:
        assert stored["rois"].dtype == np.float32
        np.testing.assert_array_equal(stored["rois"], [images[i][y : y + 32, x : x + 32] for i, y, x in places])
        assert stored["source_image"].tolist() == [index for index, _, _ in places]
    assert {index for index, _, _ in places} == set(range(15)) - {1}
    written = {"rois.npz", "rois.npz.json", "rois.npz.overlay.png", "rois.npz.overlay-2.png"}
    assert {path.name for path in (tmp_path / "out").iterdir()} == written


def test_a_refusal_after_cutting_leaves_the_earlier_regions(tmp_path):
    np.save(tmp_path / "a.npy", phantom())
    regions(tmp_path / "a.npy", tmp_path / "out" / "rois.npz", size=64)
    before = {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    with pytest.raises(InputError, match="is the same as"):
        regions([tmp_path / "a.npy"] * 2, tmp_path / "out" / "rois.npz", size=32)
    assert {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before


def test_a_thin_image_and_a_suffix_in_capitals_lose_nothing(tmp_path):
    np.save(tmp_path / "thin.npy", np.random.default_rng(0).random((17, 3001)))
    regions(tmp_path / "thin.npy", tmp_path / "out" / "ROIS.NPZ", size=8, mask="all", spacing_mm=0.1)
    with np.load(tmp_path / "out" / "ROIS.NPZ") as stored:
        assert set(stored) == {"rois", "patient", "source_image", "spacing_mm"}
    assert len(list((tmp_path / "out").iterdir())) == 3
